"""Checks and converts arrays of plain numbers, and describes how their types round."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from sycl_e2e.dtypes import float_info
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.dlpack import to_numpy

Array = NDArray[Any]
Axis = int | Sequence[int] | None

DOUBLE_PRECISION = 53  # the significant bits of a double
POWER_OF_TWO_MANTISSA = 0.5  # what `np.frexp` gives for a power of two
# A division may be off by 2.5 ulps, which is 5 roundings. The divisor may be rounded first, and
# the device may compute its reciprocal and then multiply. That makes 2 more.
DIVISION_ROUNDINGS = 7
ROOT_ROUNDINGS = 6  # a square root may be off by 3 ulps


@dataclass(frozen=True)
class Format:
    """The precision and range of a floating-point type, or of the parts of a complex type."""

    precision: int  # significant bits
    tiny: float  # the smallest normal number
    largest: float  # the largest finite number
    wide: Any  # the wider numpy type in which the oracle computes its reference
    wide_roundoff: float  # the relative error of one operation in that wider type

    def step(self, truncating: bool = False) -> float:
        """Return the largest relative error of one operation, including the reference's own error.

        Rounding toward zero doubles the error. 16-bit floats may always round that way. Pass
        `truncating` for other operations that may, such as float atomics.
        """
        roundoff = 2.0**-self.precision
        is_16_bit_float = self.precision < 16
        if truncating or is_16_bit_float:
            roundoff *= 2
        return roundoff + self.wide_roundoff


@cache
def format_of(dtype: np.dtype[Any]) -> Format:
    """Return the precision and range of a float or complex numpy type."""
    info = float_info(dtype)
    wide: Any = np.float64
    if info.bits == 64:
        wide = np.longdouble
    return Format(
        precision=info.nmant + 1,
        tiny=float(info.tiny),
        largest=float(info.max),
        wide=wide,
        wide_roundoff=float(np.finfo(wide).eps),
    )


def is_integral(dtype: np.dtype[Any]) -> bool:
    """Return whether the type is bool, a signed integer or an unsigned integer."""
    return dtype.kind in "biu"


def is_complex(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "c"


def float_for_integers(dtype: np.dtype[Any]) -> Any:
    """Return a numpy float type that holds every value of this integer type exactly."""
    if dtype.itemsize == 8:
        return np.longdouble
    return np.float64


def growth(step: Any, count: Any) -> Any:
    """Return (1 + step)^count - 1: the relative error after `count` roundings of `step` each."""
    return np.expm1(count * np.log1p(step))


def widened(array: Array, wide: Any = np.float64) -> Array:
    """Convert the array to the float type `wide`, or a complex array to the complex form of it."""
    if is_complex(array.dtype):
        wide = np.result_type(wide, 1j)
    return array.astype(wide, copy=False)


def parts(array: Array) -> tuple[Array, ...]:
    """Return (real part, imaginary part) for a complex array, and (array,) for any other."""
    if is_complex(array.dtype):
        return array.real, array.imag
    return (array,)


def joined(real: Any, imag: Any) -> Array:
    """Return the complex array that has these real and imaginary parts.

    Unlike `real + 1j * imag`, this does not let an infinite part turn the other part into NaN.
    """
    shape = np.broadcast(real, imag).shape
    result = np.empty(shape, np.result_type(real, imag, np.complex128))
    result.real = real
    result.imag = imag
    return result


def numbers(given: Any, what: str) -> Array:
    """Convert a user's value to a numpy array of plain numbers, copying from a device if needed.

    Raise `BrokenTestError` if it is not numbers, or if the conversion would lose something.
    `what` names the value in that error.
    """
    try:
        array = _on_host(given)
    except (TypeError, BufferError, RuntimeError) as error:
        raise BrokenTestError(f"numpy cannot read {what} ({error}); copy it to the host") from None
    except ValueError:
        raise BrokenTestError(f"the rows of {what} differ in length; pad them") from None

    is_number_type = array.dtype.kind in "biufc" or array.dtype.name == "bfloat16"
    if not is_number_type:
        cure = "cast it to a number type"
        if array.dtype.names:
            cure = "take one field at a time"
        raise BrokenTestError(f"{what} has the type {array.dtype}; {cure}")
    if isinstance(given, list | tuple) and array.dtype.kind in "fc":
        originals = np.array(given, object).flat
        for original, converted in zip(originals, array.ravel().tolist(), strict=True):
            if isinstance(original, int) and original != converted:
                raise BrokenTestError(f"numpy would round an integer of {what}; give it a dtype")
    if type(given) is not np.ndarray and hasattr(given, "mask"):
        raise BrokenTestError(f"{what} has a mask, which would be ignored; fill or index it")
    return array


def _on_host(given: Any) -> Array:
    """Return the value as a numpy array. Copy another library's array from its device."""
    if isinstance(given, np.ndarray):
        return np.asarray(given)
    if hasattr(given, "sycl_queue") and hasattr(given, "__array_namespace__"):
        copy: Array = given.__array_namespace__().asnumpy(given)
        return copy
    if hasattr(given, "__dlpack__"):
        with contextlib.suppress(BufferError):  # as for an array that is spread over devices
            return to_numpy(given)
    return np.asarray(given)


def stretched(array: Array, shape: tuple[int, ...], what: str, cure: str = "") -> Array:
    """Broadcast the array to `shape`, or raise a `BrokenTestError` that calls the array `what`."""
    if array.shape == shape:
        return array
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        problem = f"{what} has the shape {array.shape}, and must fit {shape}"
        raise BrokenTestError(problem + cure) from None


def axes_of(axis: Axis, terms: Array) -> tuple[int, ...]:
    """Return the axes of `terms` that `axis` names, as non-negative numbers. None names all."""
    if axis is None:
        return tuple(range(terms.ndim))
    try:
        return normalize_axis_tuple(axis, terms.ndim)
    except (TypeError, ValueError):
        raise BrokenTestError(f"axis={axis} must name distinct axes of {terms.shape}") from None


def require(holds: Any, otherwise: str) -> None:
    """Raise `BrokenTestError`, with the reason `otherwise`, unless all of `holds` is true."""
    if not np.asarray(holds).all():
        raise BrokenTestError(f"no result can be asserted: {otherwise}. Choose other inputs.")
