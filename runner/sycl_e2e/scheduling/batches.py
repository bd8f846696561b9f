"""Cases that share a build: what they are expected to cost, and how to cut them."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from sycl_e2e.model.cases import Case
from sycl_e2e.scheduling.estimate import Work

_PRIOR_SECONDS = 0.2  # how much evidence a prediction counts as
_MANY_PIECES = 16
TINY, _ROUNDING = 1e-9, 1e-6


class Cost(NamedTuple):
    """Predicted seconds, before any correction."""

    fixed: float = 0.0  # what a build takes, whichever cases it holds
    build: float = 0.0  # what the cases add to it
    run: float = 0.0


class _Ratio:
    """Seconds taken over seconds predicted, so far in this run."""

    def __init__(self, prior: "_Ratio | None") -> None:
        self._prior, self._taken, self._predicted = prior, 0.0, 0.0

    def add(self, predicted: float, taken: float) -> None:
        self._predicted += predicted
        self._taken += taken
        if self._prior:
            self._prior.add(predicted, taken)

    @property
    def value(self) -> float:
        prior = self._prior.value if self._prior else 1.0
        return (self._taken + prior * _PRIOR_SECONDS) / (self._predicted + _PRIOR_SECONDS)


class Pace:
    """Corrects predictions. A test's own pace starts from that of the tests like it."""

    def __init__(self, prior: "Pace | None" = None) -> None:
        self._build: _Ratio = _Ratio(prior._build if prior else None)
        self._run: _Ratio = _Ratio(prior._run if prior else None)
        self._fixed = 1.0
        self.tried = False  # whether a piece of the test has ended

    def seconds(self, cost: Cost) -> float:
        return (
            cost.fixed * self._fixed + cost.build * self._build.value + cost.run * self._run.value
        )

    def learn(self, cost: Cost, taken: float) -> None:
        """A slow build is blamed on its cases. A cut too many costs less than one too few."""
        if cost.fixed:
            self._fixed = min(self._fixed, taken / cost.fixed)
        ratio = self._run if cost.run else self._build
        ratio.add(cost.run or cost.build, taken - cost.fixed * self._fixed)


class Batch:
    """Some of a work's cases, by position."""

    def __init__(self, work: Work, pace: Pace, positions: Iterable[int], pieces: int = 1) -> None:
        self.work, self.pace, self.positions = work, pace, list(positions)
        self.suspect = False  # whether a host was lost while it ran
        self.cost = Cost(work.compile, *self.cost_of(self.positions)[1:])
        if not work.pinned:
            pieces = max(pieces, math.ceil(len(self.positions) / work.test.traits.most_cases))
        self.pieces = min(pieces, len(self.positions))  # the fewest that it may be cut into

    @property
    def cases(self) -> list[Case]:
        return [self.work.cases[position] for position in self.positions]

    @property
    def seconds(self) -> float:
        return self.pace.seconds(self.cost)

    @property
    def fixed_seconds(self) -> float:
        return self.pace.seconds(Cost(self.cost.fixed))

    @property
    def shortest_cut(self) -> float:
        """The seconds of its longest piece, however it is cut."""
        if self.work.pinned or not self.positions[1:]:
            return self.seconds / self.pieces
        longest = max(self.positions, key=self.work.seconds.__getitem__)
        return self.fixed_seconds + self.pace.seconds(self.cost_of([longest]))

    def cost_of(self, positions: Iterable[int]) -> Cost:
        """What these cases add to a batch."""
        total = sum(map(self.work.seconds.__getitem__, positions))
        build = total * self.work.test.traits.compile_share
        return Cost(0.0, build, total - build)

    def part(self, positions: Iterable[int], pieces: int = 1) -> "Batch":
        part = Batch(self.work, self.pace, positions, pieces)
        part.suspect = self.suspect
        return part

    def dealt_if_huge(self) -> list["Batch"]:
        """Each cut looks at every case, so a test that needs many builds is dealt out at once."""
        if self.work.pinned or self.work.test.traits.ordered or self.pieces <= _MANY_PIECES:
            return [self]
        dearest_first = sorted(self.positions, key=self.work.seconds.__getitem__, reverse=True)
        return [self.part(sorted(dearest_first[n :: self.pieces])) for n in range(self.pieces)]

    def cut(self, share: float) -> tuple["Batch", "Batch"]:
        """A piece with about this share of the cases' cost, and the rest.

        Unless neighbours must stay together they are dealt out, so that slow ones spread.
        """
        traits = self.work.test.traits
        cost = {position: self.work.seconds[position] + TINY for position in self.positions}
        most = len(cost) - self.pieces + 1
        most = most if self.work.pinned else min(most, traits.most_cases)
        wanted, taken, seen = share * sum(cost.values()) * (1 + _ROUNDING), 0.0, 0.0
        chosen: set[int] = set()
        for position in cost if traits.ordered else sorted(cost, key=lambda p: -cost[p]):
            fits = not chosen or (taken + cost[position] <= wanted and len(chosen) < most)
            if traits.ordered and not fits:
                break
            if fits and (traits.ordered or taken <= share * seen + TINY):
                chosen.add(position)
                taken += cost[position]
            seen += cost[position]
        rest = (position for position in cost if position not in chosen)
        return self.part(sorted(chosen)), self.part(rest, self.pieces - 1)
