"""Stream-K GEMM, whose partial tiles are reduced across work-groups."""

import itertools
from typing import Any

from features import DEVICE_ATOMICS
from stream_k import STRATEGIES, StreamK, Tile
from sycl_e2e import Context, oracle, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import DType
from sycl_e2e.oracle import Array

SOURCE = "kernels/stream_k.cpp"
TILE_M, TILE_N = 4, 8
TILE = Tile(items=TILE_M * TILE_N, words=2 * TILE_M * TILE_N, alignment=2)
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


def kernels(p: Any) -> list[str]:
    return [f"stream_k<{p.strategy}, {p.dtype.cpp}>", f"clear<{p.dtype.cpp}>"]


def needs(p: Any) -> list[str]:
    return [*DEVICE_ATOMICS, *["atomic64"] * (p.strategy == "atomic" and p.dtype is t.DOUBLE)]


@test(
    SOURCE,
    kernels,
    axes={
        "strategy": STRATEGIES,
        "dtype": (t.HALF, t.BFLOAT16, t.FLOAT, t.DOUBLE),
        "tiles": ((1, 1), (4, 1), (3, 7)),
    },
    requires=needs,
    tags="concurrency",
)
def gemm(ctx: Context, strategy: str, dtype: DType, tiles: tuple[int, int]) -> None:
    m, n = tiles[0] * TILE_M, tiles[1] * TILE_N
    for split, pattern in ctx.subcases(split=GROUPS_AND_K, pattern=("exact", "full")):
        groups, k = GROUPS_AND_K[split]
        if pattern == "full" and dtype.numpy.itemsize == 2 and k > 30:
            continue  # the error bound of a longer 16-bit sum would tell nothing
        stream_k = StreamK(ctx, strategy, groups, TILE)
        for _ in ("fresh", "used"):
            a, b = matrix(ctx, (m, k), dtype, pattern), matrix(ctx, (k, n), dtype, pattern)
            c = ctx.output((m, n), dtype)
            stream_k.multiply(ctx.input(a), ctx.input(b), c)
            stream_k.check(c, oracle.matmul(a, b))
        stream_k.check_flags()


@test(
    SOURCE,
    kernels,
    axes={"strategy": STRATEGIES, "dtype": (t.FLOAT,)},
    requires=needs,
    tags=("huge", "concurrency"),
)
def full_device(ctx: Context, strategy: str, dtype: DType) -> None:
    """100 launches back to back, each of more groups than a large GPU holds at once."""
    m, n, k = 19 * TILE_M, 13 * TILE_N, 85
    stream_k = StreamK(ctx, strategy, groups=5003, tile=TILE)
    # The inputs take turns, so that a partial result left by an earlier launch is a wrong one.
    pairs = [[matrix(ctx, shape, dtype, "exact") for shape in ((m, k), (k, n))] for _ in range(3)]
    problems = [(ctx.input(a), ctx.input(b), oracle.matmul(a, b)) for a, b in pairs]
    outputs = [ctx.output((m, n), dtype) for _ in range(100)]
    for c, (a, b, _) in zip(outputs, itertools.cycle(problems)):
        stream_k.multiply(a, b, c)
    for c, (_, _, expected) in zip(outputs, itertools.cycle(problems)):
        stream_k.check(c, expected)
    stream_k.check_flags()
