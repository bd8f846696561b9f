"""Keeps users' text inert and bounded."""

import re
import shlex
from collections.abc import Iterable
from functools import cache

OUTPUT_LIMIT = 64 * 1024
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Spell out what a terminal would obey, or XML and UTF-8 would refuse."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return text if text.isprintable() else printable(text).replace("\n", r"\n").replace("\t", r"\t")


def shell_command(words: Iterable[str]) -> str:
    """A command to paste into bash, even if a word holds control characters or is not UTF-8."""

    def quoted(word: str) -> str:
        if word.isprintable():
            return shlex.quote(word)
        data = word.encode(errors="surrogateescape")
        return "$'" + re.sub(r"[^ -&(-\[\]-~]", _hex, data.decode("latin-1")) + "'"

    return " ".join(map(quoted, words))


def _hex(match: re.Match[str]) -> str:
    return f"\\x{ord(match[0]):02x}"


def gist(log: str) -> str:
    """The first error of a log, or else its last line, without names and numbers."""
    lines = log.strip().splitlines() or [""]
    line = next((line[line.index("error:") :] for line in lines if "error:" in line), lines[-1])
    return re.sub(r"'[^']*'|\u2018[^\u2019]*\u2019|<.*>|\d+", "", line)


def shortened(text: str) -> str:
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
    """Whether all of `text` fits: `*` is anything and `{a,b}` either. Any id fits itself."""
    return pattern == text or _compiled(pattern).fullmatch(text) is not None


def is_wild(pattern: str) -> bool:
    return re.search(r"\*|\{[^{}]*,[^{}]*\}", pattern) is not None


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    first, *rest = (re.sub(r"\{([^{}]*,[^{}]*)\}|.", _piece, part) for part in pattern.split("*"))
    middle = "".join(f"(?>.*?{part})" for part in rest[:-1])  # atomic: no backtracking blow-up
    return re.compile(first + (f"{middle}.*{rest[-1]}" if rest else ""))


def _piece(match: re.Match[str]) -> str:
    if match[1] is None:
        return re.escape(match[0])
    return f"(?:{'|'.join(map(re.escape, match[1].split(',')))})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
