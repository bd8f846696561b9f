from sycl_e2e import Context, inputs, oracle, test
from sycl_e2e.dtypes import FLOAT, HALF, INT32, PLUS, DType


@test("sum.cpp", "group_sum<{dtype.cpp}>", axes={"dtype": [INT32, HALF, FLOAT]})
def group_sum(ctx: Context, dtype: DType) -> None:
    for size, pattern in ctx.subcases(size=[1, 7, 256], pattern=inputs.patterns(PLUS, dtype)):
        values = inputs.draw(ctx.rng, PLUS, dtype, (4, size), pattern)
        sums = ctx.output(4, dtype)
        ctx.launch(ctx.input(values), sums, global_size=4 * size, local_size=size)
        ctx.check(sums, oracle.reduce(PLUS, values))
