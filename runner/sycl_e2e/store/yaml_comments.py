"""Keeps the comments that a round trip through ruamel.yaml would lose or misplace.

ruamel.yaml deletes the comments of an entry with the entry. It also ties a comment line to the
entry above, so that a new entry would come between the comment and the key that it describes.
"""

import bisect
import difflib
import re
from collections import Counter, defaultdict
from typing import NamedTuple

import yaml
from ruamel.yaml import YAML


class _Line(NamedTuple):
    """A line of YAML, divided where its comment starts."""

    code: str
    comment: str
    has_code: bool  # also true for an empty line inside a text of several lines
    ends_in_brackets: bool

    @property
    def indent(self) -> int:
        return len(self.code) - len(self.code.lstrip())


def for_round_trip(text: str) -> str:
    """Return the text with only the comments that ruamel.yaml keeps in the right place.

    Those are the comments beside code, outside of brackets. Blank lines are left out too.
    """
    lines = []
    for line in _lines(text):
        if line.has_code and line.ends_in_brackets:
            lines.append(f"{line.code}\n")
        elif line.has_code:
            lines.append(f"{line.code}{line.comment}\n")
    return "".join(lines)


def restore(before: str, after: str) -> str:
    """Add to `after` the comments and blank lines of `before` that a rewrite has left out."""
    old, new = _lines(before), _lines(after)
    places = _places(old, new)
    kept = Counter(line.comment for line in new if line.comment)
    additions: dict[int, list[str]] = defaultdict(list)  # by the new line that they go above
    for line, place in zip(old, places, strict=True):
        if line.has_code and kept[line.comment] > 0:
            kept[line.comment] -= 1
        elif line.comment:
            additions[place].append(" " * line.indent + line.comment)
        elif not line.has_code and additions[place][-1:] != [""]:  # one blank line is enough
            additions[place].append("")
    result = []
    for number, line in enumerate(new):
        result += additions[number]
        result.append(line.code + line.comment)
    result += additions[len(new)]
    return "\n".join(result) + "\n"


def _places(old: list[_Line], new: list[_Line]) -> list[int]:
    """Return, for each line of a YAML file, where its comment belongs after a rewrite.

    That is the index of the line in `new` above which the comment of the `old` line goes.
    """
    numbers = [number for number, line in enumerate(old) if line.has_code]
    matcher = difflib.SequenceMatcher(
        None, [_content(old[number]) for number in numbers], [_content(line) for line in new]
    )
    became: dict[int, range] = {}  # the new lines that stand for each old line of code
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        for index, number in enumerate(numbers[old_start:old_end], new_start):
            became[number] = range(min(index, new_end), min(index + 1, new_end))
    places = []
    place = 0
    for number, line in enumerate(old):
        following = bisect.bisect_left(numbers, number)
        # A comment at the end of the file, or indented below an entry, stays after that entry.
        if following < len(numbers) and line.indent <= old[numbers[following]].indent:
            place = became[numbers[following]].start
        places.append(place)
        if line.has_code:
            place = became[number].stop
    return places


def _content(line: _Line) -> str:
    """Return a line's code without the spaces, which a rewrite may change."""
    return "".join(line.code.split())


def _lines(text: str) -> list[_Line]:
    """Divide each line of the text into code and comment."""
    masked = _masked(text)
    lines = []
    depth = 0
    for match in re.finditer(r".*\n|.+", text):
        written = match[0].removesuffix("\n")
        code, _, _ = masked[match.start() : match.end()].partition("#")
        depth += code.count("[") + code.count("{") - code.count("]") - code.count("}")
        column = len(code)
        lines.append(_Line(written[:column], written[column:], bool(code.strip()), depth > 0))
    return lines


def _masked(text: str) -> str:
    """Return the text with its values overwritten, so that any `#` or bracket left is syntax."""
    try:
        tokens = list(yaml.scan(text, yaml.CBaseLoader))
    except yaml.YAMLError:
        tokens = list(YAML(typ="safe", pure=True).scan(text))
    masked = list(text)
    for token in tokens:
        if not hasattr(token, "value"):
            continue
        assert token.start_mark and token.end_mark  # a scanner marks every token
        start = token.start_mark.index
        end = token.end_mark.index
        if getattr(token, "style", None) in ("|", ">"):  # its first line may have a comment
            start += len(text[start:end].partition("\n")[0])
        masked[start:end] = "x" * (end - start)
    return "".join(masked)
