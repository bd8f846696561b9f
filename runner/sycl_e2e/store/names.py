"""Pairs the names in a timing file with cases, by spelling each case as each tool would.

lit and pytest write a path from a base that their files do not state: a suite's folder, or
pytest's rootdir. All the names of one suite share it, so it is the base that explains the most.
"""

import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import product
from os.path import basename
from pathlib import PurePath
from typing import NamedTuple

from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.store.timings import Timing
from sycl_e2e.text import one_line

_ID = ""  # the base of the names that are made from an id, and not from a path
_ANY_SUITE = "\0"  # a kernel case does not know which lit suite ran it
_ANY_CLASS = "\1"
_ON_DEVICE = re.compile(r" on \w+(:\w+)+$")


class _Spelling(NamedTuple):
    name: str
    scope: str  # names of one scope share a base
    base: str


def class_and_name(case_id: CaseId) -> tuple[str, str]:
    """A case in our JUnit. Readers take what follows the last dot of a class for its name."""
    outer = case_id.suite or case_id.file
    inner = case_id.in_suite if case_id.suite else case_id.selector
    dotted = outer.removesuffix(".py").replace(".", "_").replace("/", ".")
    return dotted, inner or outer


def match(timings: Iterable[Timing], cases: Iterable[Case]) -> list[tuple[Case, Timing]]:
    """The timings that name one case and no other, each with that case."""
    readers: dict[str, list[tuple[Timing, str]]] = defaultdict(list)
    for timing in timings:
        for name, suite in _readings(timing.name):
            readers[name].append((timing, suite))
    found: dict[str, dict[str, dict[Timing, set[str]]]] = defaultdict(dict)  # by scope and base
    by_id: dict[str, Case] = {case.id: case for case in cases}
    for case in by_id.values():
        for name, scope, base in _spellings(case):
            for timing, suite in readers.get(name, ()):
                found[scope + suite].setdefault(base, defaultdict(set))[timing].add(case.id)
    named: dict[Timing, set[str]] = defaultdict(set)
    for bases in found.values():
        most = max(map(len, bases.values()))
        best = [base for base, explained in bases.items() if len(explained) == most]
        for base in [_ID] if _ID in best else best:
            for timing, ids in bases[base].items():
                named[timing] |= ids
    return [(by_id[ids.pop()], timing) for timing, ids in named.items() if len(ids) == 1]


def _readings(written: str) -> Iterator[tuple[str, str]]:
    """A name as it is, and without the lit suite that it may begin with, beside that suite."""
    for name in {written, _ON_DEVICE.sub("", written)}:
        yield name, ""
        suite, separator, rest = name.partition(" :: ")
        if separator:
            yield f"{_ANY_SUITE} :: {rest}", suite
        outer, _, rest = name.partition("::")
        # Catch2 writes PROGRAM.CLASS, and may name only the sections of a case, as CASE/SECTION.
        for dot, end in product(re.finditer(r"\.", outer), re.finditer("/|$", rest)):
            yield f"{outer[: dot.start()]}.{_ANY_CLASS}::{rest[: end.start()]}", ""
        suite, separator, rest = name.partition(".")
        if separator:
            yield f"{_ANY_SUITE}.{rest}", suite
            if rest.startswith(f"{suite}::"):
                yield f"{_ANY_SUITE}.{_ANY_SUITE}{rest.removeprefix(suite)}", suite


def _spellings(case: Case) -> Iterator[_Spelling]:
    ours = [case.id, "::".join(class_and_name(case.id))]
    if suite := case.id.suite:
        file = case.test.name.in_suite
        ours.append(f"{suite}::{case.id.in_suite}")  # the JUnit of version 0.1
        ours.append(f"{case.id.in_suite}::{case.id.in_suite}")  # CTest's
        for name in (*ours, *_lit_junit(suite, file, case.id[len(case.test.name) :])):
            yield _Spelling(name, f"suite {suite}", _ID)
        yield _Spelling(case.id.in_suite, "lit's times", suite)
        for base, file in _relative_paths(case.test.path):
            for name in _pytest(file, case.variant.replace("::", ":") or "RUN"):
                yield _Spelling(name, "files", base)
        return
    inner = case.id.selector
    yield from (_Spelling(name, "files", _ID) for name in ours)
    google, catch2 = inner.replace(".", "::", 1), f"{basename(case.id.file)}.{_ANY_CLASS}::{inner}"
    yield from (_Spelling(name, "programs", _ID) for name in (google, catch2))
    for base, file in _relative_paths(case.test.path):
        under_lit = f"{_ANY_SUITE} :: {file}::{inner}", *_lit_junit(_ANY_SUITE, file, f"::{inner}")
        yield from (_Spelling(name, "files", base) for name in (*_pytest(file, inner), *under_lit))


@functools.lru_cache(maxsize=1)  # the cases of a file come together
def _relative_paths(path: str) -> list[tuple[str, str]]:
    file = PurePath(path)
    return [(str(base), one_line(str(file.relative_to(base)))) for base in file.parents]


def _pytest(file: str, item: str) -> tuple[str, str]:
    """An item's node id, and its class and name in pytest's JUnit."""
    head, bracket, parameters = item.partition("[")
    *classes, name = head.split("::")
    dotted = ".".join([file.removesuffix(".py").replace("/", "."), *classes])
    return f"{file}::{item}", f"{dotted}::{name}{bracket}{parameters}"


def _lit_junit(suite: str, file: str, rest: str) -> Iterator[str]:
    """The class is the folder. A test's name may have slashes of its own, which may count too."""
    suite, path = suite.replace(".", "-"), file + rest
    last = path.rfind("/")
    for cut in {
        file.rfind("/"),
        last,
        max(path.rfind("/", len(file), max(last, 0)), file.rfind("/")),
    }:
        yield f"{suite}.{path[: max(cut, 0)].replace('.', '_') or suite}::{path[cut + 1 :]}"
