"""Writes a Catch2 filter for exactly one case.

Catch2 compares names without regard to upper and lower case, has no escape for a `*` at either
end, and lets a name select hidden cases too.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sycl_e2e.process.commands import Command
from sycl_e2e.programs import framework

HIDDEN = "."  # the tag that every hidden case has


class ListedCase(NamedTuple):
    """A case as a Catch2 program lists it."""

    name: str
    tags: tuple[str, ...] = ()


class Selector(NamedTuple):
    """How to ask for one case, and the name under which the program will report the case."""

    pattern: str
    printed_name: str
    tags: tuple[str, ...]


def selectors(program: Command, cases: Sequence[ListedCase]) -> dict[str, Selector]:
    """Return, by each case's name, the Catch2 filter that selects that case and no other.

    If several cases have the same name, their tags are added to their keys.
    """
    counts = Counter(case.name for case in cases)
    by_folded_name = defaultdict(list)
    for case in cases:
        by_folded_name[_folded(case.name)].append(case)
    found = {}
    for case in cases:
        rivals = by_folded_name[_folded(case.name)]
        if case.name.startswith("*") or case.name.endswith("*"):
            rivals = [other for other in cases if _selects(case.name, other.name)]
        pattern = _name_pattern(case.name)
        if HIDDEN not in case.tags:
            pattern += f"~[{HIDDEN}]"
        for rival in rivals:
            if rival is not case:
                pattern += _exclusion(program, case, rival)
        name = case.name
        if counts[name] > 1 and case.tags:
            name += " " + "".join(f"[{tag}]" for tag in case.tags)
        found[name] = Selector(pattern, case.name, case.tags)
    return found


def _exclusion(program: Command, case: ListedCase, rival: ListedCase) -> str:
    """Return the part of a filter that keeps `case` and leaves out `rival`."""
    own_tags = set(map(_folded, case.tags))
    rival_tags = set(map(_folded, rival.tags))
    if own_tags - rival_tags:
        return f"[{_escaped(min(own_tags - rival_tags))}]"
    if rival_tags - own_tags:
        return f"~[{_escaped(min(rival_tags - own_tags))}]"
    if not _selects(rival.name, case.name):
        return f"~{_name_pattern(rival.name)}"
    raise framework.inseparable(program, case.name, rival.name)


def _name_pattern(name: str) -> str:
    """Return the narrowest Catch2 filter that matches a case's name.

    A `*` at either end of the name is literal only if the filter has a wildcard `*` outside it.
    """
    pattern = _escaped(name)
    if name.startswith("*"):
        pattern = f"*{pattern}"
    if name.endswith("*"):
        pattern = f"{pattern}*"
    if name.startswith("exclude:"):  # Catch2 looks for this word before it trims a pattern
        pattern = f" {pattern}"
    return f'"{pattern}"'


def _selects(name: str, other: str) -> bool:
    """Return whether the `_name_pattern` of `name` matches the name `other`."""
    name = _folded(name)
    other = _folded(other)
    if name.startswith("*") and name.endswith("*"):
        return name in other
    if name.startswith("*"):
        return other.endswith(name)
    if name.endswith("*"):
        return other.startswith(name)
    return name == other


def _folded(text: str) -> str:
    return text.encode().lower().decode()  # as Catch2 does, fold only the letters of ASCII


def _escaped(text: str) -> str:
    return re.sub(r'[\\,\[\]"]', r"\\\g<0>", text)
