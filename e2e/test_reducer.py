"""The interface of `sycl::reducer`, in kernels that have names. It needs --compiler."""

from collections.abc import Callable
from typing import Any

import numpy as np

from composites import Element, marray, scalar, struct, vec
from sycl_e2e import Context, inputs, oracle, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import Op
from tiers import HOST_OPTIONS

ITEMS = (7, 91, 7007)  # in work-groups of 7
SLOTS = 5
# For each way to use a reducer: its name in reducer.cpp, and the operators and types that try it.
USES = {
    "combine": ("Combine", [(t.MINIMUM, scalar(t.INT32)), (t.PLUS, marray(t.FLOAT, 3))]),
    "plus_assign": (
        "PlusAssign",
        [(t.PLUS, one) for one in (scalar(t.DOUBLE), vec(t.INT32, 4), scalar(t.COMPLEX64))],
    ),
    "times_assign": ("TimesAssign", [(t.MULTIPLIES, scalar(t.FLOAT))]),
    "and_assign": ("AndAssign", [(t.BIT_AND, scalar(t.UINT32))]),
    "or_assign": ("OrAssign", [(t.BIT_OR, scalar(t.UINT16))]),
    "xor_assign": ("XorAssign", [(t.BIT_XOR, scalar(t.UINT64))]),
    "identity": ("FromIdentity", [(t.MAXIMUM, scalar(t.FLOAT)), (t.BIT_AND, scalar(t.UINT8))]),
    "custom": ("Combine", [(t.MAXIMUM, struct(t.INT16, 3))]),
}
TYPES = dict.fromkeys(element for _, pairs in USES.values() for _, element in pairs)


def reducer_test(host: str | Callable[[Any], str], **more: Any) -> Callable[[Any], Any]:
    tags = ("reduction", "concurrency")
    return test("kernels/reducer.cpp", host=host, options=HOST_OPTIONS, tags=tags, **more)


def use_function(p: Any) -> str:
    """Name the host function. The operator is transparent, such as `plus<>`."""
    op = f"Custom<{p.op.cpp}<>>" if p.use == "custom" else f"{p.op.cpp}<>"
    return f"use<{USES[p.use][0]}, {op}, {p.type.cpp}>"


@reducer_test(
    use_function,
    axes={"use": USES, "op": t.OPS, "type": TYPES},
    where=lambda p: (p.op, p.type) in USES[p.use][1],
    requires=lambda p: p.type.needs,
)
def reducer(ctx: Context, use: str, op: Op, type: Element) -> None:
    """Check a call or an operator of the reducer, which is chained where SYCL allows that."""
    for items, pattern in ctx.subcases(items=ITEMS, pattern=inputs.patterns(op, type.dtype)):
        for turn in range(3):
            shape = (1 + 2 * items, type.count)
            terms = inputs.draw(ctx.rng, op, type.dtype, shape, pattern, axis=0, first_row=turn)
            out = ctx.inout(terms[0])
            ctx.call(ctx.input(terms[1:]), items, out)
            ctx.check(out, oracle.reduce(op, terms, axis=0, atomic=True))


@reducer_test(
    lambda p: f"use<{p.form.title()}Increment, sycl::plus<int>, int>",
    axes={"form": ("pre", "post")},
)
def increment(ctx: Context, form: str) -> None:
    for items in ctx.subcases(items=ITEMS):
        counts = ctx.rng.integers(0, 4, 1 + 2 * items, np.int32)
        out = ctx.inout(counts[:1])
        ctx.call(ctx.input(counts[1:]), items, out)
        ctx.check(out, oracle.reduce(t.PLUS, counts, keepdims=True))


@reducer_test("histogram<unsigned>")
def subscript(ctx: Context) -> None:
    for items in ctx.subcases(items=ITEMS):
        values = ctx.rng.integers(0, 1000, items, np.uint32)
        before = ctx.rng.integers(1, 1000, SLOTS, np.uint32)
        out = ctx.inout(before)
        ctx.call(ctx.input(values), items, out)
        ctx.check(out, before + np.bincount(values % SLOTS, minlength=SLOTS))


@reducer_test("two_buffers<int>")
def two_buffers(ctx: Context) -> None:
    for items in ctx.subcases(items=ITEMS):
        terms = inputs.draw(ctx.rng, t.PLUS, t.INT32, 1 + items)
        out = ctx.inout(terms[[0, 0]])
        ctx.call(ctx.input(terms[1:]), items, out)
        total, most = out.read()
        ctx.check(total, oracle.reduce(t.PLUS, terms))
        ctx.check(most, oracle.reduce(t.MAXIMUM, terms))
