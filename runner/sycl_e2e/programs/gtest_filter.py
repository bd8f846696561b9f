"""Shortens a long GoogleTest filter with wildcards.

GoogleTest copies its filter twice for each case. With 100,000 names, that takes 30 s.
"""

import itertools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

SPECIAL = re.compile(r"[-:*?]")  # a filter has no escape for these, so it has `?` for them
# GoogleTest finds a full name in a set, but tries each pattern with a wildcard on each case.
_FEWEST_FOR_A_WILDCARD = 100


def pattern(name: str) -> str:
    """Return the part of a filter that selects one case."""
    return SPECIAL.sub("?", name)


def short_patterns(wanted: Collection[str], known: Collection[str]) -> list[str]:
    """Return few patterns that select the `wanted` names, and no other of the `known` names."""
    patterns = []
    wanted_by_length = defaultdict(list)
    for name in wanted:
        if name.isascii() and not SPECIAL.search(name):
            wanted_by_length[len(name)].append(name)
        else:
            patterns.append(pattern(name))
    others_by_length = defaultdict(list)
    for name in set(known).difference(wanted):
        others_by_length[len(name.encode())].append(name)  # `?` stands for one byte
    for length, names in wanted_by_length.items():
        patterns += _cover(sorted(names), others_by_length[length])
    return patterns


def _cover(names: list[str], others: list[str]) -> Iterator[str]:
    """Yield patterns for sorted names of one length. No pattern selects any of the `others`."""
    if len(names) < _FEWEST_FOR_A_WILDCARD:
        yield from names
        return
    start = os.path.commonprefix([names[0], names[-1]])  # noqa: RUF071 (these are not paths)
    others = [other for other in others if other.startswith(start)]
    if not others:
        yield start.ljust(len(names[0]), "?")
        return
    for _, alike in itertools.groupby(names, key=lambda name: name[len(start)]):
        yield from _cover(list(alike), others)
