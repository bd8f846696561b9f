"""Turns a test and its own headers into one text, and lifts out the other headers' #includes."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.joins import NotJoinableError

_LARGEST_TEXT = 4 << 20  # characters
_LITERAL = (
    r'R"(?P<end>[^\s()\\]*)\(.*?\)(?P=end)"|"(?:\\.|[^"\\\n])*"'
    r"|(?<![0-9a-fA-F])'(?:\\.|[^'\\\n])+'"  # the quote in 1'000 begins nothing
)
_COMMENT_OR_LITERAL = re.compile(
    rf"(?P<comment>//(?:\\\n|[^\n])*|/\*.*?\*/)|{_LITERAL}", flags=re.DOTALL
)
_DIRECTIVE = re.compile(r"^[ \t\f\v]*#[ \t]*(?P<word>\w*)(?:\\\n|[^\n])*", flags=re.MULTILINE)
_DIGRAPH = re.compile(r"^[ \t\f\v]*%:", flags=re.MULTILINE)  # another way to write `#`
_HEADER = re.compile(r'<([^>]+)>|"([^"]+)"')
_STANDARD_HEADER = re.compile(
    r"[a-z_]+|sys/\w+\.h|(assert|complex|ctype|errno|fcntl|fenv|float|inttypes|limits|locale|malloc"
    r"|math|pthread|signal|stdarg|stdbool|stddef|stdint|stdio|stdlib|string|time|unistd|wchar)\.h"
)
_SETTING = re.compile(r"_.*|CL_.*|.*(SYCL|ESIMD).*")  # a macro that is meant for a library
_LOCAL_PRAGMA = re.compile(
    r"(no)?unroll|ivdep|clang loop"
    r'|(clang|GCC) diagnostic (push|pop|ignored "-W(?!everything|global-constructors))'
)
_IF_WORDS = ("if", "ifdef", "ifndef")


class Directive(NamedTuple):
    """A preprocessor directive, and where it is in its file."""

    word: str
    rest: str  # without comments
    start: int
    end: int

    @property
    def macro(self) -> str:
        return re.split(r"\W", self.rest)[0]


@dataclass
class Flattened:
    """A test's code, and what must come before it in a unit."""

    text: str = ""
    files: list[Path] = field(default_factory=list)  # the test's own is first
    prefix: list[str] = field(default_factory=list)  # the directives whose order matters
    # The other headers that the test includes. A unit may include them in any order.
    standard: list[str] = field(default_factory=list)
    late: set[str] = field(default_factory=set)  # those that are not standard, and follow code
    repeated: set[str] = field(default_factory=set)  # the libraries' that it includes twice
    macros: set[str] = field(default_factory=set)  # that `text` defines or undefines
    early_macros: set[str] = field(default_factory=set)  # those that a header would have seen


def flatten(path: Path, folders: Sequence[Path] = ()) -> Flattened:
    """Read a test with its own headers. Raise `NotJoinableError` if its meaning may change.

    A header is the test's own if it is named in quotes, and is beside its includer or in `folders`.
    """
    flattener = _Flattener(folders)
    flattener.result.text = flattener.expand(path)
    return flattener.result


def without_comments(text: str) -> str:
    """Return the text with spaces in place of its comments, so that positions stay the same."""
    return _COMMENT_OR_LITERAL.sub(lambda m: _blank(m[0]) if m["comment"] else m[0], text)


def bare(text: str) -> str:
    """Return the text with spaces in place of its comments and literals."""
    return _COMMENT_OR_LITERAL.sub(lambda match: _blank(match[0]), text)


def without_directives(bare_text: str) -> str:
    """Return a text that `bare` has made, with spaces in place of its preprocessor directives."""
    return _DIRECTIVE.sub(lambda match: _blank(match[0]), bare_text)


def line_directive(line: int, name: str | Path) -> str:
    """Return the directive that gives the next line this number and file name."""
    quoted = str(name).replace("\\", "\\\\").replace('"', '\\"')
    return f'#line {line} "{quoted}"'


def header_name(include: str) -> str:
    """Return `a/b.h` for `#include <a/b.h>` or `#include "a/b.h"`."""
    return include.removeprefix("#include ")[1:-1]


def _find(name: str, folders: Sequence[Path]) -> Path | None:
    for folder in folders:
        if os.path.isfile(folder / name):
            return folder / name
    return None


def _blank(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


def _directives(text: str) -> list[Directive]:
    readable = without_comments(text)
    found = []
    for match in _DIRECTIVE.finditer(bare(text)):
        rest = readable[match.end("word") : match.end()].replace("\\\n", " ").strip()
        found.append(Directive(match["word"], rest, match.start(), match.end()))
    return found


def _guard(directives: list[Directive]) -> list[Directive]:
    """Return the `#ifndef X`, `#define X` and `#endif` of a file's include guard, or else []."""
    words = [directive.word for directive in directives]
    start = next((place for place, word in enumerate(words) if word in _IF_WORDS), len(words))
    opening = directives[start : start + 2]
    if words[start : start + 2] != ["ifndef", "define"] or opening[0].macro != opening[1].macro:
        return []
    depth = 0
    for directive in directives[start:]:
        if directive.word in _IF_WORDS:
            depth += 1
        elif directive.word == "endif":
            depth -= 1
        if depth == 0:
            return [*opening, directive]
        if depth == 1 and directive.word.startswith("el"):
            break
    return []


class _Flattener:
    """Goes through a test as the preprocessor does, but keeps every branch of each #if."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.result = Flattened()
        self._folders = folders
        self._open_files: list[Path] = []
        self._done_files: set[Path] = set()  # a second #include of these would add nothing
        self._included: dict[str, str] = {}  # the #includes that were lifted out, by name
        self._settings: list[str] = []  # for the prefix, if another #include follows
        self._if_depth = 0
        self._brace_depth = 0
        self._has_code = False
        self._size = 0

    def expand(self, path: Path) -> str:
        """Return a file's text, with its own headers in place of their #includes."""
        text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
        self._size += len(text)
        if self._size > _LARGEST_TEXT:
            raise NotJoinableError("it is too large")
        self.result.files.append(path)
        directives = _directives(text)
        code = without_directives(bare(text))
        if _DIGRAPH.search(code):
            raise NotJoinableError("it has an unusual directive", "%:")
        has_once = any((d.word, d.rest) == ("pragma", "once") for d in directives)
        guard = _guard(directives)
        is_enclosed = guard and not (code[: guard[0].start] + code[guard[-1].end :]).strip()
        if (is_enclosed or has_once) and not self._if_depth:
            self._done_files.add(path.resolve())
        if guard and guard[0].macro not in self.result.macros:  # then the guarded text is read
            self._note_macro(guard[0].macro)
            directives = [directive for directive in directives if directive not in guard]

        self._open_files.append(path.resolve())
        parts = [line_directive(1, path), "\n"]
        position = 0
        for directive in directives:
            self._note_code(code[position : directive.start])
            parts.append(text[position : directive.start])
            parts.append(self._replacement(directive, path, text))
            position = directive.end
        self._note_code(code[position:])
        parts += [text[position:], "\n"]
        self._open_files.pop()
        if has_once:
            return self._guarded("".join(parts), path)
        return "".join(parts)

    def _guarded(self, text: str, path: Path) -> str:
        """Put a guard around a file that has `#pragma once`, which means nothing in a copy."""
        number = [file.resolve() for file in self.result.files].index(path.resolve())
        guard = f"SYCL_E2E_ONCE_{number}"
        self.result.macros.add(guard)
        return f"#ifndef {guard}\n#define {guard}\n{text}#endif\n"

    def _note_code(self, code: str) -> None:
        self._has_code |= bool(code.strip())
        self._brace_depth += code.count("{") - code.count("}")

    def _note_macro(self, name: str) -> None:
        if name == "NDEBUG":
            raise NotJoinableError("it sets NDEBUG itself")
        self.result.macros.add(name)

    def _replacement(self, directive: Directive, path: Path, text: str) -> str:
        """Return what stands for a directive in the flattened text."""
        original = text[directive.start : directive.end]
        if directive.word == "include":
            next_line = text.count("\n", 0, directive.end) + 2
            return f"{self._include(directive, path)}\n{line_directive(next_line, path)}"
        if directive.word in _IF_WORDS:
            self._if_depth += 1
        elif directive.word == "endif":
            self._if_depth -= 1
        elif directive.word in ("define", "undef"):
            self._define(directive)
        elif (directive.word, directive.rest) == ("pragma", "once"):
            return ""
        elif directive.word == "pragma" and not _LOCAL_PRAGMA.match(directive.rest):
            raise NotJoinableError("it has a #pragma that could reach others", directive.rest)
        elif directive.word in ("include_next", "import", "line"):
            raise NotJoinableError("it has an unusual directive", f"#{directive.word}")
        if directive.word.startswith("el") or directive.word == "endif":
            # The branch that was left out may have held our #line directives.
            next_line = text.count("\n", 0, directive.end) + 2
            return f"{original}\n{line_directive(next_line, path)}"
        return original

    def _define(self, directive: Directive) -> None:
        if _SETTING.fullmatch(directive.macro) and not (self._if_depth or self._has_code):
            self._settings.append(f"#{directive.word} {directive.rest}")
        self._note_macro(directive.macro)

    def _include(self, directive: Directive, path: Path) -> str:
        header = _HEADER.fullmatch(directive.rest)
        if not header:
            raise NotJoinableError("it includes a file through a macro")
        if header[2] and (own := _find(header[2], [path.parent, *self._folders])):
            if own.resolve() in self._done_files:
                return ""
            if own.resolve() in self._open_files:
                raise NotJoinableError("its headers include each other")
            return self.expand(own)
        name = header[1] or header[2]
        if self._brace_depth or name.endswith((".def", ".inc")):
            raise NotJoinableError("it includes a library's file as a part of its code", name)
        if name in self._included:
            if not _STANDARD_HEADER.fullmatch(name):
                self.result.repeated.add(self._included[name])
            return ""
        if self._if_depth:  # harmless only if the preprocessor leaves this branch out
            return f"#error it includes a header under an #if: {directive.rest}"
        self._lift(name, f"#include {directive.rest}")
        return ""

    def _lift(self, name: str, include: str) -> None:
        """Move an #include out of the test's text, with the settings that the test made for it."""
        result = self.result
        self._included[name] = include
        if self._settings:
            result.prefix += [*result.standard, *self._settings]
            result.standard = []
            self._settings = []
        settled = {re.split(r"\W+", line)[2] for line in result.prefix if "#include" not in line}
        result.early_macros = result.macros - settled
        if _STANDARD_HEADER.fullmatch(name):
            result.standard.append(include)
        elif self._has_code:
            result.standard.append(include)
            result.late.add(include)
        else:
            result.prefix.append(include)
