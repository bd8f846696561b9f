"""Makes inputs on which a faulty reduction cannot be right by luck. See docs/reference/oracle.md.

Each row is the input of one reduction. Rows take turns: the value that decides the result is
last, first or anywhere, and sparse rows have their non-zero values at different positions.
"""

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar

import numpy as np
from numpy.random import Generator

from sycl_e2e.dtypes import MAXIMUM, MINIMUM, PLUS, DType, Op
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.inputs.matrix_values import matrix_pair
from sycl_e2e.inputs.reduction_values import exact_limit, values_for
from sycl_e2e.inputs.rows import TURNS, Rows
from sycl_e2e.oracle.arrays import Array, Axis, axes_of, is_complex, is_integral

__all__ = ["draw", "matrices", "patterns", "rows_needed"]

# Every drawn array passes through this function. `shrink` sets it, to record the arrays and to put
# simpler values in their place.
WATCHER: ContextVar[Callable[[Array], Array]] = ContextVar("watcher", default=lambda array: array)


def patterns(op: Op, dtype: DType) -> tuple[str, ...]:
    """Return the names of the input patterns that suit every reduction of this operator and type.

    Each name is a valid `pattern` for `draw`.
    """
    if dtype.numpy.kind == "b":
        return ("exact",)
    is_integer = dtype.numpy.kind in "iu"
    if op in (MINIMUM, MAXIMUM):
        if is_integer:
            return ("exact", "one_sided")
        return ("exact", "one_sided", "special")
    if is_integer:
        return ("exact",)
    if op is PLUS and not is_complex(dtype.numpy):
        return ("exact", "full", "special")
    return ("exact", "full")


def rows_needed(op: Op, dtype: DType, length: int) -> int:
    """Return how many rows to draw in order to test a reduction of `length` values fully.

    With that many rows, the decisive value is tried last, first and elsewhere. A long sum in a
    narrow type has sparse rows, and needs enough of them for every position to be non-zero once.
    """
    if op is not PLUS or dtype.numpy.kind in "bu":  # bool and unsigned sums are never sparse
        return TURNS
    return max(TURNS, math.ceil(length / exact_limit(dtype.numpy)))


def draw(
    rng: Generator,
    op: Op,
    dtype: DType,
    shape: int | Sequence[int],
    pattern: str = "exact",
    *,
    first_row: int = 0,
    axis: Axis = -1,
) -> Array:
    """Return a random array on which a faulty reduction with `op` along `axis` gives wrong results.

    `pattern` names the kind of values. Rows take turns at testing different positions; to continue
    the turns of an earlier draw, pass the number of rows that it had as `first_row`.
    """
    known = patterns(op, dtype)
    if op in (MINIMUM, MAXIMUM):
        known += ("ties",)
        if not is_integral(dtype.numpy):
            known += ("nan",)
    if pattern not in known:
        raise BrokenTestError(f"{op} on {dtype} has the patterns {known}")
    array = np.empty(shape, dtype.numpy)
    reduced = sorted(axes_of(axis, array))
    if not array.size:
        return array

    length = math.prod(array.shape[n] for n in reduced)
    rows = Rows(rng, array.size // length, length, first_row)
    values = values_for(rows, op, dtype.numpy, pattern)
    # Fill the array through a view that has the reduced axes last.
    kept = [n for n in range(array.ndim) if n not in reduced]
    view = array.transpose(*kept, *reduced)
    view[...] = values.reshape(view.shape)
    watch = WATCHER.get()
    return watch(array)


def matrices(
    rng: Generator, dtype: DType, m: int, n: int, k: int, pattern: str = "exact"
) -> tuple[Array, Array]:
    """Return random matrices of shapes (m, k) and (k, n), whose product shows any lost term.

    If `dtype` cannot sum k terms accurately enough, the first matrix is sparse, and its rows have
    their non-zero values at different positions.
    """
    known: tuple[str, ...] = ("exact", "full")
    if dtype.numpy.kind in "iu":
        known = ("exact",)
    if dtype.numpy.kind == "b" or pattern not in known:
        raise BrokenTestError(f"matrices need a number type, and one of the patterns {known}")
    a, b = matrix_pair(rng, dtype.numpy, m, n, k, pattern)
    watch = WATCHER.get()
    return watch(a), watch(b)
