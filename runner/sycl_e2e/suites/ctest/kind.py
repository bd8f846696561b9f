"""The parameters and spellings of CTest's tests."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from sycl_e2e.model.kind import Kind
from sycl_e2e.model.spellings import Spelling

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from sycl_e2e.model.cases import Case
    from sycl_e2e.model.suite import Suite, SuiteSetup

# -D parameters, named like ctest's own flags.
CONFIGURATION = "build-config"
RESOURCE_FILE = "resource-spec-file"


class CTestKind(Kind):
    """The tests of a CMake build folder."""

    name = "ctest"
    has_own_config = True

    def new_suite(self, setup: SuiteSetup) -> Suite:
        from sycl_e2e.suites.ctest.suite import CTestSuite

        return CTestSuite(setup)

    def root(self, path: Path) -> Path | None:
        if is_build_folder(path):
            return path
        return None

    def reads_param(self, name: str, own_cases: Sequence[Case]) -> bool:
        return bool(own_cases) and name in (CONFIGURATION, RESOURCE_FILE)

    def spellings(self, case: Case) -> Iterator[Spelling]:
        name = case.id.in_suite
        yield Spelling(f"{name}::{name}", f"suite {case.id.suite}")  # ctest --output-junit
        yield Spelling(name, "plain names", case.id.suite)


def is_build_folder(path: Path) -> bool:
    return os.path.isfile(path / "CTestTestfile.cmake")
