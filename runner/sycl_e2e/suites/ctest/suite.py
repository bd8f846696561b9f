"""CMake build folders as a `Suite`."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sycl_e2e.errors import BrokenTestError, UsageError
from sycl_e2e.model.building import Builder
from sycl_e2e.model.cases import Case, CaseProcess, Target, Test
from sycl_e2e.model.changes import Dependencies
from sycl_e2e.model.sanitizer import Tool
from sycl_e2e.model.session import Session
from sycl_e2e.model.spec import Conditions
from sycl_e2e.model.suite import Found, Suite, SuiteSetup
from sycl_e2e.programs import targets
from sycl_e2e.suites.ctest.kind import CONFIGURATION, RESOURCE_FILE, is_build_folder, options_of

# The other modules are imported late, since every command makes this suite and few use it.
if TYPE_CHECKING:
    from sycl_e2e.suites.ctest.building.builder import CMakeBuilder
    from sycl_e2e.suites.ctest.building.codemodel import Codemodel
    from sycl_e2e.suites.ctest.building.dependents import Dependents
    from sycl_e2e.suites.ctest.by_case import DividedTest
    from sycl_e2e.suites.ctest.groups import Group
    from sycl_e2e.suites.ctest.listed import ListedFolder
    from sycl_e2e.suites.ctest.presets import Preset


class CTestSuite(Suite):
    """CTest lists the tests, and we run them. A build folder counts only where it is named."""

    def __init__(self, setup: SuiteSetup) -> None:
        super().__init__(setup)
        self._options = options_of(setup.spec)
        self._folders: dict[Path, ListedFolder] = {}
        self._found: dict[Path, Found] = {}
        self._models: dict[Path, Codemodel] = {}
        self._dependents: dict[Path, Dependents] = {}
        self._builder: CMakeBuilder | None = None

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if not (named and is_build_folder(path)):
            return None
        if path not in self._found:
            self._found[path] = self._list(path)
        if not self._found[path].tests:
            return None
        return self._found[path]

    def builder(self) -> Builder | None:
        return self._builder

    def labels(self, case: Case) -> Iterable[str]:
        divided = self._listed(case.test).divided.get(case.test.name)
        # Under --build, the labels decide what is built, and so cannot come from a program.
        if divided and not self._setup.spec.build:
            return [*case.tags, *divided.binary.labels(case.id)]
        return case.tags

    def advice(self, case: Case) -> str | None:
        if self._listed(case.test).by_case:
            return None
        return "If it is a GoogleTest or Catch2 program, give --by-case."

    def fingerprint(self, test: Test) -> Iterable[Path | str]:
        from sycl_e2e.suites.ctest.fingerprint import fingerprint

        group = self._group(test)
        return fingerprint(group.folder, group.entries, is_built_later=self._setup.spec.build)

    def optional_files(self, test: Test) -> Mapping[str, Path]:
        from sycl_e2e.suites.ctest.fingerprint import built_programs

        if self._setup.spec.build:
            return {}
        group = self._group(test)
        return built_programs(group.folder, group.entries.values())

    def source_folder(self, test: Test) -> Path:
        return self._listed(test).folder.sources

    def dependencies(self, test: Test) -> Dependencies:
        from sycl_e2e.suites.ctest.building.dependents import Dependents

        folder = self._listed(test).folder
        if folder.path not in self._dependents:
            model = self._model(folder.path)
            self._dependents[folder.path] = Dependents(model, folder, self._setup)
        return self._dependents[folder.path].of(self._group(test).entries)

    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        return targets.targets(
            self._setup.config, conditions, self._listed(test).folder.environment
        )

    def obstacle(self, case: Case, target: Target) -> str | None:
        group = self._group(case.test)
        entry = group.entry(case)
        if entry.is_disabled:
            return "it is disabled"
        if target.variables:
            with contextlib.suppress(BrokenTestError):  # the test fails of that when it runs
                environment = group.executor.command(entry).environment
                targets.refuse_own_choice(case.id, environment, target)
        return None

    def switched_off(self, case: Case) -> str | None:
        if self._group(case.test).entry(case).is_disabled:
            return "it has the property DISABLED"
        return None

    def sanitizer(self, test: Test, target: Target) -> Tool:
        from sycl_e2e.sanitizers.programs import tool_for

        return tool_for(test, target, self._setup.spec)

    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        from sycl_e2e.suites.ctest.groups import Group
        from sycl_e2e.suites.ctest.sessions import SeparateSession, SharedSession

        group = self._group(test)
        if test.traits.process is not CaseProcess.SHARED:
            return SeparateSession(self._group, target)
        if isinstance(group, Group):
            return SharedSession(group, target)
        return group.binary.open_session(target)

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        arguments = [os.path.relpath(self._listed(case.test).folder.path), case.id]
        if self._group(case.test).entry(case).build_error:
            arguments.append("--build")
        if self._options.by_case:
            arguments.append("--by-case")
        if self._options.preset:
            arguments.append(f"--preset={self._options.preset}")
        params = self._setup.spec.params
        for name in (CONFIGURATION, RESOURCE_FILE):
            if name in params:
                arguments.append(f"-D{name}={params[name]}")
        return arguments + targets.flags(target)

    def _list(self, path: Path) -> Found:
        from sycl_e2e.suites.ctest.building.builder import CMakeBuilder
        from sycl_e2e.suites.ctest.folder import BuildFolder
        from sycl_e2e.suites.ctest.listed import ListedFolder

        def open_folder(skipped_scripts: Sequence[str]) -> ListedFolder:
            configuration = self._setup.spec.params.get(CONFIGURATION)
            preset = self._preset(path)
            folder = BuildFolder(path, configuration, preset, self._setup.spec, skipped_scripts)
            return ListedFolder(folder, self._setup)

        spec = self._setup.spec
        if spec.build and self._builder:
            raise UsageError("--build takes one build folder; run them separately")
        if spec.build:
            self._builder = CMakeBuilder(self._model(path), open_folder, path)
            listed = self._builder.listed
            tests = listed.tests()
        else:
            if spec.changed_since is not None:
                self._model(path)  # CMake may run again, and must do so before ctest lists
            listed = open_folder(())
            tests = listed.add_groups(listed.folder, divide=listed.by_case)
        for other_path, other in self._folders.items():
            theirs = {cases[0].test.name for cases in other.tests()}
            if both := sorted(theirs.intersection(cases[0].test.name for cases in tests)):
                raise UsageError(
                    f"{other_path} and {path} both have {both[0]}; run them separately"
                )
        self._folders[path] = listed
        return Found(tests, deselected=listed.deselected)

    def _model(self, path: Path) -> "Codemodel":
        from sycl_e2e.process.own import users_environment
        from sycl_e2e.suites.ctest.building.codemodel import Codemodel

        if path not in self._models:
            configuration = self._setup.spec.params.get(CONFIGURATION)
            variables = dict(users_environment())
            if preset := self._preset(path):
                configuration = configuration or preset.configuration
                variables |= preset.build_environment
            self._models[path] = Codemodel(path, configuration, variables)
        return self._models[path]

    def _preset(self, path: Path) -> "Preset | None":
        """Return the preset that the flags name. Its build folder must be the one at `path`."""
        if not self._options.preset:
            return None
        from sycl_e2e.suites.ctest import presets

        preset = presets.load(self._options.preset, Path.cwd())
        if preset.build_folder.resolve() != path.resolve():
            raise UsageError(f"--preset {preset.name} is for {preset.build_folder}, not for {path}")
        return preset

    def _listed(self, test: Test) -> "ListedFolder":
        name = test.name
        return next(
            one for one in self._folders.values() if name in one.groups or name in one.divided
        )

    def _group(self, test: Test) -> "Group | DividedTest":
        listed = self._listed(test)
        return listed.groups.get(test.name) or listed.divided[test.name]
