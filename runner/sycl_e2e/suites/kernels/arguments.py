"""Checks a launch before it is made: the runtime accepts wrong ones in silence."""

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

_TYPES = {
    spelling: dtype.numpy
    for dtype in (dtypes.BOOL, *dtypes.INTEGERS, *dtypes.FLOATS)
    for spelling in (dtype.cpp.removeprefix("sycl::"), dtype.cl)
} | {"long long": np.dtype("int64"), "unsigned long long": np.dtype("uint64")}


@dataclass(frozen=True)
class _Parameter:
    text: str
    pointer: bool
    dtype: np.dtype[Any] | None  # None for a type that is not a plain number


@cache
def _parameters(signature: str) -> list[_Parameter]:
    texts: list[str] = []
    depth, end = 0, len(signature) - 1
    for index in range(end, -1, -1):  # backwards, as template arguments may hold brackets too
        depth += (signature[index] in ")>") - (signature[index] in "(<")
        if depth == 0 or (depth == 1 and signature[index] == ","):
            texts.insert(0, signature[index + 1 : end].strip())
            end = index
        if depth == 0:
            break
    parameters = []
    for text in filter(None, texts):
        base = " ".join(word for word in text.replace("*", " ").split() if word != "const")
        known = None if "<" in base else _TYPES.get(base.rpartition("::")[2])
        parameters.append(_Parameter(text, text.endswith("*"), known))
    return parameters


def marshal(name: str, kernel: Kernel, args: Sequence[object]) -> list[Argument]:
    return _marshal_all(name, kernel.signature, kernel.arity, args)


def marshal_call(
    name: str, function: HostFunction, args: Sequence[object]
) -> list[Pointer | bytes]:
    marshalled = _marshal_all(name, function.signature, len(function.sizes), args)
    for position, (arg, size) in enumerate(zip(marshalled, function.sizes, strict=True), 1):
        if isinstance(arg, LocalMemory):
            raise BrokenTestError(f"argument {position} of {name} cannot be local memory")
        if isinstance(arg, bytes) and len(arg) != size:
            raise BrokenTestError(f"argument {position} of {name} has {size} bytes, got {len(arg)}")
    return [arg for arg in marshalled if not isinstance(arg, LocalMemory)]


def described(args: Sequence[object]) -> str:
    """Each buffer's type and shape, and each scalar's value."""
    return ", ".join(f"{a.dtype}{list(a.shape)}" if isinstance(a, Buffer) else str(a) for a in args)


def _marshal_all(
    name: str, signature: str, arity: int | None, args: Sequence[object]
) -> list[Argument]:
    parameters: Sequence[_Parameter | None] = _parameters(signature)
    arity = len(parameters) if arity is None and signature else arity
    if arity not in (None, len(args)):
        raise BrokenTestError(f"{name} takes {arity} arguments, but got {len(args)}")
    if len(parameters) != len(args):  # the driver does not tell the types
        parameters = [None] * len(args)
    marshalled = []
    for position, (arg, parameter) in enumerate(zip(args, parameters, strict=True), 1):
        try:
            marshalled.append(_marshal(arg, parameter))
        except (TypeError, OverflowError) as error:
            wanted = f" is `{parameter.text}`," if parameter else ""
            raise BrokenTestError(f"argument {position} of {name}{wanted} got {error}") from None
    return marshalled


def _marshal(arg: object, parameter: _Parameter | None) -> Argument:
    wanted = parameter.dtype if parameter else None
    if isinstance(arg, LocalMemory):
        if parameter and wanted is not None and not parameter.pointer:
            raise TypeError("local memory")
        return arg
    if isinstance(arg, Buffer):
        if (parameter and not parameter.pointer) or (wanted is not None and wanted != arg.dtype):
            raise TypeError(f"a buffer of {arg.dtype}")
        return arg.pointer
    if type(arg) in (bool, int, float) and wanted is not None:
        if isinstance(arg, float) and wanted.kind != "f":
            raise TypeError("a float")
        arg = wanted.type(arg)
    if not isinstance(arg, np.generic):
        raise TypeError(f"a {type(arg).__name__}; pass a buffer or a numpy scalar")
    if (parameter and parameter.pointer) or (wanted is not None and wanted != arg.dtype):
        raise TypeError(f"a scalar of {arg.dtype}")
    return arg.tobytes()


def ranges(
    queue: Queue, kernel: Kernel, items: int | Sequence[int], group: int | Sequence[int]
) -> tuple[list[int], list[int]]:
    items, group = (
        [int(n) for n in (r if isinstance(r, Sequence) else [r])] for r in (items, group)
    )
    if len(items) != len(group) or not 1 <= len(items) <= 3 or min(items + group) < 1:
        problem = "both need the same 1 to 3 positive extents"
    elif any(total % size for total, size in zip(items, group, strict=True)):
        problem = "the local size must divide the global size"
    elif math.prod(group) > kernel.max_work_group_size or any(
        size > most for size, most in zip(group, queue.max_sizes[-len(group) :], strict=True)
    ):
        problem = f"this kernel's work-groups hold at most {kernel.max_work_group_size} items"
    else:
        return items, group
    raise BrokenTestError(f"global size {items} with local size {group}: {problem}")
