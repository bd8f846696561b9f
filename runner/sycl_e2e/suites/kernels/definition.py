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
# While a file is being listed, this collects every test that is defined, in whichever module.
DEFINED: ContextVar[list["Definition"]] = ContextVar("defined")
Names = str | Sequence[str] | Callable[[Any], str | Sequence[str]]
Body = Callable[..., None]
_INCLUDE_FLAGS = ("-I", "-isystem", "-iquote", "-include")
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
    folder: Path = Path()  # the paths in `options` are relative to this folder
    include: tuple[Path, ...] = ()  # the suite's include folders

    @property
    def language(self) -> str:
        """Return what the test compiles: "sycl" or "opencl" kernels, or "host" functions.

        Return "python" for a test with no source file.
        """
        if not self.source:
            return "python"
        if self.host:
            return "host"
        if self.source.suffix == ".cl":
            return "opencl"
        return "sycl"

    def points(self) -> Iterator[tuple[str, "Point"]]:
        """Yield the id suffix and the values of each combination of axes that `where` accepts."""
        labels = []
        for axis, values in self.axes.items():
            labels.append([label(axis, value) for value in values])
        label_combinations = itertools.product(*labels)
        value_combinations = itertools.product(*self.axes.values())
        for names, combination in zip(label_combinations, value_combinations, strict=True):
            point = SimpleNamespace(**dict(zip(self.axes, combination, strict=True)))
            if self.where is None or self.where(point):
                yield "/".join(names), Point(self, point)


class Point(NamedTuple):
    """One case of a test: the test's definition, and one value for each axis."""

    definition: Definition
    values: SimpleNamespace

    @property
    def kernels(self) -> list[str]:
        """Return the names of the kernels that this case launches."""
        return resolve(self.definition.kernel, self.values)

    @property
    def functions(self) -> list[str]:
        """Return the names of the host functions that this case calls."""
        return resolve(self.definition.host, self.values)

    @property
    def options(self) -> tuple[str, ...]:
        """Return all the compiler options for this case, except for the user's own flags."""
        definition = self.definition
        if callable(definition.options):
            words = _as_words(definition.options(self.values))
        else:
            words = _with_axis_values(_as_words(definition.options), vars(self.values))
        options = []
        if definition.language == "opencl":
            options += _OPENCL_OPTIONS
        options += _with_full_include_paths(words, definition.folder)
        options += [f"-I{folder}" for folder in definition.include]
        return tuple(options)

    @property
    def needs(self) -> list[str]:
        """Return the features that a device must have to run this case."""
        features = []
        if self.definition.language == "opencl":
            features.append("opencl")
        for value in vars(self.values).values():
            if isinstance(value, DType) and value.aspect:
                features.append(value.aspect)
        features += resolve(self.definition.requires, self.values)
        return list(dict.fromkeys(features))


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
    if callable(source):  # the decorator was written as `@test`, with no arguments
        return test()(source)

    def define(function: Body) -> Definition:
        """Make a `Definition` of the decorated function, and register it for discovery."""
        module = inspect.unwrap(function).__globals__
        folder = Path(module["__file__"]).resolve().parent
        source_path = None
        if source is not None:
            source_path = folder / source
        kept_options = options
        if not callable(options) and not isinstance(options, str):
            kept_options = list(options)
        definition = Definition(
            function=function,
            source=source_path,
            kernel=kernel,
            axes={axis: _in_order(values) for axis, values in (axes or {}).items()},
            where=where,
            requires=requires,
            tags=tags,
            options=kept_options,
            host=host,
            folder=folder,
        )
        # A list, not the module's names: a second test of the same name must not hide the first.
        module.setdefault(REGISTRY, []).append(definition)
        DEFINED.get([]).append(definition)
        return definition

    return define


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect the decorator


def _as_words(options: str | Sequence[str]) -> Sequence[str]:
    """Return compiler options as separate words. Divide a single string as a shell would."""
    if isinstance(options, str):
        return shlex.split(options)
    return options


def _with_axis_values(words: Sequence[str], values: Mapping[str, Any]) -> Sequence[str]:
    """Return the words with each format field that names an axis, such as `{n}`, filled in.

    Leave other braces alone, because they are C++, as in `-DZERO={0}`.
    """
    if not values:
        return words
    any_axis = "|".join(map(re.escape, values))
    # The name may be followed by an attribute, an index, a conversion or a format.
    format_field = re.compile(rf"\{{(?:{any_axis})(?:[.\[!:][^{{}}]*)?\}}")
    return [format_field.sub(lambda match: match[0].format_map(values), word) for word in words]


def _with_full_include_paths(options: Sequence[str], folder: Path) -> list[str]:
    """Return compiler options with `folder` put before each include path that exists in it."""
    result = []
    for previous, option in itertools.pairwise(["", *options]):
        flag = ""
        path = ""
        if previous in _INCLUDE_FLAGS:  # as in `-I path`
            path = option
        elif option.startswith(_INCLUDE_FLAGS):  # as in `-Ipath`
            flag = next(name for name in _INCLUDE_FLAGS if option.startswith(name))
            path = option.removeprefix(flag)
        if path and (folder / path).exists():
            result.append(f"{flag}{folder / path}")
        else:
            result.append(option)
    return result


def _in_order(values: Iterable[Any]) -> list[Any]:
    """Return the values as a list. Sort a set, so that every process gets the same order."""
    if isinstance(values, set | frozenset):
        return sorted(values, key=str)
    return list(values)


def resolve(names: Names, point: SimpleNamespace) -> list[str]:
    """Return the names that an argument of `test`, such as `kernel` or `tags`, gives for one case.

    Call a function with the case's axis values, or fill those values into format strings.
    """
    if callable(names):
        return _as_list(names(point))
    return [name.format_map(vars(point)) for name in _as_list(names)]


def _as_list(names: str | Sequence[str]) -> list[str]:
    """Return one string, or a sequence of strings, as a list."""
    if isinstance(names, str):
        return [names]
    return list(names)


def label(axis: str, value: object) -> str:
    """Return the text that stands for one value of an axis in the id of a case or a subcase.

    A number gives `n=8`, and a tuple gives `shape=2x3`. Any other value gives only its `str`.
    """
    if isinstance(value, tuple):
        return f"{axis}={'x'.join(map(str, value))}"
    if isinstance(value, int | float):
        return f"{axis}={value}"
    text = one_line(str(value))
    if " at 0x" in text:  # Python's default text holds the object's address
        raise TypeError(f"the values of axis '{axis}' need a __str__ that is always the same")
    return text
