"""SYCL's group algorithms, on work-groups and sub-groups."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from collectives import (
    ALGORITHMS,
    WIDTHS,
    Collective,
    Shape,
    around,
    ask_layouts,
    check_sequence,
    nearest,
    work_groups,
)
from sycl_e2e import Context, inputs, oracle, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import OPS, DType, Op
from tiers import TYPES, bool_arithmetic, in_turn, legal, one_of

SOURCE = "kernels/group.cpp"
AXES: dict[str, Any] = {
    "algorithm": ALGORITHMS,
    "op": OPS,
    "dtype": TYPES,
    "init": ("plain", "init"),
}
DIMS = (1, 2, 3)
BOOL_SAMPLE = (t.PLUS, t.BIT_AND)
one_algorithm = one_of(ALGORITHMS, lambda p: (0, p.algorithm))
# More dimensions and wider sub-groups compile up to five times as slowly, so get fewer turns.
TURNS = {
    "work_group": (1, 2, 1, 3, 1),
    "sub_group": WIDTHS,
    "joint_work_group": (1, 2, 1, 3, 1),
    "joint_sub_group": (4, 8, 16, 4, 32, 4, 8, 4, 64, 8, 4),
}
CHOICES: dict[str, list[tuple[str, int]]] = {
    name: list(product(AXES["init"], values)) for name, values in TURNS.items()
}


@dataclass(frozen=True)
class Near:
    """Whichever sub-group width of the device is nearest to `wanted`."""

    wanted: int

    def __str__(self) -> str:
        return f"near={self.wanted}"


def eligible(name: str, p: Any) -> bool:
    """Whether the default tier has this algorithm, operator and type."""
    if bool_arithmetic(p):
        return (name, p.algorithm) == ("work_group", "reduce") and p.op in BOOL_SAMPLE
    if p.dtype is t.BOOL:
        return name != "joint_work_group" or p.algorithm == "reduce"
    # The dearest kernels take one algorithm for each operator and type.
    return name != "joint_sub_group" or not one_algorithm(p)


def turn(name: str, p: Any) -> tuple[str, int]:
    """The `init` and the dimensions or width that the default tier takes for it."""
    return in_turn(CHOICES[name], p, len(name) + 4 * ALGORITHMS.index(p.algorithm))


def kernel(name: str, p: Any, shape: object) -> str:
    op, init = f"{p.op.cpp}<{p.dtype.cpp}>", int(p.init == "init")
    return f"{name}<{p.algorithm}, {op}, {init}, {shape}, {p.dtype.cpp}>"


def on_work_groups(name: str) -> Callable[[Any], object]:
    return test(
        SOURCE,
        lambda p: kernel(name, p, p.dims),
        axes={**AXES, "dims": DIMS},
        where=legal,
        tags=lambda p: (
            ["exhaustive"] * (not eligible(name, p) or turn(name, p) != (p.init, p.dims))
        ),
    )


def on_sub_groups(name: str) -> Callable[[Any], object]:
    """The default tier's cases take the nearest width that the device has, so none is lost."""

    def kernels(p: Any) -> list[str]:
        width = -p.width.wanted if isinstance(p.width, Near) else p.width
        return [kernel(name, p, width), f"layout<{width}>"]

    def exists(p: Any) -> bool:
        if not legal(p):
            return False
        if isinstance(p.width, Near):
            return turn(name, p) == (p.init, p.width.wanted) and eligible(name, p)
        return True

    return test(
        SOURCE,
        kernels,
        axes={**AXES, "width": (*WIDTHS, *map(Near, WIDTHS))},
        where=exists,
        tags=lambda p: [] if isinstance(p.width, Near) else ["exhaustive"],
        requires=lambda p: [] if isinstance(p.width, Near) else [f"sg-{p.width}"],
    )


def sub_groups(ctx: Context, width: int | Near) -> tuple[list[Shape], dict[str, Any]]:
    """The work-groups to try, and what a `Collective` must know of their sub-groups."""
    size = nearest(ctx, width.wanted) if isinstance(width, Near) else width
    if ctx.max_work_group_size < size:  # as for the widest size of a CPU, under a sanitizer
        ctx.unsupported(f"this kernel's work-groups cannot hold a sub-group of {size}")
    shapes = around(size, ctx.max_work_group_size)
    return shapes, {"width": size, "layouts": ask_layouts(ctx, shapes, size, kernel=1)}


@on_work_groups("work_group")
def work_group(ctx: Context, algorithm: str, op: Op, dtype: DType, init: str, dims: int) -> None:
    shapes = work_groups(dims, ctx.max_work_group_size)
    Collective(algorithm, op, dtype, init == "init").over_group(ctx, shapes)


@on_sub_groups("sub_group")
def sub_group(
    ctx: Context, algorithm: str, op: Op, dtype: DType, init: str, width: int | Near
) -> None:
    shapes, division = sub_groups(ctx, width)
    Collective(algorithm, op, dtype, init == "init", **division).over_group(ctx, shapes)


@on_work_groups("joint_work_group")
def joint_work_group(
    ctx: Context, algorithm: str, op: Op, dtype: DType, init: str, dims: int
) -> None:
    shapes = work_groups(dims, ctx.max_work_group_size)
    Collective(algorithm, op, dtype, init == "init").joint(ctx, shapes)


@on_sub_groups("joint_sub_group")
def joint_sub_group(
    ctx: Context, algorithm: str, op: Op, dtype: DType, init: str, width: int | Near
) -> None:
    shapes, division = sub_groups(ctx, width)
    Collective(algorithm, op, dtype, init == "init", **division).joint(ctx, shapes)


WIDER = {
    t.UINT8: t.UINT32,
    t.UINT16: t.UINT64,
    t.UINT32: t.UINT64,
    t.INT16: t.INT64,
    t.HALF: t.FLOAT,
    t.FLOAT: t.DOUBLE,
}


@test(
    SOURCE,
    lambda p: f"{p.form}<{p.algorithm}, sycl::plus<>, 1, 1, {WIDER[p.source].cpp}, {p.source.cpp}>",
    axes={"form": ("work_group", "joint_work_group"), "algorithm": ALGORITHMS, "source": WIDER},
    requires=lambda p: WIDER[p.source].aspect or (),
)
def wider_init(ctx: Context, form: str, algorithm: str, source: DType) -> None:
    """The initial value's type is the accumulator's, so these sums must not wrap or round early."""
    collective = Collective(algorithm, t.PLUS, WIDER[source], init=True, source=source)
    check = collective.over_group if form == "work_group" else collective.joint
    check(ctx, work_groups(1, min(ctx.max_work_group_size, 256)))


@test(
    SOURCE,
    lambda p: f"{p.group}_end<{p.algorithm}, {int(p.init == 'init')}>",
    axes={"group": ("work_group", "sub_group"), "algorithm": ALGORITHMS[1:], "init": AXES["init"]},
)
def end_of_scan(ctx: Context, group: str, algorithm: str, init: str) -> None:
    """Check the pointer that a joint scan returns. Half of the kernels pass a `multi_ptr`."""
    size = nearest(ctx, 8)
    for length in ctx.subcases(length=(0, 1, size - 1, size, size + 1, 5 * size + 3)):
        values = inputs.draw(ctx.rng, t.PLUS, t.INT32, length)
        out, ends = ctx.output(length, t.INT32), ctx.output(size, t.INT64)
        ctx.launch(ctx.input(values), out, ends, length, global_size=size, local_size=size)
        ctx.check(ends, np.full(size, length))
        ctx.check(out, oracle.scan(t.PLUS, values, exclusive=algorithm == "exclusive_scan"))


@test(
    SOURCE,
    "{form}<{op.cpp}<{dtype.cpp}>, {dtype.cpp}>",
    axes={
        "form": ("back_to_back", "in_a_loop"),
        "op": (t.PLUS, t.MAXIMUM),
        "dtype": (t.INT32, t.UINT64, *t.FLOATS),
    },
)
def sequence(ctx: Context, form: str, op: Op, dtype: DType) -> None:
    check_sequence(ctx, form, op, dtype)


@test(SOURCE, "layout<{width}>", axes={"width": WIDTHS}, requires="sg-{width}")
def sub_group_layout(ctx: Context, width: int) -> None:
    """Each item has one lane of one sub-group, and both are numbered from 0 without gaps."""
    for shape in ctx.subcases(size=around(width, ctx.max_work_group_size)):
        ask_layouts(ctx, [shape], width, kernel=0)


@test(SOURCE, "size_last<-4>")
def sub_group_size_last(ctx: Context) -> None:
    width = nearest(ctx, 4)
    ask_layouts(ctx, [(2 * width,)], width, kernel=0)
