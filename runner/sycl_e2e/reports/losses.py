"""Divides the gap between a run's wall-clock and its lower bound into parts that add up."""

from collections import defaultdict
from enum import StrEnum

from sycl_e2e.reports.bound import Bound, is_work, opening_seconds, troubled_shards
from sycl_e2e.reports.overruns import last_shards
from sycl_e2e.results.record import Record


class Loss(StrEnum):
    """A way to spend time that the best plan would have avoided."""

    STARTUP = "start-up"
    BUILDS = "repeated builds"
    FAILURES = "failures and retries"
    WAITING = "waiting for a limit or a device"
    OVERHEAD = "between cases"
    BUILD_TOOL = "waiting for the build"
    STOPPED = "cases that were stopped"
    IDLE = "idling at the end"


def losses(record: Record, bound: Bound, wall: float) -> dict[Loss, float]:
    """Return how many seconds the run lost to each cause, such as failures or idle workers.

    Together they explain why the run took `wall` seconds, and not only those of the lower `bound`.
    A loss is the time that all workers lost together, divided by the number of workers.
    """
    useful: dict[int | None, float] = defaultdict(float)  # by shard
    for case in filter(is_work, record.cases):
        useful[case.shard] += case.seconds
    troubled = troubled_shards(record)
    stopped = {shard.index for shard in last_shards(record) if record.stopped}
    lost = dict.fromkeys(Loss, 0.0)
    spent_on_failures: dict[int, float] = defaultdict(float)  # by worker
    ends: dict[int, float] = defaultdict(float)  # by worker
    for shard in record.shards:
        startup = opening_seconds(shard)
        building = sum(build.seconds for build in shard.builds)
        if shard.index in troubled:
            # The new start-up after a crash is a cost of the failure.
            startup = min(startup, bound.startup or startup)
            busy = shard.wall_seconds
        else:
            # A shard whose cases passed may still have had a build that failed and was halved.
            busy = shard.startup_seconds + shard.compile_seconds + shard.run_seconds
        spent_on_failures[shard.worker] += max(busy - startup - building - useful[shard.index], 0)
        ends[shard.worker] = max(ends[shard.worker], shard.start + shard.wall_seconds)
        lost[Loss.STARTUP] += startup
        unexplained = Loss.STOPPED if shard.index in stopped else Loss.OVERHEAD
        lost[unexplained] += max(shard.wall_seconds - busy, 0)
    lost[Loss.BUILDS] = bound.repeated_builds
    lost[Loss.WAITING] = record.waited_seconds
    lost[Loss.FAILURES] = sum(spent_on_failures.values())
    lost = {loss: seconds / record.workers for loss, seconds in lost.items()}

    starts = [shard.start for shard in record.shards] + [step.start for step in record.steps]
    first_start = min(starts, default=0)
    lost[Loss.STARTUP] = max(lost[Loss.STARTUP] + first_start - bound.startup, 0)
    # While one worker is held up by failures, the others' idle time is due to the failures too.
    last_end = max(ends.values(), default=0)
    ends_without_failures = [end - spent_on_failures[worker] for worker, end in ends.items()]
    delay = last_end - max(ends_without_failures, default=0)
    lost[Loss.FAILURES] = max(lost[Loss.FAILURES], delay)
    lost = _fitted_to_gap(lost, max(wall - bound.seconds, 0))
    if record.steps:  # the build tool decides when the workers can go on
        lost[Loss.BUILD_TOOL] = lost[Loss.IDLE]
        lost[Loss.IDLE] = 0.0
    return lost


def _fitted_to_gap(lost: dict[Loss, float], gap: float) -> dict[Loss, float]:
    """Return the seconds `lost` to each cause, adjusted so that they add up to `gap` seconds.

    Scale them down if they are too large. Otherwise count the rest as idling.
    """
    total = sum(lost.values())
    if total > gap:  # some time was lost while the longest case ran, and delayed nothing
        return {loss: seconds * gap / total for loss, seconds in lost.items()}
    return lost | {Loss.IDLE: gap - total}
