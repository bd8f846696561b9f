"""Works out, from records alone, everything that the reports say about a run."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.advice import Advice, Advise, advice
from sycl_e2e.reports.bound import Bound, measure
from sycl_e2e.reports.causes import Cause, causes
from sycl_e2e.reports.comparison import NOTABLE_RATIO, Comparison, compare, differences
from sycl_e2e.reports.losses import Loss, losses
from sycl_e2e.results.record import Record

_WRONG = (Verdict.FAIL, Verdict.TIMEOUT, Verdict.QUARANTINED)
_RIGHT_OR_WRONG = (Verdict.PASS, Verdict.FLAKYPASS, *_WRONG)


class Flake(Struct):
    """A case that has both passed and failed."""

    name: str
    failures: int
    runs: int


class Analysis(Struct):
    """A run's failures and speed, and how it compares with earlier runs."""

    record: Record
    causes: list[Cause]
    wall: float
    bound: Bound
    losses: dict[Loss, float]  # with the bound, they add up to the wall-clock
    advice: Advice | None
    comparison: Comparison | None
    flakes: list[Flake]

    @property
    def work(self) -> float:
        """Return the seconds that all shards took together."""
        return sum(shard.wall_seconds for shard in self.record.shards)

    @property
    def lower_bound(self) -> float:
        """Return the shortest wall-clock that any plan could have reached."""
        return self.bound.seconds

    @property
    def efficiency(self) -> float:
        """Return the lower bound as a share of the wall-clock, from 0 to 1."""
        if not self.wall:
            return 0.0
        return self.lower_bound / self.wall


def analyse(
    record: Record, earlier: Sequence[Record], advise: Advise, ratio: float = NOTABLE_RATIO
) -> Analysis:
    """Analyse a run's failures and speed, and compare the run with earlier runs.

    `earlier` is newest first. A time counts as changed if it differs by a factor above `ratio`.
    """
    last_end = max((shard.start + shard.wall_seconds for shard in record.shards), default=0)
    wall = record.wall_seconds or last_end
    bound = measure(record, earlier)
    # The bound uses the typical start-up, which may exceed that of the slowest worker.
    bound.seconds = min(bound.seconds, wall)
    lost = losses(record, bound, wall)
    comparison = compare(record, earlier, ratio)
    best_advice = None
    if record.shards:
        contention = comparison.contention if comparison else None
        best_advice = advice(record, wall, bound, lost, contention, advise)
    return Analysis(
        record=record,
        causes=causes(record),
        wall=wall,
        bound=bound,
        losses=lost,
        advice=best_advice,
        comparison=comparison,
        flakes=flakes([record, *earlier]),
    )


def flakes(records: Sequence[Record]) -> list[Flake]:
    """Return the cases that passed on a retry, are quarantined, or changed their verdict twice.

    `records` is newest first. A verdict that follows the device or the toolchain is no flake, so
    only runs under the same conditions as the newest count. The highest failure rate comes first.
    """
    similar = [run for run in records if set(differences(run, records[0])) <= {"workers", "cache"}]
    suspects: set[str] = set()
    for record in similar:
        suspects.update(case.id for case in record.cases if case.earlier or case.verdict in _WRONG)
    attempts: dict[str, list[bool]] = defaultdict(list)  # oldest first; True is a failure
    known_flaky = set()
    for record in reversed(similar):
        for name, case in record.named_cases():
            if case.id not in suspects or case.verdict not in _RIGHT_OR_WRONG:
                continue
            attempts[name].extend(True for _ in case.earlier)
            attempts[name].append(case.verdict in _WRONG)
            if case.verdict in (Verdict.FLAKYPASS, Verdict.QUARANTINED):
                known_flaky.add(name)
    found = []
    for name, failed in attempts.items():
        changes = sum(before != after for before, after in pairwise(failed))
        if name in known_flaky or changes > 1:
            found.append(Flake(name, sum(failed), len(failed)))
    return sorted(found, key=lambda flake: -flake.failures / flake.runs)
