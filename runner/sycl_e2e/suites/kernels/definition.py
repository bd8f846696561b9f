"""The `test` decorator: a function, its axes and what it compiles."""

import inspect
import itertools
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple, overload

from sycl_e2e.dtypes import DType
from sycl_e2e.text import one_line

REGISTRY = "__sycl_e2e_tests__"
# While a file is being listed: all that it defines, through whichever modules.
DEFINED: ContextVar[list["Definition"]] = ContextVar("defined")
Names = str | Sequence[str] | Callable[[Any], str | Sequence[str]]
Body = Callable[..., None]
_INCLUDES = ("-I", "-isystem", "-iquote", "-include")
_OPENCL_OPTIONS = ["-cl-std=CL3.0", "-cl-kernel-arg-info"]


@dataclass(frozen=True)
class Definition:
    """What the `test` decorator was given."""

    function: Body
    source: Path | None = None
    kernel: Names = ()
    axes: dict[str, list[Any]] = field(default_factory=dict)
    where: Callable[[Any], object] | None = None
    requires: Names = ()
    tags: Names = ()
    options: Names = ()
    skipped: str = ""  # why the file could not be imported here
    host: Names = ()
    folder: Path = Path()  # what the paths in `options` are from
    include: tuple[Path, ...] = ()  # the suite's

    @property
    def language(self) -> str:
        """sycl or opencl for kernels, host for host functions, and python with no source."""
        if not self.source:
            return "python"
        return "host" if self.host else "opencl" if self.source.suffix == ".cl" else "sycl"

    def points(self) -> Iterator[tuple[str, "Point"]]:
        """Each case's part of the id, and its parameters."""
        labels = ([label(axis, value) for value in values] for axis, values in self.axes.items())
        for names, values in zip(
            itertools.product(*labels), itertools.product(*self.axes.values()), strict=True
        ):
            point = SimpleNamespace(**dict(zip(self.axes, values, strict=True)))
            if self.where is None or self.where(point):
                yield "/".join(names), Point(self, point)


class Point(NamedTuple):
    """One case's values of the axes."""

    definition: Definition
    values: SimpleNamespace

    @property
    def kernels(self) -> list[str]:
        return resolve(self.definition.kernel, self.values)

    @property
    def functions(self) -> list[str]:
        return resolve(self.definition.host, self.values)

    @property
    def options(self) -> tuple[str, ...]:
        """All that the compiler is given for this case, but for the user's flags."""
        given, values = self.definition.options, vars(self.values)
        words = given(self.values) if callable(given) else given
        words = shlex.split(words) if isinstance(words, str) else words
        if values and not callable(given):  # braces that name no axis are C++, as in -DZERO={0}
            fields = rf"\{{(?:{'|'.join(map(re.escape, values))})(?:[.\[!:][^{{}}]*)?\}}"
            words = [re.sub(fields, lambda match: match[0].format_map(values), w) for w in words]
        folders = (f"-I{folder}" for folder in self.definition.include)
        ours = _OPENCL_OPTIONS if self.definition.language == "opencl" else ()
        return (*ours, *_anchored(words, self.definition.folder), *folders)

    @property
    def needs(self) -> list[str]:
        types = (value for value in vars(self.values).values() if isinstance(value, DType))
        required = resolve(self.definition.requires, self.values)
        backend = ["opencl"] if self.definition.language == "opencl" else []
        return list(dict.fromkeys([*backend, *(t.aspect for t in types if t.aspect), *required]))


@overload
def test(source: Body) -> Definition: ...


@overload
def test(
    source: str | None = None,
    kernel: Names = (),
    *,
    host: Names = (),
    axes: Mapping[str, Iterable[Any]] | None = None,
    where: Callable[[Any], object] | None = None,
    requires: Names = (),
    tags: Names = (),
    options: Names = (),
) -> Callable[[Body], Definition]: ...


def test(
    source: str | Body | None = None,
    kernel: Names = (),
    *,
    host: Names = (),
    axes: Mapping[str, Iterable[Any]] | None = None,
    where: Callable[[Any], object] | None = None,
    requires: Names = (),
    tags: Names = (),
    options: Names = (),
) -> Callable[[Body], Definition] | Definition:
    """Make a test of a function that takes a `Context` and one argument for each axis.

    `source` is a `.cpp` (SYCL) or `.cl` (OpenCL C) file beside the test; a test of a Python library
    has none. `kernel`, `host`, `requires`, `tags` and `options` are format strings over the axes,
    or functions of a point `p` such as `p.dtype`.
    """
    if callable(source):  # with no brackets
        return test()(source)

    def define(function: Body) -> Definition:
        module = inspect.unwrap(function).__globals__
        folder = Path(module["__file__"]).resolve().parent
        definition = Definition(
            function,
            None if source is None else folder / source,
            kernel,
            {axis: _in_order(values) for axis, values in (axes or {}).items()},
            where,
            requires,
            tags,
            options if callable(options) or isinstance(options, str) else list(options),
            host=host,
            folder=folder,
        )
        # A list, not the module's names: a second test of the same name must not hide the first.
        module.setdefault(REGISTRY, []).append(definition)
        DEFINED.get([]).append(definition)
        return definition

    return define


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect the decorator


def _anchored(options: Sequence[str], folder: Path) -> list[str]:
    """Include paths are from the test's folder, if they are found there."""
    anchored = []
    for before, option in itertools.pairwise(["", *options]):
        flag = "" if before in _INCLUDES else next(filter(option.startswith, _INCLUDES), None)
        path = "" if flag is None else option.removeprefix(flag)
        anchored.append(f"{flag}{folder / path}" if path and (folder / path).exists() else option)
    return anchored


def _in_order(values: Iterable[Any]) -> list[Any]:
    # A set's order differs between processes, which must all list the same cases alike.
    return sorted(values, key=str) if isinstance(values, set | frozenset) else list(values)


def resolve(names: Names, point: SimpleNamespace) -> list[str]:
    if callable(names):
        result = names(point)
        return [result] if isinstance(result, str) else list(result)
    return [name.format_map(vars(point)) for name in ([names] if isinstance(names, str) else names)]


def label(axis: str, value: object) -> str:
    if isinstance(value, tuple):
        value = "x".join(map(str, value))
    elif not isinstance(value, int | float):
        text = one_line(str(value))
        if " at 0x" in text:
            raise TypeError(f"the values of axis '{axis}' need a __str__ that is always the same")
        return text
    return f"{axis}={value}"
