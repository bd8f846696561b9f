import numpy as np

from sycl_e2e import Context, oracle, test

SIDE, GROUPS, K = 4, 32, 2048


@test("racy.cpp", "stream_k", tags="concurrency")
def one_tile(ctx: Context) -> None:
    a, b = (ctx.rng.integers(1, 9, shape).astype(np.float32) for shape in ((SIDE, K), (K, SIDE)))
    c = ctx.output((SIDE, SIDE), np.float32)
    flags = ctx.inout(np.zeros(GROUPS + 1, np.uint32))
    partials = ctx.scratch((GROUPS, SIDE, SIDE), np.float32)
    spin_limit = 2**32 if "cpu" in ctx.features else 2**23  # some seconds
    ctx.launch(
        *(ctx.input(a), ctx.input(b), c, K, flags, partials, spin_limit),
        global_size=GROUPS * SIDE * SIDE,
        local_size=SIDE * SIDE,
    )
    ctx.check(c, oracle.matmul(a, b))
