"""The kinds of group in kernels/teams.hpp, and which work-items each group should hold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from collectives import Layout, ask_layouts, nearest
from sycl_e2e import Context
from sycl_e2e.oracle import Array

# --sanitize builds with -O0 by default, and Intel's CPU runtime then breaks non-uniform groups.
OPTIMISED = "-O2"
SIDES = ("alternate", "random", "same", "last")


@dataclass(frozen=True)
class Team:
    """A kind of group, in sub-groups of the device's nearest width to `wanted_width`."""

    name: str
    kind: str  # its name in teams.hpp
    wanted_width: int = 16
    needs: tuple[str, ...] = ()
    chunk: int = 0  # the size of a chunk

    def __str__(self) -> str:
        return self.name

    def kernels(self, name: str, *arguments: object) -> list[str]:
        """Return the kernel template `name` for this team, and the kernel that asks for layouts."""
        listed = ", ".join(map(str, (self.kind, self.wanted_width, *arguments)))
        return [f"{name}<{listed}>", f"layout<-{self.wanted_width}>"]

    @property
    def is_branch(self) -> bool:
        """Tell whether control flow makes the group, so that only one side takes part."""
        return self.kind in ("Tangle", "Opportunistic")

    @property
    def has_sides(self) -> bool:
        return self.is_branch or self.kind == "Ballot"


def _chunk(size: int, width: int, *needs: str) -> Team:
    return Team(f"chunk{size}", f"Chunk<{size}>", width, ("ext_oneapi_chunk", *needs), size)


WORK_GROUP = Team("work_group", "WorkGroup")
SUB_GROUP = Team("sub_group", "SubGroup")
CHUNK = _chunk(8, 16)
BALLOT = Team("ballot", "Ballot", 16, ("ext_oneapi_fragment",))
TANGLE = Team("tangle", "Tangle", 16, ("ext_oneapi_tangle",))
OPPORTUNISTIC = Team("opportunistic", "Opportunistic", 8, ("ext_oneapi_fragment",))
NON_UNIFORM = (
    _chunk(2, 8),
    CHUNK,
    _chunk(32, 32, "sg-32"),
    BALLOT,
    Team("wide_ballot", "Ballot", 64, ("ext_oneapi_fragment",)),
    TANGLE,
    OPPORTUNISTIC,
)


@dataclass(frozen=True)
class Teams:
    """All the groups of one launch."""

    ctx: Context
    team: Team
    local_size: int
    sub_groups: Layout
    sides: Array  # each work-item's predicate

    @property
    def size(self) -> int:
        """Return the number of work-items."""
        return self.sides.size

    @property
    def layout(self) -> Layout:
        """Return the groups. The device may divide an opportunistic group further."""
        if self.team is WORK_GROUP:
            return Layout.of(list(np.arange(self.size).reshape(-1, self.local_size)))
        groups: list[Array] = []
        for items in self.sub_groups.groups():
            if self.team.chunk:
                groups += list(items.reshape(-1, self.team.chunk))
            elif self.team.has_sides:
                groups += [items[self.sides[items]], items[~self.sides[items]]]
            else:
                groups.append(items)
        return Layout.of(groups)

    def launch(self, *args: object) -> Layout:
        """Run the kernel so that every work-item takes part once, and return the groups."""
        leaders = self.ctx.scratch(self.size, np.int32)
        turns = [self.sides, ~self.sides] if self.team.is_branch else [self.sides]
        for sides in turns:
            self.ctx.launch(
                *(self.ctx.input(sides), leaders, *args),
                global_size=self.size,
                local_size=self.local_size,
            )
        if self.team is OPPORTUNISTIC:
            return self._divided_by(leaders.read())
        return self.layout

    def _divided_by(self, leaders: Array) -> Layout:
        """Return the groups that the work-items report, by naming their leaders."""
        groups = []
        for candidates in self.layout.groups():
            for leader in np.unique(leaders[candidates]):
                members = candidates[leaders[candidates] == leader]
                assert leader == members[0], f"work-items {members} report the leader {leader}"
                groups.append(members)
        return Layout.of(groups)


def divisions(
    ctx: Context, team: Team, patterns: Sequence[str], work_groups: int = 3
) -> Iterator[tuple[Teams, str]]:
    """Yield a subcase for each size of work-group, choice of sides, and pattern of values."""
    width = nearest(ctx, team.wanted_width)
    # Whole sub-groups come first, so that a known failure of partial ones does not hide them.
    sizes = {f"size={2 * width}": 2 * width}
    if team.chunk < width:
        with_partial = 2 * width - (team.chunk or 3)
        sizes[f"partial,size={with_partial}"] = with_partial
    layouts = ask_layouts(ctx, [(size,) for size in sizes.values()], width, kernel=1)
    side_names = SIDES if team.has_sides else ("same",)
    for name, side_name, pattern in ctx.subcases(size=sizes, sides=side_names, pattern=patterns):
        size = sizes[name]
        sides = np.empty(size, bool)
        for items in layouts[size].groups():
            sides[items] = draw_sides(ctx, side_name, len(items))
        sub_groups = layouts[size].repeated(work_groups)
        yield Teams(ctx, team, size, sub_groups, np.tile(sides, work_groups)), pattern


def draw_sides(ctx: Context, name: str, count: int) -> Array:
    """Return a predicate for each lane of one sub-group. `name` is one of SIDES."""
    lanes = np.arange(count)
    if name == "alternate":
        return (lanes % 2).astype(bool)
    if name == "random":
        return ctx.rng.random(count) < 0.5
    if name == "last":
        return np.asarray(lanes == count - 1)
    return np.ones(count, bool)
