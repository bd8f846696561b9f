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
    from sycl_e2e.process.commands import Command
    from sycl_e2e.programs.binary import Binary
    from sycl_e2e.programs.framework import Framework

_LISTING_FLAGS = {"gtest": "--gtest_list_tests", "catch2": "--list-tests"}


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
        """Return the cases that a GoogleTest or Catch2 program lists.

        Each program is asked only once.
        """
        from sycl_e2e.programs import binary, framework

        path = declared.path
        if path in self._cases:
            return self._cases[path]
        command, its_framework, own_names = _load(declared, self._setup.spec.seed)
        file = one_line(os.path.relpath(path, self._setup.root))
        test = Test(CaseId(file), str(path), binary.traits(BinaryKind.name), "binaries")
        names = {CaseId.of("", file, one_line(name)): name for name in own_names}
        # A shell does not wait for a program's children, so one that stays is no failure.
        self._binaries[test.name] = binary.Binary(
            its_framework, command, names, test.traits.timeout, linger=framework.LATE_OUTPUT_SECONDS
        )
        self._cases[path] = [Case(case_id, test) for case_id in names]
        return self._cases[path]

    def fingerprint(self, test: Test) -> list[Path]:
        from sycl_e2e.programs import scripts

        path = Path(test.path)
        listing_flag = _LISTING_FLAGS[self._declared[path.resolve()].framework]
        listing = self._binaries[test.name].command.with_arguments([listing_flag])
        return [path, *scripts.programs_behind(listing)]

    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        return targets.targets(self._setup.config, conditions)

    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        return self._binaries[test.name].open_session(target)

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        framework = self._declared[Path(case.test.path).resolve()].framework
        path = os.path.relpath(case.test.path)
        case_id = CaseId.of("", path, case.id.selector)
        return [f"--{framework}={path}", case_id, *targets.flags(target)]


def _load(declared: _Declared, seed: int) -> "tuple[Command, Framework, list[str]]":
    """Ask a program for its cases. Return its command, its framework and the cases' names."""
    from sycl_e2e.process.commands import Command
    from sycl_e2e.programs import catch2, environment, gtest

    command = Command([str(declared.path)], environment.for_programs())
    environment.refuse_unsupported(command.environment, declared.framework)
    framework: Framework
    if declared.framework == "gtest":
        framework = gtest.GoogleTest()
        names = framework.names(command)
    else:
        framework, names = catch2.load(command, seed)
    if not names:
        raise UsageError(
            f"{declared.path} lists no cases for {_LISTING_FLAGS[declared.framework]}. Is it a "
            f"program for --{declared.framework}, and does its own filter leave any case?"
        )
    return command, framework, names
