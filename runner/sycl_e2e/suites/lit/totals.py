"""Refuses to split a test that judges a total: `return errors > 1` could pass in every piece."""

from collections.abc import Iterable, Iterator

from tree_sitter import Node

from sycl_e2e.model.cuts import UnsafeSplitError
from sycl_e2e.suites.lit.calls import CallGraph
from sycl_e2e.suites.lit.syntax import (
    Function,
    descendants,
    descendants_of_type,
    field_text,
    identifiers,
    last_name,
    line_number,
    text,
)

# These operators only gather or print results. They do not judge a total.
_HARMLESS_OPERATORS = ("+", "|", "||", "&&", "<<")
_HARMLESS_OPERANDS = {"0", "true", "false", "nullptr", "NULL", "EXIT_SUCCESS"}
_GROWING_METHODS = ("push_back", "emplace_back", "insert", "emplace", "append", "fetch_add")


def check(graph: CallGraph, cases: list[Node]) -> None:
    """Raise UnsafeSplitError if splitting a test could change a check on a sum over its cases.

    A check such as `passed == 5` would fail in a piece, and only a comparison with 0 is safe.
    Follow the variables that the cases write, by name, through assignments, arguments and results.
    """
    callees = graph.reached(cases)
    others = [function for function in graph.functions if function not in callees]
    written_by_callees: set[str] = set()
    for function in callees:
        written_by_callees |= _written_names(function.body) - _local_names(function.definition)
    totals = written_by_callees | _written_outer_names(cases)
    if any(_counts_in_a_parameter(function) for function in callees):
        for case in cases:
            totals |= _names_passed_as_arguments(case)
    totals = _with_derived_names(totals, others)

    for function in graph.functions:
        suspects = written_by_callees
        if function in others:
            suspects = totals
        for node in _comparisons(function.body):
            if identifiers(node) & suspects and not _only_prints(function):
                raise _refusal(node, function)


def check_after(main: Function, cases: list[Node]) -> None:
    """Raise UnsafeSplitError if `main` may check a sum over the cases that `// SPLIT:` chose.

    No trial run checks such a split, so refuse any comparison with a value other than 0 after the
    first case.
    """
    counters = _written_outer_names(cases)
    for statement in main.body.named_children:
        follows_a_case = statement.start_byte > cases[0].start_byte and statement not in cases
        for node in _comparisons(statement):
            is_loop_condition = node.parent and node.parent.type == "for_statement"
            if _operands(node) & counters or (follows_a_case and not is_loop_condition):
                raise _refusal(node, main)


def _refusal(node: Node, function: Function) -> UnsafeSplitError:
    """Return the error that tells the user which comparison prevents the split."""
    return UnsafeSplitError(
        f"line {line_number(node)} of {function.source.path.name} may use a total of several "
        f"statements (`{text(node)}`); compare with 0 only"
    )


def _comparisons(root: Node) -> Iterator[Node]:
    """Yield the comparisons with a value other than zero. Splitting a test can change their result.

    Arithmetic other than addition, and the condition of a `switch`, count as such comparisons.
    """
    for node in descendants(root):
        if node.type == "binary_expression":
            is_harmless = field_text(node, "operator") in _HARMLESS_OPERATORS
            if not is_harmless and _HARMLESS_OPERANDS.isdisjoint(_operands(node)):
                yield node
        elif node.type == "switch_statement":
            yield node.child_by_field_name("condition") or node


def _operands(expression: Node) -> set[str]:
    """Return the source text of the left and the right side of a binary expression."""
    return {field_text(expression, "left"), field_text(expression, "right")}


def _only_prints(function: Function) -> bool:
    """Return whether a function seems to have no effect other than printing.

    Such a function cannot change the verdict, so it may compare a total, as to limit its messages.
    """
    body = function.body
    if field_text(function.definition, "type") != "void":
        return False
    own_variables = {last_name(node) for node in descendants_of_type(body, "init_declarator")}
    if not _written_names(body) <= own_variables:
        return False
    for call in descendants_of_type(body, "call_expression"):
        callee = call.named_children[0]
        if callee.type != "field_expression" and "printf" not in text(callee):
            return False
    return not descendants_of_type(body, "throw_statement")


def _written_outer_names(statements: list[Node]) -> set[str]:
    """Return the names of the variables that the statements change but do not declare."""
    names: set[str] = set()
    for statement in statements:
        names |= _written_names(statement) - _local_names(statement)
    return names


def _written_names(root: Node) -> set[str]:
    """Return the names of the variables that the code assigns, increments or appends to."""
    names = set()
    for node in descendants(root):
        target = None
        if node.type in ("assignment_expression", "update_expression"):
            target = node.named_children[0]
        elif node.type == "field_expression" and field_text(node, "field") in _GROWING_METHODS:
            target = node.child_by_field_name("argument")
        if target:
            names.add(_first_word(target))
    return names


def _first_word(expression: Node) -> str:
    """Return the first name or literal in an expression: `a` for `a[i].b`."""
    for node in descendants(expression):
        if not node.named_children:
            return text(node)
    return ""


def _local_names(root: Node) -> set[str]:
    """Return the names of the variables and parameters that the code declares, if not static."""
    names = set()
    for node in descendants(root):
        declares = node.type.endswith(("declaration", "for_range_loop"))
        if declares and not text(node).startswith("static "):
            for declarator in node.children_by_field_name("declarator"):
                names.add(last_name(declarator))
    return names


def _counts_in_a_parameter(function: Function) -> bool:
    """Return whether the function applies ++, --, += or -= to a reference or pointer parameter."""
    references = set()
    for parameter in function.parameters:
        if "&" in text(parameter) or "*" in text(parameter):
            references.add(last_name(parameter))
    for node in descendants(function.body):
        if node.type == "update_expression" or field_text(node, "operator") in ("+=", "-="):
            target = node.named_children[0]
            # An element of an array is probably data, and not a counter.
            if target.type != "subscript_expression" and identifiers(target) & references:
                return True
    return False


def _names_passed_as_arguments(statement: Node) -> set[str]:
    """Return the variables that a statement passes to any call, as `name` or as `&name`."""
    names = set()
    for arguments in descendants_of_type(statement, "argument_list"):
        for argument in arguments.named_children:
            word = text(argument).lstrip("& ")
            if word.isidentifier():
                names.add(word)
    return names


def _with_derived_names(totals: set[str], functions: list[Function]) -> set[str]:
    """Return `totals` with every name that gets a value from one of them, however indirectly."""
    while True:
        grown = set(totals)
        for function in functions:
            grown.update(_names_fed_by(totals, function, functions))
        if grown == totals:
            return totals
        totals = grown


def _names_fed_by(totals: set[str], function: Function, others: list[Function]) -> Iterable[str]:
    """Yield the names to which the function directly hands the value of a variable in `totals`.

    Those are assigned variables, the parameters of called functions, and the function's own name
    if it returns such a value.
    """
    for node in descendants(function.body):
        if node.type == "return_statement":
            if identifiers(node) & totals:
                yield function.name
        elif node.type in ("init_declarator", "assignment_expression"):
            if identifiers(node.named_children[-1]) & totals:
                yield last_name(node.named_children[0])
        elif node.type == "call_expression" and identifiers(node.named_children[-1]) & totals:
            called = last_name(node.child_by_field_name("function"))
            for other in others:
                if other.name == called:
                    yield from map(last_name, other.parameters)
