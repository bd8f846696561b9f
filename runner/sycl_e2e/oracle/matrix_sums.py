"""Sums over the terms of a matrix product, a part of K at a time so that memory stays small."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sycl_e2e.dtypes import FactorFormat
from sycl_e2e.oracle.arrays import Array, Format, is_complex, parts, require, widened
from sycl_e2e.oracle.factors import rounded

_LEAST_DEPTH = 512  # of a block, for BLAS's sake
_BLOCK = 1 << 16  # elements of both factors, where that is deeper
_WORTH_FLOATS = 1 << 22  # multiplications, from which magnitudes are summed in float for speed
# In float, no product of the squares of such magnitudes underflows, and no sum of them overflows.
_SAFE_IN_FLOAT = (2.0**-30, 2.0**25)
_DENSE = 0.999
_FLOAT_ROUNDOFF = 2.0**-23


@dataclass
class MatrixSums:
    """Sums over k of the products a[i, k] * b[k, j], and facts about all the factors."""

    total: Any = 0
    magnitude: Any = 0.0
    count: Any = 0.0  # of the products that are not 0
    squares: Any = 0.0
    denormal: Any = 0.0  # what is lost if denormal factors are read as 0
    largest_factor: float = 0.0
    are_whole_numbers: bool = True
    a_rounds: bool = False  # whether the short format of the factors cannot hold some value of a
    b_rounds: bool = False


def measure(
    a: Array, b: Array, form: Format, tiny: float, factors: FactorFormat | None, *, squares: bool
) -> MatrixSums:
    """Return the sums for `a @ b`. A device may read a factor of a magnitude below `tiny` as 0."""
    sums = MatrixSums()
    depth = a.shape[-1]
    elements_for_one_k = (a.size + b.size) // max(depth, 1)
    block_depth = max(_LEAST_DEPTH, _BLOCK // max(elements_for_one_k, 1))
    for start in range(0, max(depth, 1), block_depth):
        some = slice(start, start + block_depth)
        a_part = a[..., some]
        b_part = b[some] if b.ndim == 1 else b[..., some, :]
        if factors and factors.always_nearest:
            a_part = rounded(a_part, factors)
            b_part = rounded(b_part, factors)
        elif factors:
            sums.a_rounds = sums.a_rounds or bool((rounded(a_part, factors) != a_part).any())
            sums.b_rounds = sums.b_rounds or bool((rounded(b_part, factors) != b_part).any())
        _add_block(sums, a_part, b_part, form, tiny, squares=squares)
    return sums


def _add_block(
    sums: MatrixSums, a: Array, b: Array, form: Format, tiny: float, *, squares: bool
) -> None:
    a_size = _magnitudes(a)
    b_size = _magnitudes(b)
    largest = float(np.maximum(a_size.max(initial=0), b_size.max(initial=0)))
    require(math.isfinite(largest), "a factor is not finite")
    sums.largest_factor = max(sums.largest_factor, largest)
    sums.total += widened(a, form.wide) @ widened(b, form.wide)
    sums.are_whole_numbers = sums.are_whole_numbers and is_whole(a) and is_whole(b)

    least = min(a_size.min(initial=np.inf), b_size.min(initial=np.inf))
    if least > 0:
        sums.count += a.shape[-1]
    else:
        sums.count += _count_products(a_size, b_size)
        least = min(np.where(size, size, np.inf).min(initial=np.inf) for size in (a_size, b_size))

    # Whole numbers need exact magnitudes, to tell whether their sums can round.
    is_large = np.size(sums.total) * a.shape[-1] >= _WORTH_FLOATS and not sums.are_whole_numbers
    margin = 1.0
    kind: Any = np.float64
    if is_large and _SAFE_IN_FLOAT[0] <= least and largest <= _SAFE_IN_FLOAT[1]:
        margin += (a.shape[-1] + 4) * _FLOAT_ROUNDOFF
        kind = np.float32
    a_size = a_size.astype(kind, copy=False)
    b_size = b_size.astype(kind, copy=False)
    sums.magnitude += np.float64(margin) * (a_size @ b_size)
    if squares:
        sums.squares += np.float64(margin) * (np.square(a_size) @ np.square(b_size))
    if least < tiny or is_complex(a.dtype):
        sums.denormal += _denormal_loss(a, b, a_size, b_size, tiny) * np.float64(margin)


def _magnitudes(array: Array) -> Array:
    if array.dtype == np.float32:
        return np.abs(array)
    return np.abs(widened(array))


def is_whole(array: Array) -> bool:
    return all((part == np.rint(part)).all() for part in parts(widened(array)))


def _count_products(a_size: Array, b_size: Array) -> Any:
    """Return how many products of each result are not 0."""
    a_has = a_size > 0
    b_has = b_size > 0
    is_dense = all(np.count_nonzero(has) > _DENSE * has.size for has in (a_has, b_has))
    if is_dense and a_size.shape[-1] >= _LEAST_DEPTH:
        return a_size.shape[-1]  # a few too many only loosen the bound by as little
    return (a_has.astype(np.float32) @ b_has.astype(np.float32)).astype(np.float64)


def _denormal_loss(a: Array, b: Array, a_size: Array, b_size: Array, tiny: float) -> Any:
    """Return a limit on what each result loses if a device reads magnitudes below `tiny` as 0."""
    if a_size.dtype == np.float32 and a.ndim > 1 and b.ndim > 1:  # too large for two more products
        of_a = denormal_part(a, tiny).sum(-1, keepdims=True) * b_size.max(-2, keepdims=True)
        return of_a + a_size.max(-1, keepdims=True) * denormal_part(b, tiny).sum(-2, keepdims=True)
    return denormal_part(a, tiny) @ b_size + a_size @ denormal_part(b, tiny)


def denormal_part(array: Array, tiny: float) -> Any:
    """Return how much of each element is lost if a device reads magnitudes below `tiny` as 0."""
    if is_complex(array.dtype):
        return denormal_part(array.real, tiny) + denormal_part(array.imag, tiny)
    size = _magnitudes(array)
    return size * (size < tiny)
