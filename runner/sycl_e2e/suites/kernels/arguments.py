"""Checks a launch before it is made, because the runtime accepts wrong arguments in silence."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from sycl_e2e import dtypes
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.queues.base import Argument, HostFunction, Kernel, LocalMemory, Pointer, Queue
from sycl_e2e.suites.kernels.buffers import Buffer

_MOST_DIMENSIONS = 3


def _types_by_spelling() -> dict[str, np.dtype[Any]]:
    """Return the numpy type for each name that C++ or OpenCL C gives to a plain number type."""
    types: dict[str, np.dtype[Any]] = {}
    for dtype in (dtypes.BOOL, *dtypes.INTEGERS, *dtypes.FLOATS):
        types[dtype.cpp.removeprefix("sycl::")] = dtype.numpy
        types[dtype.cl] = dtype.numpy
    types["long long"] = np.dtype("int64")
    types["unsigned long long"] = np.dtype("uint64")
    return types


_TYPES = _types_by_spelling()


@dataclass(frozen=True)
class _Parameter:
    """One parameter of a kernel or a host function."""

    text: str  # its type, as the signature spells it
    is_pointer: bool
    dtype: np.dtype[Any] | None  # None for a type that is not a plain number


def marshal(name: str, kernel: Kernel, args: Sequence[object]) -> list[Argument]:
    """Convert a test's arguments to the pointers and bytes with which a kernel is launched.

    Raise BrokenTestError if their number or types do not fit the kernel's parameters.
    """
    return _marshal_all(name, kernel.signature, kernel.arity, args)


def marshal_call(
    name: str, function: HostFunction, args: Sequence[object]
) -> list[Pointer | bytes]:
    """Convert a test's arguments to the pointers and bytes with which a host function is called.

    Raise BrokenTestError if their number, types or sizes do not fit the function's parameters.
    """
    marshalled = _marshal_all(name, function.signature, len(function.sizes), args)
    checked: list[Pointer | bytes] = []
    for position, (arg, size) in enumerate(zip(marshalled, function.sizes, strict=True), 1):
        if isinstance(arg, LocalMemory):
            raise BrokenTestError(f"argument {position} of {name} cannot be local memory")
        if isinstance(arg, bytes) and len(arg) != size:
            raise BrokenTestError(f"argument {position} of {name} has {size} bytes, got {len(arg)}")
        checked.append(arg)
    return checked


def described(args: Sequence[object]) -> str:
    """Return the arguments as text: each buffer's type and shape, and each scalar's value."""
    texts = []
    for arg in args:
        if isinstance(arg, Buffer):
            texts.append(f"{arg.dtype}{list(arg.shape)}")
        else:
            texts.append(str(arg))
    return ", ".join(texts)


def ranges(
    queue: Queue, kernel: Kernel, items: int | Sequence[int], group: int | Sequence[int]
) -> tuple[list[int], list[int]]:
    """Return a launch's global size and local size as lists of extents.

    Raise BrokenTestError if the sizes do not fit each other, the kernel or the device.
    """
    items = _extents(items)
    group = _extents(group)
    dimensions = len(items)
    if (
        len(group) != dimensions
        or not 1 <= dimensions <= _MOST_DIMENSIONS
        or min(items + group) < 1
    ):
        problem = "both need the same 1 to 3 positive extents"
    elif any(total % size for total, size in zip(items, group, strict=True)):
        problem = "the local size must divide the global size"
    elif not _group_fits(group, queue, kernel):
        problem = f"this kernel's work-groups hold at most {kernel.max_work_group_size} items"
    else:
        return items, group
    raise BrokenTestError(f"global size {items} with local size {group}: {problem}")


def _extents(size: int | Sequence[int]) -> list[int]:
    """Return a size, which is one number or several, as a list of Python integers."""
    if isinstance(size, Sequence):
        return [int(extent) for extent in size]
    return [int(size)]


def _group_fits(group: list[int], queue: Queue, kernel: Kernel) -> bool:
    """Return whether a work-group of this size is within the kernel's and the device's limits."""
    if math.prod(group) > kernel.max_work_group_size:
        return False
    limits = queue.max_sizes[-len(group) :]
    return all(size <= limit for size, limit in zip(group, limits, strict=True))


@cache
def _parameters(signature: str) -> list[_Parameter]:
    """Parse a C++ or OpenCL C signature, and return its parameters."""
    parameters = []
    for text in _parameter_texts(signature):
        words = [word for word in text.replace("*", " ").split() if word != "const"]
        base_type = " ".join(words)
        dtype = None
        if "<" not in base_type and text.count("*") <= 1:
            _, _, unqualified = base_type.rpartition("::")
            dtype = _TYPES.get(unqualified)
        parameters.append(_Parameter(text, text.endswith("*"), dtype))
    return parameters


def _parameter_texts(signature: str) -> list[str]:
    """Return the text of each parameter: `["int *", "a<b, c>"]` for `f(int *, a<b, c>)`."""
    texts: list[str] = []
    depth = 0
    end = len(signature) - 1
    # Read backwards, as the function's template arguments may hold parentheses too.
    for index in reversed(range(len(signature))):
        character = signature[index]
        if character in ")>":
            depth += 1
        elif character in "(<":
            depth -= 1
        if depth == 0 or (depth == 1 and character == ","):
            texts.insert(0, signature[index + 1 : end].strip())
            end = index
        if depth == 0:
            break
    return [text for text in texts if text]


def _marshal_all(
    name: str, signature: str, arity: int | None, args: Sequence[object]
) -> list[Argument]:
    """Convert each argument for the runtime. Raise BrokenTestError if any misfits the signature."""
    parameters: Sequence[_Parameter | None] = _parameters(signature)
    if arity is None and signature:
        arity = len(parameters)
    if arity is not None and arity != len(args):
        raise BrokenTestError(f"{name} takes {arity} arguments, but got {len(args)}")
    if len(parameters) != len(args):  # the driver does not tell the types
        parameters = [None] * len(args)
    marshalled = []
    for position, (arg, parameter) in enumerate(zip(args, parameters, strict=True), 1):
        try:
            marshalled.append(_marshal_one(arg, parameter))
        except (TypeError, OverflowError) as error:
            subject = f"argument {position} of {name}"
            if parameter:
                subject += f" is `{parameter.text}`,"
            raise BrokenTestError(f"{subject} got {error}") from None
    return marshalled


def _marshal_one(arg: object, parameter: _Parameter | None) -> Argument:
    """Convert a buffer to its pointer and a scalar to its bytes. Return local memory as it is.

    Raise a TypeError that describes the argument if the argument does not fit the parameter.
    """
    wanted = None
    wants_pointer = False
    wants_scalar = False
    if parameter:
        wanted = parameter.dtype
        wants_pointer = parameter.is_pointer
        wants_scalar = not parameter.is_pointer

    if isinstance(arg, LocalMemory):
        if wants_scalar and wanted is not None:
            raise TypeError("local memory")
        return arg
    if isinstance(arg, Buffer):
        if wants_scalar or (wanted is not None and wanted != arg.dtype):
            raise TypeError(f"a buffer of {arg.dtype}")
        return arg.pointer
    if type(arg) in (bool, int, float) and wanted is not None:
        if isinstance(arg, float) and wanted.kind != "f":
            raise TypeError("a float")
        arg = wanted.type(arg)
    if not isinstance(arg, np.generic):
        raise TypeError(f"a {type(arg).__name__}; pass a buffer or a numpy scalar")
    if wants_pointer or (wanted is not None and wanted != arg.dtype):
        raise TypeError(f"a scalar of {arg.dtype}")
    return arg.tobytes()
