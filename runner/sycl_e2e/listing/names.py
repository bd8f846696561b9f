"""Pairs the names in a timing file with cases, by spelling each case as each tool would.

lit and pytest write a path from a base that their files do not state: a suite's folder, or
pytest's rootdir. All the names of one suite share a base, so we take the base that explains most.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from sycl_e2e.model import spellings
from sycl_e2e.model.cases import Case
from sycl_e2e.model.spellings import ANY_SUITE
from sycl_e2e.store.timings import Timing
from sycl_e2e.suites import KINDS

_ON_DEVICE = re.compile(r" on \w+(:\w+)+$")
_Explained = dict[Timing, set[str]]  # the ids that each timing may name


def match(timings: Iterable[Timing], cases: Iterable[Case]) -> list[tuple[Case, Timing]]:
    """Pair the timings from another tool's file with the cases that they name.

    Leave out a timing that names no case, or several.
    """
    by_id: dict[str, Case] = {case.id: case for case in cases}
    named: _Explained = defaultdict(set)
    for by_base in _candidates(timings, by_id.values()).values():
        most = max(map(len, by_base.values()))
        best = [base for base, explained in by_base.items() if len(explained) == most]
        if "" in best:  # ids are surer than paths
            best = [""]
        for base in best:
            for timing, ids in by_base[base].items():
                named[timing] |= ids
    return [(by_id[ids.pop()], timing) for timing, ids in named.items() if len(ids) == 1]


def _candidates(
    timings: Iterable[Timing], cases: Iterable[Case]
) -> dict[str, dict[str, _Explained]]:
    """Return the ids of the cases that each timing may name, under two levels of keys.

    The outer key is a scope: a group of names whose paths all start at one folder. The inner key is
    a base: one folder that those paths might start at.
    """
    by_name: dict[str, list[tuple[Timing, str]]] = defaultdict(list)
    for timing in timings:
        for name, lit_suite in _readings(timing.name):
            by_name[name].append((timing, lit_suite))
    kinds = {kind.name: kind for kind in KINDS}
    found: dict[str, dict[str, _Explained]] = defaultdict(dict)
    for case in cases:
        own_spellings = kinds[case.test.traits.kind].spellings(case)
        for name, scope, base in (*spellings.in_our_reports(case), *own_spellings):
            for timing, lit_suite in by_name.get(name, ()):
                found[scope + lit_suite].setdefault(base, defaultdict(set))[timing].add(case.id)
    return found


def _readings(written: str) -> Iterator[tuple[str, str]]:
    """Yield the forms under which to look up a test's name from another tool's file of timings.

    Each form comes with the name of the lit suite that it replaces by a wildcard, or with "".
    """
    for name in {written, _ON_DEVICE.sub("", written)}:
        yield name, ""
        for kind in KINDS:
            for reading in kind.readings(name):
                yield reading, ""
        suite, separator, rest = name.partition(" :: ")
        if separator:
            yield f"{ANY_SUITE} :: {rest}", suite
        suite, separator, rest = name.partition(".")
        if separator:
            yield f"{ANY_SUITE}.{rest}", suite
            if rest.startswith(f"{suite}::"):
                yield f"{ANY_SUITE}.{ANY_SUITE}{rest.removeprefix(suite)}", suite
