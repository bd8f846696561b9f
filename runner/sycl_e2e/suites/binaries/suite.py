"""GoogleTest and Catch2 programs as a `Suite`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.session import Session
from sycl_e2e.model.spec import Conditions
from sycl_e2e.model.suite import Found, Suite, SuiteSetup
from sycl_e2e.programs import targets
from sycl_e2e.suites.binaries.config import configured_programs
from sycl_e2e.suites.binaries.kind import BinaryKind, named_programs
from sycl_e2e.text import one_line

if TYPE_CHECKING:
    from sycl_e2e.programs.binary import Binary


class _Declared(NamedTuple):
    """A program that a flag or the config names."""

    framework: str
    path: Path


class BinarySuite(Suite):
    """A program is a test. A batch is one process, or more if some of its cases end the process."""

    def __init__(self, setup: SuiteSetup) -> None:
        super().__init__(setup)
        paths = [(name, setup.root / path) for name, path in configured_programs(setup.config)]
        paths += [(name, Path(path)) for name, path in named_programs(setup.spec)]
        self._declared = {
            path.resolve(): _Declared(framework, path.parent.resolve() / path.name)
            for framework, path in paths
        }
        self._cases: dict[Path, list[Case]] = {}
        self._binaries: dict[str, Binary] = {}  # by test

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if not (named and self._declared):
            return None
        if declared := self._declared.get(path.resolve()):
            return Found([self._list(declared)])
        inside = [one for one in self._declared.values() if one.path.is_relative_to(path)]
        if not inside:
            return None
        return Found(list(map(self._list, inside)), path)

    def _list(self, declared: _Declared) -> list[Case]:
        from sycl_e2e.process.commands import Command
        from sycl_e2e.programs import binary, catch2, environment, gtest

        path = declared.path
        if path in self._cases:
            return self._cases[path]
        framework = gtest.GoogleTest() if declared.framework == "gtest" else catch2.Catch2()
        command = Command([str(path)], environment.for_programs())
        file = one_line(os.path.relpath(path, self._setup.root))
        test = Test(CaseId(file), str(path), binary.traits(BinaryKind.name), "binaries")
        names = {CaseId.of("", file, one_line(name)): name for name in framework.names(command)}
        if not names:
            raise UsageError(f"{path} lists no cases; is it a program for --{declared.framework}?")
        self._binaries[test.name] = binary.Binary(framework, command, names, test.traits.timeout)
        self._cases[path] = [Case(case_id, test) for case_id in names]
        return self._cases[path]

    def fingerprint(self, test: Test) -> list[Path]:
        return [Path(test.path)]

    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        return targets.targets(self._setup.config, conditions)

    def obstacle(self, case: Case, target: Target) -> str | None:
        return self._binaries[case.test.name].obstacle(case)

    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        return self._binaries[test.name].open_session(target)

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        framework = self._declared[Path(case.test.path).resolve()].framework
        path = os.path.relpath(case.test.path)
        case_id = CaseId.of("", path, case.id.selector)
        return [f"--{framework}={path}", case_id, *targets.flags(target)]
