"""Broadcasts, shifts, permutes, selects and votes: the parts of a hand-written reduction."""

import math
from typing import Any

import numpy as np

from collectives import WIDTHS, Layout, ask_layouts, work_groups
from composites import Element, marray, scalar, struct, vec
from sycl_e2e import Context, inputs, oracle, test
from sycl_e2e import dtypes as t
from sycl_e2e.oracle import Array
from teams import (
    BALLOT,
    CHUNK,
    OPPORTUNISTIC,
    OPTIMISED,
    SIDES,
    SUB_GROUP,
    TANGLE,
    WORK_GROUP,
    Team,
    divisions,
    draw_sides,
)
from tiers import TYPES

SOURCE = "kernels/exchange.cpp"
MOVES = ("broadcast", "shift_left", "shift_right", "permute", "select")
GROUPS = (SUB_GROUP, CHUNK, BALLOT, TANGLE, OPPORTUNISTIC)
INT32, THREE_FLOATS = scalar(t.INT32), struct(t.FLOAT, 3)
# DPC++ moves a value in one of several ways, which it chooses by the value's kind and size.
ELEMENTS = (
    *map(scalar, (*TYPES, t.BFLOAT16, t.COMPLEX64, t.COMPLEX128)),
    *(vec(t.INT32, 4), vec(t.UINT8, 16), vec(t.HALF, 2), vec(t.INT64, 2), vec(t.DOUBLE, 2)),
    *(marray(t.INT32, 4), marray(t.BFLOAT16, 4), marray(t.INT16, 3)),
    *(THREE_FLOATS, struct(t.UINT8, 3), struct(t.INT16, 2)),
    Element("pointer", "int *", t.UINT64),
)


def draw(ctx: Context, element: Element, count: int) -> Array:
    """Return `count` values in which every bit may matter. A row has the numbers of one value."""
    dtype, shape = element.dtype.numpy, (count, element.count)
    if dtype.kind == "b":
        return ctx.rng.random(shape) < 0.5
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return ctx.rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    values = ctx.rng.normal(size=shape)
    if dtype.kind == "c":
        return (values + 1j * ctx.rng.normal(size=shape)).astype(dtype)
    return values.astype(dtype)


# These scalars take the same path through DPC++ as one that runs by default.
ALIKE = (t.INT8, t.UINT8, t.INT16, t.UINT16, t.UINT32, t.INT64, t.FLOAT, t.BFLOAT16, t.COMPLEX128)


def move_tier(p: Any) -> list[str]:
    """Run by default each move, each kind of group and each kind of type."""
    if p.type == INT32:
        is_chosen = p.group is SUB_GROUP or p.function == MOVES[GROUPS.index(p.group)]
    elif p.group is SUB_GROUP and p.type not in map(scalar, ALIKE):
        is_chosen = p.function == MOVES[ELEMENTS.index(p.type) % len(MOVES)]
    else:
        is_chosen = (p.group, p.function, p.type) == (BALLOT, "broadcast", scalar(t.FLOAT))
    return [] if is_chosen else ["exhaustive"]


def senders(function: str, layout: Layout, amounts: Array) -> tuple[Array, Array]:
    """Return the work-items whose result SYCL defines, and the sender of each result."""
    lanes, sizes = layout.lanes(), layout.sizes()
    amounts = amounts % sizes
    sender_lanes = {
        "broadcast": amounts,
        "shift_left": lanes + amounts,
        "shift_right": lanes - amounts,
        "permute": lanes ^ amounts,
        "select": amounts,
    }[function]
    receivers = np.flatnonzero((sender_lanes >= 0) & (sender_lanes < sizes))
    positions = np.argsort(layout.items) - lanes + sender_lanes
    return receivers, layout.items[positions[receivers]]


@test(
    SOURCE,
    lambda p: p.group.kernels("move", f"Move::{p.function}", p.type.cpp),
    axes={"group": GROUPS, "function": MOVES, "type": ELEMENTS},
    tags=move_tier,
    requires=lambda p: [*p.group.needs, *p.type.needs],
    options=OPTIMISED,
)
def move(ctx: Context, group: Team, function: str, type: Element) -> None:
    for teams, pattern in divisions(ctx, group, ("by_one", "by_any"), work_groups=6):
        if pattern == "by_one":
            amounts = np.ones(teams.size, np.uint32)
        elif function == "select":
            amounts = ctx.rng.integers(0, 64, teams.size, np.uint32)
        else:  # all work-items of a group must give the same amount
            amounts = ctx.rng.integers(0, 64, 6, np.uint32).repeat(teams.local_size)
        values = draw(ctx, type, teams.size)
        out = ctx.output(values.shape, type.dtype)
        layout = teams.launch(ctx.input(values), out, ctx.input(amounts))
        receivers, sources = senders(function, layout, amounts)
        ctx.check(out.read()[receivers], values[sources])


SENDERS = ("leader", "linear_id", "id")


def broadcast_tier(p: Any) -> list[str]:
    """Run all forms on int32 by default, and one form on every third type."""
    turn, rest = divmod(ELEMENTS.index(p.type), 3)
    is_chosen = not rest and (p.dims, p.sender) == (1 + turn % 3, SENDERS[turn // 3])
    return [] if is_chosen or p.type == INT32 else ["exhaustive"]


@test(
    SOURCE,
    "from_one<{dims}, Sender::{sender}, {type.cpp}>",
    axes={"sender": SENDERS, "type": ELEMENTS, "dims": (1, 2, 3)},
    tags=broadcast_tier,
    requires=lambda p: p.type.needs,
    options=OPTIMISED,
)
def work_group_broadcast(ctx: Context, sender: str, type: Element, dims: int) -> None:
    for shape in ctx.subcases(size=work_groups(dims, ctx.max_work_group_size)):
        size = math.prod(shape)
        grid = (*shape[:-1], 2 * shape[-1])
        values = draw(ctx, type, 2 * size)
        choices = [0] if sender == "leader" else [size - 1, int(ctx.rng.integers(size))]
        for chosen in choices:
            out = ctx.output(values.shape, type.dtype)
            ids = np.array([chosen, *np.unravel_index(chosen, shape)], np.uint32)
            ctx.launch(ctx.input(values), out, ctx.input(ids), global_size=grid, local_size=shape)
            ctx.check(out, values[[chosen, size + chosen]].repeat(size, axis=0))


FORMS = ("of_bool", "with_predicate", "joint")


def vote_tier(p: Any) -> list[str]:
    """Run by default every form in whole groups, and one form in each non-uniform group."""
    if p.group in (WORK_GROUP, SUB_GROUP) or p.form == FORMS[GROUPS.index(p.group) % len(FORMS)]:
        return []
    return ["exhaustive"]


@test(
    SOURCE,
    lambda p: p.group.kernels("vote", f"Form::{p.form}"),
    axes={"group": (WORK_GROUP, *GROUPS), "form": FORMS},
    tags=vote_tier,
    where=lambda p: (p.group, p.form) != (OPPORTUNISTIC, "joint"),  # its members share no range
    requires=lambda p: p.group.needs,
    options=OPTIMISED,
)
def vote(ctx: Context, group: Team, form: str) -> None:
    """Check any, all and none, on votes in which one voice may be decisive."""
    operators = {"mostly_no": t.LOGICAL_OR, "mostly_yes": t.LOGICAL_AND}
    length = 37
    for teams, pattern in divisions(ctx, group, list(operators), work_groups=6):
        layout = teams.layout
        if form == "joint":
            voices = inputs.draw(ctx.rng, operators[pattern], t.BOOL, (len(layout.lengths), length))
            starts = layout.group_numbers() * length
        else:
            voices = np.empty(teams.size, bool)
            for members in layout.by_length():
                voices[members] = inputs.draw(ctx.rng, operators[pattern], t.BOOL, members.shape)
            starts = np.arange(teams.size, dtype=np.int32)
        numbers = 2 * ctx.rng.integers(-99, 99, voices.shape, np.int32) + voices
        out = ctx.output((teams.size, 3), t.BOOL)
        layout = teams.launch(ctx.input(numbers), out, ctx.input(starts), np.int32(length))
        answers = out.read()
        for members in layout.by_length():
            heard = voices[starts[members[:, 0]] // length] if form == "joint" else voices[members]
            got = answers[members]
            ctx.check(got[..., 0], oracle.reduce(t.LOGICAL_OR, heard)[:, None], note="any")
            ctx.check(got[..., 1], oracle.reduce(t.LOGICAL_AND, heard)[:, None], note="all")
            ctx.check(got[..., 2], oracle.reduce(t.LOGICAL_AND, ~heard)[:, None], note="none")


@test(
    SOURCE,
    ["ballot_mask<{width}>", "layout<{width}>"],
    axes={"width": WIDTHS},
    tags=lambda p: [] if p.width in (8, 32, 64) else ["exhaustive"],
    requires="sg-{width}",
    options=OPTIMISED,
)
def ballot_mask(ctx: Context, width: int) -> None:
    """Check the mask that `group_ballot` returns, and the mask's member functions."""
    (items,) = ask_layouts(ctx, [(width,)], width, kernel=1)[width].groups()
    every_lane = 2**width - 1
    for name in ctx.subcases(sides=SIDES):
        sides = draw_sides(ctx, name, width)
        voters = np.flatnonzero(sides).tolist()
        bits = sum(1 << lane for lane in voters)
        inserted = ctx.rng.integers(0, every_lane, dtype=np.uint64, endpoint=True)
        out = ctx.output((width, 8), t.UINT64)
        by_item = ctx.input(sides[np.argsort(items)])
        ctx.launch(by_item, out, inserted, global_size=width, local_size=width)
        ends = min(voters, default=width), max(voters, default=width)
        answers = bits, width, len(voters), bits == every_lane, *ends, every_lane - bits, inserted
        ctx.check(out, np.tile(np.array(answers, np.uint64), (width, 1)))
