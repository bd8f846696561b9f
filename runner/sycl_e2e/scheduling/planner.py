"""Predicts a run by playing it through the scheduler, and chooses the policy that ends soonest."""

import heapq
import math
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sycl_e2e.scheduling.estimate import Work, longest_startup
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.scheduler import Policy, Scheduler, Shard

# From the least eager to the most, which must be clearly better to be chosen.
_STRETCHES = (1.5, 1.25, 1.1, 1.0)
_CLEARLY = 0.01


class Plan(Struct):
    """What a run would do if every estimate were right."""

    shards: list[Shard]  # in the order in which they start
    workers: int
    seconds: float
    splits: dict[str, int]  # the tests that were cut
    policy: Policy


def plan(
    works: Sequence[Work],
    workers: int | Sequence[Node],
    stored: dict[str, int] | None = None,
    margin: float = 0.0,
    *,
    pack: bool = True,
) -> Plan:
    """The `stored` splits stand unless cutting afresh gains more than `margin`."""
    nodes = [Node(workers)] if isinstance(workers, int) else workers
    if sum(node.workers for node in nodes) == 1 or not any(work.cases[1:] for work in works):
        return simulate(works, nodes, Policy(pack=pack))
    best = simulate(works, nodes, Policy(math.inf, pack=pack))
    even = longest_startup(works) + sum(shard.seconds for shard in best.shards) / best.workers
    for stretch in _STRETCHES if even < best.seconds * (1 - _CLEARLY) else ():  # cuts only add work
        other = simulate(works, nodes, Policy(stretch, pack=pack))
        best = other if other.seconds < best.seconds * (1 - _CLEARLY) else best
    if stored is not None:
        kept = simulate(works, nodes, Policy(math.inf, stored, pack))
        best = best if best.seconds < kept.seconds * (1 - margin) else kept
    # The estimates may prove wrong, so a real run is always free to cut what gets out of hand.
    best.policy = replace(best.policy, stretch=min(best.policy.stretch, _STRETCHES[0]))
    return best


def simulate(works: Sequence[Work], nodes: Sequence[Node], policy: Policy) -> Plan:
    scheduler, now = Scheduler(works, (), policy), 0.0
    idle = [list(scheduler.join(node))[::-1] for node in nodes]
    shards: list[Shard] = []
    ends: list[tuple[float, int, int, list[int]]] = []
    while not scheduler.done:
        for workers in filter(None, idle):
            if shard := scheduler.take(workers[-1], now, steal=False):
                heapq.heappush(ends, (now + shard.seconds, len(shards), workers.pop(), workers))
                shards.append(shard)
                break
        else:
            now, _, worker, workers = heapq.heappop(ends)
            scheduler.release(worker)
            workers.append(worker)
    count = sum(node.workers for node in nodes)
    return Plan(shards, count, longest_startup(works) + now, dict(scheduler.parts), policy)


def makespan(seconds: Iterable[float], workers: int) -> float:
    """When the last job ends if each, in the order given, goes to the first free worker."""
    free = [0.0] * workers
    for job in seconds:
        heapq.heapreplace(free, free[0] + job)
    return max(free)
