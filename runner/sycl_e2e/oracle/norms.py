"""The error bounds of dot products and norms. docs/reference/bounds.md derives them."""

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import MAXIMUM, PLUS, DType
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import ROOT_ROUNDINGS, Axis, format_of, growth, numbers
from sycl_e2e.oracle.axes import RealRows, as_rows, reshaped
from sycl_e2e.oracle.expected import Expected, bounded
from sycl_e2e.oracle.folds import fold
from sycl_e2e.oracle.matrices import matmul
from sycl_e2e.oracle.order import Order


def dot(
    a: ArrayLike,
    b: ArrayLike,
    *,
    axis: Axis = -1,
    keepdims: bool = False,
    accumulator: DType | None = None,
    order: Order | None = None,
) -> Expected:
    """Return the expected sums of `a * b` along `axis`. No factor is conjugated."""
    a = numbers(a, "the first input")
    b = numbers(b, "the second input")
    try:
        a, b = np.broadcast_arrays(a, b)
    except ValueError:
        raise BrokenTestError(f"shapes {a.shape} and {b.shape} do not broadcast") from None
    if not a.ndim:
        raise BrokenTestError("the inputs are single numbers; give arrays of terms")
    a_rows, shape = as_rows(a, axis, keepdims)
    b_rows, _ = as_rows(b, axis, keepdims)
    product = matmul(a_rows[..., None, :], b_rows[..., None], accumulator=accumulator, order=order)
    return reshaped(product, shape)


def norm(
    values: ArrayLike,
    *,
    ord: float = 2,
    axis: Axis = -1,
    keepdims: bool = False,
    accumulator: DType | None = None,
    order: Order | None = None,
) -> Expected:
    """Return the expected norms of the real vectors along `axis`. `ord` is 1, 2 or infinity."""
    rows = RealRows(values, axis, accumulator, order, "norm")
    if ord in (1, np.inf):
        op = PLUS if ord == 1 else MAXIMUM
        return rows.reduced(fold(op, np.abs(rows.terms), rows.rules), keepdims)
    if ord != 2:
        raise BrokenTestError(f"`ord` must be 1, 2 or numpy.inf, not {ord!r}")
    form = format_of(rows.terms.dtype)
    squares = dot(rows.terms, rows.terms, keepdims=True, order=order)
    value = np.sqrt(squares.value)
    error = rows.length * rows.rules.tiny**2  # the inputs' own denormals may be read as 0
    if squares.allowed is not None:
        error = error + squares.allowed
    # The root falls faster than it rises, so the error below is the larger one.
    below = value - np.sqrt(np.maximum(squares.value - error, 0))
    allowed = below + growth(form.step(), ROOT_ROUNDINGS) * (value + below)
    return rows.reduced(bounded(value, allowed, value * (1 - np.sqrt(1 / 2))), keepdims)
