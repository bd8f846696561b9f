"""Puts the terms of a reduction in the type that they are combined in."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import LOGICAL_AND, LOGICAL_OR, MAXIMUM, MINIMUM, MULTIPLIES, PLUS, DType, Op
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import Array, format_of, numbers, stretched
from sycl_e2e.oracle.verdicts import wrong

_INEXACT = ("bfloat16", "float16", "float32", "float64", "complex64", "complex128")


def terms_of(op: Op, values: ArrayLike, accumulator: DType | None) -> tuple[Array, float]:
    """The terms, and the magnitude below which a device may read one of them as 0."""
    terms = numbers(values, "the input")
    if not terms.ndim:
        raise BrokenTestError("the input is a single number; give an array of terms")
    refuse_undefined(op, terms.dtype)
    terms = terms if terms.dtype.isnative else terms.astype(terms.dtype.newbyteorder())
    tiny = 0.0 if terms.dtype.kind in "biu" else format_of(terms.dtype).tiny
    if accumulator is None:
        return terms, tiny
    if not isinstance(accumulator, DType):
        raise BrokenTestError("`accumulator` must be a type of sycl_e2e.dtypes, such as FLOAT")
    dtype = accumulator.numpy
    if terms.dtype.kind == "c":
        dtype = np.result_type(dtype, np.complex64)
    refuse_undefined(op, dtype)
    with np.errstate(all="ignore"):
        converted = terms.astype(dtype)
    if wrong(converted, terms).any():
        raise BrokenTestError(f"the accumulator {accumulator} cannot hold the input; cast it first")
    return converted, tiny if dtype.kind in "biu" else max(tiny, format_of(dtype).tiny)


def operand(given: ArrayLike, dtype: np.dtype[Any], shape: tuple[int, ...], what: str) -> Array:
    """An initial value or a factor, in the type of the terms."""
    array = stretched(numbers(given, what), shape, what)
    if array.dtype == dtype:
        return array
    with np.errstate(all="ignore"):
        converted = (array if dtype.kind == "c" else array.real).astype(dtype)
    changed = wrong(converted + 0j if array.dtype.kind == "c" else converted, array)
    # A float may round to the type of the terms, as it does in C++.
    if dtype.kind == "c" or (array.dtype.kind != "c" and dtype.kind not in "biu"):
        changed &= ~np.isfinite(converted)
    if changed.any():
        raise BrokenTestError(f"{dtype} cannot hold {what}; cast both to one type")
    return converted


@cache
def refuse_undefined(op: Op, dtype: np.dtype[Any]) -> None:
    if not (isinstance(op, Op) and isinstance(dtype, np.dtype)):
        raise BrokenTestError("give an operator of sycl_e2e.dtypes, and a numpy dtype")
    if dtype.kind in "biu":
        defined = dtype.kind == "b" or op not in (LOGICAL_AND, LOGICAL_OR)
    else:
        ops = (PLUS, MULTIPLIES) if dtype.kind == "c" else (PLUS, MULTIPLIES, MINIMUM, MAXIMUM)
        defined = dtype.name in _INEXACT and op in ops
    if not defined:
        raise BrokenTestError(f"the oracle has no {op} on {dtype}; check against a plain array")
