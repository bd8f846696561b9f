"""Rearranges arrays so that each reduction or scan is one row, and puts the results back."""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import PLUS, DType
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import Array, Axis, axes_of, is_complex, is_integral, numbers, require
from sycl_e2e.oracle.expected import Expected, combined, finished
from sycl_e2e.oracle.order import Order, checked
from sycl_e2e.oracle.sums import Rules
from sycl_e2e.oracle.terms import operand, terms_of

# Reduces or scans along the last axis. It takes the rows, and their initial values or None.
RowFold = Callable[[Array, ArrayLike | None], Expected]


class FloatRows:
    """A user's values for a statistic such as a mean, with one row of `terms` for each result."""

    def __init__(
        self, values: ArrayLike, axis: Axis, accumulator: DType | None, order: Order | None
    ) -> None:
        terms, tiny = terms_of(PLUS, values, accumulator)
        if is_integral(terms.dtype):
            raise BrokenTestError(f"name the float `accumulator` that divides these {terms.dtype}")
        self.shape = terms.shape
        self._axis = axis
        self._reduced = sorted(axes_of(axis, terms))
        self._accumulator = terms.dtype if accumulator else None
        self.terms, _ = as_rows(terms, axis, keepdims=False)
        self.length = self.terms.shape[-1]
        require(self.length > 0, "there are no terms")
        self.rules = Rules(tiny, order=checked(order))

    def like_terms(self, array: Array) -> Array:
        """Arrange a single number, or an array of the values' shape, as `terms` is arranged."""
        if not array.ndim:
            return array
        return as_rows(array, self._axis, keepdims=False)[0]

    def reduced(self, of_rows: Expected, keepdims: bool) -> Expected:
        """Return one result for each row, in the shape that numpy would give."""
        shape = [1 if n in self._reduced else size for n, size in enumerate(self.shape)]
        if not keepdims:
            shape = list(self.terms.shape[:-1])
        return finished(reshaped(of_rows, tuple(shape)), self._accumulator)

    def elementwise(self, of_terms: Expected) -> Expected:
        """Return one result for each term, in the shape of the user's values."""
        shape = (*self.terms.shape[:-1], *(self.shape[n] for n in self._reduced))
        last_axes = range(-len(self._reduced), 0)

        def restore(array: Array) -> Array:
            return np.moveaxis(array.reshape(shape), last_axes, self._reduced)

        return finished(of_terms._rearranged(restore), self._accumulator)


class RealRows(FloatRows):
    """The same for a statistic that has no complex form here. `name` names the statistic."""

    def __init__(
        self,
        values: ArrayLike,
        axis: Axis,
        accumulator: DType | None,
        order: Order | None,
        name: str,
    ) -> None:
        super().__init__(values, axis, accumulator, order)
        if is_complex(self.terms.dtype):
            raise BrokenTestError(f"the oracle has no complex {name}; take one part at a time")


def as_rows(terms: Array, axis: Axis, keepdims: bool) -> tuple[Array, tuple[int, ...]]:
    """Return the terms with the reduced axes merged into one last axis, and the result's shape."""
    if isinstance(axis, int) and axis == -1:  # the usual case, which must be quick
        if keepdims:
            return terms, (*terms.shape[:-1], 1)
        return terms, terms.shape[:-1]
    reduced = sorted(axes_of(axis, terms))
    kept = [n for n in range(terms.ndim) if n not in reduced]
    kept_shape = tuple(terms.shape[n] for n in kept)
    length = math.prod(terms.shape[n] for n in reduced)
    rows = terms.transpose(*kept, *reduced).reshape(*kept_shape, length)
    if not keepdims:
        return rows, kept_shape
    shape = list(terms.shape)
    for n in reduced:
        shape[n] = 1
    return rows, tuple(shape)


def reshaped(expected: Expected, shape: tuple[int, ...]) -> Expected:
    """Return the expected values and their bounds in another shape."""
    return expected._rearranged(lambda array: array.reshape(shape))


def fold_along_axis(
    fold: RowFold, terms: Array, init: ArrayLike | None, axis: Axis, segments: ArrayLike | None
) -> Expected:
    """Reduce or scan the terms along one axis, and return the expected results along that axis.

    `fold` does so for an array of rows and their initial values, which come from `init`. If
    `segments` gives offsets, apply `fold` to each segment separately and join the results.
    """
    if isinstance(axis, int) and axis == -1 and segments is None:  # the usual case
        return fold(terms, init)
    if axis is None:
        terms = terms.ravel()
    axes = axes_of(axis, terms)
    if len(axes) != 1:
        raise BrokenTestError(f"a scan or segments need one axis, not {axis}")
    folded_axis = axes[0]
    rows = np.moveaxis(terms, folded_axis, -1)
    if segments is None:
        expected = fold(rows, init)
    else:
        spans = _segment_spans(segments, rows.shape[-1])
        inits = _init_of_each_segment(init, terms, folded_axis, len(spans))
        results = []
        for (begin, end), segment_init in zip(spans, inits, strict=True):
            results.append(fold(rows[..., begin:end], segment_init))
        concatenate = functools.partial(np.concatenate, axis=-1)
        expected = combined(results, concatenate, concatenate)
    return expected._rearranged(lambda array: np.moveaxis(array, -1, folded_axis))


def _segment_spans(segments: ArrayLike, length: int) -> list[tuple[int, int]]:
    """Return (begin, end) for each segment. Raise unless the offsets rise from 0 to `length`."""
    array = numbers(segments, "`segments`")
    if array.ndim == 1 and array.size > 1 and array.dtype.kind in "iu":
        offsets = array.tolist()
        if offsets == sorted(offsets) and offsets[0] == 0 and offsets[-1] == length:
            return list(itertools.pairwise(offsets))
    raise BrokenTestError(f"`segments` must be whole offsets that rise from 0 to {length}")


def _init_of_each_segment(init: ArrayLike | None, terms: Array, axis: int, count: int) -> Any:
    """Return a sequence with the initial values, or None, for each of `count` segments."""
    if init is None:
        return [None] * count
    shape = list(terms.shape)
    shape[axis] = count
    values = operand(init, terms.dtype, tuple(shape), "`init`")
    return np.moveaxis(values, axis, 0)
