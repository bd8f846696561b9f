"""Limits that no plan can beat: the shortest possible run, and the most workers that help."""

import math
from collections.abc import Sequence

from sycl_e2e.scheduling.estimate import Work, longest_startup

_NEARLY_BEST = 1.05  # a run that takes this many times the shortest possible time is good enough


def lower_bound(works: Sequence[Work], workers: int) -> float:
    """Return a time in seconds that no run of these works on this many workers can beat.

    After start-up, a run needs at least its longest case with one build. It also needs at least
    the total seconds divided by the workers, with one build for each test.
    """
    evenly_spread = sum(work.total for work in works) / workers
    longest_cases = [work.longest for work in works]
    return longest_startup(works) + max(evenly_spread, *longest_cases)


def useful_workers(works: Sequence[Work]) -> int:
    """Estimate the fewest workers that finish within 5% of the time of unlimited workers."""
    target_seconds = _NEARLY_BEST * max(work.longest for work in works)
    if not target_seconds:
        return 1
    build_seconds = []
    case_seconds = []
    for work in works:
        seconds = sum(work.seconds)
        pieces = math.ceil(seconds / (target_seconds - work.compile)) or 1
        build_seconds.append(pieces * work.compile)
        case_seconds.append(seconds)
    needed = math.ceil((sum(build_seconds) + sum(case_seconds)) / target_seconds)
    case_count = sum(len(work.cases) for work in works)
    return min(needed, case_count)
