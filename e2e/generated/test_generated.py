"""Kernels that are composed from the seed: see docs/reference/generated-kernels.md."""

import numpy as np

from program import draw
from sycl_e2e import Context, test

PROGRAMS = 25  # in one build
WIDTHS = (4, 8, 16, 32, 64)
# What drivers are known to get wrong has cases of its own, so that it hides nothing else.
SUB_GROUPS = ("whole", "partial")
OPENCL_FEATURES = (
    "__opencl_c_work_group_collective_functions",
    "__opencl_c_subgroups",
    "cl_intel_required_subgroup_size",
    "cl_khr_subgroup_shuffle",
)


@test(
    "../kernels/generated.cpp",
    "place_by_sub_group",
    axes={"sub_groups": SUB_GROUPS, "ops": ("core", "all")},
    requires="atomic-scope-device",
    tags="generated",
)
def sycl(ctx: Context, sub_groups: str, ops: str) -> None:
    explore(ctx, "sycl", sub_groups, ops)


@test(
    "../kernels/generated.cl",
    "place_by_sub_group",
    axes={"sub_groups": SUB_GROUPS},
    requires=OPENCL_FEATURES,
    tags="generated",
)
def opencl(ctx: Context, sub_groups: str) -> None:
    explore(ctx, "opencl", sub_groups, "core")


def explore(ctx: Context, language: str, sub_groups: str, ops: str) -> None:
    widths, most = [w for w in WIDTHS if f"sg-{w}" in ctx.features], ctx.max_work_group_size
    if not widths:
        ctx.unsupported(f"the device has none of the sub-group sizes {WIDTHS}")
    size = min(most, 128)
    places = ctx.output(size, np.uint32)
    ctx.launch(places, global_size=size, local_size=size)
    if (places.read() != np.arange(size)).any():
        ctx.unsupported("the model needs sub-groups of consecutive work-items")
    for program in ctx.generated(
        PROGRAMS, lambda rng: draw(rng, language, widths, most, sub_groups, ops)
    ):
        program.check(ctx)
