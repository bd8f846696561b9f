"""Stream-K GEMM, whose partial tiles are reduced across work-groups."""

import math

import numpy as np

from sycl_e2e import Context, oracle, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import DType
from sycl_e2e.oracle import Array

TILE_M, TILE_N = 4, 8
TILE = TILE_M * TILE_N
# A flag is 4 bytes, so 32 groups fill exactly 128. K leaves every remainder of a step of 4.
GROUPS_AND_K = {
    "groups=1,k=7": (1, 7),
    "groups=2,k=16": (2, 16),
    "groups=3,k=13": (3, 13),
    "groups=7,k=30": (7, 30),
    "groups=31,k=127": (31, 127),
    "groups=32,k=128": (32, 128),
    "groups=33,k=133": (33, 133),
    "groups=60,k=250": (60, 250),
}


def matrix(ctx: Context, shape: tuple[int, int], dtype: DType, pattern: str) -> Array:
    if pattern == "full":
        return (0.5 + ctx.rng.random(shape)).astype(dtype.numpy)
    # No zeros, so that every product counts; small enough for every partial sum to be exact.
    most = {"bfloat16": 1, "half": 2}.get(dtype.name, 200)
    values: Array = ctx.rng.integers(1, most + 1, shape) * ctx.rng.choice((-1, 1), shape)
    return values.astype(dtype.numpy)


@test(
    "kernels/stream_k.cpp",
    lambda p: [f"stream_k<{p.strategy}, {p.dtype.cpp}>", f"clear<{p.dtype.cpp}>"],
    axes={
        "strategy": ("atomic", "linear", "tree"),
        "dtype": (t.HALF, t.BFLOAT16, t.FLOAT, t.DOUBLE),
        "tiles": ((1, 1), (4, 1), (3, 7)),
    },
    requires=lambda p: ["atomic64"] * (p.strategy == "atomic" and p.dtype is t.DOUBLE),
    tags="concurrency",
)
def gemm(ctx: Context, strategy: str, dtype: DType, tiles: tuple[int, int]) -> None:
    m, n = tiles[0] * TILE_M, tiles[1] * TILE_N
    for split, pattern in ctx.subcases(split=GROUPS_AND_K, pattern=("exact", "full")):
        groups, k = GROUPS_AND_K[split]
        if pattern == "full" and dtype.numpy.itemsize == 2 and k > 30:
            continue  # the error bound of a longer 16-bit sum would tell nothing
        flags = math.ceil(groups / 2) * 2
        words = np.full(flags + groups * TILE * 2, 0x7B7B7B7B, np.uint32)
        words[:flags] = 0
        workspace, control = ctx.inout(words), ctx.inout(np.zeros(2, np.uint32))
        problem = np.void(np.array([m, n, k], np.int32).tobytes())
        for _ in ("fresh", "used"):  # the second launch finds the workspace as the first left it
            a, b = matrix(ctx, (m, k), dtype, pattern), matrix(ctx, (k, n), dtype, pattern)
            c = ctx.output((m, n), dtype)
            if strategy == "atomic":
                ctx.launch(c, global_size=m * n, local_size=TILE, kernel=1)
            ctx.launch(
                *(ctx.input(a), ctx.input(b), c, problem, workspace, control),
                global_size=groups * TILE,
                local_size=TILE,
            )
            assert not control.read()[1], "a group gave up waiting for an earlier one"
            ctx.check(c, oracle.matmul(a, b))
        ctx.check(workspace.read()[:flags], np.zeros(flags, np.uint32))
