"""The flags, config keys and spellings of CTest's tests."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.model.kind import Kind
from sycl_e2e.model.spellings import Spelling

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterator, Mapping, Sequence

    from msgspec import Struct

    from sycl_e2e.model.cases import Case, Device
    from sycl_e2e.model.spec import RunSpec
    from sycl_e2e.model.suite import Suite, SuiteSetup

# -D parameters, named like ctest's own flags.
CONFIGURATION = "build-config"
RESOURCE_FILE = "resource-spec-file"


class CTestOptions(NamedTuple):
    """The values of --by-case and --preset."""

    by_case: bool = False
    preset: str | None = None


class CTestKind(Kind):
    """The tests of a CMake build folder."""

    name = "ctest"
    has_own_config = True
    recorded_names = ("--by-case", "--preset")

    def new_suite(self, setup: SuiteSetup) -> Suite:
        from sycl_e2e.suites.ctest.suite import CTestSuite

        return CTestSuite(setup)

    def root(self, path: Path) -> Path | None:
        if is_build_folder(path):
            return path
        return None

    def add_flags(self, parser: ArgumentParser, command: str) -> None:
        hint = "run the cases of a GoogleTest or Catch2 program that CTest has as one test"
        parser.add_argument("--by-case", action="store_true", help=hint)
        parser.add_argument("--preset", metavar="NAME", help="a test preset of CMakePresets.json")

    def options_from_flags(self, flags: Namespace) -> CTestOptions | None:
        if not (flags.by_case or flags.preset):
            return None
        return CTestOptions(flags.by_case, flags.preset)

    def options_from_record(self, params: Mapping[str, str]) -> CTestOptions | None:
        if params.keys().isdisjoint(self.recorded_names):
            return None
        return CTestOptions("--by-case" in params, params.get("--preset"))

    def recorded_params(self, spec: RunSpec) -> dict[str, str]:
        options = options_of(spec)
        params = {}
        if options.by_case:
            params["--by-case"] = "true"
        if options.preset:
            params["--preset"] = options.preset
        return params

    def paths_in_spec(self, spec: RunSpec) -> list[str]:
        name = options_of(spec).preset
        if not name:
            return []
        from sycl_e2e.suites.ctest import presets

        folder = presets.load(name, Path.cwd()).build_folder
        if not is_build_folder(folder):
            raise UsageError(
                f"--preset {name}: {folder} has no tests; configure and build it first"
            )
        return [os.path.relpath(folder)]

    def idle_options(
        self, spec: RunSpec, own_cases: Sequence[Case], devices: Sequence[Device]
    ) -> Iterator[str]:
        if options_of(spec).by_case and not own_cases:
            yield "--by-case has no effect, as no selected test is in a CMake build folder"

    def config_keys(self) -> type[Struct]:
        from sycl_e2e.suites.ctest.config import CTestKeys

        return CTestKeys

    def reads_param(self, name: str, own_cases: Sequence[Case]) -> bool:
        return bool(own_cases) and name in (CONFIGURATION, RESOURCE_FILE)

    def spellings(self, case: Case) -> Iterator[Spelling]:
        name = case.id.in_suite
        yield Spelling(f"{name}::{name}", f"suite {case.id.suite}")  # ctest --output-junit
        yield Spelling(name, "plain names", case.id.suite)
        if case.id.is_under(case.test.name):  # it runs by case; this is GoogleTest's XML
            yield Spelling(case.variant.replace(".", "::", 1), "programs")


def options_of(spec: RunSpec) -> CTestOptions:
    return spec.option(CTestOptions) or CTestOptions()


def is_build_folder(path: Path) -> bool:
    return os.path.isfile(path / "CTestTestfile.cmake")
