"""Reductions and scans over any axes or segments."""

import itertools
import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import BIT_AND, LOGICAL_AND, MAXIMUM, MINIMUM, MULTIPLIES, PLUS, DType, Op
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle import folds
from sycl_e2e.oracle.arrays import Array, Axis, axes_of, numbers, require
from sycl_e2e.oracle.expected import Expected, Tied, accumulated
from sycl_e2e.oracle.folds import Rules
from sycl_e2e.oracle.terms import operand, refuse_undefined, terms_of

Ties = Literal["first", "last", "any"]


def identity(op: Op, dtype: np.dtype[Any]) -> Any:
    """The value that `op` leaves others unchanged by."""
    refuse_undefined(op, dtype)
    if op in (MINIMUM, MAXIMUM):
        if dtype.kind in "iu":
            return dtype.type(np.iinfo(dtype).max if op is MINIMUM else np.iinfo(dtype).min)
        lowest = False if dtype.kind == "b" else -np.inf
        return dtype.type(np.inf if op is MINIMUM else lowest)
    return ~dtype.type(0) if op is BIT_AND else dtype.type(op in (MULTIPLIES, LOGICAL_AND))


def reduce(
    op: Op,
    values: ArrayLike,
    *,
    init: ArrayLike | None = None,
    atomic: bool = False,
    axis: Axis = -1,
    keepdims: bool = False,
    segments: ArrayLike | None = None,
    accumulator: DType | None = None,
    propagate_nan: bool = False,
) -> Expected:
    """Reduce along `axis`. `init` has a value per result; `atomic` allows truncation.

    `segments` are the offsets at which the axis is cut, from 0 to its length.
    """
    terms, tiny = terms_of(op, values, accumulator)
    rules = Rules(tiny, False, atomic, propagate_nan)

    def whole(rows: Array, init: ArrayLike | None) -> Expected:
        empty = not rows.shape[-1]
        return folds.fold(op, _after(op, init, rows) if init is not None or empty else rows, rules)

    if segments is None:
        rows, shape = _rows(terms, axis, keepdims)
        expected = _each(whole(rows, init), lambda array: array.reshape(shape))
    else:
        expected = _along(whole, terms, init, axis, segments)
    return accumulated(expected, terms.dtype) if accumulator else expected


def scan(
    op: Op,
    values: ArrayLike,
    *,
    init: ArrayLike | None = None,
    exclusive: bool = False,
    axis: int | None = -1,
    segments: ArrayLike | None = None,
    accumulator: DType | None = None,
    propagate_nan: bool = False,
) -> Expected:
    """Scan along `axis`, afresh in each of the `segments`. `init` has a value per scan."""
    terms, tiny = terms_of(op, values, accumulator)
    rules = Rules(tiny, True, False, propagate_nan)

    def running(rows: Array, init: ArrayLike | None) -> Expected:
        if init is None and not exclusive:
            return folds.fold(op, rows, rules)
        if exclusive:
            return folds.fold(op, _after(op, init, rows)[..., :-1], rules)
        return folds.fold(op, _after(op, init, rows), rules)[..., 1:]

    expected = _along(running, terms, init, axis, segments)
    return accumulated(expected, terms.dtype) if accumulator else expected


def argmin(
    values: ArrayLike,
    *,
    axis: Axis = -1,
    keepdims: bool = False,
    ties: Ties = "first",
    propagate_nan: bool = False,
) -> Expected:
    """The position of the least value. `ties` says which of several is right."""
    return _position(MINIMUM, values, axis, keepdims, ties, propagate_nan)


def argmax(
    values: ArrayLike,
    *,
    axis: Axis = -1,
    keepdims: bool = False,
    ties: Ties = "first",
    propagate_nan: bool = False,
) -> Expected:
    """The position of the greatest value. `ties` says which of several is right."""
    return _position(MAXIMUM, values, axis, keepdims, ties, propagate_nan)


def mean(
    values: ArrayLike, *, axis: Axis = -1, keepdims: bool = False, accumulator: DType | None = None
) -> Expected:
    """A sum in any order, divided by the number of its terms."""
    return _statistic(folds.mean, values, axis, keepdims, accumulator)


def variance(
    values: ArrayLike,
    *,
    ddof: float = 0,
    axis: Axis = -1,
    keepdims: bool = False,
    accumulator: DType | None = None,
) -> Expected:
    """The squared distances from the mean, summed in any order and divided by n - `ddof`."""

    def two_passes(rows: Array, rules: Rules) -> Expected:
        if rows.dtype.kind == "c":
            raise BrokenTestError("the oracle has no complex variance; take one part at a time")
        require(rows.shape[-1] > ddof, "there are no more terms than `ddof`")
        return folds.variance(rows, rules, rows.shape[-1] - ddof)

    return _statistic(two_passes, values, axis, keepdims, accumulator)


def _statistic(
    fold: Callable[[Array, Rules], Expected],
    values: ArrayLike,
    axis: Axis,
    keepdims: bool,
    accumulator: DType | None,
) -> Expected:
    terms, tiny = terms_of(PLUS, values, accumulator)
    if terms.dtype.kind in "biu":
        raise BrokenTestError(f"name the float `accumulator` that divides these {terms.dtype}")
    rows, shape = _rows(terms, axis, keepdims)
    require(rows.shape[-1], "there are no terms")
    expected = _each(fold(rows, Rules(tiny)), lambda array: array.reshape(shape))
    return accumulated(expected, terms.dtype) if accumulator else expected


def _position(
    op: Op, values: ArrayLike, axis: Axis, keepdims: bool, ties: Ties, propagate_nan: bool
) -> Expected:
    if ties not in ("first", "last", "any"):
        raise BrokenTestError(f"ties must be 'first', 'last' or 'any', not {ties!r}")
    terms, tiny = terms_of(op, values, None)
    rows, shape = _rows(terms, axis, keepdims)
    require(length := rows.shape[-1], "there are no terms")
    rows = rows.reshape(-1, length)
    best = folds.fold(op, rows, Rules(tiny, propagate_nan=propagate_nan)).value
    winners = (rows == best) | (rows != rows)
    if ties == "last":
        return Expected._of((length - 1 - winners[:, ::-1].argmax(-1)).reshape(shape))
    first = winners.argmax(-1).reshape(shape)
    if ties == "first":
        return Expected._of(first)
    return Tied._of(first, winners=winners, rows=np.arange(first.size).reshape(shape))


def _rows(terms: Array, axis: Axis, keepdims: bool) -> tuple[Array, tuple[int, ...]]:
    """The terms with the reduced axes last and as one, and the shape of the result."""
    if isinstance(axis, int) and axis == -1:  # the usual case, which must be quick
        return terms, terms.shape[:-1] + (1,) * keepdims
    axes = sorted(axes_of(axis, terms))
    kept = [n for n in range(terms.ndim) if n not in axes]
    shape, length = tuple(terms.shape[n] for n in kept), math.prod(terms.shape[n] for n in axes)
    with_ones = tuple(1 if n in axes else size for n, size in enumerate(terms.shape))
    return terms.transpose(*kept, *axes).reshape(*shape, length), with_ones if keepdims else shape


def _along(
    fold: Callable[[Array, ArrayLike | None], Expected],
    terms: Array,
    init: ArrayLike | None,
    axis: Axis,
    segments: ArrayLike | None,
) -> Expected:
    """Folds each segment of one axis, and lays the results along it."""
    if isinstance(axis, int) and axis == -1 and segments is None:
        return fold(terms, init)
    terms = terms.ravel() if axis is None else terms
    if len(axes := axes_of(axis, terms)) != 1:
        raise BrokenTestError(f"a scan or segments need one axis, not {axis}")
    rows = np.moveaxis(terms, axes[0], -1)
    if segments is None:
        return _each(fold(rows, init), lambda array: np.moveaxis(array, -1, axes[0]))
    offsets, length = numbers(segments, "`segments`"), rows.shape[-1]
    cuts = offsets.tolist() if offsets.ndim == 1 and offsets.dtype.kind in "iu" else []
    if not (cuts[1:] and cuts == sorted(cuts) and (cuts[0], cuts[-1]) == (0, length)):
        raise BrokenTestError(f"`segments` must be whole offsets that rise from 0 to {length}")
    starts: Any = [None] * len(cuts[1:])
    if init is not None:
        shape = tuple(len(starts) if n in axes else size for n, size in enumerate(terms.shape))
        starts = np.moveaxis(operand(init, terms.dtype, shape, "`init`"), axes[0], 0)
    spans = zip(itertools.pairwise(cuts), starts, strict=True)
    results = [fold(rows[..., begin:end], start) for (begin, end), start in spans]
    value, allowed = np.concatenate([result.value for result in results], -1), None
    if any(result.allowed is not None for result in results):
        bounds = [np.zeros(r.value.shape) if r.allowed is None else r.allowed for r in results]
        allowed = np.concatenate(bounds, -1)
    return _each(Expected._of(value, allowed), lambda array: np.moveaxis(array, -1, axes[0]))


def _each(expected: Expected, change: Callable[[Array], Array]) -> Expected:
    allowed = None if expected.allowed is None else change(expected.allowed)
    return Expected._of(change(expected.value), allowed)


def _after(op: Op, init: ArrayLike | None, rows: Array) -> Array:
    """The rows, each with its initial value in front."""
    first = identity(op, rows.dtype) if init is None else init
    first = operand(first, rows.dtype, rows.shape[:-1], "`init`")
    return np.concatenate([first[..., None], rows], -1)
