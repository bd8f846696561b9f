"""The error bounds of sums and products along the last axis. docs/oracle.md derives them.

To "fold" is to reduce or to scan. `terms` holds one fold in each row.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sycl_e2e.dtypes import MULTIPLIES, PLUS, Op
from sycl_e2e.oracle.arrays import (
    DOUBLE_PRECISION,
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
from sycl_e2e.oracle.expected import Expected, bounded

# A division may be off by 2.5 ulps, which is 5 roundings. The divisor may be rounded first, and
# the device may compute its reciprocal and then multiply. That makes 2 more.
_DIVISION_ROUNDINGS = 7


class Rules(NamedTuple):
    """How a device combines the terms, and what it is allowed to do to them."""

    tiny: float  # a term of a smaller magnitude may be read as 0
    running: bool = False  # true for a scan, which gives a result after each term
    atomic: bool = False  # float atomics may round toward zero
    propagate_nan: bool = False  # NaN wins a minimum or maximum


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
    terms = widened(terms)
    with np.errstate(invalid="ignore"):
        if op is PLUS:
            return _sum(terms, form, rules)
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
    division_error = growth(form.step(), _DIVISION_ROUNDINGS) * largest_mean + form.tiny
    return Expected._of(value, np.where(largest_mean != 0, sum_error + division_error, 0))


def variance(terms: Array, rules: Rules, divisor: float) -> Expected:
    """Return the expected variance of each row, computed in two passes.

    The first pass finds the mean. The second sums the squared distances from the mean, and divides
    the sum by `divisor`.
    """
    form = format_of(terms.dtype)
    count = terms.shape[-1]
    wide = widened(terms)
    require(np.isfinite(wide), "a term is not finite")
    centre = mean(terms, rules)
    centre_error: Any = centre.allowed
    distance = np.abs(wide - centre.value)
    squares = np.square(distance).sum(-1, keepdims=True)

    # Around a mean that is off by e, the squares sum to exactly count * e^2 more.
    shift_by_centre = count * centre_error**2
    # A denormal term may be read as 0, which changes its distance by its own magnitude.
    flushed = np.where(np.abs(wide) < rules.tiny, np.abs(wide), 0)
    shift_by_flushing = flushed * (2 * (distance + centre_error) + flushed)
    shift = shift_by_centre + shift_by_flushing.sum(-1, keepdims=True)
    # Each square has its subtraction twice, one multiplication and count - 1 additions.
    roundings = count + 2 + _DIVISION_ROUNDINGS
    relative_error = growth(form.step(rules.atomic), roundings)
    largest_sum = (squares + shift) * (1 + relative_error)
    require(largest_sum <= form.largest * min(divisor, 1), "the sum of squares overflows")
    sum_error = shift + relative_error * (squares + shift) + 2 * count * form.tiny
    allowed = sum_error / divisor + form.tiny

    # If all the terms are equal, 0 is the right answer, so a bound that accepts 0 is not refused.
    terms_differ = (wide != wide[..., :1]).any(-1, keepdims=True)
    return bounded(squares / divisor, allowed, np.where(terms_differ, 0, np.inf))


def _complex_of(real: Expected, imag: Expected) -> Expected:
    """Combine the expected real parts and imaginary parts into expected complex results."""
    value = joined(real.value, imag.value)
    if real.allowed is None and imag.allowed is None:
        return Expected._of(value)
    return Expected._of(value, joined(_allowed_or_zero(real), _allowed_or_zero(imag)))


def _allowed_or_zero(expected: Expected) -> Array | float:
    """Return the allowed error of the results, or 0.0 if they must be exact."""
    if expected.allowed is None:
        return 0.0
    return expected.allowed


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


def _sum(terms: Array, form: Format, rules: Rules) -> Expected:
    """Return the expected sums of real terms that a device adds in any order, in format `form`."""
    is_finite = np.isfinite(terms)
    finite = terms
    if not is_finite.all():
        finite = np.where(is_finite, terms, 0)
    magnitude = np.abs(finite)
    # This equals the sum of the positive terms or of the negative terms, whichever is larger.
    largest_partial = (magnitude.sum(-1, keepdims=True) + np.abs(finite.sum(-1, keepdims=True))) / 2
    require(largest_partial <= form.largest, "some order of this sum overflows")
    is_exact = _sums_exactly(finite, largest_partial, form, rules.tiny)
    if is_exact.all():
        return Expected._of(_apply(np.add, terms, rules.running))

    value = _apply(np.add, terms.astype(form.wide, copy=False), rules.running)
    # The bound of Jeannerod and Rump (2018). Adding zero is exact, so count only the other terms.
    # Each addition may also flush a denormal partial sum to 0.
    count = _apply(np.add, np.sign(magnitude), rules.running)
    total_magnitude = _apply(np.add, magnitude, rules.running)
    additions = np.maximum(count - 1, 0)
    allowed = additions * (form.step(rules.atomic) * total_magnitude + form.tiny)
    is_denormal = (magnitude < rules.tiny) & (magnitude > 0)
    if is_denormal.any():
        allowed += _apply(np.add, np.where(is_denormal, magnitude, 0), rules.running)
    allowed = np.where(is_exact | ~np.isfinite(value), 0, allowed)

    average_term = total_magnitude / np.maximum(count, 1)
    # A scan may begin with a denormal term. That is no reason to refuse the slots after it.
    least_term = np.where(count < 2, 2 * rules.tiny, 0)
    return bounded(value, allowed, np.maximum(average_term, least_term))


def _sums_exactly(terms: Array, largest_partial: Array, form: Format, tiny: float) -> Any:
    """Return a flag for each row: whether its terms can be added in any order with no rounding.

    That is so if every term is a multiple of the gap between floats at the largest partial sum.
    """
    mantissa, exponent = np.frexp(largest_partial)
    # A power of two can use the smaller gap below it. Not so for doubles: there `largest_partial`
    # is itself rounded, and the true value may be above the power of two.
    if form.precision < DOUBLE_PRECISION:
        exponent[mantissa == POWER_OF_TWO_MANTISSA] -= 1
    gap = np.maximum(np.ldexp(1.0, exponent - form.precision), tiny)
    is_multiple = np.rint(terms / gap) * gap == terms
    return is_multiple.all(-1, keepdims=True)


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
    return bounded(value, growth(step, roundings) * np.abs(value).astype(np.float64))
