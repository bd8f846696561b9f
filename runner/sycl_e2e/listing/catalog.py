"""All the cases under some paths, with the suite that runs each."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.listing.project import Project
from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.suite import Found, Suite, SuiteOptions
from sycl_e2e.scheduling.costs import mode_of
from sycl_e2e.suites import KINDS, enclosing_root, is_free

_NEVER_SUITES = ("Output", "__pycache__", "node_modules", "site-packages")


class Catalog:
    """Offers each path to each kind of test, and keeps what they find."""

    def __init__(
        self,
        project: Project,
        params: Mapping[str, Any],
        arguments: Sequence[str] = (),
        kept: Mapping[str, Any] | None = None,
    ) -> None:
        self.project = dataclasses.replace(project, mode=mode_of(params))
        free = list(filter(is_free, project.paths))
        told = project.root, project.config, dict(params), arguments, free, enclosing_root
        self.options = SuiteOptions(*told, kept=dict(kept or {}))
        self.added: list[tuple[Path, type[Suite] | None]] = []  # the arguments of each `add`
        self.deselected: set[str] = set()  # see `Found`
        self.cases: dict[CaseId, Case] = {}
        self.tests: dict[CaseId, tuple[Suite, list[Case]]] = {}
        self._suites = [kind(self.options) for kind in KINDS]

    @classmethod
    def of(cls, project: Project, params: Mapping[str, Any]) -> "Catalog":
        catalog = cls(project, params)
        for path in project.paths:
            catalog.add(path)
        return catalog

    def add(self, path: Path, only: type[Suite] | None = None) -> list[Case]:
        """The cases under a path, whether or not another path has added them already."""
        self.added.append((path, only))
        if only:
            (suite,) = (suite for suite in self._suites if isinstance(suite, only))
            found = suite.discover(path, named=True) or Found([])
            cases = [case for test in found.tests for case in self._add_test(suite, test)]
        else:
            cases = list(self._list(path, self._suites, named=True))
        config = self.options.config.knowing(self.cases)
        self.project = dataclasses.replace(self.project, config=config)
        return cases

    def _list(
        self, path: Path, suites: list[Suite], *, named: bool, asked: Suite | None = None
    ) -> Iterator[Case]:
        for suite in suites:
            if suite is not asked and (found := suite.discover(path, named=named)):
                self.deselected.update(found.deselected)
                for cases in found.tests:
                    yield from self._add_test(suite, cases)
                if found.rest:
                    others = [other for other in suites if other is not suite or found.watches]
                    yield from self._list(found.rest, others, named=named, asked=suite)
                return
        for child in _children(path) if path.is_dir() else ():
            nested = [s for s in self._suites if s in suites or s.root(child) == child]
            yield from self._list(child, nested, named=False)

    def _add_test(self, suite: Suite, cases: list[Case]) -> list[Case]:
        test = cases[0].test
        if known := self.tests.get(test.name):
            if known[1][0].test != test:
                raise UsageError(f"two tests are named {test.name}; rename the one in {test.path}")
            return known[1]  # paths may overlap
        if tags := tuple(self.project.config.rule(test.name).tags):
            cases = [replace(case, tags=case.tags + tags) for case in cases]
        for case in cases:
            if self.cases.setdefault(case.id, case) is not case:
                raise UsageError(f"two cases are named {case.id}; give an axis distinct values")
        self.tests[test.name] = suite, cases
        return cases


def _children(folder: Path) -> list[Path]:
    """Files first, then the folders that may hold tests."""
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        raise UsageError(f"cannot list {folder}: {error.strerror}") from None
    folders = [
        child
        for child in children
        if child.is_dir() and child.name[0] != "." and child.name not in _NEVER_SUITES
        if not (child.is_symlink() and child.is_relative_to(child.resolve()))  # a loop
    ]
    return [child for child in children if not child.is_dir()] + folders
