"""Plain output that survives a closed pipe and any encoding."""

import os
import sys
from collections.abc import Sequence
from typing import TextIO

from sycl_e2e.text import printable

_COLOURS = {"red": 31, "green": 32, "yellow": 33}


def say(text: str, stream: TextIO | None = None, *, word: tuple[str, str] | None = None) -> None:
    """Print a line. `word` is a first word and its colour, which only a terminal gets."""
    stream = stream or sys.stdout
    text = printable(text).encode(stream.encoding, "backslashreplace").decode(stream.encoding)
    if word:
        coloured = stream.isatty() and not os.getenv("NO_COLOR")
        text = (f"\033[{_COLOURS[word[1]]}m{word[0]}\033[0m" if coloured else word[0]) + text
    try:
        print(text, file=stream, flush=True)
    except OSError:  # nobody is reading; the run goes on, and its files and exit code still count
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def table(header: Sequence[str], rows: Sequence[Sequence[str]], limit: int | None = None) -> str:
    """Numbers to the right, then a name that is never cut or wrapped."""
    shown = [header, *rows[:limit]]
    widths = [max(len(row[column]) for row in shown) for column in range(len(header) - 1)]
    lines = ["  ".join(["", *map(str.rjust, row[:-1], widths), row[-1]]) for row in shown]
    if hidden := len(rows) + 1 - len(shown):
        lines.append(f"  ... and {hidden:,} more")
    return "\n".join(lines)
