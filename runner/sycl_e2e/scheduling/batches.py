"""Cases that share a build: what they are expected to cost, and how to cut them."""

import math
from collections.abc import Iterable

from sycl_e2e.model.cases import Case
from sycl_e2e.scheduling.estimate import Work

_PRIOR_SECONDS = 0.2  # how much evidence a prediction counts as
_TINY = 1e-9


class Ratio:
    """Seconds taken over seconds predicted, so far in this run."""

    def __init__(self, prior: "Ratio | None") -> None:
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
        self.build: Ratio = Ratio(prior.build if prior else None)
        self.run: Ratio = Ratio(prior.run if prior else None)
        self.tried = False  # whether a piece of the test has ended

    def seconds(self, build: float, run: float) -> float:
        return build * self.build.value + run * self.run.value


class Batch:
    """Some of a work's cases, by position. `build` and `run` are predictions, uncorrected."""

    def __init__(self, work: Work, pace: Pace, positions: Iterable[int], pieces: int = 1) -> None:
        self.work, self.pace, self.positions = work, pace, list(positions)
        traits, total = work.test.traits, sum(map(work.seconds.__getitem__, self.positions))
        self.build = work.compile + traits.compile_share * total
        self.run = (1 - traits.compile_share) * total
        if not work.pinned:
            pieces = max(pieces, math.ceil(len(self.positions) / traits.most_cases))
        self.pieces = min(pieces, len(self.positions))  # the fewest that it may be cut into

    @property
    def cases(self) -> list[Case]:
        return [self.work.cases[position] for position in self.positions]

    @property
    def seconds(self) -> float:
        return self.pace.seconds(self.build, self.run)

    @property
    def fixed_seconds(self) -> float:
        return self.pace.seconds(self.work.compile, 0)

    def part(self, positions: Iterable[int], pieces: int = 1) -> "Batch":
        return Batch(self.work, self.pace, positions, pieces)

    def cut(self, share: float) -> tuple["Batch", "Batch"]:
        """A piece with about this share of the cases' cost, and the rest.

        Unless neighbours must stay together they are dealt out, so that slow ones spread.
        """
        traits = self.work.test.traits
        cost = {position: self.work.seconds[position] + _TINY for position in self.positions}
        most = len(cost) - self.pieces + 1
        most = most if self.work.pinned else min(most, traits.most_cases)
        wanted, taken, seen = share * sum(cost.values()), 0.0, 0.0
        chosen: set[int] = set()
        for position in cost if traits.ordered else sorted(cost, key=lambda p: -cost[p]):
            fits = not chosen or (taken + cost[position] / 2 <= wanted and len(chosen) < most)
            if traits.ordered and not fits:
                break
            if fits and (traits.ordered or taken <= share * seen + _TINY):
                chosen.add(position)
                taken += cost[position]
            seen += cost[position]
        rest = (position for position in cost if position not in chosen)
        return self.part(sorted(chosen)), self.part(rest, self.pieces - 1)
