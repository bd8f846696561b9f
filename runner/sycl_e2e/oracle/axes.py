"""Rearranges arrays so that each reduction or scan is one row, and puts the results back."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import Array, Axis, axes_of, numbers
from sycl_e2e.oracle.expected import Expected
from sycl_e2e.oracle.terms import operand

# Reduces or scans along the last axis. It takes the rows, and their initial values or None.
RowFold = Callable[[Array, ArrayLike | None], Expected]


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
    return _rearranged(expected, lambda array: array.reshape(shape))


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
        expected = _concatenated(results)
    return _rearranged(expected, lambda array: np.moveaxis(array, -1, folded_axis))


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


def _concatenated(results: list[Expected]) -> Expected:
    """Join several expected results, with their bounds, along the last axis."""
    value = np.concatenate([result.value for result in results], -1)
    if all(result.allowed is None for result in results):
        return Expected._of(value)
    bounds: list[Array] = []
    for result in results:
        if result.allowed is None:
            bounds.append(np.zeros(result.value.shape))
        else:
            bounds.append(result.allowed)
    return Expected._of(value, np.concatenate(bounds, -1))


def _rearranged(expected: Expected, rearrange: Callable[[Array], Array]) -> Expected:
    """Return a new `Expected` with `rearrange` applied to both the values and the bounds."""
    if expected.allowed is None:
        return Expected._of(rearrange(expected.value))
    return Expected._of(rearrange(expected.value), rearrange(expected.allowed))
