"""CMake build folders as a `Suite`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.model.settings import Settings
from sycl_e2e.model.suite import Found, SuiteOptions
from sycl_e2e.programs import targets

if TYPE_CHECKING:
    from sycl_e2e.suites.ctest.groups import Group

_CONFIGURATION, _RESOURCES = (
    "build-config",
    "resource-spec-file",
)  # params, named like ctest's flags


class CTestSuite:
    """CTest lists the tests, and we run them. A build folder counts only where it is named."""

    def __init__(self, options: SuiteOptions) -> None:
        self._options = options
        self._groups: dict[str, Group] = {}  # by test

    @staticmethod
    def root(path: Path) -> Path | None:
        return path if os.path.isfile(path / "CTestTestfile.cmake") else None

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if not (named and self.root(path)):
            return None
        from sycl_e2e.suites.ctest import groups, listing, resources, ties

        params = self._options.params
        folder = listing.BuildFolder(path, params.get(_CONFIGURATION))
        file = params.get(_RESOURCES) or folder.resource_file
        slots = resources.Resources(Path(file), folder.top / "Testing/slots") if file else None
        entries, tests = folder.entries(), []
        for tie, names in ties.groups(entries):
            group = groups.Group(folder, tie, {name: entries[name] for name in names}, slots)
            name = group.cases[0].test.name
            if (other := self._groups.setdefault(name, group).folder.path) != path:
                raise UsageError(f"{other} and {path} both have {name}; run them separately")
            tests.append(group.cases)
        return Found(tests) if tests else None

    def advice(self, case: Case) -> str | None:
        return "If it is a GoogleTest or Catch2 program, give it to --gtest or --catch2."

    def fingerprint(self, test: Test) -> list[Path]:
        return self._groups[test.name].programs()

    def start(self, test: Test, settings: Settings) -> list[Target]:
        return targets.targets(self._options.config, settings)

    def obstacle(self, case: Case, target: Target) -> str | None:
        return "it is disabled" if self._groups[case.test.name].is_disabled(case) else None

    def build(self, test: Test, cases: list[Case], target: Target, settings: Settings) -> None:
        """The folder is built already."""

    def run(self, cases: list[Case], target: Target, settings: Settings) -> Iterator[Outcome]:
        return self._groups[cases[0].test.name].run(cases, target, settings)

    def reproducer(
        self, case: Case, target: Target, settings: Settings, subcase: str | None
    ) -> list[str]:
        folder, params = self._groups[case.test.name].folder, self._options.params
        given = [f"-D{key}={params[key]}" for key in (_CONFIGURATION, _RESOURCES) if key in params]
        return [os.path.relpath(folder.path), case.id, *given, *targets.flags(target)]
