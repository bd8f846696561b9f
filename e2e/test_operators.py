"""SYCL's function objects and their known identities."""

import itertools
from typing import Any

import numpy as np

from sycl_e2e import Context, oracle, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import OPS, DType, Op
from tiers import TYPES

SOURCE = "kernels/operators.cpp"


def operators_on(dtype: DType) -> list[Op]:
    """Return the operators whose identity SYCL 2020 gives for a type."""
    return [op for op in OPS if op.accepts(dtype)]


def identities_kernel(p: Any) -> str:
    ops = ", ".join(f"{op.cpp}<{p.dtype.cpp}>" for op in operators_on(p.dtype))
    return f"identities<{p.dtype.cpp}, {ops}>"


@test(SOURCE, identities_kernel, axes={"dtype": TYPES})
def known_identity(ctx: Context, dtype: DType) -> None:
    expected = np.array([oracle.identity(op, dtype.numpy) for op in operators_on(dtype)])
    out = ctx.output(expected.shape, dtype)
    ctx.launch(out, global_size=1, local_size=1)
    ctx.check(out, expected)


@test(
    SOURCE,
    "apply<{op.cpp}<{dtype.cpp}>, {dtype.cpp}>",
    axes={"op": (t.MINIMUM, t.MAXIMUM), "dtype": (t.FLOAT, t.DOUBLE)},
)
def equivalent_arguments(ctx: Context, op: Op, dtype: DType) -> None:
    """Check that the first argument is returned unless the second is strictly better."""
    numbers = (0.0, -0.0, 1.0, -np.inf, np.nan)
    pairs = np.array(list(itertools.product(numbers, repeat=2)), dtype.numpy)
    left, right = pairs[:, 0], pairs[:, 1]
    out = ctx.output(left.shape, dtype)
    ctx.launch(ctx.input(left), ctx.input(right), out, global_size=left.size, local_size=1)
    second_wins = right < left if op is t.MINIMUM else left < right
    expected = np.where(second_wins, right, left)
    bits = f"u{dtype.numpy.itemsize}"
    ctx.check(out.read().view(bits), expected.view(bits))
