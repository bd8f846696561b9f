"""All that the reports say of a run, worked out from records alone."""

from collections import Counter, defaultdict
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
        return sum(shard.wall_seconds for shard in self.record.shards)

    @property
    def lower_bound(self) -> float:
        return self.bound.seconds

    @property
    def efficiency(self) -> float:
        return self.lower_bound / self.wall if self.wall else 0.0


def analyse(
    record: Record, earlier: Sequence[Record], advise: Advise, ratio: float = NOTABLE_RATIO
) -> Analysis:
    """`earlier` is newest first. A time has changed if it has by more than `ratio`."""
    wall = record.wall_seconds or max((s.start + s.wall_seconds for s in record.shards), default=0)
    bound = measure(record, earlier)
    bound.seconds = min(bound.seconds, wall)  # the typical start-up may exceed the one that counted
    lost, comparison = losses(record, bound, wall), compare(record, earlier, ratio)
    contention = comparison.contention if comparison else None
    best = advice(record, wall, bound, lost, contention, advise) if record.shards else None
    flaky = flakes([record, *earlier])
    return Analysis(record, causes(record), wall, bound, lost, best, comparison, flaky)


def flakes(records: Sequence[Record]) -> list[Flake]:
    """Cases that passed on a retry, are quarantined, or changed their verdict more than once.

    A verdict that follows the device or the toolchain is no flake, so only like runs count.
    """
    records = [r for r in records if set(differences(r, records[0])) <= {"workers", "cache"}]
    failed: dict[str, list[bool]] = defaultdict(list)
    evident: Counter[str] = Counter()
    suspects = {
        case.id for r in records for case in r.cases if case.earlier or case.verdict in _WRONG
    }
    for record in reversed(records):
        for name, case in record.named_cases():
            if case.id in suspects and case.verdict in (*_WRONG, Verdict.PASS, Verdict.FLAKYPASS):
                failed[name] += [True] * len(case.earlier) + [case.verdict in _WRONG]
                evident[name] += case.verdict in (Verdict.FLAKYPASS, Verdict.QUARANTINED)
    found = [
        Flake(name, sum(runs), len(runs))
        for name, runs in failed.items()
        if evident[name] or sum(a != b for a, b in pairwise(runs)) > 1
    ]
    return sorted(found, key=lambda flake: -flake.failures / flake.runs)
