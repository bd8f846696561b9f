"""Fits shards to one machine's workers."""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from msgspec import Struct

from sycl_e2e.model.cases import Case
from sycl_e2e.scheduling.cutting import cut, fewest_pieces, piece_seconds
from sycl_e2e.scheduling.estimate import Work

_WORTH_A_CUT = 0.01  # of the predicted wall-clock


class Shard(Struct, gc=False):
    name: str
    cases: list[Case]
    seconds: float
    alone: bool = False
    limits: tuple[tuple[str, int], ...] = ()  # groups, and how many of each may run at once


class Plan(Struct):
    shards: list[Shard]  # in the order to hand them out
    workers: int
    startup: float
    splits: dict[str, int]  # the tests that were cut

    @property
    def seconds(self) -> float:
        """The predicted wall-clock."""
        shared = [shard.seconds for shard in self.shards if not shard.alone]
        limited: Counter[tuple[str, int]] = Counter()
        for shard in self.shards:
            limited.update(dict.fromkeys(shard.limits, shard.seconds))
        queued = max((total / size for (_, size), total in limited.items()), default=0.0)
        alone = sum(shard.seconds for shard in self.shards if shard.alone)
        return self.startup + max(alone + makespan(shared, self.workers), queued)


def plan(
    works: Sequence[Work],
    workers: int,
    *,
    stored: Mapping[str, int] | None = None,
    margin: float = 0.0,
    pack: bool = True,
) -> Plan:
    """The `stored` splits stand unless fitting afresh gains more than `margin`."""
    fitted = assemble(works, fit(works, workers), workers, pack)
    if stored is None:
        return fitted
    counts = [
        fewest_pieces(work)
        if work.pinned
        else max(fewest_pieces(work), min(stored.get(work.test.name, 1), len(work.cases)))
        for work in works
    ]
    kept = assemble(works, counts, workers, pack)
    return fitted if fitted.seconds < kept.seconds * (1 - margin) else kept


def makespan(seconds: Iterable[float], workers: int) -> float:
    """When the last job ends if each, in the order given, goes to the first free worker."""
    jobs = list(seconds)
    free = [0.0] * max(1, min(workers, len(jobs)))
    for job in jobs:
        heapq.heapreplace(free, free[0] + job)
    return max(free)


def fit(works: Sequence[Work], workers: int) -> list[int]:
    """How many pieces to cut each test into. Tries ever smaller limits on a shard's length."""
    counts = [1 if len(work.cases) == 1 else fewest_pieces(work) for work in works]
    if works and all(work.limits for work in works):
        groups = {min(work.limits, key=lambda limit: limit[1]) for work in works}
        workers = min(workers, sum(size for _, size in groups))
    totals = [work.total for work in works]
    smallest = sum(totals) / workers / 4
    open_to_cuts = [
        index
        for index, work in enumerate(works)
        if len(work.cases) > 1 and totals[index] > smallest and not (work.pinned or work.alone)
    ]
    if workers == 1 or not open_to_cuts:
        return counts

    @cache
    def sizes(index: int, pieces: int) -> list[float]:
        return piece_seconds(works[index], pieces)

    settled = set(range(len(works))) - set(open_to_cuts)
    rest = lumped(
        [
            size
            for i in sorted(settled)
            if not works[i].alone
            for size in ([totals[i]] if counts[i] == 1 else sizes(i, counts[i]))
        ],
        smallest / 8,
    )

    @cache
    def span(choice: tuple[int, ...]) -> float:
        pieces = (size for i, n in zip(open_to_cuts, choice, strict=True) for size in sizes(i, n))
        return makespan(sorted([*rest, *pieces], reverse=True), workers)

    floor = best = tuple(counts[index] for index in open_to_cuts)
    limit = max(totals[index] for index in open_to_cuts)
    while limit > smallest:
        limit *= 0.96
        # Pieces that compile in a tenth of their time are nearly free, and fill the gaps.
        for fillers in (False, True):
            choice = tuple(
                pieces_within(
                    work, min(limit, max(10 * work.compile, smallest)) if fillers else limit
                )
                for work in map(works.__getitem__, open_to_cuts)
            )
            if span(choice) < span(best) * (1 - _WORTH_A_CUT):
                best = choice
    # One limit for all tests can cut some to no purpose: take such cuts back.
    for place in range(len(best)) if len(best) < 256 else ():
        while best[place] > floor[place]:
            fewer = (*best[:place], best[place] - 1, *best[place + 1 :])
            if span(fewer) > span(best):
                break
            best = fewer
    for index, pieces in zip(open_to_cuts, best, strict=True):
        counts[index] = pieces
    return counts


def pieces_within(work: Work, limit: float) -> int:
    """About how many pieces it takes to stay under `limit`, or as near as one case allows."""
    if work.pinned or work.alone or len(work.cases) == 1:
        return fewest_pieces(work)
    room = max(limit - work.compile, max(work.seconds), 1e-9)
    return max(fewest_pieces(work), min(math.ceil(sum(work.seconds) / room), len(work.cases)))


def lumped(seconds: list[float], lump: float) -> list[float]:
    """The same work with its dust gathered, to keep simulations of huge suites quick."""
    dust = sum(size for size in seconds if size < lump)
    lumps = math.ceil(dust / lump) if dust else 0
    return [size for size in seconds if size >= lump] + [dust / max(lumps, 1)] * lumps


def assemble(works: Sequence[Work], counts: Sequence[int], workers: int, pack: bool) -> Plan:
    totals = [work.total for work in works]
    tiny = min(sum(totals) / workers / 100, 2.0) if pack else 0.0
    shards, splits = [], {}
    packable: dict[object, list[tuple[float, Work]]] = defaultdict(list)
    for work, total, pieces in zip(works, totals, counts, strict=True):
        test = work.test
        # A guess may be far off, so only measured tests are tied to one another.
        if pieces == 1 and total < tiny and work.measured and not (work.alone or work.pinned):
            packable[test.runtime, work.cases[0].device, work.limits].append((total, work))
        elif pieces == 1:
            shards.append(Shard(test.name, work.cases, total, work.alone, work.limits))
        else:
            splits[test.name] = pieces
            for number, piece in enumerate(cut(work, pieces), 1):
                seconds = work.compile + sum(work.seconds[i] for i in piece)
                cases = [work.cases[i] for i in piece]
                name = f"{test.name} ({number} of {pieces})"
                shards.append(Shard(name, cases, seconds, work.alone, work.limits))
    for group in packable.values():
        shards += _packed(group, tiny)
    shards.sort(key=lambda shard: (not shard.alone, -shard.seconds, shard.name))
    return Plan(shards, workers, max((work.startup for work in works), default=0.0), splits)


def _packed(group: list[tuple[float, Work]], limit: float) -> list[Shard]:
    packs: list[list[Work]] = []
    loads: list[float] = []
    for total, work in group:
        if not packs or loads[-1] + total > limit:
            packs.append([])
            loads.append(0.0)
        packs[-1].append(work)
        loads[-1] += total
    return [
        Shard(
            works[0].test.name + (f" and {len(works) - 1} more" if works[1:] else ""),
            [case for work in works for case in work.cases],
            load,
            limits=works[0].limits,
        )
        for works, load in zip(packs, loads, strict=True)
    ]
