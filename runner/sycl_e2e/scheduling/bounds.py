"""What no plan can beat, and why."""

import math
from collections.abc import Sequence

from sycl_e2e.scheduling.estimate import Work, longest_startup


def lower_bound(works: Sequence[Work], workers: int) -> float:
    """The longest case with its set-up, or all the work spread evenly, with one build a test."""
    spread = sum(work.total for work in works) / workers
    return longest_startup(works) + max(spread, *(work.longest for work in works))


def useful_workers(works: Sequence[Work]) -> int:
    """About the fewest workers that come within 5% of what any number could do."""
    target = 1.05 * max(work.longest for work in works)
    if not target:
        return 1
    pieces = (math.ceil(sum(work.seconds) / (target - work.compile)) or 1 for work in works)
    builds = sum(count * work.compile for count, work in zip(pieces, works, strict=True))
    needed = math.ceil((builds + sum(sum(work.seconds) for work in works)) / target)
    return min(needed, sum(len(work.cases) for work in works))
