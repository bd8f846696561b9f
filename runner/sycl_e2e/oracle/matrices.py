"""The error bound of a matrix product. docs/oracle.md derives it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import MULTIPLIES, DType
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import (
    Array,
    float_for_integers,
    format_of,
    growth,
    is_complex,
    is_integral,
    joined,
    parts,
    require,
    widened,
)
from sycl_e2e.oracle.expected import Expected, accumulated, bounded
from sycl_e2e.oracle.terms import operand, terms_of


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    alpha: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    c: ArrayLike | None = None,
    accumulator: DType | None = None,
) -> Expected:
    """Return the expected results of `alpha * a @ b + beta * c`, with their error bounds.

    The device may sum in any order and round in any direction. It computes in the type
    `accumulator`, or else in the type of `a`.
    """
    a, a_tiny = terms_of(MULTIPLIES, a, accumulator)
    b, b_tiny = terms_of(MULTIPLIES, b, accumulator)
    if not _can_convert(b.dtype, a.dtype):
        raise BrokenTestError(f"cast {a.dtype} and {b.dtype} to the type that the kernel sums in")
    try:
        counts = (a != 0).astype(np.float64) @ (b != 0).astype(np.float64)
    except ValueError:
        raise BrokenTestError(f"shapes {a.shape} and {b.shape} cannot be multiplied") from None
    lacks_c = c is None and beta is not None and np.any(beta)
    lacks_beta = beta is None and c is not None
    if lacks_c or lacks_beta:
        raise BrokenTestError("give `beta` and `c` together")

    if alpha is None:
        alpha = np.ones((), a.dtype)
    if beta is None:
        beta = np.zeros((), a.dtype)
    alpha = operand(alpha, a.dtype, (), "`alpha`")
    beta = operand(beta, a.dtype, (), "`beta`")
    addend = beta  # as in BLAS, c is not read when beta is 0, so any zero can stand for it
    if c is not None and beta != 0:
        addend = operand(c, a.dtype, counts.shape, "`c`")

    if is_integral(a.dtype):
        return _integer_product(a, b.astype(a.dtype, copy=False), alpha, beta, addend)
    expected = _float_product([a, b, alpha, beta, addend], counts, max(a_tiny, b_tiny))
    if accumulator:
        return accumulated(expected, a.dtype)
    return expected


def _can_convert(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    """Return whether values of type `source` convert to `target` with at most a float rounding."""
    if is_complex(target):
        return True
    if not is_integral(target) and not is_complex(source):
        return True
    return bool(np.can_cast(source, target))


def _float_product(operands: list[Array], counts: Array, tiny: float) -> Expected:
    """Return the expected `alpha * a @ b + beta * c` for float or complex operands.

    `operands` is [a, b, alpha, beta, c]. `counts` has the number of non-zero products in each
    result. The device may read an input of a magnitude below `tiny` as 0.
    """
    dtype = operands[0].dtype
    form = format_of(dtype)
    operands = [widened(array) for array in operands]
    a, b, alpha, beta, c = operands
    # Every real number in the operands. A complex value gives two.
    all_numbers = np.concatenate(operands, axis=None).view(np.float64)
    require(np.isfinite(all_numbers), "a factor is not finite")

    abs_a = np.abs(a)
    abs_b = np.abs(b)
    abs_alpha = float(abs(alpha.real) + abs(alpha.imag))
    abs_products = abs_a @ abs_b
    abs_addend = abs(beta) * np.abs(c)
    largest_partial = (max(abs_alpha, 1) * abs_products + abs_addend).max(initial=0)
    # The device may apply alpha to a factor, to a product or to a sum.
    largest_factor = 1.0
    if alpha != 1:
        largest_factor = float(max(abs_a.max(initial=1), abs_b.max(initial=1)))
    largest = max(largest_partial, abs_alpha * largest_factor)
    require(largest <= form.largest, "some order of this product overflows")
    if largest_partial < 2.0**form.precision and (all_numbers == np.rint(all_numbers)).all():
        return Expected._of(alpha * (a @ b) + beta * c)  # small whole numbers never round

    term_counts = counts + (abs_addend != 0)
    magnitude = abs_alpha * abs_products + abs_addend
    roundings = _count_roundings(term_counts, alpha, dtype)
    allowed = growth(form.step(truncating=True), roundings) * magnitude
    # Each operation may flush a denormal result to 0, and that loss may be multiplied afterwards.
    allowed += roundings * (2 * form.tiny * max(abs_alpha, 1.0) * largest_factor)
    if ((np.abs(all_numbers) < tiny) & (all_numbers != 0)).any():
        lost_a = _denormal_magnitudes(a, tiny)
        lost_b = _denormal_magnitudes(b, tiny)
        lost_c = _denormal_magnitudes(c, tiny)
        allowed += abs_alpha * (lost_a @ abs_b + abs_a @ lost_b) + abs(beta) * lost_c
    if is_complex(dtype):
        allowed = joined(allowed, allowed)

    a, b, alpha, beta, c = (widened(array, form.wide) for array in operands)
    value = alpha * (a @ b) + beta * c
    average_term = magnitude / np.maximum(term_counts, 1)
    return bounded(value, allowed, average_term)


def _count_roundings(term_counts: Array, alpha: Array, dtype: np.dtype[Any]) -> Array:
    """Return the most roundings in each result of a matrix product, given its non-zero terms."""
    real_products_per_term = 1
    if is_complex(dtype):
        real_products_per_term *= 2
    if alpha.imag:
        real_products_per_term *= 2
    roundings = term_counts * real_products_per_term
    if alpha != 1:
        roundings = np.where(term_counts > 0, roundings + 1, roundings)
    return roundings


def _denormal_magnitudes(array: Array, tiny: float) -> Any:
    """Return how much of each element is lost if a device reads magnitudes below `tiny` as 0."""
    return sum(np.where(np.abs(part) < tiny, np.abs(part), 0) for part in parts(array))


def _integer_product(a: Array, b: Array, alpha: Array, beta: Array, c: Array) -> Expected:
    """Return the exact `alpha * a @ b + beta * c` for integers. Refuse any signed overflow."""
    is_promoted = a.dtype == np.uint16  # C++ multiplies uint16 values as signed int
    if is_promoted or a.dtype.kind == "i":
        limit = np.iinfo(a.dtype).max
        if is_promoted:
            limit = np.iinfo(np.int32).max
        if alpha != 1 or beta != 0:
            largest = _largest_scaled_sum(a, b, alpha, beta, c)
        elif is_promoted:
            largest = _largest_single_product(a, b)
        else:
            largest = _largest_signed_sum(a, b)
        require(largest <= limit, "some order of this product overflows a signed integer")
    with np.errstate(over="ignore"):
        return Expected._of(alpha * (a @ b) + beta * c)


def _largest_scaled_sum(a: Array, b: Array, alpha: Array, beta: Array, c: Array) -> Any:
    """Return a limit on the magnitude of any partial result of `alpha * a @ b + beta * c`."""
    wide = float_for_integers(a.dtype)
    a, b, alpha, beta, c = (np.abs(array.astype(wide)) for array in (a, b, alpha, beta, c))
    return np.maximum(alpha, 1) * (a @ b) + beta * c


def _largest_single_product(a: Array, b: Array) -> Any:
    """Return, for each k, the largest product a[i, k] * b[k, j] of two unsigned matrices."""
    if a.ndim > 1:
        a = a.max(-2, initial=0)
    if b.ndim > 1:
        b = b.max(-1, initial=0)
    return a.astype(float_for_integers(a.dtype)) * b


def _largest_signed_sum(a: Array, b: Array) -> Any:
    """Return how large the maximum of a signed type must be to hold any partial sum of `a @ b`."""
    wide = float_for_integers(a.dtype)
    a = a.astype(wide)
    b = b.astype(wide)
    a_positive = np.maximum(a, 0)
    a_negative = np.maximum(-a, 0)
    b_positive = np.maximum(b, 0)
    b_negative = np.maximum(-b, 0)
    positive = a_positive @ b_positive + a_negative @ b_negative
    negative = a_positive @ b_negative + a_negative @ b_positive
    # A signed type has one more negative value than positive values.
    return np.maximum(positive, negative - 1)
