"""All the cases under some paths, with what runs each."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sycl_e2e.core.model import Case, Executor
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.project import Project, is_lit_suite, lit_root

if TYPE_CHECKING:
    from sycl_e2e.listing.lit_tests import LitDiscovery

_NEVER_SUITES = ("Output", "__pycache__", "node_modules", "site-packages")


class Catalog:
    def __init__(self, project: Project, params: Mapping[str, str]) -> None:
        self.project, self.params = project, dict(params)
        self.paths: list[Path] = []
        self.cases: dict[str, Case] = {}
        self.executors: dict[str, Executor] = {}  # by test
        self._files: set[Path] = set()
        self._lit: LitDiscovery | None = None

    @classmethod
    def of(cls, project: Project, params: Mapping[str, str]) -> "Catalog":
        catalog = cls(project, params)
        for path in project.paths:
            catalog.add(path)
        return catalog

    def add(self, path: Path) -> None:
        self.paths.append(path)
        # lit tests first: only their config can say whether a test_*.py there is one of ours.
        if lit_root(path) and not self._add_lit_tests(path):
            return
        if path.is_file() and path.suffix == ".py":
            self._add_python_tests(path)
        for folder, subfolders, names in os.walk(path, followlinks=True, onerror=_unreadable):
            for name in sorted(names):
                if name.startswith("test_") and name.endswith(".py"):
                    self._add_python_tests(Path(folder, name))
            visible = [n for n in sorted(subfolders) if n[0] != "." and n not in _NEVER_SUITES]
            subfolders[:] = []
            for name in visible:
                child = Path(folder, name)
                if is_lit_suite(child):
                    self.add(child)
                elif not (child.is_symlink() and child.is_relative_to(child.resolve())):  # a loop
                    subfolders.append(name)

    def _add_lit_tests(self, path: Path) -> bool:
        from sycl_e2e.listing.lit_tests import LitDiscovery  # lit is slow to import

        self._lit = self._lit or LitDiscovery(self.project.config, self.params)
        tests, has_python_tests = self._lit.list_path(path)
        for cases, executor in tests:
            test = cases[0].test
            known = self.cases.get(cases[0].id)
            if not known or known.test != test:  # paths may overlap
                self._add_test(cases, executor)
        return has_python_tests

    def _add_python_tests(self, path: Path) -> None:
        from sycl_e2e.listing.python_tests import list_file  # and so is numpy

        if path not in self._files:
            self._files.add(path)
            for cases, executor in list_file(path, self.project.root):
                self._add_test(cases, executor)

    def _add_test(self, cases: list[Case], executor: Executor) -> None:
        test = cases[0].test
        if self.executors.setdefault(test.name, executor) is not executor:
            raise UsageError(f"two tests are named {test.name}; rename the one in {test.path}")
        tags = tuple(self.project.config.rule(test.name).tags)
        for case in cases:
            if case.id in self.cases:
                raise UsageError(f"two cases are named {case.id}; give an axis distinct values")
            self.cases[case.id] = replace(case, tags=case.tags + tags) if tags else case


def _unreadable(error: OSError) -> None:
    if not isinstance(error, NotADirectoryError):
        raise UsageError(f"cannot list {error.filename}: {error.strerror}")
