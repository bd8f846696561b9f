import sys

from sycl_e2e import Context, inputs, oracle, test
from sycl_e2e.dtypes import FLOAT, PLUS, DType

# `pip install onedpl-devel` puts the headers here. So does another release of SYCL, hence "after".
OPTIONS = ["-idirafter", f"{sys.prefix}/include", "-DONEDPL_USE_TBB_BACKEND=0"]


@test(
    "algorithms.cpp",
    host=["sum<{dtype.cpp}>", "scans<{dtype.cpp}>"],
    axes={"dtype": [FLOAT]},
    options=OPTIONS,
)
def reduce_and_scan(ctx: Context, dtype: DType) -> None:
    for count, pattern in ctx.subcases(count=[0, 1, 1000, 100_003], pattern=["exact", "full"]):
        terms = inputs.draw(ctx.rng, PLUS, dtype, count + 1, pattern)
        init, values = terms[0], terms[1:]
        source, total = ctx.input(values), ctx.output(1, dtype)
        ctx.call(source, count, init, total)
        ctx.check(total, oracle.reduce(PLUS, values, init=init))

        inclusive, exclusive = ctx.output(count, dtype), ctx.output(count, dtype)
        ctx.call(source, count, init, inclusive, exclusive, function=1)
        ctx.check(inclusive, oracle.scan(PLUS, values))
        ctx.check(exclusive, oracle.scan(PLUS, values, init=init, exclusive=True))
