"""Chooses the values of two matrices so that their product shows any lost term."""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from sycl_e2e.dtypes import float_info
from sycl_e2e.inputs.reduction_values import LARGEST_DRAW, exact_limit
from sycl_e2e.oracle.arrays import Array, is_complex

# A product of two "full" values is from 1 to 4, so the error bound for k such terms is about
# 4 * k^2 roundings. Twice that must stay below 1, the least term.
_FULL_BOUND_FACTOR = 8
_TF32_STEPS = 1024  # from 1 to 2


def matrix_pair(
    rng: Generator, dtype: np.dtype[Any], m: int, n: int, k: int, pattern: str
) -> tuple[Array, Array]:
    """Return random matrices of shapes (m, k) and (k, n), with "exact" or "full" values.

    The first matrix has zeros where needed to keep each sum short enough for the type.
    """
    most_terms = _most_terms(dtype, pattern)
    stride = max(math.ceil(k / most_terms), 1)
    terms = max(math.ceil(k / stride), 1)
    largest_value = max(math.isqrt(most_terms // terms), 1)  # for the "exact" pattern

    def real_matrix(shape: tuple[int, int]) -> Array:
        """Return random floats from 1 to 2 for the "full" pattern, or else non-zero integers."""
        if pattern == "full":
            return _full_values(rng, dtype, shape)
        signs: Any = 1
        if dtype.kind != "u":
            signs = rng.choice((-1, 1), shape)
        values: Array = rng.integers(1, largest_value + 1, shape) * signs
        return values

    def matrix(shape: tuple[int, int]) -> Array:
        """Return a random matrix with no zeros. It is complex if the element type is."""
        if is_complex(dtype):
            return real_matrix(shape) + 1j * real_matrix(shape)
        return real_matrix(shape)

    a = matrix((m, k))
    b = matrix((k, n))
    # Keep every `stride`-th value of `a`, counted from the end and shifted by one in each row.
    distance_from_end = np.arange(k)[::-1]
    row_number = np.arange(m)[:, None]
    is_kept = (distance_from_end - row_number) % stride == 0
    a *= is_kept
    return a.astype(dtype), b.astype(dtype)


def _full_values(rng: Generator, dtype: np.dtype[Any], shape: tuple[int, int]) -> Array:
    """Return random values from 1 to 2. Floats are ones that every rounding to TF32 makes smaller.

    Roundings in both directions would cancel, and stay within the bound.
    """
    if float_info(dtype).bits != 32:
        return 1 + rng.random(shape)
    steps = rng.integers(0, _TF32_STEPS, shape) + rng.uniform(0.25, 0.49, shape)
    return 1 + steps / _TF32_STEPS


def _most_terms(dtype: np.dtype[Any], pattern: str) -> int:
    """Return how many non-zero products one result can sum so that a lost one still shows."""
    real_products_per_term = 1
    if is_complex(dtype):
        real_products_per_term = 2
    if pattern == "full":
        inverse_roundoff = 2 ** float_info(dtype).nmant
        return math.isqrt(inverse_roundoff // (_FULL_BOUND_FACTOR * real_products_per_term**2))
    return (min(exact_limit(dtype), LARGEST_DRAW) - 1) // real_products_per_term
