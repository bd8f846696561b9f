"""OpenCL C's work-group and sub-group functions."""

from typing import Any

from collectives import ALGORITHMS, WIDTHS, Collective, around, check_sequence, work_groups
from features import WORK_GROUP_FUNCTIONS
from sycl_e2e import Context, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import DType, Op

NAMES = dict(zip(ALGORITHMS, ("reduce", "scan_inclusive", "scan_exclusive"), strict=True))
AXES: dict[str, Any] = {
    "algorithm": ALGORITHMS,
    "op": (t.PLUS, t.MINIMUM, t.MAXIMUM),
    "dtype": (t.INT32, t.UINT32, t.INT64, t.UINT64, *t.FLOATS),
}


def kernel(p: Any, scope: str, more: str) -> str:
    return f"collective T={p.dtype.cl} CALL={scope}_{NAMES[p.algorithm]}_{p.op.cl} {more}"


@test(
    "kernels/group.cl",
    lambda p: kernel(p, "work_group", "DIMS=1"),
    axes=AXES,
    requires=WORK_GROUP_FUNCTIONS,
)
def work_group(ctx: Context, algorithm: str, op: Op, dtype: DType) -> None:
    Collective(algorithm, op, dtype).over_group(ctx, work_groups(1, ctx.max_work_group_size))


@test(
    "kernels/group.cl",
    lambda p: kernel(p, "work_group", "DIMS=3"),
    axes=AXES,
    requires=WORK_GROUP_FUNCTIONS,
)
def multi_dimensional(ctx: Context, algorithm: str, op: Op, dtype: DType) -> None:
    shapes = [
        shape for dims in (2, 3) for shape in work_groups(dims, ctx.max_work_group_size)[1::2]
    ]
    Collective(algorithm, op, dtype).over_group(ctx, shapes)


@test(
    "kernels/group.cl",
    lambda p: kernel(p, "sub_group", f"DIMS=1 WIDTH={p.width}"),
    axes={**AXES, "dtype": (*t.INTEGERS, *t.FLOATS), "width": WIDTHS},
    requires=lambda p: [
        f"sg-{p.width}",
        "__opencl_c_subgroups",
        "cl_intel_required_subgroup_size",
        *["cl_khr_subgroup_extended_types"] * (p.dtype not in AXES["dtype"]),
    ],
    tags=lambda p: ["exhaustive"] * (p.dtype not in AXES["dtype"] and p.width in (4, 64)),
)
def sub_group(ctx: Context, algorithm: str, op: Op, dtype: DType, width: int) -> None:
    shapes = around(width, ctx.max_work_group_size)
    Collective(algorithm, op, dtype, width=width).over_group(ctx, shapes)


@test(
    "kernels/sequences.cl",
    lambda p: f"sequence T={p.dtype.cl} OP=_{p.op.cl} LOOP={int(p.form == 'in_a_loop')}",
    axes={"form": ("back_to_back", "in_a_loop"), "op": (t.PLUS, t.MAXIMUM), "dtype": AXES["dtype"]},
    requires=WORK_GROUP_FUNCTIONS,
)
def sequence(ctx: Context, form: str, op: Op, dtype: DType) -> None:
    check_sequence(ctx, form, op, dtype)
