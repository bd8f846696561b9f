"""SYCL's group algorithms, on work-groups and sub-groups."""

from collections.abc import Callable
from typing import Any

import numpy as np

from collectives import ALGORITHMS, WIDTHS, Collective, around, check_sequence, work_groups
from sycl_e2e import Context, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import OPS, DType, Op
from tiers import TYPES, bool_arithmetic, legal, one_of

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


def sampled(
    name: str, axis: str, values: tuple[int, ...], turns: tuple[int, ...]
) -> Callable[[Any], object]:
    """A test of the whole cross product, of which the default run takes `turns` in rotation."""
    in_turn = one_of(
        [(init, value) for init in AXES["init"] for value in turns],
        lambda p: (len(name) + 4 * ALGORITHMS.index(p.algorithm), (p.init, getattr(p, axis))),
    )

    def tags(p: Any) -> list[str]:
        if bool_arithmetic(p):
            eligible = (name, p.algorithm) == ("work_group", "reduce") and p.op in BOOL_SAMPLE
        elif p.dtype is t.BOOL:
            eligible = name != "joint_work_group" or p.algorithm == "reduce"
        else:  # the dearest kernels take one algorithm for each operator and type
            eligible = name != "joint_sub_group" or not one_algorithm(p)
        return in_turn(p) if eligible else ["exhaustive"]

    return test(
        SOURCE,
        lambda p: (
            f"{name}<{p.algorithm}, {p.op.cpp}<{p.dtype.cpp}>, {int(p.init == 'init')}, "
            f"{getattr(p, axis)}, {p.dtype.cpp}>"
        ),
        axes={**AXES, axis: values},
        where=legal,
        tags=tags,
        requires=["sg-{width}"] if axis == "width" else [],
    )


# More dimensions and wider sub-groups compile up to five times as slowly, so get fewer turns.
@sampled("work_group", "dims", DIMS, (1, 2, 1, 3, 1))
def work_group(ctx: Context, algorithm: str, op: Op, dtype: DType, init: str, dims: int) -> None:
    shapes = work_groups(dims, ctx.max_work_group_size)
    Collective(algorithm, op, dtype, init == "init").over_group(ctx, shapes)


@sampled("sub_group", "width", WIDTHS, WIDTHS)
def sub_group(ctx: Context, algorithm: str, op: Op, dtype: DType, init: str, width: int) -> None:
    shapes = around(width, ctx.max_work_group_size)
    Collective(algorithm, op, dtype, init == "init", width).over_group(ctx, shapes)


@sampled("joint_work_group", "dims", DIMS, (1, 2, 1, 3, 1))
def joint_work_group(
    ctx: Context, algorithm: str, op: Op, dtype: DType, init: str, dims: int
) -> None:
    shapes = work_groups(dims, ctx.max_work_group_size)
    Collective(algorithm, op, dtype, init == "init").joint(ctx, shapes)


@sampled("joint_sub_group", "width", WIDTHS, (4, 8, 16, 4, 32, 4, 8, 4, 64, 8, 4))
def joint_sub_group(
    ctx: Context, algorithm: str, op: Op, dtype: DType, init: str, width: int
) -> None:
    shapes = around(width, ctx.max_work_group_size)
    Collective(algorithm, op, dtype, init == "init", width).joint(ctx, shapes)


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
    """The other tests assume that sub-groups are consecutive items. SYCL leaves that open."""
    for (size,) in ctx.subcases(size=around(width, ctx.max_work_group_size)):
        groups, lanes = ctx.output((2, size), np.int32), ctx.output((2, size), np.int32)
        ctx.launch(groups, lanes, global_size=2 * size, local_size=size)
        ctx.check(groups, np.arange(size) // width)
        ctx.check(lanes, np.arange(size) % width)
