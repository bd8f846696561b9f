"""Divides cases among machines, in a way that they all agree on."""

import hashlib
from collections.abc import Sequence

from msgspec import Struct

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import Config
from sycl_e2e.model.ids import CaseId
from sycl_e2e.scheduling.costs import Costs
from sycl_e2e.scheduling.estimate import Work, estimate
from sycl_e2e.scheduling.planner import plan


class Share(Struct):
    """One machine's cases, and what `merge` must know of the others'."""

    cases: list[Case]
    partition: tuple[int, int]
    selected: list[CaseId]
    plan: str  # a hash of all the partitions


def share(cases: Sequence[Case], which: tuple[int, int], costs: Costs, config: Config) -> Share:
    parts = partition(cases, which[1], costs, config)
    text = "\0".join("\n".join(sorted(case.id for case in part)) for part in parts)
    digest = hashlib.sha256(text.encode()).hexdigest()[:16]
    return Share(parts[which[0] - 1], which, [case.id for case in cases], digest)


def partition(cases: Sequence[Case], count: int, costs: Costs, config: Config) -> list[list[Case]]:
    """A pure function of the ids and the committed files. Each machine is planned as a worker."""
    if count == 1:
        return [list(cases)]
    works = estimate(sorted(cases, key=_canonical), dict(sorted(costs.items())), config)
    unlimited = [Work(w.cases, w.seconds, compile=w.compile, pinned=w.pinned) for w in works]
    parts: list[list[Case]] = [[] for _ in range(count)]
    for shard in plan(unlimited, count, pack=False).shards:
        parts[shard.worker] += shard.cases
    for empty in (part for part in parts[: len(cases)] if not part):
        if spare := [part for part in parts if part[1:] and not part[-1].test.traits.whole]:
            empty.append(max(spare, key=len).pop())
    order = {case.id: position for position, case in enumerate(cases)}
    return [sorted(part, key=lambda case: order[case.id]) for part in parts]


def _canonical(case: Case) -> tuple[str, int, str]:
    # An ordered test keeps the order of its source, which is a committed file too.
    name = case.test.name
    return (name, 0, "") if case.test.traits.ordered else (name, len(case.id), case.id)


def parse_partition(text: str) -> tuple[int, int]:
    index, _, count = text.partition("/")
    if not (index.isdecimal() and count.isdecimal() and 1 <= int(index) <= int(count) <= 10_000):
        raise UsageError(f"partition '{text}' must be K/M with 1 <= K <= M <= 10000, such as 2/4")
    return int(index), int(count)
