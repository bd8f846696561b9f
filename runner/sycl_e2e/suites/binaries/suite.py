"""Test programs as a `Suite`."""

import functools
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, CaseProcess, Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.sanitizer import Tool
from sycl_e2e.model.session import Session
from sycl_e2e.model.spec import Conditions
from sycl_e2e.model.suite import Found, Suite, SuiteSetup
from sycl_e2e.programs import targets
from sycl_e2e.suites.binaries.config import configured_programs
from sycl_e2e.suites.binaries.kind import OPENCL_CTS, BinaryKind, flag_of, named_programs
from sycl_e2e.text import one_line

# These are imported late, since every command makes this suite and few use it.
if TYPE_CHECKING:
    from sycl_e2e.programs.binary import Binary
    from sycl_e2e.suites.binaries.declared import Declared


class _Listed(NamedTuple):
    """A program that has been asked for its cases."""

    origin: "Declared"  # what the user has named: the program, or a list that holds it
    program: "Declared"
    binary: "Binary"
    cases: list[Case]


class BinarySuite(Suite):
    """A program is a test. A batch is one process, or more if some of its cases end the process."""

    def __init__(self, setup: SuiteSetup) -> None:
        super().__init__(setup)
        self._listed: dict[str, _Listed] = {}  # by test

    @functools.cached_property
    def _declared(self) -> "list[Declared]":
        setup = self._setup
        if not (any(configured_programs(setup.config)) or named_programs(setup.spec)):
            return []
        from sycl_e2e.suites.binaries.declared import all_declared

        return all_declared(setup.config, setup.root, setup.spec)

    def discover(self, path: Path, *, named: bool) -> Found | None:
        if not (named and self._declared):
            return None
        real_path = path.resolve()
        declared = [one for one in self._declared if one.call.path == path]
        declared = declared or [
            one for one in self._declared if one.call.path.resolve() == real_path
        ]
        if declared:
            return Found(list(self._tests_of(declared)))
        inside = [one for one in self._declared if one.call.path.is_relative_to(path)]
        if not inside:
            return None
        return Found(list(self._tests_of(inside)), path)

    def _tests_of(self, origins: "list[Declared]") -> Iterator[list[Case]]:
        """Yield the cases of each program. A program is asked only once."""
        for origin in origins:
            for program in origin.with_rows_of_list():
                name = program.test_name(self._setup.root)
                if name not in self._listed:
                    self._listed[name] = self._list(origin, program, name)
                yield self._listed[name].cases

    def _list(self, origin: "Declared", program: "Declared", name: str) -> _Listed:
        from sycl_e2e.programs import binary, framework

        command, harness, own_names = program.load(self._setup.spec)
        traits = binary.separate_traits(BinaryKind.name)
        if harness.runs_many:
            traits = binary.traits(BinaryKind.name)
        test = Test(CaseId(name), str(program.call.path), traits, "binaries")
        names = {CaseId.of("", name, one_line(own_name)): own_name for own_name in own_names}
        # A shell does not wait for a program's children, so one that stays is no failure.
        linger = framework.LATE_OUTPUT_SECONDS
        listed = binary.Binary(harness, command, names, traits.timeout, linger=linger)
        return _Listed(origin, program, listed, [Case(case_id, test) for case_id in names])

    def labels(self, case: Case) -> Iterable[str]:
        return [*case.tags, *self._listed[case.test.name].binary.labels(case.id)]

    def fingerprint(self, test: Test) -> list[Path | str]:
        from sycl_e2e.programs import scripts

        _, program, binary, _ = self._listed[test.name]
        path = program.call.path
        if not path.is_file():  # a list may name a program that has not been built
            return []
        listing = binary.command.with_arguments(program.listing_arguments())
        return [path, *scripts.programs_behind(listing), *program.settings()]

    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        # Oclgrind is the only device that a program sees under it.
        is_told = conditions.spec.pool or set(conditions.spec.devices) - {"oclgrind"}
        if is_told and any(one.program.key == OPENCL_CTS for one in self._listed.values()):
            raise UsageError(
                "--device and --pool cannot choose for a program of OpenCL-CTS; set "
                "CL_PLATFORM_INDEX, CL_DEVICE_INDEX or CL_DEVICE_TYPE"
            )
        environment = self._listed[test.name].binary.command.environment
        return targets.targets(self._setup.config, conditions, environment)

    def switched_off(self, case: Case) -> str | None:
        from sycl_e2e.programs.gtest import disabled_name

        return disabled_name(case.id.selector)

    def sanitizer(self, test: Test, target: Target) -> Tool:
        from sycl_e2e.sanitizers.programs import tool_for

        return tool_for(test, target, self._setup.spec)

    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        from sycl_e2e.programs.binary import ProcessForEachCase

        if test.traits.process is CaseProcess.OWN:
            return ProcessForEachCase(lambda name: self._listed[name].binary, target)
        return self._listed[test.name].binary.open_session(target)

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        origin, program, _, _ = self._listed[case.test.name]
        path = os.path.relpath(origin.call.path)
        arguments: list[str] = [CaseId.of("", path, case.id.selector)]
        if program.call.arguments or program != origin:  # then several calls may have that case
            end_of_id = CaseId.of("", program.test_name(program.call.path.parent), case.id.selector)
            arguments.append(f"--filter={re.escape(end_of_id)}$")
        if not program.description:
            arguments.insert(0, f"{flag_of(origin.key)}={origin.call.spelled()}")
        return arguments + targets.flags(target)
