"""The programs that the flags and the config name, and how to ask each for its cases."""

import os
import shlex
from pathlib import Path
from typing import NamedTuple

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

    def load(self, seed: int) -> tuple[Command, Harness, list[str]]:
        """Ask the program for its cases. Return its command, its harness and the cases' names."""
        path, arguments = self.call
        if self.key == OPENCL_CTS:  # its programs find their data from their own folder
            program = Command([str(path)], environment.for_programs(), str(path.parent))
            return program, *opencl_cts.load(program, arguments)
        program = Command([str(path), *arguments], environment.for_programs())
        if self.description:
            names = list_cases(self.description, program, _CHECK_THE_CONFIG)
            return program, DescribedHarness(self.description, names), names
        return program, *loading.load(self.key, program, seed)

    def with_rows_of_list(self) -> list["Declared"]:
        """Return the programs in this file if it is one of OpenCL-CTS's lists, or else itself."""
        if self.key != OPENCL_CTS or self.call.path.suffix.lower() != ".csv":
            return [self]
        rows = opencl_cts.read_list(self.call.path, environment.for_programs())
        # Arguments that follow a list are for each of its programs.
        programs = [Call(row.program, row.arguments + self.call.arguments) for row in rows]
        return [self._replace(call=call) for call in dict.fromkeys(programs)]


def by_file(config: Config, root: Path, spec: RunSpec) -> dict[Path, list[Declared]]:
    """Return what is declared for each real path. For one file, a flag replaces the config."""
    in_config = []
    for key, text, description in configured_programs(config):
        in_config += [Declared(key, call, description) for call in calls(text, root)]
    in_flags = []
    for key, text in named_programs(spec):
        in_flags += [Declared(key, call) for call in calls(text, Path())]
    return _grouped(in_config) | _grouped(in_flags)


def _grouped(programs: list[Declared]) -> dict[Path, list[Declared]]:
    """Group programs by their real paths. Of two with the same arguments, the later one counts."""
    groups: dict[Path, dict[tuple[str, ...], Declared]] = {}
    for program in programs:
        path, arguments = program.call
        absolute = Call(path.parent.resolve() / path.name, arguments)
        groups.setdefault(path.resolve(), {})[arguments] = program._replace(call=absolute)
    return {path: list(group.values()) for path, group in groups.items()}
