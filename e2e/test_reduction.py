"""`sycl::reduction`, through host functions. It needs --compiler.

Each case is one instantiation of one template. Whatever can be chosen at run time is a subcase.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from features import DEVICE_ATOMICS
from sycl_e2e import Context, inputs, oracle, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import OPS, DType, Op
from tiers import HOST_OPTIONS, TYPES, bool_arithmetic, in_turn, legal

Shape = tuple[int, ...]
# The range and the work-group: one item, one group, groups of one, of a prime and with a partial
# sub-group, and more groups than one group can reduce.
LAYOUTS: dict[int, dict[Shape, Shape]] = {
    1: {(1,): (1,), (7,): (7,), (13,): (1,), (371,): (7,), (128,): (64,), (4200,): (200,),
        (66_000,): (3,)},
    2: {(1, 1): (1, 1), (3, 5): (3, 5), (5, 13): (1, 1), (21, 3): (7, 1), (40, 72): (8, 8),
        (130, 506): (2, 2)},
    3: {(1, 1, 1): (1, 1, 1), (3, 2, 5): (3, 2, 5), (2, 7, 6): (1, 1, 3), (14, 3, 4): (7, 1, 1),
        (8, 12, 20): (4, 4, 4), (23, 42, 69): (1, 2, 1)},
}  # fmt: skip
LAUNCH = np.dtype(
    [
        ("terms", "u8"),
        ("global", "u8", 3),
        ("local", "u8", 3),
        ("to_identity", "?"),
        ("in_order", "?"),
    ],
    align=True,
)
HOMES, SPAN_SLOTS = ("usm", "buffer", "span"), 3
MEMORY = ("device", "shared", "host")
STRATEGIES = (
    "group_reduce_and_last_wg_detection",
    "local_atomic_and_atomic_cross_wg",
    "range_basic",
    "group_reduce_and_atomic_cross_wg",
    "local_mem_tree_and_atomic_cross_wg",
    "group_reduce_and_multiple_kernels",
    "basic",
    "multi",
)


class Space(NamedTuple):
    """What the kernel is started on."""

    kind: str
    dims: int


SPACES = {f"{kind}{n}": Space(kind, n) for kind in ("range", "nd_range") for n in (1, 2, 3)}


class Variable(NamedTuple):
    """One reduction. SYCL knows its identity, or is `given` it, or has `none`."""

    op: Op
    dtype: DType
    home: str = "usm"
    identity: str = "known"

    @property
    def cpp(self) -> str:
        op = f"{self.op.cpp}<{self.dtype.cpp}>"
        op = op if self.identity == "known" else f"Custom<{op}>"
        return f"Variable<{self.dtype.cpp}, {op}, {self.home}, {int(self.identity == 'given')}>"


def function(space: str, *variables: str, way: str = "Plainly") -> str:
    kind, dims = SPACES[space]
    return f"reduce<{kind.title().replace('_', '')}<{dims}>, {way}, {', '.join(variables)}>"


def reduction_test(host: Callable[[Any], str], **more: Any) -> Callable[[Any], Any]:
    tags = ("reduction", "concurrency")
    return test("kernels/reduction.cpp", host=host, options=HOST_OPTIONS, tags=tags, **more)


def launches(space: str, extent: Shape, *, has_identity: bool = True) -> Iterator[np.void]:
    """One for each turn of the inputs. On an nd_range, work-items have no, one or several terms."""
    kind, dims = SPACES[space]
    items, place = math.prod(extent), list(LAYOUTS[dims]).index(extent)
    sizes = [(*shape, 1, 1)[:3] for shape in (extent, LAYOUTS[dims][extent])]
    counts = (items, items // 3, 2 * items + 1, items - 1) if kind == "nd_range" else (items,) * 4
    for turn in range(4) if items < 5000 else range(2):
        to_identity = has_identity and (turn + place) % 2 == 1
        launch = counts[(turn + place // 2) % 4], *sizes, to_identity, turn < 2
        yield np.array([launch], LAUNCH)[0]


def extents(ctx: Context, space: str) -> list[Shape]:
    layouts = LAYOUTS[SPACES[space].dims].items()
    return [extent for extent, local in layouts if math.prod(local) <= ctx.max_work_group_size]


def check(ctx: Context, space: str, variables: Sequence[Variable], width: int = 0) -> None:
    has_identity = all(variable.identity != "none" for variable in variables)
    patterns = [inputs.patterns(op, dtype) for op, dtype, *_ in variables]
    for extent, pattern in ctx.subcases(range=extents(ctx, space), pattern=patterns[0]):
        for turn, launch in enumerate(launches(space, extent, has_identity=has_identity)):
            memory = MEMORY[turn % 3]
            # Any reduction may use atomics on its result.
            memory = memory if f"usm_atomic_{memory}_allocations" in ctx.features else "device"
            sources, results, expected = [], [], []
            for (op, dtype, home, _), known in zip(variables, patterns, strict=True):
                shape = int(launch["terms"]) + 1, SPAN_SLOTS if home == "span" else 1
                kind = pattern if pattern in known else "exact"
                terms = inputs.draw(ctx.rng, op, dtype, shape, kind, axis=0, first_row=turn)
                sources.append(ctx.input(terms[1:], memory))
                if launch["to_identity"]:
                    results.append(ctx.output(shape[1], dtype, memory))
                    terms = terms[1:]
                else:
                    results.append(ctx.inout(terms[0], memory))
                expected.append(oracle.reduce(op, terms, axis=0, atomic=True))
            identities = (oracle.identity(op, dtype.numpy) for op, dtype, *_ in variables)
            seen = ctx.scratch(1, t.UINT32)
            ctx.call(launch, seen, *sources, *results, *identities)
            assert not width or seen.read()[0] == width, f"sub-groups of {width} were required"
            for result, right in zip(results, expected, strict=True):
                ctx.check(result, right)


def chosen(p: Any) -> bool:
    """Every operator and type, with the spaces and homes in turn."""
    places = [(space, home) for home in HOMES for space in SPACES]
    return legal(p) and not bool_arithmetic(p) and in_turn(places, p, 0) == (p.space, p.home)


@reduction_test(
    lambda p: function(p.space, Variable(p.op, p.dtype, p.home).cpp),
    axes={"op": OPS, "dtype": TYPES, "space": SPACES, "home": HOMES},
    where=chosen,
)
def operator(ctx: Context, op: Op, dtype: DType, space: str, home: str) -> None:
    check(ctx, space, [Variable(op, dtype, home)])


def custom_variable(identity: str, space: str, home: str) -> Variable:
    kinds = (t.PLUS, t.FLOAT), (t.MAXIMUM, t.INT16), (t.MULTIPLIES, t.COMPLEX64)
    return Variable(*kinds[SPACES[space].dims - 1], home, identity)


@reduction_test(
    lambda p: function(p.space, custom_variable(p.identity, p.space, p.home).cpp),
    axes={"identity": ("given", "none"), "space": SPACES, "home": HOMES},
    where=lambda p: (SPACES[p.space].dims + HOMES.index(p.home) + (p.identity == "none")) % 3,
)
def custom_operator(ctx: Context, identity: str, space: str, home: str) -> None:
    check(ctx, space, [custom_variable(identity, space, home)])


@reduction_test(
    lambda p: function(
        p.space, f"Variable<Candidate, FirstLeast, usm, {int(p.identity == 'given')}>"
    ),
    axes={"identity": ("given", "none"), "space": ("range2", "nd_range1")},
)
def argmin(ctx: Context, identity: str, space: str) -> None:
    """An operator on a struct. The least value occurs several times, and the first must win."""
    candidate = np.dtype([("value", np.float32), ("index", np.int32)])
    worst = np.array([(np.inf, 2**31 - 1)], candidate)
    for extent in ctx.subcases(range=extents(ctx, space)):
        for turn, launch in enumerate(launches(space, extent, has_identity=identity == "given")):
            launch["terms"] = count = max(int(launch["terms"]), 1)
            values = inputs.draw(ctx.rng, t.MINIMUM, t.FLOAT, count, "ties", first_row=turn)
            candidates = np.zeros(count, candidate)
            candidates["value"], candidates["index"] = values, np.arange(count)
            out = ctx.output(1, candidate) if launch["to_identity"] else ctx.inout(worst)
            ctx.call(launch, ctx.scratch(1, t.UINT32), ctx.input(candidates), out, worst[0])
            best = out.read()
            ctx.check(best["index"], oracle.argmin(values))
            ctx.check(best["value"], oracle.reduce(t.MINIMUM, values))


SEVERAL = {
    "scalars": [
        Variable(t.PLUS, t.FLOAT),
        Variable(t.MAXIMUM, t.INT64, "buffer"),
        Variable(t.BIT_XOR, t.UINT8),
    ],
    "mixed": [
        Variable(t.PLUS, t.INT32, "span"),
        Variable(t.MINIMUM, t.FLOAT, "buffer", "given"),
        Variable(t.MULTIPLIES, t.UINT32, "usm", "none"),
    ],
    "span_without_identity": [
        Variable(t.PLUS, t.INT32),
        Variable(t.BIT_XOR, t.UINT32, "span", "none"),
    ],
}


@reduction_test(
    lambda p: function(p.space, *(variable.cpp for variable in SEVERAL[p.variables])),
    axes={"variables": SEVERAL, "space": SPACES},
    where=lambda p: (list(SPACES).index(p.space) + (p.variables != "scalars")) % 2,
)
def several_at_once(ctx: Context, variables: str, space: str) -> None:
    check(ctx, space, SEVERAL[variables])


@reduction_test(
    lambda p: function(p.space, Variable(t.PLUS, p.dtype).cpp),
    axes={"dtype": (t.COMPLEX64, t.COMPLEX128), "space": ("range1", "nd_range2")},
)
def complex_sum(ctx: Context, dtype: DType, space: str) -> None:
    check(ctx, space, [Variable(t.PLUS, dtype)])


def strategy_variable(home: str) -> Variable:
    """Of a kind that every strategy can take."""
    kinds = {"usm": (t.PLUS, t.FLOAT), "buffer": (t.PLUS, t.INT32), "span": (t.MAXIMUM, t.INT32)}
    return Variable(*kinds[home], home)


@reduction_test(
    lambda p: function(
        "nd_range1", strategy_variable(p.home).cpp, way=f"By<Strategy::{p.strategy}>"
    ),
    axes={"strategy": STRATEGIES, "home": HOMES},
    requires=DEVICE_ATOMICS,
)
def strategy(ctx: Context, strategy: str, home: str) -> None:
    """DPC++'s internal ones, though a given device would only ever choose a few."""
    check(ctx, "nd_range1", [strategy_variable(home)])


@reduction_test(
    lambda p: function("nd_range1", Variable(t.PLUS, p.dtype).cpp, way=f"InSubGroupsOf<{p.width}>"),
    axes={"width": (4, 8, 16, 32, 64), "dtype": (t.INT64, t.HALF, t.FLOAT)},
    requires="sg-{width}",
)
def sub_group_width(ctx: Context, width: int, dtype: DType) -> None:
    check(ctx, "nd_range1", [Variable(t.PLUS, dtype)], width)
