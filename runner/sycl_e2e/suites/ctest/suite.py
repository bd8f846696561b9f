"""CMake build folders as a `Suite`."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, CaseProcess, Target, Test
from sycl_e2e.model.session import Session
from sycl_e2e.model.spec import Conditions
from sycl_e2e.model.suite import Found, Suite, SuiteSetup
from sycl_e2e.programs import targets
from sycl_e2e.suites.ctest.kind import CONFIGURATION, RESOURCE_FILE, is_build_folder

# The other modules are imported late, since every command makes this suite and few use it.
if TYPE_CHECKING:
    from sycl_e2e.suites.ctest.execution import Executor
    from sycl_e2e.suites.ctest.groups import Group


class CTestSuite(Suite):
    """CTest lists the tests, and we run them. A build folder counts only where it is named."""

    def __init__(self, setup: SuiteSetup) -> None:
        super().__init__(setup)
        self._groups: dict[str, Group] = {}  # by test

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if not (named and is_build_folder(path)):
            return None
        from sycl_e2e.suites.ctest.groups import find_groups

        tests = []
        for group in find_groups(self._executor(path), self._setup.config):
            name = group.test.name
            other = self._groups.setdefault(name, group).folder.path
            if other != path:
                raise UsageError(f"{other} and {path} both have {name}; run them separately")
            tests.append(group.cases)
        if not tests:
            return None
        return Found(tests)

    def _executor(self, path: Path) -> "Executor":
        """List a build folder, and return what runs its tests."""
        from sycl_e2e.suites.ctest.execution import Executor
        from sycl_e2e.suites.ctest.folder import BuildFolder
        from sycl_e2e.suites.ctest.resources import Resources

        params = self._setup.spec.params
        folder = BuildFolder(path, params.get(CONFIGURATION))
        resources = None
        if file := params.get(RESOURCE_FILE) or folder.resource_file:
            resources = Resources(Path(file), folder.top / "Testing/slots")
        return Executor(folder, resources)

    def advice(self, case: Case) -> str | None:
        return "If it is a GoogleTest or Catch2 program, give it to --gtest or --catch2."

    def fingerprint(self, test: Test) -> Iterable[Path | str]:
        from sycl_e2e.suites.ctest.fingerprint import fingerprint

        group = self._groups[test.name]
        return fingerprint(group.folder, group.entries.values())

    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        return targets.targets(self._setup.config, conditions)

    def obstacle(self, case: Case, target: Target) -> str | None:
        if self._groups[case.test.name].entry(case).is_disabled:
            return "it is disabled"
        return None

    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        from sycl_e2e.suites.ctest.sessions import SeparateSession, SharedSession

        if test.traits.process is CaseProcess.SHARED:
            return SharedSession(self._groups[test.name], target)
        return SeparateSession(self._groups, target)

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        arguments = [os.path.relpath(self._groups[case.test.name].folder.path), case.id]
        params = self._setup.spec.params
        for name in (CONFIGURATION, RESOURCE_FILE):
            if name in params:
                arguments.append(f"-D{name}={params[name]}")
        return arguments + targets.flags(target)
