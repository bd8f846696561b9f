"""dpnp's reductions over axes and strides. It needs `pip install dpnp`."""

import importlib.util
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from sycl_e2e import Context, inputs, oracle, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import DType, Op
from sycl_e2e.oracle import Array

REAL = (*t.INTEGERS, *t.FLOATS)
COMPLEX = (t.COMPLEX64, t.COMPLEX128)
LAYOUTS = ("rows", "columns", "strided")
# Short and long on either side of the reduced axis, since each has a kernel of its own.
SHAPES = ((1,), (131,), (70_001,), (3, 5), (7, 2051), (2051, 7), (5, 9, 33))
Axis = int | tuple[int, ...] | None


def library(ctx: Context) -> Any:
    """Imported late, so that listing stays quick and works beside --compiler."""
    if not importlib.util.find_spec("dpnp"):
        ctx.unsupported("dpnp is not installed: pip install dpnp")
    return importlib.import_module("dpnp")


def on_device(ctx: Context, values: Array, layout: str) -> Any:
    """A view of a guarded buffer. A strided one runs backwards, with random bits in its gaps."""

    def shared(memory: Array) -> Any:
        dpnp = library(ctx)  # its own asarray would copy the buffer
        return dpnp.asarray(dpnp.tensor.asarray(ctx.input(memory), copy=False), copy=False)

    if layout != "strided":
        return shared(values) if layout == "rows" else shared(values.T).T
    memory = np.empty([2 * extent + 1 for extent in values.shape], values.dtype)
    memory.view(np.uint8)[...] = ctx.rng.integers(0, 256, memory.view(np.uint8).shape)
    every_other = (slice(-2, None, -2),) * values.ndim
    memory[every_other] = values
    return shared(memory)[every_other]


def arrays(
    ctx: Context, op: Op, dtype: DType, patterns: tuple[str, ...], *, tuples: bool = True
) -> Iterator[tuple[Any, Array, Axis]]:
    """Each input on the device and on the host, with an axis to reduce it along."""
    for shape, layout, pattern in ctx.subcases(shape=SHAPES, layout=LAYOUTS, pattern=patterns):
        axes: list[Axis] = [*range(len(shape)), *[None] * (len(shape) > 1)]
        axes += itertools.combinations(range(3), 2) if tuples and len(shape) == 3 else ()
        for turn, axis in enumerate(axes, LAYOUTS.index(layout)):
            values = inputs.draw(ctx.rng, op, dtype, shape, pattern, axis=axis, first_row=turn)
            yield on_device(ctx, values, layout), values, axis


def accumulator(dtype: DType) -> DType:
    """The array API sums and multiplies integers in 64 bits."""
    return {"i": t.INT64, "u": t.UINT64, "b": t.INT64}.get(dtype.numpy.kind, dtype)


FOLDS = {"sum": t.PLUS, "prod": t.MULTIPLIES}
EXTREMES = {"min": t.MINIMUM, "max": t.MAXIMUM}


@test(axes={"name": FOLDS, "dtype": (t.BOOL, *REAL, *COMPLEX)}, tags="dpnp")
def fold(ctx: Context, name: str, dtype: DType) -> None:
    op, wide = FOLDS[name], accumulator(dtype)
    for array, values, axis in arrays(ctx, op, dtype, inputs.patterns(op, dtype)):
        how: dict[str, Any] = {"axis": axis, "keepdims": axis == 1}
        expected = oracle.reduce(op, values, accumulator=wide, atomic=True, **how)
        ctx.check(getattr(array, name)(**how), expected, note=f"axis={axis}")


@test(axes={"dtype": (t.BOOL, *REAL, *COMPLEX)}, tags="dpnp")
def cumulative_sum(ctx: Context, dtype: DType) -> None:
    patterns = inputs.patterns(t.PLUS, dtype)
    for array, values, axis in arrays(ctx, t.PLUS, dtype, patterns, tuples=False):
        assert not isinstance(axis, tuple)
        expected = oracle.scan(t.PLUS, values, axis=axis, accumulator=accumulator(dtype))
        ctx.check(array.cumsum(axis), expected, note=f"axis={axis}")


def extreme_patterns(dtype: DType) -> tuple[str, ...]:
    return (*inputs.patterns(t.MINIMUM, dtype), "ties", *["nan"] * (dtype in t.FLOATS))


@test(axes={"name": EXTREMES, "dtype": (t.BOOL, *REAL)}, tags="dpnp")
def extreme(ctx: Context, name: str, dtype: DType) -> None:
    op = EXTREMES[name]
    for array, values, axis in arrays(ctx, op, dtype, extreme_patterns(dtype)):
        expected = oracle.reduce(op, values, axis=axis, propagate_nan=True)
        ctx.check(getattr(array, name)(axis), expected, note=f"axis={axis}")


@test(axes={"name": EXTREMES, "dtype": (t.BOOL, *REAL)}, tags="dpnp")
def position(ctx: Context, name: str, dtype: DType) -> None:
    """argmin and argmax. The first of equal numbers wins, and any NaN beats them."""
    op, name = EXTREMES[name], f"arg{name}"
    for array, values, axis in arrays(ctx, op, dtype, extreme_patterns(dtype), tuples=False):
        ties = "any" if np.isnan(values).any() else "first"
        expected = getattr(oracle, name)(values, axis=axis, ties=ties, propagate_nan=True)
        ctx.check(getattr(array, name)(axis), expected, note=f"axis={axis}")


@test(tags="dpnp")
def first_nan(ctx: Context) -> None:
    values = np.full(2, np.nan, np.float32)
    ctx.check(on_device(ctx, values, "rows").argmin(), oracle.argmin(values, propagate_nan=True))


@test(axes={"dtype": (t.INT16, t.FLOAT, t.DOUBLE, *COMPLEX)}, tags="dpnp")
def mean(ctx: Context, dtype: DType) -> None:
    # Integers become the device's widest float.
    wide = dtype if dtype is not t.INT16 else t.DOUBLE if "fp64" in ctx.features else t.FLOAT
    for array, values, axis in arrays(ctx, t.PLUS, dtype, inputs.patterns(t.PLUS, dtype)):
        expected = oracle.mean(values, axis=axis, accumulator=wide)
        ctx.check(array.mean(axis), expected, note=f"axis={axis}")


# m, n and k. By their shapes, dpnp hands a product to one of three routines.
PRODUCTS = {
    "dot": ((1, 1, 1), (1, 1, 1031)),
    "gemv": ((5, 1, 131), (1, 7, 131)),
    "gemm": ((3, 5, 7), (67, 33, 259)),
}
FACTORS = (t.INT8, t.INT32, t.UINT64, *t.FLOATS, *COMPLEX)


@test(axes={"product": PRODUCTS, "dtype": FACTORS}, tags="dpnp")
def matmul(ctx: Context, product: str, dtype: DType) -> None:
    patterns = ("exact",) if dtype in t.INTEGERS else ("exact", "full")
    for (m, n, k), left, right, pattern in ctx.subcases(
        mnk=PRODUCTS[product], left=LAYOUTS, right=LAYOUTS, pattern=patterns
    ):
        a, b = inputs.matrices(ctx.rng, dtype, m, n, k, pattern)
        x, y = on_device(ctx, a, left), on_device(ctx, b, right)
        try:
            got = x @ y
        except ValueError as error:  # the library's fault, and not a broken test
            raise AssertionError(f"dpnp refused a legal product: {error}") from None
        ctx.check(got, oracle.matmul(a, b))
