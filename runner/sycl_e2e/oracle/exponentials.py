"""The error bounds of softmax and log-sum-exp. docs/reference/bounds.md derives them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import DType
from sycl_e2e.oracle.arrays import DIVISION_ROUNDINGS, Array, Axis, format_of, growth, require
from sycl_e2e.oracle.axes import RealRows
from sycl_e2e.oracle.expected import Expected, bounded
from sycl_e2e.oracle.order import Order, height_of

_FUNCTION_ROUNDINGS = 8  # exp and log may be off by 4 ulps
_ARGUMENT_ROUNDINGS = 3  # x - max, and a multiplication by a rounded log2(e)
_FAR_BELOW = 800.0  # the exponential of minus this is 0 in every type


class _Exponentials(NamedTuple):
    """exp(x - max) for each term, and the sum of each row."""

    largest: Array
    terms: Array
    term_errors: Array  # relative
    total: Array
    total_error: Array  # relative

    @property
    def is_blind(self) -> Any:
        return self.total_error >= 1 / 2

    @property
    def usable_error(self) -> Any:
        return np.minimum(self.total_error, 1 / 2)


def softmax(
    values: ArrayLike,
    *,
    axis: Axis = -1,
    accumulator: DType | None = None,
    order: Order | None = None,
    online: bool = False,
) -> Expected:
    """Return the expected `exp(x - max) / sum(exp(x - max))` along `axis`, with error bounds.

    With `online`, the device may scale a partial sum again whenever it meets a larger maximum.
    """
    rows = RealRows(values, axis, accumulator, order, "softmax")
    form = format_of(rows.terms.dtype)
    found = _exponentials(rows, online)
    value = found.terms / found.total
    of_row = (1 + growth(form.step(), DIVISION_ROUNDINGS)) / (1 - found.usable_error)
    allowed = found.term_errors * of_row + (of_row - 1)
    allowed *= value
    allowed += 2 * form.tiny
    return rows.elementwise(bounded(value, allowed, is_blind=found.is_blind))


def logsumexp(
    values: ArrayLike,
    *,
    axis: Axis = -1,
    keepdims: bool = False,
    accumulator: DType | None = None,
    order: Order | None = None,
    online: bool = False,
) -> Expected:
    """Return the expected `max + log(sum(exp(x - max)))` along `axis`. See `softmax` too."""
    rows = RealRows(values, axis, accumulator, order, "log-sum-exp")
    step = format_of(rows.terms.dtype).step()
    found = _exponentials(rows, online)
    logarithm = np.log(found.total)
    value = found.largest + logarithm
    # Near 1, a fast logarithm has an absolute error and not a relative one.
    allowed = -np.log1p(-found.usable_error) + growth(step, _FUNCTION_ROUNDINGS) * (logarithm + 1)
    allowed += step * (np.abs(value) + allowed) + rows.rules.tiny
    return rows.reduced(bounded(value, allowed, is_blind=found.is_blind), keepdims)


def _exponentials(rows: RealRows, online: bool) -> _Exponentials:
    form = format_of(rows.terms.dtype)
    step = rows.rules.step(form)
    distances = rows.terms.astype(form.wide)
    largest = distances.max(-1, keepdims=True)
    require(np.isfinite(largest), "a row has NaN, +inf, or nothing but -inf")
    distances -= largest
    terms = np.exp(distances)
    total = terms.sum(-1, keepdims=True)

    height = height_of(rows.length, rows.rules.order)
    roundings = _FUNCTION_ROUNDINGS
    if online:  # each addition may come with an exponential and a multiplication
        roundings += height * (_FUNCTION_ROUNDINGS + 1)
    argument_errors = np.maximum(distances, -_FAR_BELOW, out=distances)
    argument_errors *= -growth(step, _ARGUMENT_ROUNDINGS)
    argument_errors += 2 * rows.rules.tiny + roundings * step
    term_errors = np.expm1(argument_errors, out=argument_errors)
    of_terms = np.vecdot(terms, term_errors)[..., None] / total
    total_error = of_terms + growth(step, height) * (1 + of_terms) + 2 * rows.length * form.tiny
    return _Exponentials(largest, terms, term_errors, total, total_error)
