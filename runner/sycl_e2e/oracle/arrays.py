"""Takes in arrays of plain numbers, and knows how their types round."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from sycl_e2e.dtypes import float_info
from sycl_e2e.errors import BrokenTestError

Array = NDArray[Any]
Axis = int | Sequence[int] | None


@dataclass(frozen=True)
class Format:
    """A floating-point type, or the parts of a complex one."""

    precision: int
    tiny: float
    largest: float
    wide: Any  # the type of the reference
    wide_roundoff: float

    def step(self, truncating: bool = False) -> float:
        """The relative error of one operation, with that of the reference.

        16-bit floats and float atomics may round toward zero, which doubles it.
        """
        return 2.0 ** ((truncating or self.precision < 16) - self.precision) + self.wide_roundoff


@cache
def format_of(dtype: np.dtype[Any]) -> Format:
    info = float_info(dtype)
    wide = np.longdouble if info.bits == 64 else np.float64
    limits = float(info.tiny), float(info.max)
    return Format(info.nmant + 1, *limits, wide, float(np.finfo(wide).eps))


def growth(step: Any, count: Any) -> Any:
    """(1 + step)^count - 1: the relative error after that many roundings."""
    return np.expm1(count * np.log1p(step))


def widened(array: Array, wide: Any = np.float64) -> Array:
    """In that type, or in its complex counterpart."""
    return array.astype(np.result_type(wide, 1j) if array.dtype.kind == "c" else wide, copy=False)


def parts(array: Array) -> tuple[Array, ...]:
    return (array.real, array.imag) if array.dtype.kind == "c" else (array,)


def joined(real: Any, imag: Any) -> Array:
    """Unlike real + 1j * imag, this keeps an infinite part from making the other NaN."""
    joined = np.empty(np.broadcast(real, imag).shape, np.result_type(real, imag, np.complex128))
    joined.real, joined.imag = real, imag
    return joined


def numbers(given: Any, what: str) -> Array:
    """An array of plain numbers that has lost nothing of what was given."""
    try:
        on_device = hasattr(given, "sycl_queue") and hasattr(given, "__array_namespace__")
        array: Array = (
            given.__array_namespace__().asnumpy(given) if on_device else np.asarray(given)
        )
    except TypeError:
        raise BrokenTestError(f"numpy cannot read {what}; copy it to the host") from None
    except ValueError:
        raise BrokenTestError(f"the rows of {what} differ in length; pad them") from None
    if array.dtype.kind not in "biufc" and array.dtype.name != "bfloat16":
        cure = "take one field at a time" if array.dtype.names else "cast it to a number type"
        raise BrokenTestError(f"{what} has the type {array.dtype}; {cure}")
    if isinstance(given, list | tuple) and array.dtype.kind in "fc":
        pairs = zip(np.array(given, object).flat, array.ravel().tolist(), strict=True)
        if any(isinstance(old, int) and old != new for old, new in pairs):
            raise BrokenTestError(f"numpy would round an integer of {what}; give it a dtype")
    if type(given) is not np.ndarray and hasattr(given, "mask"):
        raise BrokenTestError(f"{what} has a mask, which would be ignored; fill or index it")
    return array


def stretched(array: Array, shape: tuple[int, ...], what: str) -> Array:
    try:
        return array if array.shape == shape else np.broadcast_to(array, shape)
    except ValueError:
        raise BrokenTestError(f"{what} has the shape {array.shape}, and must fit {shape}") from None


def axes_of(axis: Axis, terms: Array) -> tuple[int, ...]:
    try:
        return normalize_axis_tuple(range(terms.ndim) if axis is None else axis, terms.ndim)
    except (TypeError, ValueError):
        raise BrokenTestError(f"axis={axis} must name distinct axes of {terms.shape}") from None


def require(holds: Any, otherwise: str) -> None:
    if not np.asarray(holds).all():
        raise BrokenTestError(f"no result can be asserted: {otherwise}. Choose other inputs.")
