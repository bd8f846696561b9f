"""Finds the order of the tests, and the tests that their DEPENDS tie together."""

import graphlib
from collections import defaultdict

from sycl_e2e.errors import UsageError
from sycl_e2e.suites.ctest.listing import Entry


class Order:
    """The order in which ctest runs the tests of a folder, one at a time."""

    def __init__(self, entries: dict[str, Entry]) -> None:
        self._before = _prerequisites(entries)
        try:
            graphlib.TopologicalSorter(self._before).prepare()
        except graphlib.CycleError as error:
            circle = " -> ".join(error.args[1])
            raise UsageError(f"the DEPENDS of these tests form a circle: {circle}") from None
        self.positions: dict[str, int] = {}
        for name in sorted(entries, key=lambda name: -entries[name].properties.get("COST", 0)):
            self._add_after_its_prerequisites(name)

    def tied_tests(self) -> list[list[str]]:
        """Return the tests' names, in groups that depend on each other, directly or not.

        Each group is in running order. A test with no dependencies is a group of its own.
        """
        neighbours = {name: list(earlier) for name, earlier in self._before.items()}
        for name, earlier in self._before.items():
            for other in earlier:
                neighbours[other].append(name)
        groups = []
        seen = set()
        for first in neighbours:
            group = []
            unvisited = [first]
            while unvisited:
                name = unvisited.pop()
                if name not in seen:
                    seen.add(name)
                    group.append(name)
                    unvisited += neighbours[name]
            if group:
                groups.append(sorted(group, key=self.positions.__getitem__))
        return groups

    def _add_after_its_prerequisites(self, name: str) -> None:
        stack = [name]  # not recursion, since a chain may have thousands of tests
        while stack:
            missing = [other for other in self._before[stack[-1]] if other not in self.positions]
            if missing:
                stack += reversed(missing)
            else:
                self.positions.setdefault(stack.pop(), len(self.positions))


def _prerequisites(entries: dict[str, Entry]) -> dict[str, list[str]]:
    """Return the tests that each test depends on. A name in DEPENDS may fit several, or none."""
    namesakes = defaultdict(list)
    for name, entry in entries.items():
        namesakes[entry.name].append(name)
    before: dict[str, list[str]] = {}
    for name, entry in entries.items():
        before[name] = []
        for wanted in entry.values("DEPENDS"):
            before[name] += [other for other in namesakes[wanted] if other != name]
    return before
