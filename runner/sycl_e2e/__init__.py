"""Write SYCL end-to-end tests: see docs/reference/writing-tests.md.

PYTEST_DONT_REWRITE, or pytest would warn in a worker, where this is imported first.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sycl_e2e.suites.kernels.buffers import Buffer
    from sycl_e2e.suites.kernels.context import Context
    from sycl_e2e.suites.kernels.definition import test

__all__ = ["Buffer", "Context", "test"]
_HOMES = {"Buffer": "buffers", "Context": "context", "test": "definition"}


def __getattr__(name: str) -> object:
    # Lazy, because `--help` and every pytest run import this package and numpy is slow to load.
    if name not in _HOMES:
        raise AttributeError(f"module 'sycl_e2e' has no attribute {name!r}")
    return getattr(import_module(f"sycl_e2e.suites.kernels.{_HOMES[name]}"), name)
