"""The short formats to which a library may round the factors of a matrix product."""

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import BFLOAT16, DType, FactorFormat
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import Array, is_complex, joined, numbers, require

_BFLOAT16_FACTORS = FactorFormat("bfloat16", 8, 2.0**-126, 3.38e38)


def format_of_factors(factors: FactorFormat | DType | None) -> FactorFormat | None:
    """Check a user's `factors`, and return that format."""
    if factors is BFLOAT16:
        return _BFLOAT16_FACTORS
    if factors is None or isinstance(factors, FactorFormat):
        return factors
    raise BrokenTestError(
        "`factors` must be TF32, BFLOAT16, FP8_E4M3 or FP8_E5M2 of sycl_e2e.dtypes"
    )


def rounded(values: ArrayLike, factors: FactorFormat | DType) -> Array:
    """Return the values, in their own type, rounded to the nearest that a short format holds."""
    array = numbers(values, "the input")
    form = format_of_factors(factors)
    if not form:
        return array
    if is_complex(array.dtype):
        return joined(rounded(array.real, form), rounded(array.imag, form)).astype(array.dtype)
    wide = array.astype(np.float64)
    _, exponent = np.frexp(np.maximum(np.abs(wide), form.tiny))
    gap = np.ldexp(1.0, exponent - form.precision)
    nearest: Array = np.rint(wide / gap) * gap
    require(np.abs(nearest) <= form.largest, f"a factor is not finite in {form}")
    return nearest.astype(array.dtype)
