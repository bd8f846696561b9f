"""Parses a C++ test and its own headers, with no preprocessor and no compiler."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import tree_sitter_cpp
from tree_sitter import Language, Node, Parser

from sycl_e2e.model.cuts import UnsafeSplitError
from sycl_e2e.store.sources import with_headers

LARGEST_FILE = 4 << 20  # bytes
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_LITERAL = rb'R"(?P<end>\w*)\(.*?\)(?P=end)"|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\''
_COMMENT = rb"//[^\n]*|/\*.*?(?:\*/|\Z)"
# Attributes, macros and pragmas that confuse the parser. They are blanked before parsing, which is
# safe because they do not affect where a statement begins or ends. In order, the lines match:
# attributes; SYCL's macros without and with arguments; a macro before a `{`, and a #pragma.
_NOISE = rb"""
    \[\[\w[^;{}]*?\]\] | __(?:attribute__|declspec)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)
  | \b(?:SYCL_EXTERNAL|SYCL_ESIMD_[A-Z]+|ESIMD_(?:NO)?INLINE|ESIMD_PRIVATE|__regcall)\b
  | \b(?:SYCL_EXT_ONEAPI_FUNCTION_PROPERTY|ESIMD_REGISTER|_Pragma)
    \s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)
  | (?<=[)\]])\s+[A-Z][A-Z_0-9]+(?=\s*\{) | \#\s*pragma[^\n]*
"""
# In both of these, the group `kept` matches text that must stay as it is.
_NOISE_OR_KEPT = re.compile(
    rb"(?P<kept>%s|%s|\#\s*(?:define|if|elif|undef)(?:\\\n|[^\n])*)|(?x:%s)"
    % (_COMMENT, _LITERAL, _NOISE),
    re.DOTALL,
)
_COMMENT_OR_KEPT = re.compile(rb"(?P<kept>%s)|%s" % (_LITERAL, _COMMENT), re.DOTALL)


@dataclass(frozen=True, eq=False)
class Source:
    """One C++ file."""

    path: Path
    text: bytes

    @cached_property
    def root(self) -> Node:
        """Parse the file, and return the root of its syntax tree."""
        masked = _NOISE_OR_KEPT.sub(_blank_unless_kept, self.text)
        masked += b"\n//*/"  # the parser is very slow to recover from a comment with no end
        return Parser(Language(tree_sitter_cpp.language())).parse(masked).root_node

    @property
    def code(self) -> list[bytes]:
        """Return the file's text as a list of words, without its comments and layout."""
        return words_of(self.text)

    def functions(self) -> Iterator["Function"]:
        """Yield each function that the file defines, and each lambda that it gives a name."""
        for node in descendants(self.root):
            if definition := named_lambda(node):
                name = node.child_by_field_name("declarator")
            elif node.type == "function_definition":
                definition = node
                declarator = _first_of_type(node, "function_declarator") or node
                name = declarator.child_by_field_name("declarator")
            else:
                continue
            if body := definition.child_by_field_name("body"):
                yield Function(last_name(name), self, definition, body)


@dataclass(frozen=True, eq=False)
class Function:
    """A function, or a lambda that has a name."""

    name: str
    source: Source
    definition: Node
    body: Node

    @cached_property
    def parameters(self) -> list[Node]:
        """Return the syntax nodes of the function's parameters."""
        first_list = _first_of_type(self.definition, "parameter_list")
        # A lambda may have no list of its own, and one in its body belongs to something else.
        if first_list and first_list.end_byte <= self.body.start_byte:
            return first_list.named_children
        return []


def words_of(code: bytes) -> list[bytes]:
    """Return some C++ code as a list of words, without its comments and layout."""
    return _COMMENT_OR_KEPT.sub(lambda match: match["kept"] or b" ", code).split()


def _blank_unless_kept(match: re.Match[bytes]) -> bytes:
    """Return the match's group `kept`, or else spaces that keep the match's length and lines."""
    return match["kept"] or re.sub(rb"[^\n]", b" ", match[0])


def read(path: Path) -> Source:
    """Read a C++ file. Raise UnsafeSplitError if the file is too large to parse."""
    with path.open("rb") as file:
        text = file.read(LARGEST_FILE + 1)
    if len(text) > LARGEST_FILE:
        raise UnsafeSplitError(f"{path.name} is larger than the limit of 4 MB")
    return Source(path, text.removeprefix(_BYTE_ORDER_MARK))


def with_own_headers(path: Path) -> list[Source]:
    """Read a test's file and the local headers that it includes. The test's file comes first."""
    return [read(file) for file in with_headers(path) if os.path.isfile(file)]


def descendants(root: Node) -> Iterator[Node]:
    """Yield `root` and every named syntax node under it, in the order of the source."""
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.named_children)


def descendants_of_type(root: Node, node_type: str) -> list[Node]:
    """Return the syntax nodes of one type under `root`, which may itself be one of them."""
    return [node for node in descendants(root) if node.type == node_type]


def _first_of_type(root: Node, node_type: str) -> Node | None:
    """Return the first syntax node of this type under `root`, or None if there is none."""
    for node in descendants(root):
        if node.type == node_type:
            return node
    return None


def has_directive(root: Node) -> bool:
    """Return whether the code contains a preprocessor directive."""
    return any(node.type.startswith("preproc") for node in descendants(root))


def named_lambda(node: Node) -> Node | None:
    """Return the lambda if the node is a declarator such as `f = [] {...}`, and otherwise None."""
    if node.type != "init_declarator":
        return None
    value = node.child_by_field_name("value")
    if value and value.type == "lambda_expression":
        return value
    return None


def text(node: Node | None) -> str:
    """Return a node's source text on one line, with single spaces. Return "" for None."""
    if not node or not node.text:
        return ""
    return " ".join(node.text.decode(errors="replace").split())


def field_text(node: Node, name: str) -> str:
    """Return the source text of a node's child in the named field, or "" if there is none."""
    return text(node.child_by_field_name(name))


def line_number(node: Node) -> int:
    """Return the number of the line on which the node starts, counting from 1."""
    return node.start_point.row + 1


def identifiers(root: Node) -> set[str]:
    """Return every name of a variable, function, type or member that occurs in the code."""
    return {text(node) for node in descendants(root) if node.type.endswith("identifier")}


def last_name(node: Node | None) -> str:
    """Return the bare name in a callee or a declarator.

    That is `run` for `a::b<c>.template run<d>`, and `x` for `*x = 1`.
    """
    while node and node.named_children:
        node = (
            node.child_by_field_name("name")
            or node.child_by_field_name("field")
            or node.child_by_field_name("declarator")
            or node.named_children[-1]
        )
    return text(node)


def check_parsed(function: Function, cases: list[Node]) -> None:
    """Raise UnsafeSplitError if the function's body has a syntax error outside the cases."""
    pending = [function.body]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            raise UnsafeSplitError(
                f"line {line_number(node)} of {function.source.path.name} could not be parsed"
            )
        if node.has_error and node not in cases:
            pending += node.children
