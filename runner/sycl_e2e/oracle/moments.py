"""The error bounds of a variance and of a layer norm. docs/reference/bounds.md derives them."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import DType
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle import folds
from sycl_e2e.oracle.arrays import (
    DIVISION_ROUNDINGS,
    ROOT_ROUNDINGS,
    Array,
    Axis,
    format_of,
    growth,
    numbers,
    require,
    stretched,
    widened,
)
from sycl_e2e.oracle.axes import RealRows
from sycl_e2e.oracle.expected import Expected, bounded
from sycl_e2e.oracle.order import Order, height_of
from sycl_e2e.oracle.sums import Rules

Method = Literal["two-pass", "welford"]
_UPDATE_ROUNDINGS = DIVISION_ROUNDINGS + 2  # in Welford's (mean_b - mean_a) * n_b / n
_UNEVENNESS = 4  # the most times that a part may be larger than the part that it is merged into


class _Moments(NamedTuple):
    """The mean of each row and the sum of squared distances from the mean, with their bounds."""

    mean: Array
    mean_error: Any
    distances: Array
    squares: Array
    squares_error: Any


def variance(
    values: ArrayLike,
    *,
    ddof: float = 0,
    axis: Axis = -1,
    keepdims: bool = False,
    accumulator: DType | None = None,
    order: Order | None = None,
    method: Method = "two-pass",
) -> Expected:
    """Return the expected variances along `axis`, with error bounds.

    The device sums the squared distances from the mean, and divides by n - `ddof`. With the method
    "welford" it may also update the mean as it goes, and merge the results of parts.
    """
    rows = RealRows(values, axis, accumulator, order, "variance")
    divisor = rows.length - ddof
    require(divisor > 0, "there are no more terms than `ddof`")
    form = format_of(rows.terms.dtype)
    moments = _moments(rows.terms, rows.rules, method)
    largest = moments.squares + moments.squares_error
    require(largest <= form.largest * min(divisor, 1), "the sum of squares overflows")
    error = moments.squares_error + growth(form.step(), DIVISION_ROUNDINGS) * largest
    # If all the terms are equal, there is nothing to lose.
    terms_differ = np.ptp(rows.terms, -1, keepdims=True) > 0
    value = moments.squares / divisor
    expected = bounded(value, error / divisor + form.tiny, np.where(terms_differ, value / 2, 0))
    return rows.reduced(expected, keepdims)


def layer_norm(
    values: ArrayLike,
    *,
    weight: ArrayLike = 1,
    bias: ArrayLike = 0,
    eps: float = 1e-5,
    axis: Axis = -1,
    accumulator: DType | None = None,
    order: Order | None = None,
) -> Expected:
    """Return the expected `(x - mean) / sqrt(variance + eps) * weight + bias` along `axis`.

    The device may take two passes, or use Welford's method.
    """
    rows = RealRows(values, axis, accumulator, order, "layer norm")
    form = format_of(rows.terms.dtype)
    step = form.step()
    weight = rows.like_terms(_finite(weight, rows.shape, "`weight`"))
    bias = rows.like_terms(_finite(bias, rows.shape, "`bias`"))
    moments = _moments(rows.terms, rows.rules, "welford")
    require(moments.squares + moments.squares_error <= form.largest, "the sum of squares overflows")
    under_root = moments.squares / rows.length + eps
    require(under_root >= form.tiny, "the variance is 0, and so is `eps`")
    doubt = (moments.squares_error / rows.length + form.tiny) / under_root
    doubt += growth(step, DIVISION_ROUNDINGS + 2) * (1 + doubt)
    is_blind = (doubt >= 1 / 2) | (moments.mean_error**2 >= under_root / 4)
    roundings = ROOT_ROUNDINGS + DIVISION_ROUNDINGS + 3
    scale_error = (1 + growth(step, roundings)) / np.sqrt(1 - np.minimum(doubt, 1 / 2)) - 1

    scale = weight / np.sqrt(under_root)
    value = moments.distances * scale
    value += bias
    # A kernel may scale x and the mean apart, and subtract last.
    shift = moments.mean_error + 2 * growth(step, 4) * np.abs(moments.mean) + rows.rules.tiny
    allowed = np.abs(moments.distances, out=moments.distances)
    allowed *= scale_error + growth(step, 4)
    allowed += shift * (1 + scale_error)
    allowed *= np.abs(scale)
    allowed += 2 * step * np.abs(bias) + form.tiny * (1 + np.abs(weight))
    return rows.elementwise(bounded(value, allowed, is_blind=is_blind))


def _finite(given: ArrayLike, shape: tuple[int, ...], what: str) -> Array:
    array = numbers(given, what).astype(np.float64)
    require(np.isfinite(array), f"{what} is not finite")
    if not array.ndim:
        return array
    return stretched(array, shape, what)


def _moments(terms: Array, rules: Rules, method: Method) -> _Moments:
    if method not in ("two-pass", "welford"):
        raise BrokenTestError(f"method must be 'two-pass' or 'welford', not {method!r}")
    form = format_of(terms.dtype)
    step = rules.step(form)
    count = terms.shape[-1]
    centre = folds.mean(terms, rules)
    require(np.isfinite(centre.value), "a term is not finite")
    mean_error: Any = centre.allowed
    distances = np.subtract(terms, centre.value, dtype=form.wide)
    squares = np.vecdot(distances, distances)[..., None]
    height = height_of(count, rules.order)

    # Around a mean that is off by e, the squares sum to exactly count * e^2 more.
    shift = count * mean_error**2
    # A denormal term may be read as 0. `moved` is the length of that change of all the terms.
    magnitudes = np.abs(terms)
    moved: Any = 0.0
    if magnitudes.min(initial=np.inf) < rules.tiny:
        flushed = widened(np.where(magnitudes < rules.tiny, magnitudes, 0))
        moved = np.sqrt(np.square(flushed).sum(-1, keepdims=True))
    # Each square has its subtraction twice, one multiplication, and its additions.
    roundings = height + 3
    if method == "welford":
        # An error in the mean of a part acts as if all the part's terms were moved by as much.
        length = np.sqrt(squares + count * centre.value**2)
        by_means = growth(step, height + 2) * length + height * form.tiny * np.sqrt(count)
        by_updates = growth(step, _UPDATE_ROUNDINGS) * np.sqrt(_UNEVENNESS * height * squares)
        moved = moved + by_means + by_updates * (1 + growth(step, height))
        mean_error = np.maximum(mean_error, moved / np.sqrt(count))
        roundings += height + _UPDATE_ROUNDINGS  # a merge has two additions
    shift += moved * (2 * np.sqrt(squares + shift) + moved)
    error = shift + growth(step, roundings) * (squares + shift) + 2 * count * form.tiny
    error += count * form.wide_roundoff * squares  # that of the reference
    return _Moments(centre.value, mean_error, distances, squares, error)
