"""The flags, config keys and spellings of test programs."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.model.kind import Kind
from sycl_e2e.model.spellings import Spelling
from sycl_e2e.suites.binaries.naming import calls

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterator, Mapping, Sequence

    from msgspec import Struct

    from sycl_e2e.model.cases import Case
    from sycl_e2e.model.config import Config
    from sycl_e2e.model.spec import RunSpec
    from sycl_e2e.model.suite import Suite, SuiteSetup

OPENCL_CTS = "opencl_cts"
# Each is a config key, a key of a record's params, and with `flag_of` a flag.
HARNESSES = ("gtest", "catch2", OPENCL_CTS)
_ANY_CLASS = "\1"


class NamedPrograms(NamedTuple):
    """The programs that the command line names."""

    programs: tuple[tuple[str, str], ...]  # each harness, and a text for `naming.calls`


class BinaryKind(Kind):
    """Test programs that the user has named."""

    name = "binaries"
    recorded_names = HARNESSES

    def new_suite(self, setup: SuiteSetup) -> Suite:
        from sycl_e2e.suites.binaries.suite import BinarySuite

        return BinarySuite(setup)

    def add_flags(self, parser: ArgumentParser, command: str) -> None:
        add = parser.add_argument
        hint = "a GoogleTest program; in quotes, its arguments may follow"
        add("--gtest", action="append", default=[], metavar="BINARY", help=hint)
        add("--catch2", action="append", default=[], metavar="BINARY", help="a Catch2 program")
        hint = "a CSV list or a program of OpenCL-CTS; in quotes, its arguments may follow"
        add("--opencl-cts", action="append", default=[], metavar="PATH", help=hint)

    def options_from_flags(self, flags: Namespace) -> NamedPrograms | None:
        programs = []
        for harness in HARNESSES:
            for text in getattr(flags, harness):
                found = calls(text, Path())
                if not found:
                    cure = "build the program first"
                    if os.path.isdir(text):
                        cure = "name the programs in it, as in 'FOLDER/**/test_*'"
                    raise UsageError(f"{flag_of(harness)}: '{text}' is not a file; {cure}")
                programs += [(harness, call.spelled()) for call in found]
        return NamedPrograms(tuple(programs)) if programs else None

    def options_from_record(self, params: Mapping[str, str]) -> NamedPrograms | None:
        programs = []
        for harness in HARNESSES:
            programs += [(harness, path) for path in params.get(harness, "").splitlines()]
        return NamedPrograms(tuple(programs)) if programs else None

    def recorded_params(self, spec: RunSpec) -> dict[str, str]:
        paths: dict[str, list[str]] = {}
        for harness, path in named_programs(spec):
            paths.setdefault(harness, []).append(path)
        return {harness: "\n".join(some) for harness, some in paths.items()}

    def paths_in_spec(self, spec: RunSpec) -> list[str]:
        paths = []
        for _, text in named_programs(spec):
            paths += [str(call.path) for call in calls(text, Path())] or [text]
        return paths

    def config_keys(self) -> type[Struct]:
        from sycl_e2e.suites.binaries.config import ProgramKeys

        return ProgramKeys

    def check_config(self, config: Config, root: Path) -> str | None:
        from sycl_e2e.suites.binaries.config import configured_programs

        for key, text, description in configured_programs(config):
            if description and (fault := description.fault()):
                return f"the entry of 'harnesses' for {text}: {fault}"
            if not calls(text, root):
                return f"'{key}' names {text}; build it first"
        return None

    def paths_in_config(self, config: Config, root: Path) -> list[Path]:
        from sycl_e2e.suites.binaries.config import configured_programs

        texts = [configured.text for configured in configured_programs(config)]
        return list(dict.fromkeys(call.path for text in texts for call in calls(text, root)))

    def spellings(self, case: Case) -> Iterator[Spelling]:
        name = case.id.selector
        yield Spelling(name.replace(".", "::", 1), "programs")  # GoogleTest's XML
        yield Spelling(f"{os.path.basename(case.id.file)}.{_ANY_CLASS}::{name}", "programs")

    def readings(self, written: str) -> Iterator[str]:
        """Yield what a name in Catch2's JUnit, `PROGRAM.CLASS::CASE/SECTION`, may stand for."""
        outer, _, inner = written.partition("::")
        for dot in re.finditer(r"\.", outer):
            for end in re.finditer("/|$", inner):
                yield f"{outer[: dot.start()]}.{_ANY_CLASS}::{inner[: end.start()]}"


def flag_of(harness: str) -> str:
    return f"--{harness.replace('_', '-')}"


def named_programs(spec: RunSpec) -> Sequence[tuple[str, str]]:
    """Return the harness and the text of each program that the command line names."""
    options = spec.option(NamedPrograms)
    return options.programs if options else ()
