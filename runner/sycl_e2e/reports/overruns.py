"""Names the shards that took much longer than the plan expected."""

from sycl_e2e.results.record import Record, ShardResult
from sycl_e2e.text import counted

_FACTOR = 1.5
_LEAST_SECONDS = 0.5
_LEAST_SHARE = 0.05  # of the wall-clock
_SHARDS_NAMED = 3
_NEARLY_ALL = 0.8


def overruns(record: Record) -> str:
    """Return a sentence on the shards that overran most, or "" if none did."""
    least = max(_LEAST_SECONDS, _LEAST_SHARE * (record.wall_seconds or 0))
    over = [shard for shard in record.shards if _has_overrun(shard)]
    worst = sorted((shard for shard in over if _excess(shard) > least), key=_excess, reverse=True)
    parts = [
        f"{shard.name} took {shard.wall_seconds:.1f} s in place of {shard.predicted_seconds:.1f} s"
        for shard in worst[:_SHARDS_NAMED]
    ]
    if rest := worst[_SHARDS_NAMED:]:
        parts.append(f"and {counted(len(rest), 'more shard')}")
    sentence = "; ".join(parts)
    is_general = len(over) >= max(_NEARLY_ALL * len(record.shards), 2 * record.workers)
    if is_general and record.workers > 1 and sum(map(_excess, over)) > least * record.workers:
        general = (
            f"{len(over):,} of {counted(len(record.shards), 'shard')} overran, which means "
            "contention for cores or a device, unless the costs are stale or missing"
        )
        return ". ".join(filter(None, (general, sentence)))
    return sentence


def last_shards(record: Record) -> list[ShardResult]:
    """Return each worker's last shard, longest first."""
    last = {shard.worker: shard for shard in sorted(record.shards, key=lambda shard: shard.start)}
    return sorted(last.values(), key=lambda shard: -shard.wall_seconds)


def _has_overrun(shard: ShardResult) -> bool:
    return shard.wall_seconds - shard.startup_seconds > _FACTOR * shard.predicted_seconds > 0


def _excess(shard: ShardResult) -> float:
    return shard.wall_seconds - shard.predicted_seconds
