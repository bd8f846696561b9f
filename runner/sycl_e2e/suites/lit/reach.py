"""Finds the functions of a test's headers that cannot affect the test. In doubt, a function can."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from sycl_e2e.suites.lit.syntax import Source, field_text, has_directive, text, words_of

_WORD = re.compile(rb"\w+")
_HOLDS_DEFINITIONS = re.compile(r"namespace_definition|declaration_list|preproc_(if|el).*")
_MACRO_NAME = re.compile(rb"#\s*define\s+(\w+)")
_TYPE_NAME = re.compile(rb"\b(?:class|struct|union|enum)\s+(?:class\s+|struct\s+)?(\w+)\s*[:{f]")
_NOT_EXPORTED = {b"template", b"inline", b"static", b"constexpr"}
# A library's headers, which are not read, may call functions that have these names or namespaces.
_CUSTOMISATION_POINT = re.compile(
    r"main|swap|c?r?(begin|end)|get|s?size|data|empty|iter_\w+|to_string|hash_value|tag_invoke"
    r"|make_error_\w+|format_as|PrintTo|_\w+"
)
_LIBRARY_NAMESPACE = re.compile(r"(std|sycl|cl)\b")
_KERNEL = re.compile(rb"parallel_for|single_task|launch|submit")


@dataclass(frozen=True)
class _Definition:
    """A function that matters only if some code names it."""

    name: bytes
    source: Source
    start: int
    end: int

    @property
    def text(self) -> bytes:
        return self.source.text[self.start : self.end]


def reached_code(whole: list[Source], headers: list[Source], lines: list[str]) -> list[list[bytes]]:
    """Return the words of each file, without the headers' functions that nothing else names.

    All the code of the `whole` files counts, and so do the names in the RUN `lines`.
    """
    names = _OwnNames([*whole, *headers])
    unreached = [found for header in headers for found in _definitions(header, names)]
    code = [source.code for source in whole]
    code += [_code_without(header, unreached) for header in headers]
    fresh = b" ".join(word for words in code for word in words) + " ".join(["", *lines]).encode()
    seen: set[bytes] = set()
    pastes_tokens = False
    while fresh:
        seen.update(_WORD.findall(fresh))
        pastes_tokens = pastes_tokens or b"##" in fresh
        reached = [
            function
            for function in unreached
            if function.name in seen or (pastes_tokens and _can_be_pasted(function.name, seen))
        ]
        unreached = [function for function in unreached if function not in reached]
        fresh = b" ".join(_without_comments(function.text) for function in reached)
    return code[: len(whole)] + [_code_without(header, unreached) for header in headers]


class _OwnNames:
    """The names of the macros, types and templates that a test and its headers define."""

    def __init__(self, sources: list[Source]) -> None:
        self.macros: set[bytes] = set()
        self.types: set[bytes] = set()
        self.templates: set[bytes] = set()
        for source in sources:
            self.macros.update(_MACRO_NAME.findall(source.text))
            self.types.update(_TYPE_NAME.findall(source.text))
            for node in _outside_classes(source.root):
                if node.type == "template_declaration":
                    self.templates.update(_declared_names(node.named_children[-1]))


def _declared_names(node: Node) -> list[bytes]:
    """Return the words of the name that a definition or a declaration introduces."""
    while True:
        inner = node.child_by_field_name("declarator") or node.child_by_field_name("name")
        if not inner:
            return _WORD.findall(node.text or b"")
        node = inner


def _outside_classes(root: Node) -> Iterator[Node]:
    """Yield what is written at the top of a file or in a namespace, also under an #if."""
    pending = list(root.named_children)
    while pending:
        node = pending.pop()
        if _HOLDS_DEFINITIONS.fullmatch(node.type):
            pending += node.named_children
        else:
            yield node


def _definitions(header: Source, names: _OwnNames) -> Iterator[_Definition]:
    """Yield the free functions of a header that have no effect unless some code names them.

    `names` has what the test's own files define, such as their macros.
    """
    for outer in _outside_classes(header.root):
        function = outer
        if outer.type == "template_declaration":
            function = outer.named_children[-1]
        name = _plain_name(function)
        if not name or _is_doubtful(outer, function, header, names):
            continue
        if _may_be_called_by_a_library(name, function, names):
            continue
        if function == outer and _may_emit_other_code(function, names):
            continue
        yield _Definition(name.encode(), header, outer.start_byte, outer.end_byte)


def _plain_name(function: Node) -> str | None:
    """Return a function's name. Return None for an operator, a member or a specialisation."""
    if function.type != "function_definition" or not function.child_by_field_name("type"):
        return None
    declarator = function.child_by_field_name("declarator")
    while declarator and declarator.type in ("pointer_declarator", "reference_declarator"):
        declarator = declarator.named_children[-1]
    if not declarator or declarator.type != "function_declarator":
        return None
    name = declarator.child_by_field_name("declarator")
    if not name or name.type != "identifier":
        return None
    return text(name)


def _is_doubtful(outer: Node, function: Node, header: Source, names: _OwnNames) -> bool:
    """Return whether a header's function may matter to a test even if no code calls it.

    That is so if its definition is not fully understood, is exported or has static data. `outer` is
    the function with its `template <...>`, if it has one.
    """
    body = function.child_by_field_name("body")
    previous = outer.prev_sibling
    while previous and previous.type == "comment":
        previous = previous.prev_sibling
    if not body or outer.has_error or has_directive(outer) or (previous and previous.has_error):
        return True
    # The parser never saw attributes such as `constructor`, so read them from the file.
    start = 0
    if previous:
        start = previous.end_byte
    head = _without_comments(header.text[start : body.start_byte])
    words = set(_WORD.findall(head))
    if re.search(rb"\[\[|__attribute|__declspec|SYCL_EXT|template ?< ?>|#", head):
        return True
    if words & names.macros or words.isdisjoint(_NOT_EXPORTED):
        return True
    return bool(re.search(r"\b(static|thread_local|extern|asm|__asm__)\b", text(body)))


def _may_be_called_by_a_library(name: str, function: Node, names: _OwnNames) -> bool:
    """Return whether a library's template may find the function, as by its arguments' types.

    `names` has what the test's own files define, such as their types.
    """
    if _CUSTOMISATION_POINT.fullmatch(name):
        return True
    if names.types.intersection(_WORD.findall(field_text(function, "declarator").encode())):
        return True
    node = function
    while node.parent:
        node = node.parent
        is_namespace = node.type == "namespace_definition"
        if is_namespace and _LIBRARY_NAMESPACE.match(field_text(node, "name")):
            return True
    return False


def _may_emit_other_code(function: Node, names: _OwnNames) -> bool:
    """Return whether a function that is no template may add a kernel or a static initialiser.

    The compiler instantiates what such a function uses, even if nothing calls the function.

    `names` has the templates, macros and types that the test's own files define.
    """
    code = _without_comments(function.text or b"")
    words = set(_WORD.findall(code))
    return bool(_KERNEL.search(code) or words & (names.templates | names.macros | names.types))


def _can_be_pasted(name: bytes, words: set[bytes]) -> bool:
    """Return whether a macro's `##` could make the name out of some of the words."""
    ends = [0]  # the lengths of the name's beginnings that can be made
    for end in range(1, len(name) + 1):
        if any(name[start:end] in words for start in ends):
            ends.append(end)
    return ends[-1] == len(name)


def _code_without(header: Source, functions: Iterable[_Definition]) -> list[bytes]:
    """Return the words of a header, without those of the functions that lie in it."""
    remaining = header.text
    own = [function for function in functions if function.source is header]
    for function in sorted(own, key=lambda function: -function.start):
        remaining = remaining[: function.start] + b" " + remaining[function.end :]
    return words_of(remaining)


def _without_comments(code: bytes) -> bytes:
    return b" ".join(words_of(code))
