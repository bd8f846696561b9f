"""The error bound of a matrix product. docs/reference/bounds.md derives it."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import MULTIPLIES, DType, FactorFormat
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import (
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
from sycl_e2e.oracle.expected import Expected, bounded, finished
from sycl_e2e.oracle.factors import format_of_factors
from sycl_e2e.oracle.matrix_sums import denormal_part, is_whole, measure
from sycl_e2e.oracle.order import (
    ANY_ORDER,
    DEVIATIONS,
    Order,
    Sums,
    checked,
    height_of,
    loss_of_most_terms,
    summation_error,
)
from sycl_e2e.oracle.sums import Rules
from sycl_e2e.oracle.terms import operand, terms_of


class _Scaling(NamedTuple):
    """The other operands of `alpha * a @ b + beta * c`."""

    alpha: Array
    beta: Array
    c: Array


def matmul(
    a: ArrayLike,
    b: ArrayLike,
    *,
    alpha: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    c: ArrayLike | None = None,
    accumulator: DType | None = None,
    order: Order | None = None,
    factors: FactorFormat | DType | None = None,
) -> Expected:
    """Return the expected results of `alpha * a @ b + beta * c`, with their error bounds.

    Unless `order` says more, the device may sum in any order and round in any direction. It
    computes in the type `accumulator`, or else in the type of `a`. It may first round `a` and `b`
    to the format `factors`.
    """
    a, a_tiny = terms_of(MULTIPLIES, a, accumulator)
    b, b_tiny = terms_of(MULTIPLIES, b, accumulator)
    if not _can_convert(b.dtype, a.dtype):
        raise BrokenTestError(f"cast {a.dtype} and {b.dtype} to the type that the kernel sums in")
    try:
        shape = _shape_of_product(a, b)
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
        addend = operand(c, a.dtype, shape, "`c`")

    if is_integral(a.dtype):
        return _integer_product(a, b.astype(a.dtype, copy=False), alpha, beta, addend)
    rules = Rules(max(a_tiny, b_tiny), atomic=True, order=checked(order))
    with np.errstate(over="ignore", invalid="ignore"):
        expected = _float_product(
            a, b, _Scaling(alpha, beta, addend), rules, format_of_factors(factors)
        )
    return finished(expected, a.dtype if accumulator else None)


def _shape_of_product(a: Array, b: Array) -> tuple[int, ...]:
    """Return the shape of `a @ b`, or raise ValueError if there is no such product."""
    b_depth = b.shape[0] if b.ndim == 1 else b.shape[-2]
    if a.shape[-1] != b_depth:
        raise ValueError
    columns = b.shape[-1:] if b.ndim > 1 else ()
    return (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns)


def _can_convert(source: np.dtype[Any], target: np.dtype[Any]) -> bool:
    """Return whether values of type `source` convert to `target` with at most a float rounding."""
    if is_complex(target):
        return True
    if not is_integral(target) and not is_complex(source):
        return True
    return bool(np.can_cast(source, target))


def _float_product(
    a: Array, b: Array, scaling: _Scaling, rules: Rules, factors: FactorFormat | None
) -> Expected:
    """Return the expected `alpha * a @ b + beta * c` for float or complex operands."""
    form = format_of(a.dtype)
    measured = measure(a, b, form, rules.tiny, factors, squares=rules.order.fixed)
    alpha, beta, c = (widened(array, form.wide) for array in scaling)
    require(np.isfinite(alpha) & np.isfinite(beta) & np.isfinite(c), "a factor is not finite")
    value = np.asarray(alpha * measured.total + beta * c)

    abs_alpha = float(abs(alpha.real) + abs(alpha.imag))
    abs_addend = (abs(beta) * np.abs(c)).astype(np.float64)
    largest_partial = np.max(max(abs_alpha, 1) * measured.magnitude + abs_addend, initial=0)
    # The device may apply alpha to a factor, to a product or to a sum.
    largest_factor = 1.0
    if alpha != 1:
        largest_factor = max(measured.largest_factor, 1)
    largest = max(largest_partial, abs_alpha * largest_factor)
    require(largest <= form.largest, "some order of this product overflows")
    rounded_factors = measured.a_rounds + measured.b_rounds
    are_whole = measured.are_whole_numbers and all(map(is_whole, (alpha, beta, c)))
    if are_whole and largest_partial < 2.0**form.precision and not rounded_factors:
        return Expected._of(widened(value))  # small whole numbers never round

    sums = Sums(
        abs_alpha * np.abs(measured.total).astype(np.float64),
        abs_alpha * measured.magnitude,
        np.asarray(measured.count),
        abs_alpha**2 * (measured.squares + measured.count * np.finfo(np.float64).tiny),
    )
    allowed = _rounding_error(sums, abs_addend, alpha, form, rules)
    if factors and rounded_factors:
        factor_error = growth(2.0 ** (1 - factors.precision), rounded_factors)
        allowed += factor_error * (allowed + _weighted_sum_limit(sums, rules.order))
    # Each operation may flush a denormal result to 0, and that loss may be multiplied afterwards.
    operations = _real_products(alpha) * (sums.terms + (abs_addend != 0))
    operations += (alpha != 1) * (operations > 0)
    allowed += operations * (2 * form.tiny * max(abs_alpha, 1.0) * largest_factor)
    lost_of_c = float(abs(beta)) * denormal_part(widened(scaling.c), rules.tiny)
    allowed += abs_alpha * measured.denormal + lost_of_c

    loss = np.maximum(loss_of_most_terms(sums), abs_addend / 2)
    if is_complex(a.dtype):
        allowed = joined(allowed, allowed)
    return bounded(value, np.asarray(allowed), loss)


def _rounding_error(sums: Sums, abs_addend: Array, alpha: Array, form: Format, rules: Rules) -> Any:
    """Return the bound on all roundings in a product whose terms, with alpha, have these `sums`."""
    order = rules.order
    step = rules.step(form)
    has_addend = abs_addend != 0
    # Each part of a complex result is a real sum with more terms.
    scale = _real_products(alpha)
    count = scale * (sums.terms + has_addend)
    if order.height:
        order = dataclasses.replace(order, height=scale * (order.height + int(has_addend.any())))
    term_roundings = 1 + int(alpha != 1)
    error = summation_error(sums._replace(terms=count), order, step, term_roundings)
    error = error + growth(step, height_of(count, order) + term_roundings) * abs_addend
    if order != ANY_ORDER:  # the reference has more additions than the device
        error += count * form.wide_roundoff * sums.magnitude
    return error


def _real_products(alpha: Array) -> int:
    """Return how many real products one term adds to each part of a result. `alpha` is widened."""
    if not is_complex(alpha.dtype):
        return 1
    return 4 if alpha.imag else 2


def _weighted_sum_limit(sums: Sums, order: Order) -> Any:
    """Return a limit on the sum of the terms times weights up to 1, which ignore their signs."""
    if not order.fixed:
        return sums.magnitude
    assert sums.squares is not None
    return np.fmin(sums.magnitude, sums.total + 2 * DEVIATIONS * np.sqrt(sums.squares))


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
