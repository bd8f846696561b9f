"""What no plan can beat, and why."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec import Struct

from sycl_e2e.scheduling.cutting import piece_seconds
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.planner import lumped, makespan, pieces_within


class Bounds(Struct):
    total_seconds: float  # every case, and one compilation per test
    longest_seconds: float  # the longest case with its set-up
    bottleneck: str  # the test that holds it

    def lower_bound(self, workers: int) -> float:
        return max(self.total_seconds / workers, self.longest_seconds)


def bounds(works: Sequence[Work]) -> Bounds:
    slowest = max(works, key=_longest)
    total = sum(work.total for work in works) + max(work.startup for work in works)
    return Bounds(total, slowest.startup + _longest(slowest), slowest.test.name)


def useful_workers(works: Sequence[Work]) -> int:
    """The fewest workers that come within 5% of what any number could do."""
    target = 1.05 * max(map(_longest, works))
    sizes = [
        size
        for work in works
        for size in (
            piece_seconds(work, pieces_within(work, target)) if work.cases[1:] else [work.total]
        )
    ]
    sizes = sorted(lumped(sizes, target / 20), reverse=True) or [0.0]
    target = max(target, sizes[0])
    fewest = max(1, int(sum(sizes) / target)) if target else 1
    enough = range(fewest, min(2 * fewest + 2, len(sizes)) + 1)
    step = 1 + len(enough) // 64  # the answer is advice, and need not be exact in the thousands
    enough = enough[::step]
    found = bisect_left(enough, True, key=lambda workers: makespan(sizes, workers) <= target)
    return enough[min(found, len(enough) - 1)]


def _longest(work: Work) -> float:
    return work.compile + max(work.seconds)
