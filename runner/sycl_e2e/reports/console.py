"""Plain output that survives a closed pipe and any encoding."""

import errno
import os
import sys
from collections.abc import Sequence
from typing import TextIO

from sycl_e2e.log_text import inert

_COLOURS = {"red": 31, "green": 32, "yellow": 33}


def say(text: str, stream: TextIO | None = None, *, word: tuple[str, str] | None = None) -> None:
    """Print a line. `word` is a first word and its colour, which only a terminal gets."""
    stream = stream or sys.stdout
    text = inert(f"-{text}")[1:] if word else inert(text)  # after a word, it begins no line
    if word:
        coloured = not stream.closed and stream.isatty() and not os.getenv("NO_COLOR")
        text = (f"\033[{_COLOURS[word[1]]}m{word[0]}\033[0m" if coloured else word[0]) + text
    write(text, stream)


def write(line: str, stream: TextIO) -> None:
    """A run goes on though nobody reads it. A full disk closes the stream, for `main` to see."""
    if stream.closed:
        return
    try:
        print(
            line.encode(stream.encoding, "backslashreplace").decode(stream.encoding),
            file=stream,
            flush=True,
        )
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if error.errno not in (errno.EPIPE, errno.EIO):
            stream.close()


def table(header: Sequence[str], rows: Sequence[Sequence[str]], limit: int | None = None) -> str:
    """Numbers to the right, then a name that is never cut or wrapped."""
    shown = [header, *rows[:limit]]
    widths = [max(len(row[column]) for row in shown) for column in range(len(header) - 1)]
    lines = ["  ".join(["", *map(str.rjust, row[:-1], widths), row[-1]]) for row in shown]
    if hidden := len(rows) + 1 - len(shown):
        lines.append(f"  ... and {hidden:,} more")
    return "\n".join(lines)
