"""Reduce and scans over parts of a sub-group: chunks, ballots, tangles and opportunistic groups."""

from itertools import product
from typing import Any

import numpy as np

from collectives import ALGORITHMS, Collective, nearest
from sycl_e2e import Context, inputs, test
from sycl_e2e import dtypes as t
from sycl_e2e.dtypes import OPS, DType, Op
from teams import BALLOT, CHUNK, NON_UNIFORM, OPTIMISED, TANGLE, Team, divisions
from tiers import TYPES, bool_arithmetic, in_turn, legal

SOURCE = "kernels/non_uniform.cpp"
INITS = ("plain", "init")
# 21 choices, which `in_turn` cannot step through by 7.
PLACES = [*product(NON_UNIFORM, ALGORITHMS), (BALLOT, "reduce")]


def kernels(name: str, p: Any) -> list[str]:
    op = f"{p.op.cpp}<{p.dtype.cpp}>"
    found: list[str] = p.group.kernels(name, p.algorithm, op, int(p.init == "init"), p.dtype.cpp)
    return found


def exists(p: Any) -> bool:
    """Keep every legal point, with or without an initial value in turn."""
    if not legal(p) or bool_arithmetic(p):
        return False
    return bool(p.init == in_turn(INITS, p, PLACES.index((p.group, p.algorithm))))


def tier(p: Any) -> list[str]:
    """Run by default each operator once on three types, and a sum of int32 in each group."""
    if (p.op, p.dtype) == (t.PLUS, t.INT32):
        algorithm_in_turn = ALGORITHMS[NON_UNIFORM.index(p.group) % len(ALGORITHMS)]
        is_chosen = p.algorithm == algorithm_in_turn
    else:
        is_common = p.dtype in (t.INT64, t.FLOAT, t.BOOL)
        is_chosen = is_common and in_turn(PLACES, p, 0) == (p.group, p.algorithm)
    return [] if is_chosen else ["exhaustive"]


def joint_tier(p: Any) -> list[str]:
    """Run by default the sum of int32 with an initial value, in the groups of a ballot."""
    if (p.group, p.op, p.dtype, p.init) == (BALLOT, t.PLUS, t.INT32, "init"):
        return []
    return ["exhaustive"]


@test(
    SOURCE,
    lambda p: kernels("over_team", p),
    axes={"group": NON_UNIFORM, "algorithm": ALGORITHMS, "op": OPS, "dtype": TYPES, "init": INITS},
    where=exists,
    tags=tier,
    requires=lambda p: p.group.needs,
    options=OPTIMISED,
)
def over_group(ctx: Context, group: Team, algorithm: str, op: Op, dtype: DType, init: str) -> None:
    _check_over_group(ctx, group, Collective(algorithm, op, dtype, init == "init"))


def _check_over_group(ctx: Context, group: Team, collective: Collective) -> None:
    op, dtype = collective.op, collective.dtype
    rows = inputs.rows_needed(op, dtype, nearest(ctx, group.wanted_width) + 1)
    for teams, pattern in divisions(ctx, group, collective.patterns, rows):
        values, first = collective.operands(ctx, teams.layout, pattern)
        out = ctx.output(teams.size, dtype)
        layout = teams.launch(ctx.input(values), ctx.input(first), out)
        collective.check(ctx, out.read(), layout, values, first)


@test(
    SOURCE,
    lambda p: p.group.kernels("over_team", "reduce", "sycl::plus<int>", 0, "int"),
    axes={"group": (CHUNK, BALLOT)},
    tags="exhaustive",  # its options need a build of their own
    requires=lambda p: p.group.needs,
    options="-O0",
)
def unoptimised(ctx: Context, group: Team) -> None:
    """Check a sum without optimisation, for which a CPU driver runs sub-groups in another way."""
    _check_over_group(ctx, group, Collective("reduce", t.PLUS, t.INT32))


@test(
    SOURCE,
    lambda p: kernels("joint_team", p),
    axes={
        "group": (CHUNK, BALLOT, TANGLE),
        "algorithm": ALGORITHMS,
        "op": (t.PLUS, t.MAXIMUM),
        "dtype": (t.INT32, t.FLOAT),
        "init": INITS,
    },
    tags=joint_tier,
    requires=lambda p: p.group.needs,
    options=OPTIMISED,
)
def joint(ctx: Context, group: Team, algorithm: str, op: Op, dtype: DType, init: str) -> None:
    """Give each group a range of its own, which is no multiple of any group's size."""
    collective = Collective(algorithm, op, dtype, init == "init")
    length = 37
    for teams, pattern in divisions(ctx, group, collective.patterns):
        layout = teams.layout
        values, first = collective.draw(ctx, len(layout.lengths), length, pattern)
        rows = layout.group_numbers()
        out = ctx.output(teams.size if algorithm == "reduce" else values.shape, dtype)
        source = ctx.input(values)
        start = source if first is None else ctx.input(first[rows])
        teams.launch(source, start, out, ctx.input(rows * length), np.int32(length))
        expected = collective.expect(values, first)
        ctx.check(out, expected[rows, 0] if algorithm == "reduce" else expected)


@test(
    SOURCE,
    lambda p: p.group.kernels("ids"),
    axes={"group": NON_UNIFORM},
    requires=lambda p: p.group.needs,
    options=OPTIMISED,
)
def ids(ctx: Context, group: Team) -> None:
    """Check each work-item's id and range, its group's id and range, and who is the leader."""
    for teams, _ in divisions(ctx, group, ["exact"]):
        out = ctx.output((teams.size, 5), np.int32)
        layout = teams.launch(out)
        group_ids, group_counts = np.zeros(teams.size, int), np.ones(teams.size, int)
        if group.chunk:
            group_ids = teams.sub_groups.lanes() // group.chunk
            group_counts = teams.sub_groups.sizes() // group.chunk
        elif group.kind == "Ballot":
            group_ids, group_counts = teams.sides.astype(int), 2 * group_counts
        lanes = layout.lanes()
        ctx.check(out, np.stack([lanes, layout.sizes(), group_ids, group_counts, lanes == 0], 1))
