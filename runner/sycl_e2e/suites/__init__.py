"""The kinds of test, one to a folder. Each has a module `kind`, which registers what is its own."""

from pathlib import Path

from sycl_e2e.model.kind import Kind
from sycl_e2e.suites.binaries.kind import BinaryKind
from sycl_e2e.suites.ctest.kind import CTestKind
from sycl_e2e.suites.kernels.kind import KernelKind
from sycl_e2e.suites.lit import kind as lit_kind
from sycl_e2e.suites.pytest.kind import PytestKind

# A path is offered to the kinds in this order, and belongs to the first that takes it.
KINDS: list[Kind] = [BinaryKind(), lit_kind.LitKind(), CTestKind(), PytestKind(), KernelKind()]
# Only a lit suite owns all the files below it, and may have its sources in another folder.
enclosing_root = lit_kind.suite_root
build_folder = lit_kind.build_folder
source_folder = lit_kind.source_folder


def register(kind: Kind) -> None:
    """Add a kind of test, which is then offered each path before the kinds that were there."""
    KINDS.insert(0, kind)


def suite_root(path: Path) -> Path | None:
    """Return the folder of the suite that holds the path, whatever its kind, if there is one."""
    for kind in KINDS:
        if root := kind.root(path):
            return root
    return None


def is_free(path: Path) -> bool:
    """Return whether the path is outside every suite whose own config decides what it holds."""
    return not any(kind.has_own_config and kind.root(path) for kind in KINDS)
