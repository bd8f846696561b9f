"""CMake build folders as a `Suite`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.session import Session
from sycl_e2e.model.spec import Conditions
from sycl_e2e.model.suite import Found, Suite, SuiteSetup
from sycl_e2e.programs import targets
from sycl_e2e.suites.ctest.kind import CONFIGURATION, RESOURCE_FILE, is_build_folder

if TYPE_CHECKING:
    from sycl_e2e.suites.ctest.groups import Group


class CTestSuite(Suite):
    """CTest lists the tests, and we run them. A build folder counts only where it is named."""

    def __init__(self, setup: SuiteSetup) -> None:
        super().__init__(setup)
        self._groups: dict[str, Group] = {}  # by test

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if not (named and is_build_folder(path)):
            return None
        from sycl_e2e.suites.ctest import groups, listing, resources, ties

        params = self._setup.spec.params
        folder = listing.BuildFolder(path, params.get(CONFIGURATION))
        slots = None
        if file := params.get(RESOURCE_FILE) or folder.resource_file:
            slots = resources.Resources(Path(file), folder.top / "Testing/slots")
        entries = folder.entries()
        tests = []
        for tie, names in ties.groups(entries):
            group = groups.Group(folder, tie, {name: entries[name] for name in names}, slots)
            name = group.cases[0].test.name
            other = self._groups.setdefault(name, group).folder.path
            if other != path:
                raise UsageError(f"{other} and {path} both have {name}; run them separately")
            tests.append(group.cases)
        return Found(tests) if tests else None

    def advice(self, case: Case) -> str | None:
        return "If it is a GoogleTest or Catch2 program, give it to --gtest or --catch2."

    def fingerprint(self, test: Test) -> list[Path]:
        return self._groups[test.name].programs()

    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        return targets.targets(self._setup.config, conditions)

    def obstacle(self, case: Case, target: Target) -> str | None:
        return "it is disabled" if self._groups[case.test.name].is_disabled(case) else None

    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        from sycl_e2e.suites.ctest.groups import CTestSession

        if binary := self._groups[test.name].binary:
            return binary.open_session(target)
        return CTestSession(self._groups, target)

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        folder = self._groups[case.test.name].folder
        params = self._setup.spec.params
        given = [
            f"-D{key}={params[key]}" for key in (CONFIGURATION, RESOURCE_FILE) if key in params
        ]
        return [os.path.relpath(folder.path), case.id, *given, *targets.flags(target)]
