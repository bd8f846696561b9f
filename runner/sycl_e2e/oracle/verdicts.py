"""Compares results with what is expected, and says how they differ."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import (
    Array,
    float_for_integers,
    is_complex,
    is_integral,
    numbers,
    stretched,
)
from sycl_e2e.oracle.expected import Expected

_MANY_RESULTS = 10_000


class WrongResultError(AssertionError):
    """A result was wrong. The error keeps the results and what was expected, as evidence."""

    got: Array
    expected: Expected


def wrong(got: ArrayLike, expected: Expected | ArrayLike) -> NDArray[np.bool_]:
    """Return a mask, in the shape of `got`, that is true for each result outside its bound.

    A plain array is expected exactly. NaN is right only where the reference is NaN.
    """
    got, expected = _prepare(got, expected)
    return _wrong(got, expected)


def assert_matches(got: ArrayLike, expected: Expected | ArrayLike) -> None:
    """Raise AssertionError unless every result is right. A plain array is expected exactly."""
    __tracebackhide__ = True  # pytest shows the caller's line
    if isinstance(got, Expected):
        raise BrokenTestError("the arguments are swapped; give the result first")
    error = mismatch(got, expected)
    if error is not None:
        raise error


def mismatch(got: ArrayLike, expected: Any, poison: int | None = None) -> WrongResultError | None:
    """Return an error that describes the first wrong result, or None if all results are right.

    `poison` is the byte that filled the output before the kernel ran. If the wrong result still
    consists of that byte, the error says that it may never have been written.
    """
    if isinstance(expected, Expected):
        expected._unless_blind()  # a part of a result can be blind where the whole was not
    got, expected = _prepare(got, expected)
    mask = _wrong(got, expected)
    if not mask.any():
        return None
    index = np.unravel_index(np.argmax(mask), mask.shape)
    result = np.asarray(_bools_as_bytes(got)[index])
    value = np.broadcast_to(expected.value, got.shape)[index]
    allowed: Any = 0
    if expected.allowed is not None:
        allowed = np.broadcast_to(expected.allowed, got.shape)[index]
    hint = ""
    if set(result.tobytes()) == {poison}:
        hint = " (still poisoned: never written?)"
    error = WrongResultError(
        f"first wrong index: {[int(n) for n in index]} ({mask.sum()} of {mask.size} wrong)\n"
        f"got:           {result.item()}{hint}\n"
        f"expected:      {value}\n"
        f"allowed error: {allowed:.3g}"
    )
    error.got = got
    error.expected = expected
    return error


def _prepare(got: ArrayLike, expected: Any) -> tuple[Array, Expected]:
    """Return `got` as an array, and `expected` as an `Expected` that can be compared with it."""
    got = numbers(got, "the result")
    if not isinstance(expected, Expected):
        expected = Expected(expected)
    elif expected.value.size and not got.size:  # numpy would broadcast one value to no results
        raise BrokenTestError(
            f"the result is empty, and the shape {expected.value.shape} is expected"
        )
    cure = "" if got.shape else "; the oracle reduces only the last axis, unless it has axis=None"
    stretched(expected.value, got.shape, "the expected value", cure)  # raises if they do not fit
    return got, expected._against(got)


def _bools_as_bytes(array: Array) -> Array:
    """Return a bool array as its raw bytes, and any other array unchanged.

    A bool that holds neither 0 nor 1 is wrong, but numpy would call it True.
    """
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    return array


def _wrong(got: Array, expected: Expected) -> NDArray[np.bool_]:
    """Return a mask of the wrong results. Raise if the type of `got` cannot be the right one."""
    value = expected.value
    allowed = expected.allowed
    if is_complex(value.dtype) and not is_complex(got.dtype):
        raise BrokenTestError(f"the result is {got.dtype}, but a complex one is expected")
    if is_integral(got.dtype) and allowed is not None and np.any(allowed):
        raise BrokenTestError(f"the result is {got.dtype}, but a rounded float is expected")
    if is_complex(got.dtype):
        return _complex_differs(got, value, allowed)
    return _differs(_bools_as_bytes(got), value, allowed)


def _complex_differs(got: Array, value: Array, allowed: Array | None) -> NDArray[np.bool_]:
    """Return a mask of the complex results that are further from `value` than `allowed`.

    A complex bound applies to each part separately. A real bound applies to the distance.
    """
    if allowed is not None and is_complex(allowed.dtype):
        real_differs = _differs(got.real, value.real, allowed.real)
        imag_differs = _differs(got.imag, value.imag, allowed.imag)
        return np.asarray(real_differs | imag_differs)
    is_unequal = _differs(got.real, value.real, None) | _differs(got.imag, value.imag, None)
    if allowed is None:
        return np.asarray(is_unequal)
    with np.errstate(invalid="ignore"):
        is_near = np.abs(got - value) <= allowed
    return np.asarray(is_unequal & ~is_near)


def _differs(got: Array, value: Array, allowed: Array | None) -> NDArray[np.bool_]:
    """Return a mask of the real results that are further from `value` than `allowed`."""
    if is_integral(got.dtype) and is_integral(value.dtype):
        return np.asarray(got != value)
    wide: Any = np.float64
    for array in (got, value):
        if is_integral(array.dtype):
            wide = float_for_integers(array.dtype)  # a double would round a 64-bit integer
    with np.errstate(invalid="ignore", over="ignore"):
        if allowed is not None and wide is np.float64 and got.size > _MANY_RESULTS:
            distance = np.subtract(got, value, dtype=np.result_type(got, value, wide))
            if (np.abs(distance, out=distance) <= allowed).all():  # the usual case must be quick
                return np.zeros(got.shape, bool)
        got = got.astype(np.result_type(got.dtype, wide))
        right = got == value
        if not right.all():
            right |= np.isnan(got) & np.isnan(value)
            if allowed is not None:
                right |= np.abs(got - value) <= allowed
    return np.asarray(~right)
