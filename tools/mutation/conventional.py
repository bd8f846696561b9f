"""The conformance suites' way of checking a float reduction, for comparison.

Uniform random inputs, and an error of (n-1) * eps * sum|x|. A copy of the built-in suite imports
this in place of `inputs` and `oracle`, and keeps its own sizes, poison and guard bands.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from sycl_e2e import oracle
from sycl_e2e.dtypes import MULTIPLIES, PLUS, DType, Op, float_info
from sycl_e2e.oracle import Array


class Lenient(oracle.Expected):
    def __post_init__(self) -> None:
        """Unlike the oracle, accept a bound that would let 0 pass."""

    def __getitem__(self, index: Any) -> "Lenient":
        return Lenient(self.value[index], None if self.allowed is None else self.allowed[index])


def patterns(op: Op, dtype: DType) -> tuple[str, ...]:
    return ("exact",)


def rows_needed(op: Op, dtype: DType, length: int) -> int:
    return 4


def draw(rng: Generator, op: Op, dtype: DType, shape: tuple[int, int], *_: str, **__: int) -> Array:
    return rng.uniform(-1, 1, shape).astype(dtype.numpy)


def scan(op: Op, values: Array, *, init: Array | None = None, exclusive: bool = False) -> Lenient:
    start = np.full(values.shape[:-1], oracle.identity(op, values.dtype)) if init is None else init
    terms = np.concatenate([start[..., None], values], -1).astype(np.longdouble)
    value = op.numpy.accumulate(terms, -1)
    steps = max(values.shape[-1] - (init is None), 0) * float(float_info(values.dtype).eps)
    allowed = steps * np.add.accumulate(np.abs(terms), -1) * (op in (PLUS, MULTIPLIES))
    return Lenient(value, allowed)[..., :-1] if exclusive else Lenient(value, allowed)[..., 1:]


def reduce(op: Op, values: Array, *, init: Array | None = None, atomic: bool = False) -> Lenient:
    if not values.shape[-1]:
        return Lenient(oracle.reduce(op, values, init=init).value)
    return scan(op, values, init=init)[..., -1]


def matmul(a: Array, b: Array) -> Lenient:
    eps, a, b = float(float_info(a.dtype).eps), a.astype(np.longdouble), b.astype(np.longdouble)
    return Lenient(a @ b, (a.shape[-1] - 1) * eps * (np.abs(a) @ np.abs(b)))
