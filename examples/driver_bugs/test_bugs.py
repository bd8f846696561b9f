"""Minimal reproducers: see docs/reference/driver-bugs.md."""

import numpy as np

from sycl_e2e import Context, test

BUGS = {
    "intel_partial_multiplies": ("sub_group_reduce<sycl::multiplies<int>>", [30, 30, 30]),
    "intel_logical_scan": ("scan_of_bool<sycl::logical_and<bool>>", [1, 1, 1]),
    "dpcpp_bool_arithmetic": ("scan_of_bool<sycl::bit_and<bool>>", [1, 1, 1]),
    "dpcpp_local_memory": ("local_memory<int>", [2, 3, 5]),
    "pocl_multiplies": ("sub_group_reduce<sycl::multiplies<int>>", [30, 30, 30]),
    "pocl_partial_sub_group": ("sub_group_reduce<sycl::minimum<int>>", [2, 2, 2]),
}
# For each kernel: the size of its one work-group, and the buffer before and after.
OPENCL_BUGS = {
    "intel_wide_broadcast": (32, range(32), [0] * 32),
    "intel_divergent_loop": (
        8,
        [1, 2, 3, 4] * 2 + [0] * 16,
        [1, 1, 1, 4] * 2 + [0, 1, 1, 0] * 2 + [0, 0, 1, 0] * 2,
    ),
    "pocl_divergent_break": (2, [0, 0], [4, 1]),
    "pocl_sub_group_branch": (8, range(1, 9), [1, 2, 3, 4, 26, 26, 26, 26]),
}


@test("sycl.cpp", lambda p: BUGS[p.name][0], axes={"name": BUGS})
def bug(ctx: Context, name: str) -> None:
    x = ctx.inout(np.array([2, 3, 5], np.int32))
    local = [ctx.local(3, np.int32)] if name == "dpcpp_local_memory" else []
    ctx.launch(x, *local, global_size=3, local_size=3)
    ctx.check(x, np.array(BUGS[name][1]))


@test("opencl.cl", "{name}", axes={"name": OPENCL_BUGS})
def opencl(ctx: Context, name: str) -> None:
    size, before, after = OPENCL_BUGS[name]
    x = ctx.inout(np.array(before, np.uint32))
    ctx.launch(x, global_size=size, local_size=size)
    ctx.check(x, np.array(after))


@test("sycl.cpp", "width_ignored", requires="sg-8")
def intel_width_ignored(ctx: Context) -> None:
    x = ctx.output(8, np.uint32)
    ctx.launch(x, global_size=8, local_size=8)
    ctx.check(x, np.full(8, 8))


@test("sycl.cpp", "static_local_memory", tags="concurrency")
def pocl_static_local_memory(ctx: Context) -> None:
    x = ctx.output(4096, np.int32)
    ctx.launch(x, global_size=4096, local_size=1)
    ctx.check(x, np.arange(4096))


@test("sycl.cpp", "{name}<long>", axes={"name": ("struct_by_value", "compare_and_swap")})
def cuda(ctx: Context, name: str) -> None:
    x = ctx.inout(np.array([2], np.int64))
    number = [np.void(np.int64(7).tobytes())] if name == "struct_by_value" else []
    ctx.launch(x, *number, global_size=1, local_size=1)
    ctx.check(x, np.array([7]))


@test("sycl.cpp", "second_property<4>", requires="sg-4")
def icpx_second_property(ctx: Context) -> None:
    x = ctx.output(1, np.int32)
    ctx.launch(x, global_size=1, local_size=1)
    ctx.check(x, np.array([4]))


# For each: the kernel, and the buffer before and after.
NON_UNIFORM_BUGS = {
    "wide_sum": ("sum<long>", np.array([2**40, 1]), [2**40 + 1] * 2),
    "float_sum": ("sum<double>", np.array([1.0, 2.0]), [3, 3]),
    "identity": ("exclusive_maximum<long>", np.array([5, 6]), [-(2**63), 5]),
    "logical_scan": ("exclusive_or<bool>", np.array([True, False]), [False, True]),
    "broadcast": ("broadcast<double>", np.array([0.5, 7]), [0.5, 0.5]),
}


@test(
    "non_uniform.cpp",
    lambda p: NON_UNIFORM_BUGS[p.name][0],
    axes={"name": NON_UNIFORM_BUGS},
    requires="cuda",
)
def cuda_chunk(ctx: Context, name: str) -> None:
    _, before, after = NON_UNIFORM_BUGS[name]
    x = ctx.inout(before)
    ctx.launch(x, global_size=2, local_size=2)
    ctx.check(x, np.array(after))


@test(
    "complex.cpp",
    "{name}<std::complex<float>>",
    axes={"name": ["dpcpp_complex_product", "cuda_complex_product"]},
)
def complex_numbers(ctx: Context, name: str) -> None:
    x = ctx.inout(np.array([2j, 3], np.complex64))
    ctx.launch(x, global_size=2, local_size=2)
    ctx.check(x, np.array([6j, 6j]))


@test("non_uniform.cpp", "sum<int>", options="-O0")
def intel_unoptimised_chunk(ctx: Context) -> None:
    x = ctx.inout(np.array([1, 2, 10, 20], np.int32))
    ctx.launch(x, global_size=4, local_size=4)
    ctx.check(x, np.array([3, 3, 30, 30]))
