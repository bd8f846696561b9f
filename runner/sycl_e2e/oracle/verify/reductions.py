"""`verify_reduce` and `verify_scan`."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from sycl_e2e.dtypes import BOOL, PLUS, DType, Op
from sycl_e2e.oracle.arrays import Array, numbers
from sycl_e2e.oracle.reductions import identity, reduce, scan
from sycl_e2e.oracle.verify import exact
from sycl_e2e.oracle.verify.exact import Types
from sycl_e2e.oracle.verify.operators import OperatorProbe
from sycl_e2e.oracle.verify.scans import ScanProbe
from sycl_e2e.oracle.verify.sums import SumProbe

Function = Callable[[Array], Any]


def verify_reduce(
    function: Function,
    op: Op,
    dtype: DType,
    length: int,
    *,
    accumulator: DType | None = None,
    seed: int = 0,
) -> None:
    """Raise AssertionError, with a diagnosis, unless `function` reduces `length` terms rightly.

    The function gets a 1-D numpy array and returns one value. It may use any order, in the type
    `accumulator` or a wider one.
    """
    __tracebackhide__ = True
    types = Types(dtype, accumulator)
    length = exact.size_of(length, "length")
    rng = np.random.default_rng(seed)
    if _is_sum(op, types):
        for unit in types.units:
            SumProbe(_on_real_terms(function, (), unit), types, length, rng).verify()
        return
    expect = functools.partial(reduce, op, accumulator=types.accumulator)
    OperatorProbe(_with_shape(function, ()), expect, op, types, length, rng).verify()


def verify_scan(
    function: Function,
    op: Op,
    dtype: DType,
    length: int,
    *,
    exclusive: bool = False,
    accumulator: DType | None = None,
    seed: int = 0,
) -> None:
    """Do as `verify_reduce` does, for a function that returns the scan of its 1-D array."""
    __tracebackhide__ = True
    types = Types(dtype, accumulator)
    length = exact.size_of(length, "length")
    rng = np.random.default_rng(seed)
    if _is_sum(op, types):
        for unit in types.units:
            scan_of = _on_real_terms(function, (length,), unit)
            ScanProbe(scan_of, types, length, rng, exclusive).verify()
        return
    expect = functools.partial(scan, op, exclusive=exclusive, accumulator=types.accumulator)
    OperatorProbe(_with_shape(function, (length,)), expect, op, types, length, rng).verify()


def _is_sum(op: Op, types: Types) -> bool:
    identity(op, types.numpy)  # this refuses an operator that the type lacks
    return op is PLUS and types.accumulator is not BOOL


def _with_shape(function: Function, shape: tuple[int, ...]) -> Callable[[Array], Array]:
    return lambda terms: exact.shaped(numbers(function(terms), "the function's result"), shape)


def _on_real_terms(
    function: Function, shape: tuple[int, ...], unit: complex
) -> Callable[[Array], Array]:
    """Return a function that multiplies the terms by `unit`, and divides the result by it."""
    return lambda terms: exact.call(function, [exact.times(terms, unit)], shape, unit)
