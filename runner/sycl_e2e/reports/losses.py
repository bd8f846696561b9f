"""Splits the gap between a run's wall-clock and its lower bound into parts that add up."""

from collections import defaultdict
from enum import StrEnum

from sycl_e2e.reports.bound import Bound, is_work, opening_seconds, troubled_shards
from sycl_e2e.results.record import Record


class Loss(StrEnum):
    """Where time went that the best plan would not have spent."""

    STARTUP = "start-up"
    BUILDS = "repeated builds"
    FAILURES = "failures and retries"
    WAITING = "waiting for a limit or a device"
    OVERHEAD = "between cases"
    IDLE = "idling at the end"


def losses(record: Record, bound: Bound, wall: float) -> dict[Loss, float]:
    """Seconds of wall-clock: what all workers lost, divided by their number."""
    useful: dict[int | None, float] = defaultdict(float)
    for case in filter(is_work, record.cases):
        useful[case.shard] += case.seconds
    troubled = troubled_shards(record)
    lost = dict.fromkeys(Loss, 0.0)
    failing: dict[int, float] = defaultdict(float)  # by worker, as are the ends
    ends: dict[int, float] = defaultdict(float)
    for shard in record.shards:
        opening, built = opening_seconds(shard), sum(build.seconds for build in shard.builds)
        if shard.index in troubled:  # a crash costs a new start-up, too
            opening, busy = min(opening, bound.startup), shard.wall_seconds
        else:  # it may still have had a build that failed, and was halved
            busy = shard.startup_seconds + shard.compile_seconds + shard.run_seconds
        failing[shard.worker] += max(busy - opening - built - useful[shard.index], 0)
        ends[shard.worker] = max(ends[shard.worker], shard.start + shard.wall_seconds)
        lost[Loss.STARTUP] += opening
        lost[Loss.OVERHEAD] += max(shard.wall_seconds - busy, 0)
    lost[Loss.BUILDS], lost[Loss.WAITING] = bound.repeated_builds, record.waited_seconds
    lost[Loss.FAILURES] = sum(failing.values())
    lost = {loss: seconds / record.workers for loss, seconds in lost.items()}
    before_any = min((shard.start for shard in record.shards), default=0)
    lost[Loss.STARTUP] = max(lost[Loss.STARTUP] + before_any - bound.startup, 0)
    # Workers that only wait for another's failures to end are idle because of those.
    sound_end = max((end - failing[worker] for worker, end in ends.items()), default=0)
    lost[Loss.FAILURES] = max(lost[Loss.FAILURES], max(ends.values(), default=0) - sound_end)
    gap, named = max(wall - bound.seconds, 0), sum(lost.values())
    if named > gap:  # some of it lay beside the longest case, and delayed nothing
        return {loss: seconds * gap / named for loss, seconds in lost.items()}
    return lost | {Loss.IDLE: gap - named}
