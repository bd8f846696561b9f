"""Finds what delayed a run most, and says how much a cure would gain."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from sycl_e2e.model.ids import CaseId
from sycl_e2e.reports.bound import Bound, troubled_shards
from sycl_e2e.reports.losses import Loss
from sycl_e2e.reports.overruns import last_shards
from sycl_e2e.reports.times import Pair
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.text import counted

Advise = Callable[[CaseId], str | None]  # how to divide a case, if its suite knows

# A gain is worth advice if it exceeds both of these.
_LEAST_SHARE = 0.1  # of the wall-clock
_LEAST_SECONDS = 0.5
_SHARDS_NAMED = 3
_CURES = {
    Loss.STARTUP: "Run more cases at a time, or start fewer workers.",
    Loss.BUILDS: "Cut tests into fewer shards: run `sycl-e2e rebalance`, or pin their `shards`.",
    Loss.FAILURES: "Mend the failures; no plan makes up for them.",
    Loss.WAITING: "Relax `alone`, `max_shards` or a parallelism group, or add a device.",
    Loss.OVERHEAD: "Most cases take less time than the runner needs to start and record each.",
    Loss.BUILD_TOOL: "Shorten the slowest translation units, or those that others wait for.",
    Loss.STOPPED: "Let the run come to its end.",
    Loss.IDLE: "Run `sycl-e2e rebalance`, and check any pinned `shards`.",
}


class Advice(NamedTuple):
    """The largest loss of time in a run, and its cure."""

    gain: float  # seconds of wall-clock, at most
    bottleneck: str
    cure: str
    shard: int | None = None  # the shard to look at; None means the last shard to end


def advice(
    record: Record,
    wall: float,
    bound: Bound,
    losses: dict[Loss, float],
    contention: tuple[int, Pair] | None,
    advise: Advise,
) -> Advice | None:
    """Return the advice that would shorten the run most, or None if there is little to gain.

    `wall` is the run's seconds, `bound` the shortest possible time, and `losses` the seconds lost
    to each cause. `contention` compares the run with one on fewer workers, if there is one.
    `advise` says how a given slow case could be divided.
    """
    if record.stopped or record.was_killed:
        return _advice_on_stop(record, losses)
    options = [_advice_on_loss(loss, seconds, record) for loss, seconds in losses.items()]
    if contention:
        options.append(_advice_on_contention(contention, record))
    best = max(options, key=lambda option: option.gain)
    least_gain = max(_LEAST_SHARE * wall, _LEAST_SECONDS)
    case = bound.longest
    if case and bound.longest_seconds > wall / 2:
        gain = bound.seconds - bound.without_longest
        if gain > max(best.gain, least_gain):
            cure = advise(case.id) or _cure_of_a_long_case(case)
            return Advice(gain, case.id, cure, case.shard)
    if best.gain > least_gain:
        return best
    return None


def _cure_of_a_long_case(case: CaseResult) -> str:
    if case.compile_seconds > case.seconds / 2:
        return "Most of its time is one compilation, which more workers cannot share."
    return "Shorten or divide this case; more workers cannot share it."


def _advice_on_stop(record: Record, losses: dict[Loss, float]) -> Advice | None:
    """Name the shards that were running when a run was stopped. Its other times tell little."""
    running = last_shards(record)[:_SHARDS_NAMED]
    if not losses[Loss.STOPPED]:
        return None
    names = " and ".join(f"{shard.name} ({shard.wall_seconds:.1f} s)" for shard in running)
    cure = "Allow the run more time, or shorten or divide those tests."
    return Advice(
        0.0, f"the run was stopped, and its last shards were {names}", cure, running[0].index
    )


def _advice_on_contention(contention: tuple[int, Pair], record: Record) -> Advice:
    """Return the advice for a run whose cases took longer than they did on fewer workers.

    `contention` has that earlier number of workers, and the seconds of the work then and now.
    """
    workers, (then, now) = contention
    bottleneck = (
        f"contention: the same work took {now:.1f} s, "
        f"and {then:.1f} s on {counted(workers, 'worker')}"
    )
    cure = "Workers slow each other down. Add cores or devices, or set `max_shards`."
    return Advice((now - then) / record.workers, bottleneck, cure)


def _advice_on_loss(loss: Loss, seconds: float, record: Record) -> Advice:
    """Return the advice for a run that lost `seconds` to one cause, such as idle workers.

    If the cause is failing cases, name the longest shard that had a failure.
    """
    if loss is Loss.IDLE:
        last = max(record.shards, key=lambda shard: shard.start + shard.wall_seconds)
        why = (
            f"The others waited for {last.name}, which took {last.wall_seconds:.1f} s where "
            f"{last.predicted_seconds:.1f} s were predicted."
        )
        return Advice(seconds, loss, f"{why} {_CURES[loss]}", last.index)
    shards = []
    if loss is Loss.FAILURES:
        troubled = troubled_shards(record)
        shards = [shard for shard in record.shards if shard.index in troubled]
    if not shards:
        return Advice(seconds, loss, _CURES[loss])
    worst = max(shards, key=lambda shard: shard.wall_seconds)
    cases = [case for case in record.cases if case.shard == worst.index]
    reasons = Counter(case.reason for case in cases if case.reason)
    where = worst.name
    if reasons:
        commonest, _ = reasons.most_common(1)[0]
        where += f" ({commonest})"
    cure = f"Mend the failures, first those in {where}; no plan makes up for them."
    return Advice(seconds, loss, cure, worst.index)
