"""The kinds of test, one to a folder. A new kind implements `Suite` and is added here."""

from pathlib import Path

from sycl_e2e.model.suite import Suite
from sycl_e2e.suites.binaries.suite import BinarySuite
from sycl_e2e.suites.ctest.suite import CTestSuite
from sycl_e2e.suites.kernels.suite import KernelSuite
from sycl_e2e.suites.lit.suite import LitSuite
from sycl_e2e.suites.pytest.suite import PytestSuite

# The first that takes a path has it.
KINDS: tuple[type[Suite], ...] = (BinarySuite, LitSuite, CTestSuite, PytestSuite, KernelSuite)
enclosing_root = LitSuite.root
# Only a lit suite may be run from one folder and have its tests in another.
build_folder, source_folder = LitSuite.site, LitSuite.sources


def suite_root(path: Path) -> Path | None:
    return next(filter(None, (kind.root(path) for kind in KINDS)), None)


def is_free(path: Path) -> bool:
    """Whether no suite with a config of its own decides what the path holds."""
    return not (LitSuite.root(path) or CTestSuite.root(path))
