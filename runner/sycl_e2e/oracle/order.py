"""Derives a sum's error bound from the order in which a library adds. See bounds.md."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import Array, Format, growth

# A sum of random signs exceeds this many times its root sum of squares once in 10^10 times.
DEVIATIONS = 7.0
_CLEAR_BIAS = 8.0  # a sum this many times that of random signs is not due to luck
_NEARLY_ONE_SIGN = 0.9


@dataclass(frozen=True, kw_only=True)
class Order:
    """A test's statement of how its library adds. The default allows any order.

    `height` is the most additions that any one term goes through. `fixed` says that the order does
    not depend on the data, and that the terms are random. `unbiased` says that each operation
    rounds to nearest, with errors that average out.
    """

    height: int | None = None
    fixed: bool = False
    unbiased: bool = False

    def __post_init__(self) -> None:
        is_count = isinstance(self.height, int | np.integer) and self.height > 0
        if not (self.height is None or is_count):
            raise BrokenTestError(f"`height` must be a positive whole number, not {self.height!r}")


ANY_ORDER = Order()


class Sums(NamedTuple):
    """Totals over the terms of each result, from which its error bound is computed."""

    total: Array
    magnitude: Array  # the sum of the terms' magnitudes
    terms: Array  # how many are not 0
    squares: Array | None = None  # the sum of the terms' squares, if the order needs that


def checked(order: Order | None) -> Order:
    """Return the order that a user has given, or the default."""
    if order is None:
        return ANY_ORDER
    if not isinstance(order, Order):
        raise BrokenTestError("`order` must be an oracle.Order, such as Order(height=40)")
    return order


def step_of(form: Format, order: Order, *, truncating: bool = False) -> float:
    """Return the largest relative error of one operation."""
    if order.unbiased:
        return 2.0**-form.precision + form.wide_roundoff
    return form.step(truncating)


def height_of(count: Any, order: Order) -> Any:
    """Return the most additions that one of `count` terms can go through."""
    additions = np.maximum(count - 1, 0)
    if order.height is None:
        return additions
    lowest_tree = np.ceil(np.log2(additions + 1))
    return np.minimum(additions, np.maximum(order.height, lowest_tree))


def summation_error(sums: Sums, order: Order, step: float, term_roundings: Any = 0) -> Any:
    """Return the bound on the error of each sum, in which one operation errs by at most `step`.

    Each term has been rounded `term_roundings` times before the first addition.
    """
    height = height_of(sums.terms, order)
    worst = growth(step, height + term_roundings)
    error = worst * sums.magnitude
    if not (order.fixed or order.unbiased):
        return error

    # An addition errs by at most `step` times its partial sum. So bound the partial sums.
    root_squares = sums.magnitude
    partials_norm = np.sqrt(height) * sums.magnitude  # the root of the sum of their squares
    if order.fixed:
        assert sums.squares is not None
        root_squares = np.sqrt(sums.squares)
        count = np.maximum(sums.terms, 1)
        depth = height - np.maximum(height - np.log2(count) - 1, 0) ** 2 / (2 * count)
        scatter = DEVIATIONS * np.sqrt(2 * height) * root_squares
        partials = depth * np.abs(sums.total) + np.sqrt(count) * scatter
        error = np.fmin(error, (1 + worst) * step * (partials + term_roundings * sums.magnitude))
        partials_norm = np.fmin(partials_norm, np.sqrt(depth) * np.abs(sums.total) + scatter)
    if order.unbiased:
        norm = partials_norm + np.sqrt(term_roundings) * root_squares
        error = np.fmin(error, (1 + worst) * step * DEVIATIONS * norm)
    return error


def loss_of_most_terms(sums: Sums) -> Any:
    """Return about how much each sum changes if half its terms are lost.

    For terms of both signs this is not taken from the sum itself, which may be small by luck.
    """
    by_random_signs = sums.magnitude / np.sqrt(np.maximum(sums.terms, 1))
    size = np.abs(sums.total)
    is_biased = size >= np.minimum(_CLEAR_BIAS * by_random_signs, _NEARLY_ONE_SIGN * sums.magnitude)
    return np.where(is_biased, size, by_random_signs) / 2
