"""All the cases under some paths, with the suite that runs each."""

import copy
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.listing.project import Project
from sycl_e2e.model.building import Builder
from sycl_e2e.model.cases import Case, Test
from sycl_e2e.model.changes import Since
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.model.suite import Found, StartWorkers, Suite, SuiteSetup
from sycl_e2e.scheduling import partitions
from sycl_e2e.scheduling.builds import BuildPlan
from sycl_e2e.scheduling.costs import mode_of
from sycl_e2e.store import sources
from sycl_e2e.suites import KINDS, enclosing_root, is_free

_NEVER_SUITES = ("Output", "__pycache__", "node_modules", "site-packages")


class Recipe(NamedTuple):
    """What another process needs to list the same cases."""

    project: Project
    spec: RunSpec
    added: list[tuple[Path, str | None]]  # the arguments of each call of `Catalog.add`
    listings: Mapping[str, Any]  # see `SuiteSetup`


class Catalog:
    """Offers each path to each kind of test, and keeps what they find.

    A suite's config may depend on the spec, so a catalog is always for one spec.
    """

    def __init__(
        self,
        project: Project,
        spec: RunSpec,
        listings: Mapping[str, Any] | None = None,
        start_workers: StartWorkers | None = None,
    ) -> None:
        self.project = dataclasses.replace(project, mode=mode_of(spec.params))
        self.spec = spec
        self.kinds = list(KINDS)
        self.listings = dict(listings or {})
        self.added: list[tuple[Path, str | None]] = []
        self.deselected: set[str] = set()  # see `Found`
        self.version = 0  # grows when a build changes the tests, so that older workers are replaced
        self.is_selected: Callable[[Case], bool] = lambda case: True  # for a promise's cases
        self.asked: object = None  # all by which the user has chosen the cases
        self.filters = ""  # what `is_selected` applies, as a text
        self.changes: Since | None = None
        self.reasons: dict[CaseId, str] = {}  # why the changes can affect each of these tests
        self.cases: dict[CaseId, Case] = {}
        self.tests: dict[CaseId, list[Case]] = {}
        free_paths = list(filter(is_free, project.paths))
        setup = SuiteSetup(
            project.root,
            project.config,
            spec,
            free_paths,
            enclosing_root,
            self.listings,
            self._module_of,
            start_workers,
        )
        self._suites = {kind.name: kind.new_suite(setup) for kind in KINDS}

    @classmethod
    def of(cls, project: Project, spec: RunSpec) -> "Catalog":
        """Find the tests under all the paths of a project, and return a catalog of their cases."""
        catalog = cls(project, spec)
        for path in project.paths:
            catalog.add(path)
        return catalog

    @classmethod
    def from_recipe(cls, recipe: Recipe) -> "Catalog":
        catalog = cls(recipe.project, recipe.spec, recipe.listings)
        for path, only_kind in recipe.added:
            catalog.add(path, only_kind)
        return catalog

    def recipe(self) -> Recipe:
        return Recipe(self.project, self.spec, self.added, self.listings)

    def with_spec(self, spec: RunSpec) -> "Catalog":
        """Return a catalog of the same paths for another spec.

        Find the tests again only if the new spec can change which tests there are.
        """
        if not spec.lists_like(self.spec):
            return Catalog.from_recipe(Recipe(self.project, spec, self.added, {}))
        same_cases = copy.copy(self)
        same_cases.spec = spec
        return same_cases

    def test(self, name: CaseId) -> Test:
        return self.tests[name][0].test

    def suite_of(self, test: CaseId) -> Suite:
        return self._suites[self.test(test).traits.kind]

    def builder(self) -> Builder | None:
        """Return what builds the tests' programs, or None if the spec does not ask for that."""
        if not self.spec.build:
            return None
        kinds = {cases[0].test.traits.kind for cases in self.tests.values()}
        builders = [self._suites[kind].builder() for kind in kinds]
        if len(builders) != 1 or not builders[0]:
            raise UsageError("--build is for the tests of one CMake build folder; name just that")
        return builders[0]

    def replace_promise(
        self, promise: CaseId, tests: list[list[Case]], deselected: Iterable[str]
    ) -> list[Case]:
        """Put the tests of a built promise in its place. Return the selected cases."""
        (own_case,) = self.tests.pop(promise)
        del self.cases[own_case.id]
        cases = [case for test in tests for case in self._add_test(test)]
        self.version += 1
        self.deselected.update(deselected)
        return [case for case in cases if self.is_selected(case)]

    def share(self, cases: Sequence[Case], which: tuple[int, int]) -> partitions.Share:
        """Return the cases of partition K of M, where `which` is (K, M)."""
        builder = self.builder()
        if not builder or which[1] == 1:
            return self.project.share(cases, which)
        project = self.project
        plan = BuildPlan(cases, builder, project.build_costs(), project.costs(), project.config)
        parts = []
        for tests in map(set, plan.partitions(which[1])):
            parts.append([case for case in cases if case.test.name in tests])
        return partitions.share_of(parts, cases, which, self.filters)

    def fingerprint(self, ids: list[CaseId]) -> str:
        """Return a digest of the files and settings that decide what these cases do."""
        names = sorted({self.cases[case_id].test.name for case_id in ids})
        return sources.digest(self.suite_of(name).fingerprint(self.test(name)) for name in names)

    def add(self, path: Path, only_kind: str | None = None) -> list[Case]:
        """List a path, and return all its cases, even those that another path has added already."""
        self.added.append((path, only_kind))
        if only_kind:
            found = self._suites[only_kind].discover(path, named=True) or Found([])
            cases = [case for test in found.tests for case in self._add_test(test)]
        else:
            cases = list(self._list(path, list(self._suites), named=True))
        config = self.project.config.knowing(self.cases)
        self.project = dataclasses.replace(self.project, config=config)
        return cases

    def _list(
        self, path: Path, kinds: list[str], *, named: bool, already_asked: str = ""
    ) -> Iterator[Case]:
        """Offer a path to each of the `kinds` of test in turn, and yield the first taker's cases.

        If no kind takes a folder, do the same for the paths in that folder. `named` says that the
        user gave this very path. The kind `already_asked` is skipped for this path only.
        """
        for kind in kinds:
            if kind == already_asked:
                continue
            if found := self._suites[kind].discover(path, named=named):
                self.deselected.update(found.deselected)
                for cases in found.tests:
                    yield from self._add_test(cases)
                if found.rest:
                    others = [other for other in kinds if other != kind or found.watches]
                    yield from self._list(found.rest, others, named=named, already_asked=kind)
                return
        if path.is_dir():
            for child in _children(path):
                # A kind that was left out comes back for a suite of its own that begins here.
                nested = [k.name for k in self.kinds if k.name in kinds or k.root(child) == child]
                yield from self._list(child, nested, named=False)

    def _module_of(self, file: Path) -> ModuleType | None:
        for suite in self._suites.values():
            if module := suite.module_of(file):
                return module
        return None

    def _add_test(self, cases: list[Case]) -> list[Case]:
        test = cases[0].test
        if known := self.tests.get(test.name):
            if known[0].test != test:
                raise UsageError(f"two tests are named {test.name}; rename the one in {test.path}")
            return known  # paths may overlap
        if tags := tuple(self.project.config.rule(test.name).tags):
            cases = [replace(case, tags=case.tags + tags) for case in cases]
        for case in cases:
            if self.cases.setdefault(case.id, case) is not case:
                raise UsageError(f"two cases are named {case.id}; give an axis distinct values")
        self.tests[test.name] = cases
        return cases


def _children(folder: Path) -> list[Path]:
    """Return a folder's files, and after them its subfolders that may hold tests."""
    try:
        children = sorted(folder.iterdir())
    except OSError as error:
        raise UsageError(f"cannot list {folder}: {error.strerror}") from None
    files = [child for child in children if not child.is_dir()]
    return files + [child for child in children if child.is_dir() and _may_hold_tests(child)]


def _may_hold_tests(folder: Path) -> bool:
    is_loop = folder.is_symlink() and folder.is_relative_to(folder.resolve())
    return not (is_loop or folder.name.startswith(".") or folder.name in _NEVER_SUITES)
