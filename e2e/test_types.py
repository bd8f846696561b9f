"""Group reductions and scans of vec, marray, complex and user-defined types."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from collectives import (
    ALGORITHMS,
    Collective,
    Layout,
    Shape,
    around,
    ask_layouts,
    nearest,
    work_groups,
)
from composites import Element, marray, scalar, struct, vec
from sycl_e2e import Context, inputs, oracle, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import DType, Op

SOURCE = "kernels/types.cpp"
INITS = ("plain", "init")
LARGEST_GROUP = 256
VECTOR_OF = {
    t.PLUS: vec(t.INT32, 4),
    t.MAXIMUM: vec(t.INT16, 8),
    t.MINIMUM: vec(t.DOUBLE, 2),
    t.MULTIPLIES: vec(t.FLOAT, 4),
    t.BIT_XOR: vec(t.UINT32, 16),
}


def shapes_of(ctx: Context, dims: int) -> list[Shape]:
    return work_groups(dims, min(ctx.max_work_group_size, LARGEST_GROUP))


def vector_kernel(p: Any) -> str:
    """Name the kernel. With an initial value the operator is typed, and without it transparent."""
    op = f"{p.op.cpp}<{p.type.cpp if p.init == 'init' else ''}>"
    return f"work_group<{p.algorithm}, {op}, {int(p.init == 'init')}, 1, {p.type.cpp}>"


@test(
    SOURCE,
    vector_kernel,
    axes={"algorithm": ALGORITHMS, "op": VECTOR_OF, "type": VECTOR_OF.values(), "init": INITS},
    where=lambda p: VECTOR_OF[p.op] == p.type,
    tags=lambda p: [] if p.op is t.PLUS else ["exhaustive"],
    requires=lambda p: p.type.needs,
)
def vector(ctx: Context, algorithm: str, op: Op, type: Element, init: str) -> None:
    """Check that each element of a vec is combined by itself, from its own initial value."""
    collective = Collective(algorithm, op, type.dtype, init == "init")
    for (size,), pattern in ctx.subcases(size=shapes_of(ctx, 1), pattern=collective.patterns):
        groups = inputs.rows_needed(op, type.dtype, size + 1)
        places = np.arange(groups * size * type.count).reshape(groups, size, type.count)
        layout = Layout.of(list(places.transpose(0, 2, 1).reshape(-1, size)))
        values, first = collective.operands(ctx, layout, pattern)
        out = ctx.output(values.shape, type.dtype)
        buffers = ctx.input(values), ctx.input(first), out
        ctx.launch(*buffers, global_size=groups * size, local_size=size)
        collective.check(ctx, out.read(), layout, values, first)


def complex_kernels(p: Any) -> list[str]:
    op, init = f"{p.op.cpp}<{p.dtype.cpp}>", int(p.init == "init")
    shape = -16 if p.form == "sub_group" else 1
    return [f"{p.form}<{p.algorithm}, {op}, {init}, {shape}, {p.dtype.cpp}>", "layout<-16>"]


def complex_tier(p: Any) -> list[str]:
    """Run by default a sum in each form and algorithm."""
    if p.op is t.MULTIPLIES:
        return ["exhaustive"]  # each is a known failure that costs a build of its own
    turn = ALGORITHMS.index(p.algorithm) + len(p.form)
    chosen = (t.COMPLEX64, t.COMPLEX128)[turn % 2], INITS[(turn + 1) % 2]
    return [] if (p.dtype, p.init) == chosen else ["exhaustive"]


@test(
    SOURCE,
    complex_kernels,
    axes={
        "form": ("work_group", "sub_group", "joint_work_group"),
        "algorithm": ALGORITHMS,
        "op": (t.PLUS, t.MULTIPLIES),
        "dtype": (t.COMPLEX64, t.COMPLEX128),
        "init": INITS,
    },
    tags=complex_tier,
)
def complex_numbers(
    ctx: Context, form: str, algorithm: str, op: Op, dtype: DType, init: str
) -> None:
    collective = Collective(algorithm, op, dtype, init == "init")
    if form == "work_group":
        collective.over_group(ctx, shapes_of(ctx, 1))
    elif form == "joint_work_group":
        collective.joint(ctx, shapes_of(ctx, 1))
    else:
        width = nearest(ctx, 16)
        shapes = around(width, min(ctx.max_work_group_size, LARGEST_GROUP))
        layouts = ask_layouts(ctx, shapes, width, kernel=1)
        replace(collective, width=width, layouts=layouts).over_group(ctx, shapes)


CUSTOM = {
    t.PLUS: marray(t.FLOAT, 3),
    t.MAXIMUM: struct(t.INT16, 3),
    t.BIT_XOR: scalar(t.UINT64),
    t.MULTIPLIES: scalar(t.COMPLEX64),
}
FORMS = {"reduce": "user_defined", "joint_reduce": "joint_user_defined"}


def user_defined_tier(p: Any) -> list[str]:
    """Run each algorithm and type once by default."""
    turn = list(CUSTOM).index(p.op) + len(p.algorithm)
    return [] if (p.init, p.dims) == (INITS[turn % 2], 1 + turn % 3) else ["exhaustive"]


@test(
    SOURCE,
    lambda p: (
        f"{FORMS[p.algorithm]}<Custom<{p.op.cpp}<>>, {int(p.init == 'init')}, {p.dims}, "
        f"{p.type.cpp}>"
    ),
    axes={
        "algorithm": FORMS,
        "op": CUSTOM,
        "type": CUSTOM.values(),
        "init": INITS,
        "dims": (1, 2, 3),
    },
    where=lambda p: CUSTOM[p.op] == p.type,
    tags=user_defined_tier,
)
def user_defined(ctx: Context, algorithm: str, op: Op, type: Element, init: str, dims: int) -> None:
    """Check the extension that reduces any type with any operator, in scratch memory."""
    ranges = ("equal",) if algorithm == "reduce" else ("equal", "longer", "shorter")
    counts = (5, 2, 3)[:dims]  # of work-groups; they differ from most of a work-group's extents
    groups = math.prod(counts)
    for extent, shape in ctx.subcases(range=ranges, size=shapes_of(ctx, dims)):
        size = math.prod(shape)
        length = {"equal": size, "longer": 3 * size + 1, "shorter": (size + 1) // 2}[extent]
        terms = inputs.draw(ctx.rng, op, type.dtype, (groups, 1 + length, type.count), axis=1)
        out = ctx.output((groups, size, type.count), type.dtype)
        ctx.launch(
            *(ctx.input(terms[:, 1:]), ctx.input(terms[:, 0]), out, np.int32(length)),
            ctx.local(size * type.count, type.dtype),
            global_size=np.multiply(counts, shape).tolist(),
            local_size=shape,
        )
        counted = terms if init == "init" else terms[:, 1:]
        ctx.check(out, oracle.reduce(op, counted, axis=1, keepdims=True))
