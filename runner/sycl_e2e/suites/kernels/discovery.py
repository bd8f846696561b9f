"""Lists the cases of a `test_*.py` file."""

import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Executor, Test
from sycl_e2e.suites.kernels.definition import REGISTRY, Definition, resolve
from sycl_e2e.suites.kernels.executor import KernelExecutor
from sycl_e2e.text import one_line


def list_file(path: Path, root: Path) -> list[tuple[list[Case], Executor]]:
    try:
        return list(_list(path, root))
    except UsageError:
        raise
    except (Exception, SystemExit) as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = frames[-1].lineno if frames else getattr(error, "lineno", None)
        where = f"{path}:{line}" if line else path
        raise UsageError(f"{where}: cannot list tests: {type(error).__name__}: {error}") from None


def _list(path: Path, root: Path) -> Iterator[tuple[list[Case], Executor]]:
    prefix = one_line(os.path.relpath(path, root))
    for definition in _definitions(path):
        test = Test(f"{prefix}::{definition.function.__name__}", str(path), definition.kind)
        if not definition.source.is_file():
            raise UsageError(f"{test.name}: its kernel file {definition.source} does not exist")
        points = list(definition.points())
        if not points:
            raise UsageError(f"{test.name} has no cases: an axis is empty, or `where` refuses all")
        resolve(definition.kernel, points[0][1])  # a bad format string is an error here, not later
        cases = [
            Case(
                f"{test.name}/{variant}" if variant else test.name,
                test,
                tuple(resolve(definition.tags, point)),
            )
            for variant, point in points
        ]
        by_variant = {case.variant: point for case, (_, point) in zip(cases, points, strict=True)}
        yield cases, KernelExecutor(definition, by_variant)


def _definitions(path: Path) -> list[Definition]:
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))  # for helpers beside the test
    module = ModuleType(f"sycl_e2e_suite_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    # Compiled afresh: cached bytecode can miss an edit made within the same second.
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return list(vars(module).get(REGISTRY, ()))
