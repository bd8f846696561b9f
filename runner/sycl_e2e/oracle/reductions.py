"""The expected results of reductions and scans, over any axes or segments."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import BIT_AND, LOGICAL_AND, MAXIMUM, MINIMUM, MULTIPLIES, DType, Op
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle import folds
from sycl_e2e.oracle.arrays import Array, Axis, require
from sycl_e2e.oracle.axes import FloatRows, as_rows, fold_along_axis, reshaped
from sycl_e2e.oracle.expected import Expected, Tied, finished
from sycl_e2e.oracle.order import Order, checked
from sycl_e2e.oracle.sums import Rules
from sycl_e2e.oracle.terms import operand, refuse_undefined, terms_of

Ties = Literal["first", "last", "any"]


def identity(op: Op, dtype: np.dtype[Any]) -> Any:
    """Return the identity of the operator in this type, such as 0 for plus and 1 for multiplies."""
    refuse_undefined(op, dtype)
    if op in (MINIMUM, MAXIMUM):
        lowest, highest = _value_range(dtype)
        if op is MINIMUM:
            return dtype.type(highest)
        return dtype.type(lowest)
    if op is BIT_AND:
        return ~dtype.type(0)
    if op in (MULTIPLIES, LOGICAL_AND):
        return dtype.type(1)
    return dtype.type(0)


def _value_range(dtype: np.dtype[Any]) -> tuple[float, float]:
    """Return the lowest and the highest value of a type. For floats these are the infinities."""
    if dtype.kind == "b":
        return False, True
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return -np.inf, np.inf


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
    order: Order | None = None,
) -> Expected:
    """Return the expected results, with error bounds, of reducing along `axis` in any order.

    `init` gives the initial value of each result. With `atomic`, the device may round toward zero.
    `segments` are offsets that rise from 0 to the length of the axis; each segment gives one
    result. `accumulator` is the type in which the device combines the values. `order` states what
    is known of its additions.
    """
    terms, tiny = terms_of(op, values, accumulator)
    rules = Rules(tiny, atomic=atomic, propagate_nan=propagate_nan, order=checked(order))

    def reduce_rows(rows: Array, init: ArrayLike | None) -> Expected:
        """Return the expected reduction of each row, starting from the initial values in `init`.

        If `init` is None, an empty row gives the operator's identity.
        """
        if init is not None or rows.shape[-1] == 0:
            rows = _with_initial_value(op, init, rows)
        return folds.fold(op, rows, rules)

    if segments is None:
        rows, shape = as_rows(terms, axis, keepdims)
        expected = reshaped(reduce_rows(rows, init), shape)
    else:
        expected = fold_along_axis(reduce_rows, terms, init, axis, segments)
    return finished(expected, terms.dtype if accumulator else None)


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
    order: Order | None = None,
) -> Expected:
    """Return the expected results, with error bounds, of a prefix scan along `axis`.

    `init` gives the initial value of each scan. With `exclusive`, a result leaves out the value
    at its own position. The scan starts again at each offset in `segments`. `accumulator` is the
    type in which the device combines the values.
    """
    terms, tiny = terms_of(op, values, accumulator)
    rules = Rules(tiny, running=True, propagate_nan=propagate_nan, order=checked(order))

    def scan_rows(rows: Array, init: ArrayLike | None) -> Expected:
        """Return the expected prefix scan of each row, with one result for each of its values.

        `init` has the value that each row's scan starts from, or is None for the operator's
        identity.
        """
        if init is None and not exclusive:
            return folds.fold(op, rows, rules)
        longer_rows = _with_initial_value(op, init, rows)
        if exclusive:
            return folds.fold(op, longer_rows[..., :-1], rules)
        return folds.fold(op, longer_rows, rules)[..., 1:]

    expected = fold_along_axis(scan_rows, terms, init, axis, segments)
    return finished(expected, terms.dtype if accumulator else None)


def argmin(
    values: ArrayLike,
    *,
    axis: Axis = -1,
    keepdims: bool = False,
    ties: Ties = "first",
    propagate_nan: bool = False,
) -> Expected:
    """Return the expected positions of the least values along `axis`.

    If several values are equally least, `ties` says which is right: "first", "last" or "any".
    """
    return _position_of_extreme(MINIMUM, values, axis, keepdims, ties, propagate_nan)


def argmax(
    values: ArrayLike,
    *,
    axis: Axis = -1,
    keepdims: bool = False,
    ties: Ties = "first",
    propagate_nan: bool = False,
) -> Expected:
    """Return the expected positions of the greatest values along `axis`.

    If several values are equally great, `ties` says which is right: "first", "last" or "any".
    """
    return _position_of_extreme(MAXIMUM, values, axis, keepdims, ties, propagate_nan)


def mean(
    values: ArrayLike,
    *,
    axis: Axis = -1,
    keepdims: bool = False,
    accumulator: DType | None = None,
    order: Order | None = None,
) -> Expected:
    """Return the expected means along `axis`, with bounds for a sum and then a division."""
    rows = FloatRows(values, axis, accumulator, order)
    return rows.reduced(folds.mean(rows.terms, rows.rules), keepdims)


def _position_of_extreme(
    op: Op, values: ArrayLike, axis: Axis, keepdims: bool, ties: Ties, propagate_nan: bool
) -> Expected:
    """Return the expected positions of the minimum or maximum, as `op` says, along `axis`."""
    if ties not in ("first", "last", "any"):
        raise BrokenTestError(f"ties must be 'first', 'last' or 'any', not {ties!r}")
    terms, tiny = terms_of(op, values, None)
    rows, shape = as_rows(terms, axis, keepdims)
    length = rows.shape[-1]
    require(length > 0, "there are no terms")
    rows = rows.reshape(-1, length)
    extreme = folds.fold(op, rows, Rules(tiny, propagate_nan=propagate_nan)).value
    is_nan = rows != rows
    winners = (rows == extreme) | is_nan
    if ties == "last":
        distance_from_end = winners[:, ::-1].argmax(-1)
        last = length - 1 - distance_from_end
        return Expected._of(last.reshape(shape))
    first = winners.argmax(-1).reshape(shape)
    if ties == "first":
        return Expected._of(first)
    return Tied._of(first, winners=winners, rows=np.arange(first.size).reshape(shape))


def _with_initial_value(op: Op, init: ArrayLike | None, rows: Array) -> Array:
    """Return the rows with one more value in front: `init`, or else the operator's identity."""
    if init is None:
        init = identity(op, rows.dtype)
    first = operand(init, rows.dtype, rows.shape[:-1], "`init`")
    return np.concatenate([first[..., None], rows], -1)
