"""Refuses a cut whose test judges a total: `return errors > 1` could pass for every piece."""

from collections.abc import Iterable, Iterator

from tree_sitter import Node

from sycl_e2e.model.cuts import UnsafeSplitError
from sycl_e2e.suites.lit.calls import Program
from sycl_e2e.suites.lit.syntax import Function, descendants, field, last_name, line, names, text

_ACCUMULATING = ("+", "|", "||", "&&", "<<")
_ZEROS = {"0", "true", "false", "nullptr", "NULL", "EXIT_SUCCESS"}
_GROWING = ("push_back", "emplace_back", "insert", "emplace", "append", "fetch_add")


def check(program: Program, host: Function, cases: list[Node]) -> None:
    """Follows what the cases write, by name, through assignments, arguments and results."""
    callees = program.reached(cases)
    shared = {name for f in callees for name in _written(f.body) - _declared(f.definition)}
    totals = shared | {name for case in cases for name in _written(case) - _declared(case)}
    if any(_counts_in_a_parameter(function) for function in callees):
        totals |= {name for case in cases for name in _passed_on(case)}
    others = [f for f in program.functions if f not in callees]
    known = None
    while known != totals:
        known = set(totals)
        for function in others:
            totals |= set(_fed_by(known, function, others))
    for function in program.functions:
        suspects = totals if function in others else shared
        for node in _comparisons(function.body):
            if names(node) & suspects and not _only_prints(function):
                raise _refusal(node, function)


def check_after(host: Function, cases: list[Node]) -> None:
    """For a cut with no proof, whatever is compared after the first case is suspect."""
    counters = {name for case in cases for name in _written(case) - _declared(case)}
    for statement in host.body.named_children:
        afterwards = statement.start_byte > cases[0].start_byte and statement not in cases
        for node in _comparisons(statement):
            loop = node.parent and node.parent.type == "for_statement"
            if {field(node, "left"), field(node, "right")} & counters or (afterwards and not loop):
                raise _refusal(node, host)


def _refusal(node: Node, function: Function) -> UnsafeSplitError:
    return UnsafeSplitError(
        f"line {line(node)} of {function.source.path.name} may use a total of several statements "
        f"(`{text(node)}`); compare with 0 only"
    )


def _comparisons(root: Node) -> Iterator[Node]:
    """Those of which a sum can come out otherwise than all its terms."""
    for node in descendants(root):
        if node.type == "binary_expression" and field(node, "operator") not in _ACCUMULATING:
            if not {field(node, "left"), field(node, "right")} & _ZEROS:
                yield node
        elif node.type == "switch_statement":
            yield node.child_by_field_name("condition") or node


def _only_prints(function: Function) -> bool:
    """Such a function may count what it likes, as to keep its messages few."""
    nodes = list(descendants(function.body))
    called = (n.named_children[0] for n in nodes if n.type == "call_expression")
    own = {last_name(n) for n in nodes if n.type == "init_declarator"}
    return (
        field(function.definition, "type") == "void"
        and _written(function.body) <= own
        and all(n.type == "field_expression" or "printf" in text(n) for n in called)
        and not any(n.type == "throw_statement" for n in nodes)
    )


def _written(root: Node) -> set[str]:
    found = set()
    for node in descendants(root):
        target = None
        if node.type in ("assignment_expression", "update_expression"):
            target = node.named_children[0]
        elif node.type == "field_expression" and field(node, "field") in _GROWING:
            target = node.child_by_field_name("argument")
        if target:
            found.add(next((text(n) for n in descendants(target) if not n.named_children), ""))
    return found


def _declared(root: Node) -> set[str]:
    """The variables that end with the code."""
    return {
        name
        for node in descendants(root)
        if node.type.endswith(("declaration", "for_range_loop"))
        if not text(node).startswith("static ")
        for declarator in node.children_by_field_name("declarator")
        for name in [last_name(declarator)]
    }


def _counts_in_a_parameter(function: Function) -> bool:
    borrowed = {last_name(p) for p in function.parameters if {"&", "*"} & set(text(p))}
    targets = (
        node.named_children[0]
        for node in descendants(function.body)
        if node.type == "update_expression" or field(node, "operator") in ("+=", "-=")
    )
    return any(names(t) & borrowed for t in targets if t.type != "subscript_expression")


def _passed_on(case: Node) -> set[str]:
    lists = (node for node in descendants(case) if node.type == "argument_list")
    words = (text(argument).lstrip("& ") for node in lists for argument in node.named_children)
    return set(filter(str.isidentifier, words))


def _fed_by(totals: set[str], function: Function, others: list[Function]) -> Iterable[str]:
    for node in descendants(function.body):
        if node.type == "return_statement" and names(node) & totals:
            yield function.name
        elif node.type in ("init_declarator", "assignment_expression"):
            if names(node.named_children[-1]) & totals:
                yield last_name(node.named_children[0])
        elif node.type == "call_expression" and names(node.named_children[-1]) & totals:
            called = last_name(node.child_by_field_name("function"))
            yield from (last_name(p) for f in others if f.name == called for p in f.parameters)
