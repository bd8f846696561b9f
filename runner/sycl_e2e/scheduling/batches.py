"""Cases that share a build: what they are expected to cost, and how to cut them into pieces."""

import math
from collections.abc import Iterable

from sycl_e2e.model.cases import Case
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.pace import Cost, Pace

TINY = 1e-9  # seconds; used in place of 0 where a cost must be positive
_ROUNDING = 1e-6  # the relative error that is allowed in a sum of seconds
_MANY_PIECES = 16  # a batch that needs more pieces than this is divided before the run starts


class Batch:
    """Cases of one test that are built together. `positions` are their indices in `work.cases`."""

    def __init__(self, work: Work, pace: Pace, positions: Iterable[int], pieces: int = 1) -> None:
        self.work = work
        self.pace = pace
        self.positions = list(positions)
        self.suspect = False  # whether a host was lost while these cases were running
        added = self.cost_of(self.positions)
        self.cost = Cost(work.compile, added.build, added.run)
        if not work.pinned:
            builds_needed = math.ceil(len(self.positions) / work.test.traits.most_cases)
            pieces = max(pieces, builds_needed)
        self.pieces = min(pieces, len(self.positions))  # it must be cut into at least this many

    @property
    def cases(self) -> list[Case]:
        return [self.work.cases[position] for position in self.positions]

    @property
    def is_partial(self) -> bool:
        """Return whether the batch holds only some of its work's cases, because it was cut."""
        return len(self.positions) < len(self.work.cases)

    @property
    def seconds(self) -> float:
        """Return the expected seconds to build the batch and run all its cases."""
        return self.pace.seconds(self.cost)

    @property
    def fixed_seconds(self) -> float:
        """Return the expected seconds that any build of this test takes, even with no cases."""
        return self.pace.seconds(Cost(self.cost.fixed))

    @property
    def shortest_cut(self) -> float:
        """Return the seconds of the longest shard if the batch is divided as finely as allowed."""
        if self.work.pinned or len(self.positions) <= 1:
            return self.seconds / self.pieces
        longest = max(self.positions, key=self.work.seconds.__getitem__)
        return self.fixed_seconds + self.pace.seconds(self.cost_of([longest]))

    def cost_of(self, positions: Iterable[int]) -> Cost:
        """Return the build and run cost of the cases at these positions, with no fixed part."""
        total = sum(map(self.work.seconds.__getitem__, positions))
        build = total * self.work.test.traits.compile_share
        return Cost(0.0, build, total - build)

    def part(self, positions: Iterable[int], pieces: int = 1) -> "Batch":
        """Return a new batch of the same work that holds only the cases at these positions."""
        part = Batch(self.work, self.pace, positions, pieces)
        part.suspect = self.suspect
        return part

    def divide_if_huge(self) -> list["Batch"]:
        """Divide a batch that needs many builds into pieces of equal cost. Else return `[self]`.

        `cut` looks at every case, so it would be too slow to make so many pieces one at a time.
        """
        if self.work.pinned or self.work.test.traits.ordered or self.pieces <= _MANY_PIECES:
            return [self]
        longest_first = sorted(self.positions, key=self.work.seconds.__getitem__, reverse=True)
        parts = []
        for first in range(self.pieces):
            positions = longest_first[first :: self.pieces]
            parts.append(self.part(sorted(positions)))
        return parts

    def cut(self, fraction: float) -> tuple["Batch", "Batch"]:
        """Cut the batch in two. Return a piece with about `fraction` of the cost, and the rest.

        The piece has at least one case. The rest may be empty.
        """
        traits = self.work.test.traits
        seconds = {position: self.work.seconds[position] + TINY for position in self.positions}
        most_seconds = fraction * sum(seconds.values()) * (1 + _ROUNDING)
        most_cases = len(seconds) - self.pieces + 1  # leave a case for each later piece
        if not self.work.pinned:
            most_cases = min(most_cases, traits.most_cases)

        if traits.ordered:
            chosen = _choose_from_start(seconds, most_seconds, most_cases)
        else:
            chosen = _choose_mixed(seconds, most_seconds, most_cases, fraction)
        rest = [position for position in seconds if position not in chosen]
        return self.part(sorted(chosen)), self.part(rest, self.pieces - 1)


def _choose_from_start(seconds: dict[int, float], most_seconds: float, most_cases: int) -> set[int]:
    """Return the positions of the first cases that fit within both limits, and at least one.

    `seconds` gives the cost of each case, by position.
    """
    chosen: set[int] = set()
    chosen_seconds = 0.0
    for position, case_seconds in seconds.items():
        fits = chosen_seconds + case_seconds <= most_seconds and len(chosen) < most_cases
        if chosen and not fits:
            break
        chosen.add(position)
        chosen_seconds += case_seconds
    return chosen


def _choose_mixed(
    seconds: dict[int, float], most_seconds: float, most_cases: int, fraction: float
) -> set[int]:
    """Return the positions of an even mix of slow and fast cases that fits within both limits.

    `seconds` gives the cost of each case, by position. Going from the slowest case to the fastest,
    choose about `fraction` of the cost, so that the slow cases are spread over all the pieces.
    """
    chosen: set[int] = set()
    chosen_seconds = 0.0
    seen_seconds = 0.0
    for position in sorted(seconds, key=seconds.__getitem__, reverse=True):
        case_seconds = seconds[position]
        if chosen_seconds <= fraction * seen_seconds + TINY:
            fits = chosen_seconds + case_seconds <= most_seconds and len(chosen) < most_cases
            if fits or not chosen:
                chosen.add(position)
                chosen_seconds += case_seconds
        seen_seconds += case_seconds
    return chosen
