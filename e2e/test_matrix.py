"""`joint_matrix` on a device's matrix units, and a Stream-K GEMM that is built on it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from features import DEVICE_ATOMICS
from stream_k import STRATEGIES, StreamK, Tile
from sycl_e2e import Context, oracle, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import DType
from sycl_e2e.oracle import Array, Expected

SOURCE = "kernels/matrix.cpp"
SIDE, LANES = 16, 32
TILE_SIDE = 2 * SIDE
TILE = Tile(items=4 * LANES, words=TILE_SIDE**2, alignment=8)  # a load needs 32-byte alignment


@dataclass(frozen=True)
class Format:
    """The types of a product, as in kernels/matrix.cpp."""

    name: str
    feature: str
    stored: DType
    sum: DType = t.FLOAT

    def __str__(self) -> str:
        return self.name

    @property
    def arguments(self) -> str:
        return f"{self.stored.cpp}, {self.sum.cpp}"

    @property
    def patterns(self) -> tuple[str, ...]:
        return ("exact",) if self.sum is t.INT32 else ("exact", "full")

    def draw(self, ctx: Context, shape: tuple[int, int], pattern: str) -> Array:
        """Return factors with no zero, so that every product counts."""
        if pattern == "full":
            return (0.5 + ctx.rng.random(shape)).astype(self.stored.numpy)
        most = 127 if self.sum is t.INT32 else 30
        values: Array = ctx.rng.integers(1, most + 1, shape) * ctx.rng.choice((-1, 1), shape)
        return values.astype(self.stored.numpy)

    def expect(self, a: Array, b: Array, **scaling: Any) -> Expected:
        if self.name == "tf32":
            return oracle.matmul(a, b, factors=t.TF32, **scaling)
        return oracle.matmul(a.astype(self.sum.numpy), b.astype(self.sum.numpy), **scaling)


FORMATS = (
    Format("half", "matrix-fp16-16x16x16", t.HALF),
    Format("bfloat16", "matrix-bf16-16x16x16", t.BFLOAT16),
    Format("tf32", "matrix-tf32-16x16x8", t.FLOAT),
    Format("int8", "matrix-sint8-16x16x16", t.INT8, t.INT32),
)


@test(
    SOURCE,
    lambda p: f"product<{p.format.name.title()}, mx::layout::{p.layout}, {p.format.arguments}>",
    axes={"format": FORMATS, "layout": ("row_major", "col_major")},
    requires=lambda p: [p.format.feature, f"sg-{LANES}"],
)
def joint_matrix(ctx: Context, format: Format, layout: str) -> None:
    """Check load, multiply-add, apply and store, as 2 * (a @ b + c)."""

    def in_memory(matrix: Array) -> Array:
        return matrix if layout == "row_major" else matrix.T

    shapes = ((16, 16, 16), (48, 32, 16), (32, 80, 208))
    for (m, n, k), pattern in ctx.subcases(size=shapes, pattern=format.patterns):
        a, b = format.draw(ctx, (m, k), pattern), format.draw(ctx, (k, n), pattern)
        c = format.draw(ctx, (m, n), pattern).astype(format.sum.numpy)
        d = ctx.output(in_memory(c).shape, format.sum)
        ctx.launch(
            *(ctx.input(in_memory(matrix)) for matrix in (a, b, c)),
            *(d, *map(np.int32, (m, n, k))),
            global_size=m * n // SIDE**2 * LANES,
            local_size=LANES,
        )
        ctx.check(in_memory(d.read()), format.expect(a, b, alpha=2, beta=2, c=c))


def stream_k_kernels(p: Any) -> list[str]:
    gemm = f"stream_k<{p.strategy}, {p.format.name.title()}, {p.format.arguments}>"
    return [gemm, f"clear<{p.format.sum.cpp}>"]


@test(
    SOURCE,
    stream_k_kernels,
    axes={"strategy": STRATEGIES, "format": FORMATS, "tiles": ((1, 1), (3, 2))},
    requires=lambda p: [p.format.feature, f"sg-{LANES}", *DEVICE_ATOMICS],
    tags="concurrency",
)
def stream_k(ctx: Context, strategy: str, format: Format, tiles: tuple[int, int]) -> None:
    """Launch twice on one workspace. Each group has at least one step of K."""
    m, n = tiles[0] * TILE_SIDE, tiles[1] * TILE_SIDE
    for groups, pattern in ctx.subcases(groups=(1, 2, 3, 7, 32, 33, 150), pattern=format.patterns):
        k = SIDE * (groups + groups // 2 + 1)
        if pattern == "full" and groups > 7:
            continue  # the error bound of a longer sum would hide a lost product
        launcher = StreamK(ctx, strategy, groups, TILE)
        for _ in ("fresh", "used"):
            a, b = format.draw(ctx, (m, k), pattern), format.draw(ctx, (k, n), pattern)
            c = ctx.output((m, n), format.sum)
            launcher.multiply(ctx.input(a), ctx.input(b), c)
            launcher.check(c, format.expect(a, b))
        launcher.check_flags()
