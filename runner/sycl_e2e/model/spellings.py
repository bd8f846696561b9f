"""The names under which our own reports, pytest and lit write a case. Any kind may run there."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from sycl_e2e.text import one_line

if TYPE_CHECKING:
    from sycl_e2e.model.cases import Case
    from sycl_e2e.model.ids import CaseId

ANY_SUITE = "\0"  # stands for a lit suite's name, which a Python test does not know


class Spelling(NamedTuple):
    """A name under which another tool may have reported a case."""

    name: str
    scope: str  # all the names of one scope in a file start at the same base
    base: str = ""  # the folder that a path in the name starts at; empty if the name is an id


def class_and_name(case_id: CaseId) -> tuple[str, str]:
    """Return a case's class and name in our JUnit. Readers cut a class at its last dot."""
    outer = case_id.suite or case_id.file
    inner = case_id.in_suite if case_id.suite else case_id.selector
    dotted = outer.removesuffix(".py").replace(".", "_").replace("/", ".")
    return dotted, inner or outer


def in_our_reports(case: Case) -> Iterator[Spelling]:
    """Yield the names that our own JSON and JUnit give the case, in every released version."""
    suite = case.id.suite
    scope = f"suite {suite}" if suite else "files"
    yield Spelling(case.id, scope)
    yield Spelling("::".join(class_and_name(case.id)), scope)
    if suite:
        yield Spelling(f"{suite}::{case.id.in_suite}", scope)  # the JUnit of version 0.1


def under_pytest(path: str, item: str) -> Iterator[Spelling]:
    """Yield the node ids and JUnit names that pytest may give a test in the file at `path`.

    `item` is the part of the node id after the file. Any folder above may be pytest's rootdir.
    """
    head, bracket, parameters = item.partition("[")
    *classes, name = head.split("::")
    for base, file in _relative_paths(path):
        dotted = ".".join([file.removesuffix(".py").replace("/", "."), *classes])
        yield Spelling(f"{file}::{item}", "files", base)
        yield Spelling(f"{dotted}::{name}{bracket}{parameters}", "files", base)


def under_lit(path: str, selector: str) -> Iterator[Spelling]:
    """Yield the names that lit gives a case of a Python file, from each possible suite folder."""
    for base, file in _relative_paths(path):
        yield Spelling(f"{ANY_SUITE} :: {file}::{selector}", "files", base)
        for name in in_lits_junit(ANY_SUITE, file, f"::{selector}"):
            yield Spelling(name, "files", base)


def in_lits_junit(suite: str, file: str, rest: str) -> Iterator[str]:
    """Yield each `class::name` that lit's JUnit report may have for a test of a lit suite.

    The test's name is its `file` followed by `rest`, such as "::case". The class is the test's
    folder, and lit may have taken slashes in `rest` for folders too.
    """
    suite = suite.replace(".", "-")
    path = file + rest
    in_file = file.rfind("/")
    last = path.rfind("/")
    before_last = max(path.rfind("/", len(file), max(last, 0)), in_file)
    for slash in {in_file, last, before_last}:
        folder = path[: max(slash, 0)].replace(".", "_")
        yield f"{suite}.{folder or suite}::{path[slash + 1 :]}"


@functools.lru_cache(maxsize=1)  # the cases of a file come together
def _relative_paths(path: str) -> list[tuple[str, str]]:
    """Return each folder above a file, with the file's path from that folder."""
    file = PurePath(path)
    return [(str(base), one_line(str(file.relative_to(base)))) for base in file.parents]
