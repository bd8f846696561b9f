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
from sycl_e2e.model.cases import Case, Test, Traits
from sycl_e2e.model.ids import CaseId
from sycl_e2e.suites.kernels.definition import DEFINED, Definition, Point, resolve
from sycl_e2e.suites.kernels.helpers import Helpers
from sycl_e2e.text import one_line

# More kernels in one compilation gain nothing and take a worker towards 1 GB.
_traits = partial(Traits, timeout=120, build_timeout=600, most_cases=160, in_worker=True)
TRAITS = {
    "sycl": _traits(name="sycl", case_guess=0.05, compile_guess=1.2, compile_share=0.7),
    "opencl": _traits(name="opencl", case_guess=0.03, compile_guess=0.05, compile_share=0.6),
}


def list_file(path: Path, root: Path, helpers: Helpers) -> list[list[tuple[Case, Point]]]:
    helpers.enter(path.parent)
    try:
        return list(_list(path, root))
    except UsageError:
        raise
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # pytest's outcomes and sys.exit are not Exceptions
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = frames[-1].lineno if frames else getattr(error, "lineno", None)
        where = f"{path}:{line}" if line else path
        raise UsageError(f"{where}: cannot list tests: {type(error).__name__}: {error}") from None


def _list(path: Path, root: Path) -> Iterator[list[tuple[Case, Point]]]:
    prefix = one_line(os.path.relpath(path, root))
    names = set()
    for definition in _definitions(path):
        name = CaseId.of("", prefix, definition.function.__name__)
        if name in names:
            raise UsageError(f"two tests are named {name}; rename one")
        names.add(name)
        test = Test(name, str(path), TRAITS[definition.language])
        if not definition.source.is_file():
            raise UsageError(f"{test.name}: its kernel file {definition.source} does not exist")
        points = list(definition.points())
        if not points:
            raise UsageError(f"{test.name} has no cases: an axis is empty, or `where` refuses all")
        if not points[0][1].kernels:  # a bad format string, too, is an error here and not later
            raise UsageError(f"{name} names no kernel")
        yield [
            (Case(name.below(variant), test, tuple(resolve(definition.tags, point.values))), point)
            for variant, point in points
        ]


def _definitions(path: Path) -> list[Definition]:
    module = ModuleType(f"sycl_e2e_suite_{path.stem}")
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
        return [Definition(whole_file, path, "none", {}, None, (), (), [], str(error) or "skipped")]
    finally:
        DEFINED.reset(listing)
    # A test that a helper module keeps for itself counts only where it is imported.
    here = [value for value in vars(module).values() if isinstance(value, Definition)]
    made = [d for d in defined if not _kept_elsewhere(d, vars(module))]
    return list({id(d): _beside(path, d) for d in made + here}.values())


def whole_file() -> None:
    """Stands for the tests of a file that skips itself."""


def _kept_elsewhere(definition: Definition, module: dict[str, Any]) -> bool:
    home = inspect.unwrap(definition.function).__globals__
    return home is not module and any(value is definition for value in home.values())


def _beside(path: Path, definition: Definition) -> Definition:
    """A decorator from another folder can hide which file a test is in."""
    beside = path.parent / definition.source.name
    moved = not definition.source.exists() and beside.exists()
    return dataclasses.replace(definition, source=beside) if moved else definition
