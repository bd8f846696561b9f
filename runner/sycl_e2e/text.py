"""Keeps users' text inert and bounded."""

import re
import shlex
from collections.abc import Iterable
from functools import cache

OUTPUT_LIMIT = 64 * 1024  # the process of a step of `bisect` raises this
PASSED_ALONE = "It failed beside other cases and passed alone, in a fresh process."
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_HEADLINE_LENGTH = 200
_LAST_LINES = 100
_BARE_VERDICT = re.compile(r"\W*(?:tests? )?fail(?:ed|ure)?\W*", re.IGNORECASE)
# What a compiler, a linker and C's assert say, and the heading of GoogleTest's and Catch2's checks.
# Apart, each is found by its first letters, many times as fast as one of several alternatives.
_ERRORS = [
    re.compile(f"{start}.*")
    for start in ("error: ", "undefined reference ", "Assertion ", ": (?:Failure|FAILED:)\n")
]


def printable(text: str) -> str:
    """Write as escapes the characters that a terminal would obey, or XML or UTF-8 would refuse."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    """Return the text with its line breaks and other control characters written as escapes."""
    if text.isprintable():
        return text
    return printable(text).replace("\n", r"\n").replace("\t", r"\t")


def shell_command(words: Iterable[str]) -> str:
    """Quote and join words for bash, even words with control characters or invalid UTF-8."""

    def quoted(word: str) -> str:
        if word.isprintable():
            return shlex.quote(word)
        data = word.encode(errors="surrogateescape")
        return "$'" + re.sub(r"[^ -&(-\[\]-~]", _hex, data.decode("latin-1")) + "'"

    return " ".join(map(quoted, words))


def _hex(match: re.Match[str]) -> str:
    return f"\\x{ord(match[0]):02x}"


def gist(log: str) -> str:
    """Return a compiler log's first error, or else its last line, without names and numbers."""
    lines = log.strip().splitlines() or [""]
    line = next((line[line.index("error:") :] for line in lines if "error:" in line), lines[-1])
    return re.sub(r"'[^']*'|\u2018[^\u2019]*\u2019|<.*>|\d+", "", line)


def headline(output: str) -> str:
    """Return the first error in a program's output, or else the last line that says something."""
    lines = [line for line in map(str.strip, output.splitlines()) if line]
    text = "\n".join(lines)
    errors = [found for pattern in _ERRORS if (found := pattern.search(text))]
    if errors:
        first = min(errors, key=re.Match.start)
        return first[0].rpartition("\n")[2][:_HEADLINE_LENGTH]
    telling = [line for line in lines[-_LAST_LINES:] if not _BARE_VERDICT.fullmatch(line)]
    return (telling or lines or [""])[-1][:_HEADLINE_LENGTH]


def shortened(text: str) -> str:
    """Cut the middle out of a text that is longer than `OUTPUT_LIMIT`."""
    if len(text) <= OUTPUT_LIMIT:
        return text
    return f"{text[: OUTPUT_LIMIT // 2]}\n[... output cut ...]\n{text[-OUTPUT_LIMIT // 2 :]}"


class Capture:
    """The beginning and the end of a stream that may never end."""

    def __init__(self) -> None:
        self._data = bytearray()

    def add(self, chunk: bytes) -> None:
        self._data += chunk
        del self._data[OUTPUT_LIMIT:-OUTPUT_LIMIT]

    def text(self) -> str:
        return shortened(self._data.decode(errors="backslashreplace"))


def matches(pattern: str, text: str) -> bool:
    """Return whether all of `text` fits a pattern, in which `*` is anything and `{a,b}` either."""
    return pattern == text or _compiled(pattern).fullmatch(text) is not None


def is_wild(pattern: str) -> bool:
    """Return whether a pattern has a `*` or a `{a,b}`, and so can fit more than one text."""
    return re.search(r"\*|\{[^{}]*,[^{}]*\}", pattern) is not None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    first, *rest = (re.sub(r"\{([^{}]*,[^{}]*)\}|.", _piece, part) for part in pattern.split("*"))
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])  # atomic: no backtracking blow-up
    if not rest:
        return re.compile(first)
    return re.compile(f"{first}{middle}.*{rest[-1]}")


def _piece(match: re.Match[str]) -> str:
    if match[1] is None:
        return re.escape(match[0])
    return f"(?:{'|'.join(map(re.escape, match[1].split(',')))})"


def counted(count: int, noun: str) -> str:
    """Return words such as "1 case" or "2,000 cases"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"
