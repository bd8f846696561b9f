"""Prints lines and tables of plain text."""

import os
import sys
from collections.abc import Sequence
from typing import TextIO

from sycl_e2e.log_text import inert
from sycl_e2e.streams import write_line

_COLOURS = {"red": 31, "green": 32, "yellow": 33}


def say(text: str, stream: TextIO | None = None, *, word: tuple[str, str] | None = None) -> None:
    """Print a line with its control characters escaped, by default on standard output.

    `word` is a word to put before the text, and the colour that the word has on a terminal.
    """
    stream = stream or sys.stdout
    if not word:
        write_line(inert(text), stream)
        return
    first, colour = word
    if not stream.closed and stream.isatty() and not os.getenv("NO_COLOR"):
        first = f"\033[{_COLOURS[colour]}m{first}\033[0m"
    # The dash stands in for the word, so that the text is not taken for the start of a line.
    rest = inert(f"-{text}").removeprefix("-")
    write_line(first + rest, stream)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], limit: int | None = None) -> str:
    """Lay out a table as text, with at most `limit` rows.

    Columns are aligned to the right, except the last, which holds a name of any length.
    """
    shown = rows[:limit]
    widths = []
    for column in range(len(header) - 1):
        widths.append(max(len(row[column]) for row in (header, *shown)))
    lines = []
    for *numbers, name in (header, *shown):
        cells = [number.rjust(width) for number, width in zip(numbers, widths, strict=False)]
        lines.append("  " + "  ".join([*cells, name]))
    if len(shown) < len(rows):
        lines.append(f"  ... and {len(rows) - len(shown):,} more")
    return "\n".join(lines)
