"""All the cases under some paths, with what runs each."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.listing.project import Project, is_lit_suite, is_ours, lit_root
from sycl_e2e.model.cases import Case, Executor

if TYPE_CHECKING:
    from sycl_e2e.suites.lit.discovery import LitDiscovery

_NEVER_SUITES = ("Output", "__pycache__", "node_modules", "site-packages")


class Catalog:
    def __init__(self, project: Project, params: Mapping[str, str]) -> None:
        self.project, self.params = project, dict(params)
        self.paths: list[Path] = []
        self.cases: dict[str, Case] = {}
        self.executors: dict[str, Executor] = {}  # by test
        self.origins: dict[str, Path] = {}  # the path under which each test was found
        self._files: dict[Path, list[Case]] = {}
        self._lit: LitDiscovery | None = None

    @classmethod
    def of(cls, project: Project, params: Mapping[str, str]) -> "Catalog":
        catalog = cls(project, params)
        for path in project.paths:
            catalog.add(path)
        return catalog

    def add(self, path: Path) -> list[Case]:
        """The cases under a path, whether or not another path has added them already."""
        self.paths.append(path)
        cases = self._list(path)
        for test in {case.test.name for case in cases}:
            self.origins.setdefault(test, path)
        return cases

    def _list(self, path: Path) -> list[Case]:
        cases: list[Case] = []
        if lit_root(path):
            # Only a lit suite's config can say whether a test_*.py there is one of ours.
            cases, sources = self._lit_tests(path)
            if sources is None or (cases and sources.is_file()):
                return cases
            path = sources
        if path.is_file():
            return self._python_tests(path) if path.suffix == ".py" else []
        for folder, subfolders, names in os.walk(path, followlinks=True, onerror=_unreadable):
            for file in (Path(folder, name) for name in sorted(names) if name.endswith(".py")):
                if file.name.startswith("test_") or (file.stem.endswith("_test") and is_ours(file)):
                    cases += self._python_tests(file)
            visible = [n for n in sorted(subfolders) if n[0] != "." and n not in _NEVER_SUITES]
            subfolders[:] = []
            for name in visible:
                child = Path(folder, name)
                if is_lit_suite(child):
                    cases += self._list(child)
                elif not (child.is_symlink() and child.is_relative_to(child.resolve())):  # a loop
                    subfolders.append(name)
        return cases

    def _lit_tests(self, path: Path) -> tuple[list[Case], Path | None]:
        from sycl_e2e.suites.lit.discovery import LitDiscovery  # lit is slow to import

        self._lit = self._lit or LitDiscovery(self.project.config, self.params)
        tests, python_sources = self._lit.list_path(path)
        for cases, executor in tests:
            known = self.cases.get(cases[0].id)
            if not known or known.test != cases[0].test:  # paths may overlap
                self._add_test(cases, executor)
        return [self.cases[case.id] for cases, _ in tests for case in cases], python_sources

    def _python_tests(self, path: Path) -> list[Case]:
        from sycl_e2e.suites.kernels.discovery import list_file  # and so is numpy

        if path not in self._files:
            tests = list_file(path, self.project.root)
            self._files[path] = [case for test in tests for case in self._add_test(*test)]
        return self._files[path]

    def _add_test(self, cases: list[Case], executor: Executor) -> list[Case]:
        test = cases[0].test
        if self.executors.setdefault(test.name, executor) is not executor:
            raise UsageError(f"two tests are named {test.name}; rename the one in {test.path}")
        if tags := tuple(self.project.config.rule(test.name).tags):
            cases = [replace(case, tags=case.tags + tags) for case in cases]
        for case in cases:
            if self.cases.setdefault(case.id, case) is not case:
                raise UsageError(f"two cases are named {case.id}; give an axis distinct values")
        return cases


def _unreadable(error: OSError) -> None:
    raise UsageError(f"cannot list {error.filename}: {error.strerror}")
