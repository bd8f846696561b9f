"""Compares results with what is expected, and says how they differ."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import Array, numbers, stretched
from sycl_e2e.oracle.expected import Expected


class WrongResultError(AssertionError):
    """A check failed. It keeps both sides, for the evidence."""

    got: Array
    expected: Expected


def wrong(got: ArrayLike, expected: Expected | ArrayLike) -> NDArray[np.bool_]:
    """Which results are wrong, in the shape of `got`. NaN is right only for a reference of NaN."""
    return _wrong(*_sides(got, expected))


def assert_matches(got: ArrayLike, expected: Expected | ArrayLike) -> None:
    """Raise AssertionError unless every result is right. A plain array is expected exactly."""
    __tracebackhide__ = True  # pytest shows the caller's line
    if error := mismatch(got, expected):
        raise error


def mismatch(got: ArrayLike, expected: Any, poison: int | None = None) -> WrongResultError | None:
    """The error to raise, if any. `poison` is the byte that fills a result never written."""
    got, expected = _sides(got, expected)
    mask = _wrong(got, expected)
    if not mask.any():
        return None
    index = np.unravel_index(np.argmax(mask), mask.shape)
    value = np.broadcast_to(expected.value, got.shape)[index]
    allowed = 0 if expected.allowed is None else expected.allowed
    result = np.asarray(got.view(np.uint8)[index] if got.dtype.kind == "b" else got[index])
    unwritten = set(result.tobytes()) == {poison}
    error = WrongResultError(
        f"first wrong index: {list(map(int, index))} ({mask.sum()} of {mask.size} wrong)\n"
        f"got:           {result.item()}{' (still poisoned: never written?)' * unwritten}\n"
        f"expected:      {value}\n"
        f"allowed error: {np.broadcast_to(allowed, got.shape)[index]:.3g}"
    )
    error.got, error.expected = got, expected
    return error


def _sides(got: ArrayLike, expected: Any) -> tuple[Array, Expected]:
    got = numbers(got, "the result")
    plain: Expected = expected if isinstance(expected, Expected) else Expected(expected)
    stretched(plain.value, got.shape, "the expected value")
    return got, plain._against(got)


def _wrong(got: Array, expected: Expected) -> NDArray[np.bool_]:
    value, allowed = expected.value, expected.allowed
    if value.dtype.kind == "c" and got.dtype.kind != "c":
        raise BrokenTestError(f"the result is {got.dtype}, but a complex one is expected")
    if got.dtype.kind in "biu" and allowed is not None and np.any(allowed):
        raise BrokenTestError(f"the result is {got.dtype}, but a rounded float is expected")
    if got.dtype.kind == "b":  # one that holds neither 0 nor 1 is wrong, though numpy calls it True
        got = got.view(np.uint8)
    if got.dtype.kind != "c":
        return _differs(got, value, allowed)
    if allowed is None or allowed.dtype.kind == "c":
        real, imag = (
            _differs(part(got), part(value), None if allowed is None else part(allowed))
            for part in (np.real, np.imag)
        )
        return np.asarray(real | imag)
    with np.errstate(invalid="ignore"):  # a real bound is on the distance
        return np.asarray(wrong(got, value) & ~(np.abs(got - value) <= allowed))


def _differs(got: Array, value: Array, allowed: Array | None) -> NDArray[np.bool_]:
    integers = [array.itemsize for array in (got, value) if array.dtype.kind in "biu"]
    if len(integers) == 2:
        return np.asarray(got != value)
    with np.errstate(invalid="ignore", over="ignore"):
        # A double would round a 64-bit integer.
        got = got.astype(np.result_type(got.dtype, np.longdouble if 8 in integers else np.float64))
        right = got == value
        if not right.all():
            right |= np.isnan(got) & np.isnan(value)
            if allowed is not None:
                right |= np.abs(got - value) <= allowed
    return np.asarray(~right)
