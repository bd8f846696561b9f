"""The programs that the flags and the config name, and how to ask each for its cases."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.model.config import Config
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.process.commands import Command
from sycl_e2e.programs import environment, loading
from sycl_e2e.programs.described import opencl_cts
from sycl_e2e.programs.described.description import Description
from sycl_e2e.programs.described.harness import DescribedHarness, list_cases
from sycl_e2e.programs.harness import Harness
from sycl_e2e.suites.binaries.config import configured_programs
from sycl_e2e.suites.binaries.kind import OPENCL_CTS, named_programs
from sycl_e2e.suites.binaries.naming import Call, calls
from sycl_e2e.text import one_line

_CHECK_THE_CONFIG = "Check 'listing' and 'name_pattern' of its entry in 'harnesses'."


class Declared(NamedTuple):
    """A program, with its arguments and its harness."""

    key: str  # of the config, such as "gtest"; the flag has the same name
    call: Call
    description: Description | None = None

    def test_name(self, root: Path) -> str:
        """Return the start of its cases' ids, which tells its calls apart too."""
        name = os.path.relpath(self.call.path, root)
        if self.call.arguments:
            name += " " + shlex.join(self.call.arguments).replace("::", ":")
        return one_line(name)

    def listing_arguments(self) -> list[str]:
        if self.description:
            return self.description.listing
        if self.key == OPENCL_CTS:
            return ["--list"]
        return [loading.LISTING_FLAGS[self.key]]

    def settings(self) -> list[str]:
        """Return the texts, besides the program's file, that decide what its cases do."""
        if self.description:
            return [repr(self.description)]
        if self.key == OPENCL_CTS:
            return [f"{name}={os.getenv(name)}" for name in opencl_cts.SETTINGS]
        return []

    def load(self, spec: RunSpec) -> tuple[Command, Harness, list[str]]:
        """Ask the program for its cases. Return its command, its harness and the cases' names."""
        path, arguments = self.call
        variables = environment.for_programs(spec.toolchain)
        if self.key == OPENCL_CTS:  # its programs find their data from their own folder
            program = Command([str(path)], variables, str(path.parent))
            return program, *opencl_cts.load(program, arguments)
        program = Command([str(path), *arguments], variables)
        if self.description:
            names = list_cases(self.description, program, _CHECK_THE_CONFIG)
            return program, DescribedHarness(self.description, names), names
        return program, *loading.load(self.key, program, spec.seed)

    def with_rows_of_list(self) -> list["Declared"]:
        """Return the programs in this file if it is one of OpenCL-CTS's lists, or else itself."""
        if self.key != OPENCL_CTS or self.call.path.suffix.lower() != ".csv":
            return [self]
        rows = opencl_cts.read_list(self.call.path, os.environ)
        # Arguments that follow a list are for each of its programs.
        programs = [Call(row.program, row.arguments + self.call.arguments) for row in rows]
        return [self._replace(call=call) for call in dict.fromkeys(programs)]


def all_declared(config: Config, root: Path, spec: RunSpec) -> list[Declared]:
    """Return each call that is declared. For one file, a flag replaces the config."""
    in_flags = []
    for key, text in named_programs(spec):
        in_flags += [Declared(key, _absolute(call)) for call in calls(text, Path())]
    replaced = {program.call.path for program in in_flags}
    in_config = []
    for key, text, description in configured_programs(config):
        found = map(_absolute, calls(text, root))
        in_config += [
            Declared(key, call, description) for call in found if call.path not in replaced
        ]
    by_call: dict[Call, Declared] = {}
    for program in [*in_config, *in_flags]:
        if by_call.setdefault(program.call, program) != program:
            raise UsageError(
                f"{program.call.spelled()} is named with two harnesses, so its ids would be the "
                "same; name it once, or with different arguments"
            )
    return list(by_call.values())


def _absolute(call: Call) -> Call:
    """Return the call with the links among its folders resolved. A program may read its name."""
    return call._replace(path=call.path.parent.resolve() / call.path.name)
