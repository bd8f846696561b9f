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
from sycl_e2e.suites.ctest.config import CTestKeys
from sycl_e2e.suites.ctest.kind import CONFIGURATION, RESOURCE_FILE, is_build_folder, options_of

# The other modules are imported late, since every command makes this suite and few use it.
if TYPE_CHECKING:
    from sycl_e2e.suites.ctest.by_case import DividedTest
    from sycl_e2e.suites.ctest.execution import Executor
    from sycl_e2e.suites.ctest.groups import Group
    from sycl_e2e.suites.ctest.presets import Preset


class CTestSuite(Suite):
    """CTest lists the tests, and we run them. A build folder counts only where it is named."""

    def __init__(self, setup: SuiteSetup) -> None:
        super().__init__(setup)
        self._options = options_of(setup.spec)
        self._by_case = self._options.by_case or setup.config.keys_of(CTestKeys).by_case
        self._groups: dict[str, Group] = {}  # by test
        self._divided: dict[str, DividedTest] = {}  # by test
        self._folders: dict[str, Path] = {}  # by test
        self._found: dict[Path, Found | None] = {}

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if not (named and is_build_folder(path)):
            return None
        if path not in self._found:
            self._found[path] = self._list(path)
        return self._found[path]

    def _list(self, path: Path) -> Found | None:
        from sycl_e2e.suites.ctest.groups import Group, find_groups
        from sycl_e2e.suites.ctest.whole_programs import Divider

        executor = self._executor(path)
        left_out = executor.folder.left_out_by_preset()
        keys = self._setup.config.keys_of(CTestKeys)
        divider = None
        if self._by_case:
            divider = Divider(executor, keys.launchers, self._setup.spec.seed)
        tests = []
        deselected = []
        for group in find_groups(executor, self._setup.config, divider):
            name = group.test.name
            other = self._folders.setdefault(name, path)
            if other != path:
                raise UsageError(f"{other} and {path} both have {name}; run them separately")
            if isinstance(group, Group):
                self._groups[name] = group
            else:
                self._divided[name] = group
            tests.append(group.cases)
            deselected += [case.id for case in group.cases if group.entry(case).name in left_out]
        if not tests:
            return None
        return Found(tests, deselected=deselected)

    def _preset(self, path: Path) -> "Preset | None":
        """Return the preset that the flags name. Its build folder must be the one at `path`."""
        if not self._options.preset:
            return None
        from sycl_e2e.suites.ctest import presets

        preset = presets.load(self._options.preset, Path.cwd())
        if preset.build_folder.resolve() != path.resolve():
            raise UsageError(f"--preset {preset.name} is for {preset.build_folder}, not for {path}")
        return preset

    def _executor(self, path: Path) -> "Executor":
        """List a build folder, and return what runs its tests."""
        from sycl_e2e.suites.ctest.execution import Executor
        from sycl_e2e.suites.ctest.folder import BuildFolder
        from sycl_e2e.suites.ctest.resources import Resources

        params = self._setup.spec.params
        folder = BuildFolder(path, params.get(CONFIGURATION), self._preset(path))
        resources = None
        if file := params.get(RESOURCE_FILE) or folder.resource_file:
            resources = Resources(Path(file), folder.top / "Testing/slots")
        return Executor(folder, resources)

    def labels(self, case: Case) -> Iterable[str]:
        if divided := self._divided.get(case.test.name):
            return [*case.tags, *divided.binary.labels(case.id)]
        return case.tags

    def advice(self, case: Case) -> str | None:
        if self._by_case:
            return None
        return "If it is a GoogleTest or Catch2 program, give --by-case."

    def fingerprint(self, test: Test) -> Iterable[Path | str]:
        from sycl_e2e.suites.ctest.fingerprint import fingerprint

        group = self._divided.get(test.name) or self._groups[test.name]
        return fingerprint(group.folder, group.entries.values())

    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        return targets.targets(self._setup.config, conditions)

    def obstacle(self, case: Case, target: Target) -> str | None:
        group = self._groups.get(case.test.name)
        if group and group.entry(case).is_disabled:
            return "it is disabled"
        return None

    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        from sycl_e2e.suites.ctest import by_case
        from sycl_e2e.suites.ctest.sessions import SeparateSession, SharedSession

        if test.name in self._divided:
            return by_case.open_session(self._divided, test, target)
        if test.traits.process is CaseProcess.SHARED:
            return SharedSession(self._groups[test.name], target)
        return SeparateSession(self._groups, target)

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        arguments = [os.path.relpath(self._folders[case.test.name]), case.id]
        if self._options.by_case:
            arguments.append("--by-case")
        if self._options.preset:
            arguments.append(f"--preset={self._options.preset}")
        params = self._setup.spec.params
        for name in (CONFIGURATION, RESOURCE_FILE):
            if name in params:
                arguments.append(f"-D{name}={params[name]}")
        return arguments + targets.flags(target)
