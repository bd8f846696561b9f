"""The error bounds of sums and products along the last axis. docs/reference/bounds.md derives them.

To "fold" is to reduce or to scan. `terms` holds one fold in each row.
"""

import math
from typing import Any

import numpy as np

from sycl_e2e.dtypes import MULTIPLIES, PLUS, Op
from sycl_e2e.oracle.arrays import (
    DIVISION_ROUNDINGS,
    POWER_OF_TWO_MANTISSA,
    Array,
    Format,
    float_for_integers,
    format_of,
    growth,
    is_complex,
    is_integral,
    joined,
    require,
    widened,
)
from sycl_e2e.oracle.expected import Expected, bounded, combined
from sycl_e2e.oracle.sums import Rules, expected_sum


def fold(op: Op, terms: Array, rules: Rules) -> Expected:
    """Return the expected results of combining the terms along the last axis, in any order.

    The results keep that axis. Its length is 1 for a reduction, and is unchanged for a scan.

    `rules` says which of the two this is, and what rounding the device is allowed.
    """
    if is_integral(terms.dtype):
        _refuse_overflow(op, terms)
        return Expected._of(_apply(op.numpy, terms, rules.running))
    if is_complex(terms.dtype) and op is PLUS:
        # The real and imaginary parts of a sum do not affect each other.
        return _complex_of(fold(op, terms.real, rules), fold(op, terms.imag, rules))
    form = format_of(terms.dtype)
    with np.errstate(invalid="ignore", over="ignore"):
        if op is PLUS:
            return expected_sum(terms, form, rules)
        terms = widened(terms)
        if op is MULTIPLIES:
            return _product(terms, form, rules)
        if not rules.propagate_nan:
            require(
                ~np.isnan(terms), "an extreme is unspecified for NaN without propagate_nan=True"
            )
        return Expected._of(_apply(op.numpy, terms, rules.running))


def mean(terms: Array, rules: Rules) -> Expected:
    """Return the expected mean of each row, computed as a sum in any order and then a division.

    `rules` says what the device may do to the terms, such as reading tiny ones as 0.
    """
    if is_complex(terms.dtype):
        return _complex_of(mean(terms.real, rules), mean(terms.imag, rules))
    form = format_of(terms.dtype)
    count = terms.shape[-1]
    total = fold(PLUS, terms, rules)
    require(count * form.tiny <= 1, f"{terms.dtype} cannot hold the reciprocal of the count")
    value = total.value.astype(form.wide) / count
    sum_error: Any = 0
    if total.allowed is not None:
        sum_error = total.allowed / count
    largest_mean = np.where(np.isfinite(value), np.abs(value) + sum_error, 0)
    division_error = growth(form.step(), DIVISION_ROUNDINGS) * largest_mean + form.tiny
    allowed = np.where(largest_mean != 0, sum_error + division_error, 0)
    return Expected._of(value, allowed, votes=total._votes)


def _complex_of(real: Expected, imag: Expected) -> Expected:
    """Combine the expected real parts and imaginary parts. A result is blind if either part is."""
    return combined([real, imag], lambda both: joined(*both), lambda votes: np.maximum(*votes))


def _apply(function: np.ufunc, terms: Array, running: bool) -> Array:
    """Reduce along the last axis with a numpy function, or scan if `running`. Keep that axis."""
    if running:
        return function.accumulate(terms, axis=-1, dtype=terms.dtype)
    return np.asarray(function.reduce(terms, axis=-1, dtype=terms.dtype, keepdims=True))


def _refuse_overflow(op: Op, terms: Array) -> None:
    """Raise `BrokenTestError` if some order of this integer sum or product has signed overflow."""
    dtype = terms.dtype
    if op is MULTIPLIES and dtype == np.uint16:
        limit = np.iinfo(np.int32).max  # C++ multiplies uint16 values as signed int
    elif op in (PLUS, MULTIPLIES) and dtype.kind == "i":
        limit = np.iinfo(dtype).max
    else:
        return
    wide = float_for_integers(dtype)
    if op is PLUS:
        positive = np.maximum(terms, 0).sum(-1, dtype=wide)
        negative = -np.minimum(terms, 0).sum(-1, dtype=wide)
        # A signed type has one more negative value than positive values.
        largest_partial = np.maximum(positive, negative - 1)
    else:
        without_zeros = np.where(terms, terms, 1)
        with np.errstate(over="ignore"):
            largest_partial = np.abs(without_zeros.prod(-1, dtype=wide))
    require(largest_partial <= limit, f"some order of this {op} overflows a signed integer")


def _product(terms: Array, form: Format, rules: Rules) -> Expected:
    """Return the expected products of terms that a device multiplies in any order, in `form`."""
    magnitude = np.abs(np.where(terms, terms, 1))  # a factor of 0 may be the last to be used
    smallest_partial = np.minimum(magnitude, 1).prod(-1, keepdims=True)
    largest_partial = np.maximum(magnitude, 1).prod(-1, keepdims=True)
    # The factors of 2 leave room for rounding.
    in_range = (largest_partial <= form.largest / 2) & (smallest_partial >= form.tiny * 2)
    has_no_denormal = (magnitude >= rules.tiny).all(-1, keepdims=True)
    require(in_range & has_no_denormal, "some order of this product overflows or underflows")

    mantissa, _ = np.frexp(magnitude)
    may_round = mantissa != POWER_OF_TWO_MANTISSA  # multiplying by a power of two is exact
    step: Any = form.step(rules.atomic)
    if is_complex(terms.dtype):
        may_round |= (terms.real != 0) & (terms.imag != 0)
        # Each part is two products and a sum, and any of the three may be flushed to 0.
        step = math.sqrt(2) * (growth(step, 2) + 3 * form.tiny / smallest_partial)
    if not may_round.any():
        return Expected._of(_apply(np.multiply, terms, rules.running))

    value = _apply(np.multiply, widened(terms, form.wide), rules.running)
    inexact_factors = _apply(np.add, may_round.astype(np.float64), rules.running)
    roundings = np.maximum(inexact_factors - 1, 0)
    size = np.abs(value).astype(np.float64)
    return bounded(value, growth(step, roundings) * size, size)
