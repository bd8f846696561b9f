import numpy as np

from sycl_e2e import test

KERNELS = ["read_past_the_end", "race", "sound"]


def copy(ctx):
    values = np.arange(8, dtype=np.int32)
    out = ctx.output(8, np.int32)
    ctx.launch(ctx.input(values), out, ctx.local(8, np.int32), global_size=8, local_size=8)
    ctx.check(out, values)


@test("lucky.cl", "{kernel}", axes={"kernel": KERNELS})
def opencl(ctx, kernel):
    copy(ctx)


@test("lucky.cpp", "{kernel}", axes={"kernel": ["two_writers", *KERNELS]})
def sycl(ctx, kernel):
    copy(ctx)
