"""One case for each way to end, between cases that pass."""

import os

import numpy as np

from sycl_e2e import oracle, test
from sycl_e2e.dtypes import PLUS

FAULTS = {
    "first": 0,
    "wrong": 1,
    "segfault": 2,
    "between": 0,
    "hang": 3,
    "uncompilable": 4,
    "abort": 0,
    "unsupported": 0,
    "known": 1,
    "last": 0,
}


@test(
    "faults.cl",
    lambda p: f"sum FAULT={FAULTS[p.fault]}",
    axes={"fault": FAULTS},
    requires=lambda p: ["sg-3"] * (p.fault == "unsupported"),
)
def group_sum(ctx, fault):
    for size in ctx.subcases(size=[4, 7]):
        values = ctx.rng.integers(1, 100, (2, size), dtype=np.int32)
        out = ctx.output(values.shape, np.int32)
        ctx.launch(ctx.input(values), out, 0, global_size=2 * size, local_size=size)
        if fault == "abort":
            os.abort()
        ctx.check(out, oracle.reduce(PLUS, values)[:, None])
