"""Lists the cases of a `test_*.py` file."""

import dataclasses
import inspect
import os
import sys
import traceback
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, CaseProcess, Source, Test, Traits
from sycl_e2e.model.ids import CaseId
from sycl_e2e.suites.kernels.definition import DEFINED, Definition, Point, resolve
from sycl_e2e.suites.kernels.helpers import Helpers
from sycl_e2e.suites.kernels.kind import KernelKind
from sycl_e2e.text import one_line

# More kernels in one compilation gain nothing and take a worker towards 1 GB.
_traits = partial(
    Traits,
    kind=KernelKind.name,
    timeout=120,
    build_timeout=600,
    most_cases=160,
    process=CaseProcess.WORKER,
    compiles=True,
    has_subcases=True,
    has_evidence=True,
)
TRAITS = {
    "sycl": _traits(name="sycl", case_guess=0.05, compile_guess=1.2, compile_share=0.7),
    "opencl": _traits(name="opencl", case_guess=0.03, compile_guess=0.05, compile_share=0.6),
    "host": _traits(name="host", case_guess=1.5, compile_guess=8, compile_share=0.7, most_cases=64),
    "python": _traits(name="python", compiles=False, case_guess=0.3),
}


def list_file(
    path: Path, root: Path, helpers: Helpers, include: tuple[Path, ...] = ()
) -> list[list[tuple[Case, Point]]]:
    helpers.enter(path.parent)
    try:
        return list(_list(path, root, include))
    except UsageError:
        raise
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # pytest's outcomes and sys.exit are not Exceptions
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = frames[-1].lineno if frames else getattr(error, "lineno", None)
        where = f"{path}:{line}" if line else path
        raise UsageError(f"{where}: cannot list tests: {type(error).__name__}: {error}") from None


def _list(path: Path, root: Path, include: tuple[Path, ...]) -> Iterator[list[tuple[Case, Point]]]:
    prefix = one_line(os.path.relpath(path, root))
    names = set()
    for definition in _definitions(path):
        name = CaseId.of("", prefix, definition.function.__name__)
        if name in names:
            raise UsageError(f"two tests are named {name}; rename one")
        names.add(name)
        points = list(dataclasses.replace(definition, include=include).points())
        if not points:
            raise UsageError(f"{name} has no cases: an axis is empty, or `where` refuses all")
        first_point = points[0][1]
        _check(name, first_point)
        source = _shared_source(first_point, path, root)
        test = Test(name, str(path), TRAITS[definition.language], source=source)
        yield [
            (Case(name.below(variant), test, tuple(resolve(definition.tags, point.values))), point)
            for variant, point in points
        ]


def _shared_source(point: Point, path: Path, root: Path) -> Source | None:
    """Return the `Source` of the point's test, or None if that test should share no build.

    `path` is the test's Python file. Sharing saves the time of headers, which only C++ has.
    """
    definition = point.definition
    if not definition.source or definition.language == "opencl":
        return None
    name = one_line(os.path.relpath(definition.source, root))
    return Source(name, (str(path.parent), *point.options))  # each folder has its own helpers


def _check(name: str, point: Point) -> None:
    """Raise a `UsageError` if a test's source, kernels or options are missing or do not fit.

    `point` has the axis values of one of its cases, and `name` is used in the message.
    """
    source, kernels, functions = point.definition.source, point.kernels, point.functions
    if not source:
        if point.definition.options or kernels or functions:
            raise UsageError(f"{name} has nothing to compile; give its source file first")
    elif not source.is_file():
        raise UsageError(f"{name}: its kernel file {source} does not exist")
    elif not (kernels or functions):
        raise UsageError(f"{name} names no kernel, and no host function")
    elif point.definition.host and (point.definition.kernel or source.suffix == ".cl"):
        raise UsageError(f"{name}: `host` needs a C++ file and no `kernel`; make it two tests")
    _ = point.options


def module_name(path: Path) -> str:
    return f"sycl_e2e_suite_{path.stem}"


def _definitions(path: Path) -> list[Definition]:
    module = ModuleType(module_name(path))
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    defined: list[Definition] = []
    listing = DEFINED.set(defined)
    try:
        # Compiled afresh: cached bytecode can miss an edit made within the same second.
        exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    except BaseException as error:
        if type(error).__name__ not in ("Skipped", "SkipTest"):  # as from pytest.importorskip
            raise
        return [Definition(whole_file, skipped=str(error) or "skipped")]
    finally:
        DEFINED.reset(listing)
    # A test that a helper module keeps for itself counts only where it is imported.
    here = [value for value in vars(module).values() if isinstance(value, Definition)]
    made = [d for d in defined if not _kept_elsewhere(d, vars(module))]
    return list({id(d): _beside(path, d) for d in made + here}.values())


def whole_file() -> None:
    """Do nothing. This stands for the tests of a file that skips itself."""


def _kept_elsewhere(definition: Definition, module: dict[str, Any]) -> bool:
    home = inspect.unwrap(definition.function).__globals__
    return home is not module and any(value is definition for value in home.values())


def _beside(path: Path, definition: Definition) -> Definition:
    """Return the test's definition, with its kernel source found beside `path` if it is missing.

    `path` is the test's Python file. A decorator that is shared between folders can make the
    source's path point into the wrong folder.
    """
    if not definition.source:
        return definition
    beside = path.parent / definition.source.name
    moved = not definition.source.exists() and beside.exists()
    return dataclasses.replace(definition, source=beside) if moved else definition
