"""Whole numbers whose sums are exact in any order, and the calls of a user's function on them."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator

from sycl_e2e import dtypes
from sycl_e2e.dtypes import DType
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import Array, format_of, is_complex, is_integral, numbers

SMALL = 3  # the largest magnitude of a term, where there is no room for more
AT_TIMES = "the same input gives other results at other times, as a race does"
_SMALL_TOTAL = 60  # every type holds the sums up to this
_CHUNK = 1 << 16
_LARGEST_LIMIT = 2**52  # so that a double, or an int64, holds every expected value
_MOST_ELEMENTS = 2**32  # in all the calls that it takes to give each term its turn
_ALL_TYPES = (
    dtypes.BOOL,
    *dtypes.INTEGERS,
    *dtypes.FLOATS,
    dtypes.BFLOAT16,
    dtypes.COMPLEX64,
    dtypes.COMPLEX128,
)


def type_of(given: Any, what: str) -> DType:
    """Return the element type that a user has named, as ours or as numpy's."""
    if isinstance(given, DType):
        return given
    for dtype in _ALL_TYPES:
        if given is not None and dtype.numpy == given:
            return dtype
    raise BrokenTestError(f"{what} must be a type of sycl_e2e.dtypes, such as FLOAT")


def size_of(given: Any, what: str) -> int:
    if not (isinstance(given, int | np.integer) and given > 0):
        raise BrokenTestError(f"`{what}` must be a positive whole number, not {given!r}")
    return int(given)


def exact_limit(dtype: np.dtype[Any]) -> int:
    """Return a number up to which the type holds every whole number."""
    if dtype.kind == "b":
        return 1
    if is_integral(dtype):
        return min(int(np.iinfo(dtype).max), _LARGEST_LIMIT)
    return min(1 << format_of(dtype).precision, _LARGEST_LIMIT)


class Types:
    """The type of the terms, and the type in which the function is stated to add them."""

    def __init__(self, dtype: Any, accumulator: Any) -> None:
        self.dtype = type_of(dtype, "`dtype`")
        self.accumulator = self.dtype
        if accumulator is not None:
            self.accumulator = type_of(accumulator, "`accumulator`")
        self.numpy = self.dtype.numpy
        self.limit = exact_limit(self.accumulator.numpy)  # of the positive terms of one sum
        self.largest_term = min(exact_limit(self.numpy), self.limit)
        self.is_signed = self.numpy.kind not in "bu" and self.accumulator.numpy.kind != "u"
        # A complex function is tried on real terms, and then on imaginary ones.
        self.units = (1, 1j) if is_complex(self.numpy) else (1,)

    def windows(self, length: int, largest_term: int, elements_of_a_call: int) -> list[range]:
        """Divide the terms into ranges, each so short that its small terms sum exactly."""
        size = max(self.limit * (3 if self.is_signed else 2) // (2 * largest_term), 1)
        count = math.ceil(length / size)
        if count > 1 and count * elements_of_a_call > _MOST_ELEMENTS:
            raise BrokenTestError(
                f"{self.accumulator} can sum only {size:,} terms exactly, so this would take "
                f"{count:,} times as many calls. Name the library's wider `accumulator`"
            )
        size = math.ceil(length / count)
        return [range(start, min(start + size, length)) for start in range(0, length, size)]


def nonzero(rng: Generator, shape: Any, largest: int, *, signed: bool) -> Array:
    """Return random whole numbers, none 0, of magnitudes up to `largest`."""
    kind = np.min_scalar_type(-largest - 1)
    values: Array = rng.integers(-largest if signed else 0, largest, shape, kind)
    values += values >= 0
    return values


def with_small_total(rng: Generator, values: Array) -> Array:
    """Change some terms, so that their sum is not 0 but fits into every result type."""
    total = int(values.sum(dtype=np.int64))
    sign = 1 if total >= 0 else -1
    excess = abs(total) - int(rng.integers(1, _SMALL_TOTAL))
    start = 0
    while excess > 0:
        part = values[start : start + _CHUNK]
        places = np.flatnonzero(part * sign > 0)
        gains = 2 * np.cumsum(np.abs(part[places]), dtype=np.int64)
        flipped = int(np.searchsorted(gains, excess, side="right"))
        part[places[:flipped]] *= -1
        excess -= int(gains[flipped - 1]) if flipped else 0
        if flipped < len(places):  # this term is too large to flip whole
            rest = int(part[places[flipped]]) - sign * excess
            part[places[flipped]] = rest or -sign
            break
        start += _CHUNK
    if values.sum(dtype=np.int64) == 0:
        values[-1] = values[-1] - np.sign(values[-1]) or -values[-1]
    return values


def times(terms: Array, unit: complex) -> Array:
    if unit == 1:
        return terms
    return terms * unit


def shaped(got: Array, shape: tuple[int, ...]) -> Array:
    """Check the shape of a function's result, and copy it. One value may have any shape."""
    if got.shape != shape and not (got.size == 1 and not shape):
        raise AssertionError(f"the result has the shape {got.shape}, and {shape} is expected")
    return got.reshape(shape).copy()  # the function may write to the same array again


def call(
    function: Callable[..., Any], inputs: list[Array], shape: tuple[int, ...], unit: complex
) -> Array:
    """Call the user's function, and return its result divided by `unit`, which is 1, -1 or 1j."""
    got = shaped(numbers(function(*inputs), "the function's result"), shape)
    if not is_complex(got.dtype):
        if is_complex(inputs[0].dtype):
            raise AssertionError(f"the result is {got.dtype}, but a complex one is expected")
        return got
    got = got * unit.conjugate()
    return np.where(got.imag == 0, got.real, np.nan)


def differs(got: Array, expected: Any) -> Array:
    """Return a mask of the results that are not the expected whole numbers.

    A result type may be too short for a large number. It may then hold either neighbour, or wrap.
    """
    expected = np.asarray(expected)
    if is_integral(got.dtype):
        return np.asarray(got != expected.astype(got.dtype))
    wide = got.astype(np.float64 if got.itemsize > 4 or expected.itemsize > 2 else np.float32)
    is_wrong = np.asarray(wide != expected)
    if is_wrong.any():
        size = np.abs(expected.astype(np.float64))
        form = format_of(got.dtype)
        is_near = (np.abs(wide - expected) <= size * 2.0 ** (1 - form.precision)) | (
            size > form.largest
        )
        is_wrong = is_wrong & ~((size > exact_limit(got.dtype)) & is_near)
    return is_wrong


def term_at_fault(span: range, is_at_fault: Callable[[range], bool], *, last: bool = False) -> int:
    """Return the first term at fault in `span`, or the `last`, by halving the span."""
    while len(span) > 1:
        near, far = span[: len(span) // 2], span[len(span) // 2 :]
        if last:
            near, far = far, near
        span = near if is_at_fault(near) else far
    return span[0]


def fate(weight: float) -> str:
    """Return words for a term that counts `weight` times."""
    if weight == 0:
        return "lost"
    if weight == 2:
        return "doubled"
    return f"counted {weight:g} times"


def blame_start(of_zeros: Any, previous: Any) -> str:
    """Explain a result that is not 0 although all terms are. `previous` is the result before it."""
    if of_zeros == previous:
        return f"old output was added in: for terms that are all 0, the result is still {of_zeros}"
    return f"terms that are all 0 give {of_zeros}: old output was added in, or the start is not 0"


def blame_accumulator(types: Types) -> str:
    return (
        f"the accumulator is narrower than the stated {types.accumulator}: "
        "small sums are right, but large partial sums are not"
    )
