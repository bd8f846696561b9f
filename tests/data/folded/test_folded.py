import numpy as np

from sycl_e2e import test


@test("folded.cpp", "folded")
def folded(ctx):
    x = ctx.output(1, np.int32)
    ctx.launch(x, global_size=1, local_size=1)
    ctx.check(x, np.zeros(1, np.int32))
