"""Converts the terms of a reduction to the type in which a device combines them."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import LOGICAL_AND, LOGICAL_OR, MAXIMUM, MINIMUM, MULTIPLIES, PLUS, DType, Op
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import Array, format_of, is_complex, is_integral, numbers, stretched
from sycl_e2e.oracle.verdicts import wrong

_FLOAT_TYPES = ("bfloat16", "float16", "float32", "float64")
_COMPLEX_TYPES = ("complex64", "complex128")


def terms_of(op: Op, values: ArrayLike, accumulator: DType | None) -> tuple[Array, float]:
    """Check the input of a reduction, and convert it to the accumulator's type if there is one.

    Return the terms, and the magnitude below which a device may read a term as 0.
    """
    terms = numbers(values, "the input")
    if not terms.ndim:
        raise BrokenTestError("the input is a single number; give an array of terms")
    refuse_undefined(op, terms.dtype)
    if not terms.dtype.isnative:
        terms = terms.astype(terms.dtype.newbyteorder())
    tiny = _smallest_normal(terms.dtype)
    if accumulator is None:
        return terms, tiny

    if not isinstance(accumulator, DType):
        raise BrokenTestError("`accumulator` must be a type of sycl_e2e.dtypes, such as FLOAT")
    dtype = accumulator.numpy
    if is_complex(terms.dtype):
        dtype = np.result_type(dtype, np.complex64)
    refuse_undefined(op, dtype)
    with np.errstate(all="ignore"):
        converted = terms.astype(dtype, copy=False)
    is_wider_float = not is_integral(terms.dtype) and np.can_cast(terms.dtype, dtype)
    if not (is_wider_float or dtype == terms.dtype) and wrong(converted, terms).any():
        raise BrokenTestError(f"the accumulator {accumulator} cannot hold the input; cast it first")
    return converted, max(tiny, _smallest_normal(dtype))


def _smallest_normal(dtype: np.dtype[Any]) -> float:
    """Return the smallest positive normal number of a float type, or 0 for an integer type."""
    if is_integral(dtype):
        return 0.0
    return format_of(dtype).tiny


def operand(given: ArrayLike, dtype: np.dtype[Any], shape: tuple[int, ...], what: str) -> Array:
    """Convert an initial value or a factor to `dtype`, and broadcast it to `shape`.

    Raise `BrokenTestError` if that changes a value by more than a float rounding. `what` names
    the value in that error.
    """
    array = stretched(numbers(given, what), shape, what)
    if array.dtype == dtype:
        return array
    source = array
    if not is_complex(dtype):
        source = array.real
    with np.errstate(all="ignore"):
        converted = source.astype(dtype)

    comparable = converted
    if is_complex(array.dtype):
        comparable = converted + 0j
    changed = wrong(comparable, array)
    # A number may round to a float type, as it does in C++, but it must not overflow.
    is_real_to_float = not is_complex(array.dtype) and not is_integral(dtype)
    if is_complex(dtype) or is_real_to_float:
        changed &= ~np.isfinite(converted)
    if changed.any():
        raise BrokenTestError(f"{dtype} cannot hold {what}; cast both to one type")
    return converted


@cache
def refuse_undefined(op: Op, dtype: np.dtype[Any]) -> None:
    """Raise `BrokenTestError` unless the oracle supports this operator on this numpy type."""
    if not (isinstance(op, Op) and isinstance(dtype, np.dtype)):
        raise BrokenTestError(
            "give an operator of sycl_e2e.dtypes, such as PLUS, and a numpy dtype"
        )
    if dtype.kind == "b":
        defined = True
    elif dtype.kind in "iu":
        defined = op not in (LOGICAL_AND, LOGICAL_OR)
    elif dtype.name in _COMPLEX_TYPES:
        defined = op in (PLUS, MULTIPLIES)
    elif dtype.name in _FLOAT_TYPES:
        defined = op in (PLUS, MULTIPLIES, MINIMUM, MAXIMUM)
    else:
        defined = False
    if not defined:
        raise BrokenTestError(f"the oracle has no {op} on {dtype}; check against a plain array")
