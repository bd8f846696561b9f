"""Finds the independent statements of a C++ test's `main`, and writes pieces that keep some."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING

from sycl_e2e.text import one_line

if TYPE_CHECKING:
    from tree_sitter import Node

CASE_VARIABLE = "SYCL_E2E_STATEMENT"
SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
PROOF_VARIABLE = "SYCL_E2E_PROOF"
_LIMIT = 4 << 20
_REMOVABLE = (
    "expression_statement",
    "compound_statement",
    "if_statement",
    "for_statement",
    "for_range_loop",
    "while_statement",
    "do_statement",
    "try_statement",
)
_ACCUMULATING = ("+", "|", "||", "&&", "<<")
_ZEROS = {"0", "true", "false", "nullptr", "NULL"}


class Proof(StrEnum):
    """What a piece's process can say of the statement that it was asked to run."""

    HELD = "h"
    MISSING = "m"
    RAN = "r"


# Without the variable every kept statement runs: more than was asked, never less. Each process
# notes in the proof file whether it holds the statement, and then whether it came to it.
_FOOTER = f"""
#include <stdio.h>
#include <stdlib.h>
static void sycl_e2e_note(int mark) {{
  const char *path = getenv("{PROOF_VARIABLE}");
  FILE *proof = path ? fopen(path, "a") : 0;
  if (proof) fputc(mark, proof), fclose(proof);
}}
static int sycl_e2e_runs(int statement) {{
  const char *chosen = getenv("{CASE_VARIABLE}");
  if (chosen && atoi(chosen) == statement) sycl_e2e_note('{Proof.RAN}');
  return !chosen || atoi(chosen) == statement;
}}
#ifndef __SYCL_DEVICE_ONLY__
__attribute__((constructor, used)) static void sycl_e2e_begin(void) {{
  const char *chosen = getenv("{CASE_VARIABLE}");
  (void)sycl_e2e_runs;
  if (chosen) sycl_e2e_note("%s"[atoi(chosen)]);
}}
#endif
"""


class UnsafeSplitError(Exception):
    """Why a test that asked to be split runs whole."""


@dataclass(frozen=True)
class Split:
    """A C++ file, and the statements of it that are cases."""

    path: Path
    text: bytes
    statements: dict[str, tuple[int, int]]  # each case's byte range

    def number(self, name: str | None) -> int:
        return -1 if name is None else list(self.statements).index(name)

    def piece(self, kept: Collection[str]) -> bytes:
        """The file with only these cases, each on its old line and able to run alone."""
        text = self.text
        for number, (name, (start, end)) in reversed(list(enumerate(self.statements.items()))):
            if name in kept:
                code = b"if (sycl_e2e_runs(%d)) { %s }" % (number, text[start:end])
            else:
                code = b"\n" * text.count(b"\n", start, end)
            text = text[:start] + code + text[end:]
        text = re.sub(rb'(#\s*include\s*|__has_include\s*\(\s*)"([^"]+)"', self._anchored, text)
        original = bytes(self.path).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
        header = b'static int sycl_e2e_runs(int);\n#line 1 "%s"\n' % original
        held = "".join(Proof.HELD if name in kept else Proof.MISSING for name in self.statements)
        return header + text + b"\n" + (_FOOTER % held).encode()

    def _anchored(self, include: re.Match[bytes]) -> bytes:
        beside = self.path.parent / include[2].decode(errors="surrogateescape")
        return b'%s"%s"' % (include[1], bytes(beside)) if beside.is_file() else include[0]


def find(source: str, configured: str | None) -> Split | None:
    """The split that the file or the config asks for, if either does."""
    if not ((configured or source.endswith(SUFFIXES)) and os.path.isfile(source)):
        return None
    path = Path(source)
    text = _read(path)
    patterns = [p.strip() for p in re.findall(r"(?m)^\s*//\s*SPLIT:(.*)", _decode(text))]
    patterns = [configured] if configured else patterns
    if not patterns:
        return None
    try:
        pattern = re.compile("|".join(f"(?:{pattern})" for pattern in patterns))
    except re.error as error:
        raise UnsafeSplitError(f"SPLIT is not a regular expression: {error}") from None
    if not all(patterns):
        raise UnsafeSplitError("SPLIT needs a regular expression, such as `// SPLIT: ^Test`")
    _check_directives(_decode(text))
    body = _main(text)
    matched = _matching(body, pattern)
    _check_counters(body, matched)
    statements: dict[str, tuple[int, int]] = {}
    for node in matched:
        name = base = one_line(_text(node).rstrip("; ")[:100].rstrip())
        copies = 1
        while name in statements:
            copies += 1
            name = f"{base} #{copies}"
        statements[name] = (node.start_byte, node.end_byte)
    return Split(path, text, statements)


def propose(path: Path) -> str | None:
    """A pattern for the calls in `main` that look like independent tests."""
    try:
        text = _read(path)
        _check_directives(_decode(text))
        statements = [n for n in _main(text).children if n.type == "expression_statement"]
    except (UnsafeSplitError, OSError):
        return None
    # The call's name up to its second word: Test for TestRange, check for check_sum.
    call = re.compile(r"(\w+ ?[+|&]?= ?)?([A-Za-z][a-z]*)(?=\w*(<.*>)? ?\()")
    starts = [match[0] for node in statements if (match := call.match(_text(node)))]
    starts = [start for start in starts if start not in ("assert", "printf", "puts", "free")]
    best = max(starts, key=starts.count, default="")
    return "^" + re.escape(best).replace("\\ ", " ") if starts.count(best) > 1 else None


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_LIMIT + 1).removeprefix(b"\xef\xbb\xbf")


def _decode(text: bytes | None) -> str:
    return (text or b"").decode(errors="replace")


def _text(node: "Node | None") -> str:
    return " ".join(_decode(node.text).split()) if node else ""


def _check_directives(text: str) -> None:
    commands = "\n".join(re.findall(r"(?:RUN|RUN-IF|DEFINE):(.*)", text))
    if re.search(r"(?m)^\s*#\s*include\s+\w", text):
        raise UnsafeSplitError("it includes a file through a macro, which a piece could not follow")
    if not re.search(r"%s\b|%\{build\}", commands):
        raise UnsafeSplitError("no RUN line compiles %s")
    if checker := re.search(
        r"(?i)filecheck|\b(grep|diff|cmp)\s|-verify\b|(?<!\|)\|(?!\|)", commands
    ):
        raise UnsafeSplitError(
            f"`{checker[0].strip()}` in a RUN line sees the output of all statements"
        )
    if re.search(r">\s*%|\|\||\$\?", commands):
        raise UnsafeSplitError("a RUN line keeps or examines the result of all statements together")
    if re.search(r"(?m)(^|\s)(not|!)\s", commands) or "XFAIL:" in text:
        raise UnsafeSplitError("the test expects a failure, which only some statements would have")


def _main(text: bytes) -> "Node":
    import tree_sitter_cpp
    from tree_sitter import Language, Parser

    if len(text) > _LIMIT:
        raise UnsafeSplitError("the file is larger than the limit of 4 MB")
    root = Parser(Language(tree_sitter_cpp.language())).parse(text).root_node
    if root.has_error:
        broken = next((n for n in _descendants(root) if n.is_error or n.is_missing), root)
        raise UnsafeSplitError(f"line {broken.start_point.row + 1} could not be parsed")
    mains = [
        body
        for node in root.children
        if node.type == "function_definition"
        and re.match(r"main ?\(", _text(node.child_by_field_name("declarator")))
        and (body := node.child_by_field_name("body"))
    ]
    if len(mains) != 1:
        raise UnsafeSplitError("the file must have one `main`, outside any #if")
    return mains[0]


def _matching(body: "Node", pattern: re.Pattern[str]) -> list["Node"]:
    matched = []
    for node in body.named_children:
        line = node.start_point.row + 1
        if node.type.startswith("preproc_if"):
            for inner in _descendants(node):
                if inner.type in _REMOVABLE and pattern.search(_text(inner)):
                    raise UnsafeSplitError(f"a match is under the #if on line {line}")
        elif node.type != "comment" and pattern.search(_text(node)):
            if node.type not in _REMOVABLE:
                what = node.type.replace("_", " ")
                raise UnsafeSplitError(f"the match on line {line} is a {what}, which others need")
            if any(inner.type.startswith("preproc") for inner in _descendants(node)):
                raise UnsafeSplitError(f"the match on line {line} holds a preprocessor directive")
            matched.append(node)
    if not matched:
        raise UnsafeSplitError("the pattern matches no top-level statement of `main`")
    return matched


def _check_counters(body: "Node", matched: list["Node"]) -> None:
    """`return errors > 1` could fail for the whole and pass for every piece."""
    counters = {
        _text(inner.child_by_field_name("left") or inner.child_by_field_name("argument"))
        for node in matched
        for inner in _descendants(node)
        if inner.type in ("assignment_expression", "update_expression")
    }
    own = {
        _text(inner.child_by_field_name("declarator"))
        for node in matched
        for inner in _descendants(node)
        if inner.type == "init_declarator"
    }
    counters -= own  # such as a matched loop's index
    for statement in body.named_children:
        # A callee may count in a global, so whatever is compared afterwards is suspect too.
        afterwards = statement.start_byte > matched[0].start_byte and statement not in matched
        for node in _descendants(statement):
            if node.type != "binary_expression" or _text(node.children[1]) in _ACCUMULATING:
                continue
            sides = {_text(node.child_by_field_name(side)) for side in ("left", "right")}
            loop = node.parent and node.parent.type == "for_statement"
            if (sides & counters or (afterwards and not loop)) and not sides & _ZEROS:
                raise UnsafeSplitError(
                    f"line {node.start_point.row + 1} may use a total of several statements "
                    f"(`{_text(node)}`); compare with 0 only"
                )


def _descendants(root: "Node") -> Iterator["Node"]:
    pending = [root]
    while pending:
        node = pending.pop()
        yield node
        pending += reversed(node.children)
