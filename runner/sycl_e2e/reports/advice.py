"""Names what held a run back most, and what mending it would gain."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from sycl_e2e.model.ids import CaseId
from sycl_e2e.reports.bound import Bound, troubled_shards
from sycl_e2e.reports.losses import Loss
from sycl_e2e.reports.times import Pair
from sycl_e2e.results.record import Record
from sycl_e2e.text import counted

Advise = Callable[[CaseId], str | None]  # how to divide a case, if its suite knows

_LEAST_SHARE, _LEAST_SECONDS = 0.1, 0.5  # of a gain that is worth advice
_CURES = {
    Loss.STARTUP: "Run more cases at a time, or start fewer workers.",
    Loss.BUILDS: "Cut tests into fewer shards: run `sycl-e2e rebalance`, or pin their `shards`.",
    Loss.FAILURES: "Mend the failures; no plan makes up for them.",
    Loss.WAITING: "Relax `alone`, `max_shards` or a parallelism group, or add a device.",
    Loss.OVERHEAD: "These cases are too short to run one by one; join them into larger ones.",
    Loss.IDLE: "Workers stood idle. Run `sycl-e2e rebalance`, and check any pinned `shards`.",
}


class Advice(NamedTuple):
    """The largest loss of a run."""

    gain: float  # seconds of wall-clock, at most
    bottleneck: str
    cure: str
    shard: int | None = None  # where to look, if not at the last to end


def advice(
    record: Record,
    wall: float,
    bound: Bound,
    losses: dict[Loss, float],
    contention: tuple[int, Pair] | None,
    advise: Advise,
) -> Advice | None:
    """None if there is little to gain."""
    options = [_against(loss, seconds, record) for loss, seconds in losses.items()]
    if contention:
        workers, (then, now) = contention
        what = f"contention: the same work took {now:.1f} s, and {then:.1f} s on "
        cure = "Workers slow each other down. Add cores or devices, or set `max_shards`."
        options.append(
            Advice((now - then) / record.workers, what + counted(workers, "worker"), cure)
        )
    best = max(options, key=lambda option: option.gain)
    least = max(_LEAST_SHARE * wall, _LEAST_SECONDS)
    gain = bound.seconds - bound.without_longest
    if (
        (case := bound.longest)
        and gain > max(best.gain, least)
        and bound.longest_seconds > wall / 2
    ):
        cure = advise(case.id) or "Shorten or divide this case; more workers cannot share it."
        return Advice(gain, case.id, cure, case.shard)
    return best if best.gain > least else None


def _against(loss: Loss, seconds: float, record: Record) -> Advice:
    """Of all the failures, it names those in the longest shard."""
    troubled = troubled_shards(record) if loss is Loss.FAILURES else ()
    shards = [shard for shard in record.shards if shard.index in troubled]
    if not shards:
        return Advice(seconds, loss, _CURES[loss])
    worst = max(shards, key=lambda shard: shard.wall_seconds)
    reasons = Counter(c.reason for c in record.cases if c.shard == worst.index and c.reason)
    why = f" ({reasons.most_common(1)[0][0]})" if reasons else ""
    cure = f"Mend the failures, first those in {worst.name}{why}; no plan makes up for them."
    return Advice(seconds, loss, cure, worst.index)
