"""Finds what a test declares outside its functions and classes."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from tree_sitter import Node

from sycl_e2e.model.joins import NotJoinableError
from sycl_e2e.suites.lit import syntax
from sycl_e2e.suites.lit.joining import flattening, macros

_USING_NAMESPACE = re.compile(r"\busing\s+namespace\s+([\w:]+)\s*;")
_NAMESPACE_ALIAS = re.compile(r"\bnamespace\s+(\w+)\s*=\s*([\w:]+)\s*;")
_NAMESPACE = re.compile(r"\bnamespace\s+([\w:]+)\s*\{")
_WITH_A_NAME = ("class_specifier", "struct_specifier", "union_specifier", "enum_specifier")
_NAMING = ("alias_declaration", "namespace_alias_definition", "concept_definition")
_WITH_DECLARATORS = ("declaration", "function_definition", "type_definition")
_DECLARING_NOTHING = ("comment", "static_assert_declaration", "template_instantiation")
_PLAIN_TYPES = ("primitive_type", "sized_type_specifier")
# A call, a lambda, `new`, or a change to another variable.
_RUNNING_CODE = re.compile(r"[\w>)\]]\s*[({]|\bnew\b|\+\+|--|(?<![=!<>])=(?!=)|<<=|>>=")
_STATIC_INLINE = re.compile(r"\b(static( const)? inline|inline( const)? static)\b[^;=(]*[;={]")


class Declarations(NamedTuple):
    """What must not change its meaning when a test moves into a namespace."""

    names: set[str]  # that an unqualified name in the test may find
    used_namespaces: list[str]  # the libraries' namespaces that `using namespace` names
    doubtful_variable: str  # one whose initialiser may run code, if there is any


def declarations(text: str) -> Declarations:
    """Read a flattened test. Raise `NotJoinableError` if its declarations cannot be told."""
    bare = flattening.bare(text)
    used = _USING_NAMESPACE.findall(bare)
    reader = _Reader({name.rpartition("::")[2] for name in used}, macros.bodies(text))
    # With no directives, the declarations of all branches of an #if follow one another.
    source = syntax.Source(Path(), macros.expanded_code(text).encode(errors="replace"))
    reader.read_scope(source.root, is_visible=True)
    for operator in reader.operators:
        # It would hide a header's operator, and no check of names can look for that.
        if reader.names.isdisjoint(_types_in(operator)):
            raise NotJoinableError(
                "it has an operator for a library's types", syntax.text(operator)
            )
    return Declarations(reader.names - {"main"}, _of_libraries(used, bare), reader.doubtful)


def _types_in(node: Node) -> set[str]:
    """Return the names of the types and namespaces that some code mentions."""
    wanted = ("type_identifier", "namespace_identifier")
    return {syntax.text(inner) for inner in syntax.descendants(node) if inner.type in wanted}


def _of_libraries(used: list[str], bare: str) -> list[str]:
    """Return the used namespaces that the test has not made itself, with aliases spelled out."""
    aliases = dict(_NAMESPACE_ALIAS.findall(bare))
    own = {part for name in _NAMESPACE.findall(bare) for part in name.split("::")}
    found = []
    for name in used:
        first, separator, rest = name.partition("::")
        name = aliases.get(first, first) + separator + rest
        if name.removeprefix("::").partition("::")[0] not in own:
            found.append(name)
    return list(dict.fromkeys(found))


class _Reader:
    """Collects the names and variables of the global scope, and of the test's own namespaces."""

    def __init__(self, used_namespaces: set[str], macro_bodies: dict[str, str]) -> None:
        self._used_namespaces = used_namespaces
        self._macro_bodies = macro_bodies
        self._objects: set[str] = set()  # variables of a class, whose use may call an operator
        self.names: set[str] = set()
        self.operators: list[Node] = []  # their declarators
        self.doubtful = ""

    def read_scope(self, scope: Node, *, is_visible: bool) -> None:
        """Read a namespace's body. The global scope sees the names of a visible one."""
        for node in scope.named_children:
            names = self._read(node, is_visible=is_visible)
            if is_visible:
                self.names.update(names)

    def _read(self, node: Node, *, is_visible: bool) -> list[str]:
        """Return the names that one declaration adds to its scope."""
        if node.type == "namespace_definition":
            return self._read_namespace(node, is_visible=is_visible)
        if node.type == "template_declaration":
            return self._read(node.named_children[-1], is_visible=is_visible)
        if node.type in _WITH_A_NAME:
            self._check_static_members(node)
            return list(_names_of_type(node))
        if node.type in _NAMING:
            return [syntax.field_text(node, "name")]
        if node.type == "using_declaration":
            if syntax.text(node).startswith("using namespace"):
                return []
            return [syntax.last_name(node)]
        if node.type in _WITH_DECLARATORS:
            return self._read_declarators(node)
        if node.type in _DECLARING_NOTHING or syntax.text(node) == ";":
            return []
        raise NotJoinableError("a declaration could not be read", syntax.text(node)[:60])

    def _read_namespace(self, node: Node, *, is_visible: bool) -> list[str]:
        parts = syntax.field_text(node, "name").split("::")
        is_open = not parts[0] or syntax.text(node).startswith("inline")
        body = node.child_by_field_name("body")
        assert body
        is_used = parts[-1] in self._used_namespaces
        self.read_scope(body, is_visible=is_used or (is_visible and is_open))
        return list(filter(None, parts[:1]))

    def _read_declarators(self, node: Node) -> list[str]:
        names: list[str] = []
        specifier = node.child_by_field_name("type")
        if not specifier and "->" in syntax.field_text(node, "declarator"):  # a deduction guide
            return []
        if specifier and specifier.type in _WITH_A_NAME and specifier.child_by_field_name("body"):
            self._check_static_members(specifier)
            names += _names_of_type(specifier)
        for declarator in node.children_by_field_name("declarator"):
            innermost = _innermost(declarator)
            if innermost.type in ("identifier", "type_identifier", "primitive_type"):
                if not specifier:
                    raise NotJoinableError("a macro declares things", syntax.text(node)[:60])
                names.append(syntax.text(innermost))
            elif innermost.type == "operator_name":
                self.operators.append(declarator)
            if node.type == "declaration":
                self._check_variable(node, declarator)
        return names

    def _check_variable(self, declaration: Node, declarator: Node) -> None:
        """Note a declarator that may be of a variable which is set up or torn down by code."""
        name = syntax.text(_innermost(declarator))
        specifier = declaration.child_by_field_name("type")
        is_plain = specifier is not None and specifier.type in _PLAIN_TYPES
        if not is_plain:
            self._objects.add(name)
        if re.match(r"[^=({]*\bconstexpr\b", syntax.text(declaration)):
            return
        # Even `T x(y);` is doubtful, though it may declare a function.
        if not is_plain or self._may_run_code(syntax.field_text(declarator, "value")):
            self.doubtful = name

    def _may_run_code(self, value: str) -> bool:
        """Return whether an initialiser, or a macro that it uses, may be more than a constant."""
        pending = [flattening.bare(value)]
        seen: set[str] = set()
        while pending:
            code = pending.pop()
            words = set(re.findall(r"\w+", code)) - seen
            if _RUNNING_CODE.search(code) or words & self._objects:
                return True
            seen |= words
            pending += [self._macro_bodies[word] for word in words & self._macro_bodies.keys()]
        return False

    def _check_static_members(self, node: Node) -> None:
        if member := _STATIC_INLINE.search(syntax.text(node)):
            self.doubtful = member[0]


def _names_of_type(node: Node) -> Iterator[str]:
    """Yield the name of a class or an enum, and the enumerators of an enum that has no scope."""
    name = node.child_by_field_name("name")
    if name and name.type == "type_identifier":
        yield syntax.text(name)
    if node.type == "enum_specifier" and not re.match(r"enum (class|struct)\b", syntax.text(node)):
        for enumerator in syntax.descendants_of_type(node, "enumerator"):
            yield syntax.field_text(enumerator, "name")


def _innermost(declarator: Node) -> Node:
    """Return the name inside a declarator such as `*f(int)` or `a[3] = {}`."""
    while declarator.type.endswith("declarator") and declarator.named_children:
        declarator = declarator.child_by_field_name("declarator") or declarator.named_children[-1]
    return declarator
