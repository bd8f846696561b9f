"""Failures for `shrink`."""

import numpy as np

from sycl_e2e import inputs, oracle, test
from sycl_e2e.dtypes import FLOAT, PLUS


@test("sum.cpp", "sum<float>", options=["-DLEFT_OUT=2"])
def lost_term(ctx):
    for size in ctx.subcases(size=[200, 1, 5, 64]):
        values = inputs.draw(ctx.rng, PLUS, FLOAT, (16, size))
        sums = ctx.output(16, FLOAT)
        ctx.launch(ctx.input(values), sums, global_size=16 * size, local_size=size)
        ctx.check(sums, oracle.reduce(PLUS, values))


@test("rare.cl", "twice", options=["-cl-std=CL2.0"])
def rare(ctx):
    values = ctx.rng.integers(5, 1000, 500).astype(np.float32)
    out = ctx.output(500, np.float32)
    ctx.launch(ctx.input(values), out, global_size=500, local_size=500)
    ctx.check(out, 2 * values)


@test("rare.cl", "twice", options=["-cl-std=CL2.0"])
def worked_out(ctx):
    out = ctx.output(2, np.float32)
    ctx.launch(ctx.input(np.ones(2, np.float32)), out, global_size=2, local_size=2)
    ctx.check(out.read().cumsum(), np.array([2, 5], np.float32))
