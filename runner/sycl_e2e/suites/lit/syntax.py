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

_LIMIT = 4 << 20
_LITERAL = rb'R"(?P<end>\w*)\(.*?\)(?P=end)"|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\''
_COMMENT = rb"//[^\n]*|/\*.*?(?:\*/|\Z)"
# What the grammar does not know, and what says nothing of where a statement begins or ends.
_NOISE = rb"""
    \[\[\w[^;{}]*?\]\] | __(?:attribute__|declspec)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)
  | \b(?:SYCL_EXTERNAL|SYCL_ESIMD_[A-Z]+|ESIMD_(?:NO)?INLINE|ESIMD_PRIVATE|__regcall)\b
  | \b(?:SYCL_EXT_ONEAPI_FUNCTION_PROPERTY|ESIMD_REGISTER|_Pragma)
    \s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)
  | (?<=[)\]])\s+[A-Z][A-Z_0-9]+(?=\s*\{) | \#\s*pragma[^\n]*
"""
_MASKED = re.compile(
    rb"(?P<kept>%s|%s|\#\s*(?:define|if|elif|undef)(?:\\\n|[^\n])*)|(?x:%s)"
    % (_COMMENT, _LITERAL, _NOISE),
    re.DOTALL,
)
_CODE = re.compile(rb"(?P<kept>%s)|%s" % (_LITERAL, _COMMENT), re.DOTALL)


@dataclass(frozen=True, eq=False)
class Source:
    """One file."""

    path: Path
    text: bytes

    @cached_property
    def root(self) -> Node:
        masked = _MASKED.sub(lambda m: m["kept"] or re.sub(rb"[^\n]", b" ", m[0]), self.text)
        masked += b"\n//*/"  # the parser is very slow to recover from a comment with no end
        return Parser(Language(tree_sitter_cpp.language())).parse(masked).root_node

    @property
    def code(self) -> list[bytes]:
        """Its words, whatever its comments, layout and line ends."""
        return _CODE.sub(lambda match: match["kept"] or b" ", self.text).split()

    def functions(self) -> Iterator["Function"]:
        for node in descendants(self.root):
            value = node.child_by_field_name("value")
            if node.type == "init_declarator" and value and value.type == "lambda_expression":
                name, definition = node.child_by_field_name("declarator"), value
            elif node.type == "function_definition":
                found = (n for n in descendants(node) if n.type == "function_declarator")
                name, definition = next(found, node).child_by_field_name("declarator"), node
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
        lists = (n for n in descendants(self.definition) if n.type == "parameter_list")
        first = next(lists, None)
        return first.named_children if first and first.end_byte <= self.body.start_byte else []


def read(path: Path) -> Source:
    with path.open("rb") as file:
        text = file.read(_LIMIT + 1)
    if len(text) > _LIMIT:
        raise UnsafeSplitError(f"{path.name} is larger than the limit of 4 MB")
    return Source(path, text.removeprefix(b"\xef\xbb\xbf"))


def with_own_headers(path: Path) -> list[Source]:
    return [read(file) for file in with_headers(path) if os.path.isfile(file)]


def descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.named_children)


def text(node: Node | None) -> str:
    return " ".join((node.text or b"").decode(errors="replace").split()) if node else ""


def field(node: Node, name: str) -> str:
    return text(node.child_by_field_name(name))


def line(node: Node) -> int:
    return node.start_point.row + 1


def names(node: Node | None) -> set[str]:
    return {text(n) for n in descendants(node) if n.type.endswith("identifier")} if node else set()


def last_name(node: Node | None) -> str:
    """`run` for `a::b<c>.template run<d>`, and `x` for the declarator `*x = 1`."""
    while node and node.named_children:
        inner = map(node.child_by_field_name, ("name", "field", "declarator"))
        node = next(filter(None, inner), node.named_children[-1])
    return text(node)


def check_parsed(function: Function, cases: list[Node]) -> None:
    """Only what is around the cases has to be understood."""
    pending = [function.body]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            raise UnsafeSplitError(
                f"line {line(node)} of {function.source.path.name} could not be parsed"
            )
        if node.has_error and node not in cases:
            pending += node.children
