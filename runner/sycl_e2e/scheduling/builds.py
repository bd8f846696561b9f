"""Plans with the cost of building: what each machine builds, and in which order."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from sycl_e2e.model.building import BuildCosts, Builder, Inputs
from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import Config
from sycl_e2e.model.ids import CaseId
from sycl_e2e.results.record import Record
from sycl_e2e.scheduling.costs import Costs
from sycl_e2e.scheduling.estimate import estimate

_SOURCE_GUESS = 5.0  # seconds, until some translation unit has been measured
_NOISE = 0.2  # the share by which a stored time must be off before it is replaced
_MOST_MOVES = 200
_HALVINGS = 10  # in the search for the least time that each machine needs


class Bundle(NamedTuple):
    """The tests that need the same targets. One machine builds and runs them all."""

    tests: list[CaseId]
    targets: frozenset[str]
    run_seconds: float


class BuildPlan:
    """The bundles of some cases, and the seconds that each target takes to build."""

    def __init__(
        self,
        cases: Sequence[Case],
        builder: Builder,
        known: BuildCosts,
        costs: Costs,
        config: Config,
    ) -> None:
        running: dict[CaseId, float] = defaultdict(float)
        for work in estimate(sorted(cases, key=lambda case: case.id), costs, config):
            name = work.test.name
            running[name] += known.promises.get(name, sum(work.seconds))
        by_targets = defaultdict(list)
        for name in sorted(running):
            by_targets[builder.targets_of(name)].append(name)
        self._tests = [Bundle([name], builder.targets_of(name), running[name]) for name in running]
        self.bundles = [
            Bundle(names, targets, sum(running[name] for name in names))
            for targets, names in by_targets.items()
        ]
        measured = [max(steps.values()) for steps in known.steps.values() if steps]
        guess = median(measured or [_SOURCE_GUESS])
        self._seconds = {}
        for target in set[str]().union(*by_targets):
            steps = known.steps.get(target, {})
            unmeasured = max(builder.source_count(target) - len(steps), 0)
            self._seconds[target] = math.fsum(steps.values()) + unmeasured * guess

    @property
    def seconds(self) -> float:
        """Return how long one worker would take to build and run everything."""
        return _Load(self._seconds, self.bundles).seconds

    def in_order(self) -> list[CaseId]:
        """Return the tests with the longest first, but the very shortest before all.

        That one gives an early result, and the others then end together.
        """
        ordered = sorted(self.bundles, key=self._alone, reverse=True)
        return [name for bundle in ordered[-1:] + ordered[:-1] for name in bundle.tests]

    def partitions(self, count: int) -> list[list[CaseId]]:
        """Divide the tests among machines. A target counts once for each machine that needs it."""
        fair_share = self.seconds / count
        pieces = []
        for bundle in self.bundles:
            if bundle.run_seconds > fair_share / 2:  # it may pay to build it on several machines
                pieces += [test for test in self._tests if test.targets == bundle.targets]
            else:
                pieces.append(bundle)
        plans = [self._spread(pieces, count), self._filled(pieces, count)]
        for loads in plans:
            for _ in range(_MOST_MOVES):
                if not _relieve_the_longest(loads):
                    break
        best = min(plans, key=lambda loads: max(load.seconds for load in loads))
        return [[name for piece in load.pieces for name in piece.tests] for load in best]

    def _spread(self, pieces: list[Bundle], count: int) -> list["_Load"]:
        """Give each piece, longest first, to the machine that would then end soonest."""
        loads = [_Load(self._seconds) for _ in range(count)]
        for piece in sorted(pieces, key=lambda piece: (-self._alone(piece), piece.tests)):
            min(loads, key=lambda load: load.seconds + load.cost_of(piece)).add(piece)
        return loads

    def _filled(self, pieces: list[Bundle], count: int) -> list["_Load"]:
        """Fill one machine after another, so that the users of a costly library stay together."""
        users = Counter(target for piece in pieces for target in piece.targets)

        def shared_targets(piece: Bundle) -> list[tuple[float, str]]:
            return sorted((-self._seconds[name], name) for name in piece.targets if users[name] > 1)

        ordered = sorted(pieces, key=lambda piece: (shared_targets(piece), piece.tests))
        too_small = 0.0
        enough = self.seconds
        best = [_Load(self._seconds, ordered)]
        for _ in range(_HALVINGS):
            capacity = (too_small + enough) / 2
            loads = [_Load(self._seconds)]
            for piece in ordered:
                if loads[-1].pieces and loads[-1].seconds + loads[-1].cost_of(piece) > capacity:
                    loads.append(_Load(self._seconds))
                loads[-1].add(piece)
            if len(loads) > count:
                too_small = capacity
            else:
                enough = capacity
                best = loads
        return best + [_Load(self._seconds) for _ in range(count - len(best))]

    def _alone(self, bundle: Bundle) -> float:
        return _Load(self._seconds).cost_of(bundle)


class _Load:
    """The tests that are given to one machine, and the seconds to build and run them."""

    def __init__(self, target_seconds: dict[str, float], pieces: Iterable[Bundle] = ()) -> None:
        self._target_seconds = target_seconds
        self._users = Counter[str]()  # how many pieces need each target
        self.pieces: list[Bundle] = []
        self.seconds = 0.0
        for piece in pieces:
            self.add(piece)

    def cost_of(self, piece: Bundle) -> float:
        """Return the seconds that a piece would add. `fsum` gives them in any order of a set."""
        new = [self._target_seconds[target] for target in piece.targets if not self._users[target]]
        return piece.run_seconds + math.fsum(new)

    def add(self, piece: Bundle) -> None:
        self.seconds += self.cost_of(piece)
        self._users.update(piece.targets)
        self.pieces.append(piece)

    def remove(self, piece: Bundle) -> None:
        self.pieces.remove(piece)
        self._users.subtract(piece.targets)
        self.seconds -= self.cost_of(piece)


def _relieve_the_longest(loads: list[_Load]) -> bool:
    """Move one piece from the longest load, if both loads are then shorter. Return whether so."""
    longest = max(loads, key=lambda load: load.seconds)
    limit = 0.999 * longest.seconds
    for piece in reversed(longest.pieces):
        best = min(loads, key=lambda load: load.seconds + load.cost_of(piece))
        if best.seconds + best.cost_of(piece) < limit:
            longest.remove(piece)
            best.add(piece)
            return True
    return False


def learn(old: BuildCosts, newest_first: Sequence[Record]) -> BuildCosts:
    """Return the stored costs, corrected by some runs. A time that is nearly right stays."""
    steps = {target: dict(seconds) for target, seconds in old.steps.items()}
    promises = dict(old.promises)
    inputs = old.inputs.by_target()
    for record in reversed(newest_first):
        for step in record.steps:
            if step.target:
                stored = old.steps.get(step.target, {}).get(step.name)
                steps.setdefault(step.target, {})[step.name] = _steady(stored, step.seconds)
        seconds = {case.id: case.seconds for case in record.cases}
        for promise, ids in record.fulfilled.items():
            total = sum(seconds.get(case_id, 0) for case_id in ids)
            may_be_partial = record.stopped or record.left_out
            if not (may_be_partial and promise in promises):
                promises[str(promise)] = _steady(old.promises.get(promise), total)
        if record.inputs:
            inputs |= record.inputs.by_target()
    return BuildCosts(steps, promises, Inputs.of(inputs))


def _steady(stored: float | None, measured: float) -> float:
    if stored is not None and abs(measured - stored) <= max(_NOISE * stored, 0.1):
        return stored
    return round(measured, 2)
