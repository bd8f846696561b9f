"""Finds more cases than `CallGraph`: calls through function objects and macros, and in an `if`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from tree_sitter import Node

from sycl_e2e.suites.lit.calls import LAUNCH_FUNCTION, CallGraph, Candidate
from sycl_e2e.suites.lit.syntax import (
    Function,
    Source,
    descendants_of_type,
    field_text,
    has_directive,
    last_name,
    text,
)

_MACRO = re.compile(rb"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)\(([^)]*)\)((?:\\\r?\n|[^\n])*)")
_VERDICT = r"\w*(pass|ok|err|fail|success)\w*"
# The statements by which the body of `if (!test())` may report a failure.
_NOTES_A_FAILURE = re.compile(
    rf"(?i)({_VERDICT} ?[|&+]?= ?(true|false|\d+)|{_VERDICT}\+\+|\+\+{_VERDICT}"
    r"|(std::)?(abort\(\)|exit\((-?[1-9]\d*|EXIT_FAILURE)\)));"
)
_FAILS_MAIN = re.compile(r"return (-?[1-9]\d*|EXIT_FAILURE);")
_PRINTS = re.compile(r"(std::)?(c(out|err) ?<<|f?printf\(|puts\()")


class IndirectCallGraph(CallGraph):
    """A call graph in which a macro is a function, and `run<Test>()` calls `Test::operator()`."""

    def __init__(self, sources: list[Source]) -> None:
        self._macros = [macro for source in sources for macro in _macros_as_functions(source)]
        functions = [function for source in sources for function in source.functions()]
        self._classes: dict[str, str] = {}  # those that have an `operator()`, by name and by alias
        for number, function in enumerate(functions):
            if function.name == "operator()" and (name := _class_name(function.definition)):
                self._classes[name] = name
                functions[number] = replace(function, name=name)
        if self._classes:
            for source in sources:
                self._add_aliases(source)
        super().__init__(sources, functions + self._macros)

    def _add_aliases(self, source: Source) -> None:
        for alias in descendants_of_type(source.root, "alias_declaration"):
            for name in self._classes_in(alias.child_by_field_name("type")):
                self._classes.setdefault(field_text(alias, "name"), name)

    def candidates(self) -> list[Candidate]:
        """Return the functions whose statements could become cases, without those that are macros.

        Splitting a test does not edit the text of a macro.
        """
        return [found for found in super().candidates() if found.function not in self._macros]

    def _called_names(self, root: Node) -> Iterator[str]:
        """Yield the names of the called functions, and of the classes that are their arguments."""
        for call in self._call_expressions(root):
            callee = call.child_by_field_name("function")
            yield last_name(callee)
            if self._classes and callee:
                yield from self._classes_in(callee)  # as in `for_each_type<Test>` or `Test{}`
                yield from self._classes_in(_type_of_local(callee))  # as in `Test test; test();`

    def _classes_in(self, code: Node | None) -> list[str]:
        """Return the classes with an `operator()` that some code names."""
        if not code:
            return []
        names = map(text, descendants_of_type(code, "type_identifier"))
        return [self._classes[name] for name in names if name in self._classes]

    @cached_property
    def _launches_kernels(self) -> bool:
        """Return whether `main` leads to a launch. A header's unused functions do not count."""
        mains = [function.body for function in self.functions if function.name == "main"]
        for body in mains + [function.body for function in self.reached(mains)]:
            if any(LAUNCH_FUNCTION.fullmatch(name) for name in self._called_names(body)):
                return True
        return False

    def _is_case(self, statement: Node) -> bool:
        if statement.type != "if_statement":
            return super()._is_case(statement)
        condition = statement.child_by_field_name("condition")
        return bool(
            condition
            and _only_reports_failure(statement)
            and _is_one_call(condition)
            and self._work_of(condition)
            and self.reached([condition])
            and not has_directive(statement)
        )


def _class_name(member: Node) -> str:
    """Return the name of the class in which a member function is defined, or "" for none."""
    node = member
    while node.parent:
        node = node.parent
        if node.type in ("class_specifier", "struct_specifier"):
            return last_name(node.child_by_field_name("name"))
    return ""


def _type_of_local(callee: Node) -> Node | None:
    """Return the type of a called variable, if an enclosing block declares that variable."""
    if callee.type != "identifier":
        return None
    block = callee
    while block.parent and block.type != "function_definition":
        block = block.parent
        for node in block.named_children:
            is_declaration = node.type == "declaration"
            if is_declaration and last_name(node) == text(callee):
                return node.child_by_field_name("type")
    return None


def _macros_as_functions(source: Source) -> Iterator[Function]:
    """Yield a function for each macro with parameters. A macro can change any of its arguments."""
    for name, parameters, body in _MACRO.findall(source.text):
        references = b", ".join(b"auto &" + word for word in re.findall(rb"\w+", parameters))
        code = re.sub(rb"\\\r?\n|\s*##\s*|#", b"", body)
        as_function = Source(source.path, b"int %s(%s) { %s\n; }" % (name, references, code))
        yield from as_function.functions()


def _is_one_call(condition: Node) -> bool:
    """Return whether a condition is `f(...)` or `!f(...)`, and keeps nothing for later."""
    value = condition.child_by_field_name("value")
    if value and value.type == "unary_expression" and field_text(value, "operator") == "!":
        value = value.child_by_field_name("argument")
    if not value or condition.child_by_field_name("initializer"):
        return False
    return value.type == "call_expression"


def _only_reports_failure(statement: Node) -> bool:
    """Return whether an `if` has no `else`, and does nothing but note a failure and print.

    Any other `if`, such as one that skips the rest of the test, must stay in every piece.
    """
    body = statement.child_by_field_name("consequence")
    if not body or statement.child_by_field_name("alternative"):
        return False
    parts = [body]
    if body.type == "compound_statement":
        parts = [part for part in body.named_children if part.type != "comment"]
    actions = [text(part) for part in parts if not _PRINTS.match(text(part))]
    if len(actions) != 1:
        return False
    if _FAILS_MAIN.fullmatch(actions[0]):
        return _is_directly_in_main(statement)
    return bool(_NOTES_A_FAILURE.fullmatch(actions[0]))


def _is_directly_in_main(node: Node) -> bool:
    """Return whether a `return` at this node would end `main`."""
    while node.parent and node.type not in ("function_definition", "lambda_expression"):
        node = node.parent
    return last_name(node.child_by_field_name("declarator")) == "main"
