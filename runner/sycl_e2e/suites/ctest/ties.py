"""Puts together the tests that are tied to one another, and those that can share a process."""

import graphlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import Enum, auto

from sycl_e2e.errors import UsageError
from sycl_e2e.suites.ctest.execution import REFUSED
from sycl_e2e.suites.ctest.listing import Entry

_AFTER_FILTER = "--gtest_also_run_disabled_tests"  # as gtest_discover_tests writes each command
_ITS_SKIP_RULE = [r"\[  SKIPPED \]"]
_NEED_OWN_PROCESS = {
    *("PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "WILL_FAIL", "SKIP_RETURN_CODE"),
    *("RESOURCE_GROUPS", "REQUIRED_FILES", *REFUSED),
}
_OF_ONE_CASE = {"DEF_SOURCE_LINE", "DISABLED", "COST", "LABELS"}


class Tie(Enum):
    """What the tests of a group have in common."""

    NOTHING = auto()
    ORDER = auto()
    PROGRAM = auto()


def groups(entries: dict[str, Entry]) -> Iterator[tuple[Tie, list[str]]]:
    """Each test's name once, in an order in which its group can run."""
    batches: dict[object, list[str]] = defaultdict(list)
    seen = Counter[object]()
    for names in _tied(entries):
        entry = entries[names[0]]
        if names[1:]:
            yield Tie.ORDER, names
        elif split := discovered(entry):
            shared = sorted(
                item for item in entry.properties.items() if item[0] not in _OF_ONE_CASE
            )
            key = repr((split[0], shared))
            seen[key, split[1]] += 1  # a case that is registered twice needs two processes
            batches[key, seen[key, split[1]]] += names
        else:
            yield Tie.NOTHING, names
    yield from ((Tie.PROGRAM, names) for names in batches.values())


def discovered(entry: Entry) -> tuple[list[str], str] | None:
    """The command and the case of a test from gtest_discover_tests, if it can be batched."""
    command = entry.command
    if (
        _AFTER_FILTER not in command[2:]
        or entry.properties.keys() & _NEED_OWN_PROCESS
        or entry.all("SKIP_REGULAR_EXPRESSION") not in ([], _ITS_SKIP_RULE)
    ):
        return None
    place = command.index(_AFTER_FILTER) - 1
    case = re.fullmatch(r"--gtest_filter=([^-:*?]+)", command[place])
    rest = command[:place] + command[place + 1 :]
    ours = ("--gtest_output", "--gtest_repeat", "--gtest_filter", "--gtest_brief")
    return (rest, case[1]) if case and not any(word.startswith(ours) for word in rest) else None


def _tied(entries: dict[str, Entry]) -> Iterator[list[str]]:
    before = {n: [d for d in e.all("DEPENDS") if d in entries] for n, e in entries.items()}
    neighbours = {name: list(earlier) for name, earlier in before.items()}
    for name, earlier in before.items():
        for other in earlier:
            neighbours[other].append(name)
    seen: set[str] = set()
    for first in entries:
        group, reached = {}, [first]
        for name in reached:
            if name not in seen:
                seen.add(name)
                group[name] = before[name]
                reached += neighbours[name]
        try:
            if group:
                yield list(graphlib.TopologicalSorter(group).static_order())
        except graphlib.CycleError as error:
            circle = " -> ".join(error.args[1])
            raise UsageError(f"the DEPENDS of these tests form a circle: {circle}") from None
