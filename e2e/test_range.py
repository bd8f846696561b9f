"""Reductions of a whole range, by the four strategies that SYCL runtimes use."""

import math
from typing import Any

import numpy as np

from features import DEVICE_ATOMICS
from sycl_e2e import Buffer, Context, inputs, oracle, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import OPS, DType, Op
from sycl_e2e.oracle import Array
from tiers import TYPES, bool_arithmetic, legal, one_of

SOURCE = "kernels/range.cpp"
STRATEGIES = ("atomic", "tree", "last_group", "multi_pass")
MEMORY = ("device", "shared", "host")
Shape = tuple[int, ...]
# The range and the work-group: empty, off by one, prime, past size squared and past 2^16.
LAYOUTS: dict[int, list[tuple[Shape, Shape]]] = {
    1: [((0,), (16,)), ((1,), (1,)), ((13,), (1,)), ((20,), (3,)), ((127,), (64,)), ((129,), (64,)),
        ((52,), (7,)), ((1009,), (10,)), ((4001,), (200,)), ((65_539,), (64,))],
    2: [((0, 3), (2, 2)), ((1, 1), (1, 1)), ((3, 5), (1, 1)), ((5, 13), (1, 3)), ((17, 3), (7, 1)),
        ((9, 31), (2, 5)), ((33, 65), (8, 8)), ((131, 503), (10, 20))],
    3: [((2, 0, 3), (1, 2, 2)), ((1, 1, 1), (1, 1, 1)), ((3, 2, 5), (1, 1, 1)),
        ((2, 7, 5), (1, 1, 3)), ((11, 3, 4), (7, 1, 1)), ((5, 9, 17), (1, 2, 5)),
        ((23, 41, 71), (4, 4, 4))],
}  # fmt: skip


def view(ctx: Context, extent: Shape, padded: Shape | None = None) -> Buffer:
    _, rows, pitch = (1, 1, *(padded or extent))[-3:]
    return ctx.input(np.array([*(1, 1, *extent)[-3:], rows * pitch, pitch, 1], np.int64))


def kernels(p: Any) -> list[str]:
    arguments = f"{p.op.cpp}<{p.dtype.cpp}>, {p.dtype.cpp}"
    name = "pass" if p.strategy == "multi_pass" else p.strategy
    dims = getattr(p, "dims", 1)
    second = {"atomic": [f"reset<{arguments}>"], "last_group": []}.get(
        name, [f"{name}<{arguments}, 1>"]
    )
    return [f"{name}<{arguments}, {dims}>", *second]


def possible(p: Any) -> bool:
    return legal(p) and (p.strategy != "atomic" or p.dtype.numpy.itemsize >= 4)


def needs(p: Any) -> list[str]:
    strategy = getattr(p, "strategy", "atomic")
    if strategy == "atomic":
        return [*DEVICE_ATOMICS, *["atomic64"] * (p.dtype.numpy.itemsize == 8)]
    return [*DEVICE_ATOMICS] if strategy == "last_group" else []


class Reduction:
    """One strategy on one layout. Its workspace lasts from launch to launch."""

    def __init__(
        self, ctx: Context, strategy: str, dtype: DType, extent: Shape, local: Shape
    ) -> None:
        self.ctx, self.strategy, self.dtype = ctx, strategy, dtype
        self.extent, self.local, self.size = extent, local, math.prod(local)
        # Two elements or more for each item, or a pass with groups of one would never shrink.
        groups = [
            min(max(1, math.ceil(n / size / 2)), 4096)
            for n, size in zip(extent, local, strict=True)
        ]
        self.groups = math.prod(groups)
        self.grid = [n * size for n, size in zip(groups, local, strict=True)]
        self.partials = ctx.scratch(self.groups, dtype)
        self.arrived = ctx.inout(np.zeros(1, np.uint32)) if strategy == "last_group" else None

    def run(self, source: Buffer, out: Buffer, keep: bool) -> None:
        ctx, first = self.ctx, (source, view(self.ctx, self.extent, source.shape))
        ranges: dict[str, Any] = {"global_size": self.grid, "local_size": self.local}
        if self.strategy == "atomic":
            if not keep:
                ctx.launch(out, global_size=1, local_size=1, kernel=1)
            ctx.launch(*first, out, **ranges)
        elif self.strategy == "last_group":
            ctx.launch(*first, out, np.bool_(keep), self.partials, self.arrived, **ranges)
        else:
            ctx.launch(*first, self.partials, np.False_, **ranges)
            partials, count = self.partials, self.groups
            while True:
                left = 1 if self.strategy == "tree" else math.ceil(count / (2 * self.size))
                target = out if left == 1 else ctx.scratch(left, self.dtype)
                ctx.launch(
                    *(partials, view(ctx, (count,)), target, np.bool_(keep and left == 1)),
                    global_size=left * self.size,
                    local_size=self.size,
                    kernel=1,
                )
                if left == 1:
                    break
                partials, count = target, left


def padded(ctx: Context, values: Array, extent: Shape) -> Array:
    """The values in their shape, with random bits after each row and plane."""
    if len(extent) == 1:
        return values
    shape = (extent[0], *(n + 2 for n in extent[1:]))
    memory = np.frombuffer(ctx.rng.bytes(math.prod(shape) * values.itemsize), np.uint8)
    memory = (memory % (2 if values.dtype.kind == "b" else 255)).view(values.dtype).reshape(shape)
    memory[tuple(map(slice, extent))] = values.reshape(extent)
    return memory


def check_layout(
    ctx: Context, reduction: Reduction, op: Op, pattern: str, turns: range, memory: int = 0
) -> None:
    """Every launch after the first finds the workspace used."""
    dtype, extent = reduction.dtype, reduction.extent
    rows = inputs.draw(
        ctx.rng, op, dtype, (len(turns), math.prod(extent) + 1), pattern, first_row=turns.start
    )
    for turn, terms in zip(turns, rows, strict=True):
        keep, kind = (turn + memory) % 2 == 0, MEMORY[(turn + memory) % 3]
        kind = kind if f"usm_{kind}_allocations" in ctx.features else "device"
        atomic = reduction.strategy == "atomic"
        kind_of_out = (
            "device" if atomic and f"usm_atomic_{kind}_allocations" not in ctx.features else kind
        )
        out = ctx.inout(terms[:1], kind_of_out) if keep else ctx.output(1, dtype, kind_of_out)
        reduction.run(ctx.input(padded(ctx, terms[1:], extent), kind), out, keep)
        ctx.check(out, oracle.reduce(op, terms if keep else terms[1:], atomic=atomic))


DEFAULT_TYPES = (t.BOOL, t.INT8, t.UINT32, t.INT64, t.HALF, t.FLOAT)
one_dims = one_of((1, 2, 3), lambda p: (STRATEGIES.index(p.strategy), p.dims))


def tags(p: Any) -> list[str]:
    """Every type is summed by default; the other operators take a few."""
    rare = bool_arithmetic(p) or (p.op is not t.PLUS and p.dtype not in DEFAULT_TYPES)
    return ["concurrency", *(["exhaustive"] if rare else one_dims(p))]


@test(
    SOURCE,
    kernels,
    axes={"strategy": STRATEGIES, "op": OPS, "dtype": TYPES, "dims": LAYOUTS},
    where=possible,
    requires=needs,
    tags=tags,
)
def whole_range(ctx: Context, strategy: str, op: Op, dtype: DType, dims: int) -> None:
    layouts = {
        n: local for n, local in LAYOUTS[dims] if math.prod(local) <= ctx.max_work_group_size
    }
    for extent, pattern in ctx.subcases(range=layouts, pattern=inputs.patterns(op, dtype)):
        reduction = Reduction(ctx, strategy, dtype, extent, layouts[extent])
        count, place = math.prod(extent), list(layouts).index(extent)
        cover = inputs.rows_needed(op, dtype, count + 1) if pattern == "exact" else 0
        # The four turns of the inputs are spread over the layouts, unless a sum needs more.
        turns = (
            range(cover) if cover > 4 and count < 5000 else range(place % 2 * 2, place % 2 * 2 + 2)
        )
        check_layout(ctx, reduction, op, pattern, turns, place // 2)


@test(
    SOURCE,
    kernels,
    axes={"strategy": STRATEGIES, "op": (t.PLUS,), "dtype": (t.UINT32, t.FLOAT)},
    requires=needs,
    tags="concurrency",
)
def millions(ctx: Context, strategy: str, op: Op, dtype: DType) -> None:
    reduction = Reduction(ctx, strategy, dtype, (2_000_003,), (min(256, ctx.max_work_group_size),))
    check_layout(ctx, reduction, op, "exact", range(1))


@test(
    SOURCE,
    "several<{dtype.cpp}>",
    axes={"dtype": (t.INT32, t.INT64, t.FLOAT, t.DOUBLE)},
    requires=needs,
    tags="concurrency",
)
def several_at_once(ctx: Context, dtype: DType) -> None:
    ops = (t.PLUS, t.MINIMUM, t.MAXIMUM)
    for length, size in ctx.subcases(length=(0, 1, 127, 4001), size=(1, 7, 64)):
        terms = inputs.draw(ctx.rng, t.PLUS, dtype, (1, length + 1))[0]
        out, positive = ctx.inout(terms[:1].repeat(3)), ctx.inout(np.zeros(1, np.uint32))
        ctx.launch(
            ctx.input(terms[1:]),
            view(ctx, (length,)),
            out,
            positive,
            global_size=5 * size,
            local_size=size,
        )
        for op, got in zip(ops, out.read(), strict=True):
            ctx.check(got, oracle.reduce(op, terms, atomic=True))
        ctx.check(positive, np.array([np.count_nonzero(terms[1:] > 0)]))


@test(SOURCE, "argmin<{dtype.cpp}>", axes={"dtype": (t.INT8, t.UINT32, t.INT64, *t.FLOATS)})
def argmin(ctx: Context, dtype: DType) -> None:
    """A user-defined operator on a struct. The least value occurs twice, and the first must win."""
    candidate = np.dtype([("value", dtype.numpy), ("index", np.int32)], align=True)
    for length, size in ctx.subcases(length=(1, 2, 129, 4001), size=(1, 7, 64)):
        for values in inputs.draw(ctx.rng, t.MINIMUM, dtype, (3, length)):
            values[ctx.rng.integers(length)] = values.min()
            candidates = np.zeros(length, candidate)
            candidates["value"], candidates["index"] = values, np.arange(length)
            partials, out = ctx.scratch(5, candidate), ctx.output(1, candidate)
            source = ctx.input(candidates)
            ctx.launch(
                source, view(ctx, (length,)), partials, global_size=5 * size, local_size=size
            )
            ctx.launch(partials, view(ctx, (5,)), out, global_size=size, local_size=size)
            best = out.read()
            ctx.check(best["index"], np.array([values.argmin()]))
            ctx.check(best["value"], oracle.reduce(t.MINIMUM, values))


@test(
    SOURCE,
    "sum_of_indices<unsigned long>",
    requires=("atomic64", *DEVICE_ATOMICS),
    tags=("huge", "concurrency"),
)
def past_two_to_the_31(ctx: Context) -> None:
    count = 2**31 + int(ctx.rng.integers(1, 2**20))
    out = ctx.inout(np.zeros(1, np.uint64))
    ctx.launch(view(ctx, (count,)), out, global_size=1024 * 64, local_size=64)
    ctx.check(out, np.array([count * (count - 1) // 2], np.uint64))


@test(
    "kernels/local_memory.cpp",
    lambda p: {"function": "sum", "template": "templated_sum<float>"}[p.form],
    axes={"form": ("function", "template")},
    tags="exhaustive",
)
def dynamic_local_memory(ctx: Context, form: str) -> None:
    # Another type for the template: an earlier use of the same one hides a compiler fault.
    dtype = t.INT32 if form == "function" else t.FLOAT
    for size in ctx.subcases(size=(1, 7, 200)):
        values = inputs.draw(ctx.rng, t.PLUS, dtype, (4, size))
        out, local = ctx.output(4, dtype), ctx.local(size, dtype)
        ctx.launch(ctx.input(values), out, local, global_size=4 * size, local_size=size)
        ctx.check(out, oracle.reduce(t.PLUS, values))


@test("kernels/by_value.cpp", "sum")
def struct_by_value(ctx: Context) -> None:
    layout = np.dtype([("first", np.int64), ("count", np.int32), ("step", np.int16)], align=True)
    for first, count, step in ctx.subcases(first=(0, 5), count=(1, 129), step=(1, 3)):
        values = inputs.draw(ctx.rng, t.PLUS, t.INT32, (1, first + count * step))[0]
        out, part = ctx.output(1, t.INT32), np.array([(first, count, step)], layout)[0]
        ctx.launch(ctx.input(values), part, out, global_size=64, local_size=64)
        ctx.check(out, oracle.reduce(t.PLUS, values[first::step]))
