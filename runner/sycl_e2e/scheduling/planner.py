"""Predicts a run by simulating it with the scheduler, and chooses the policy that ends soonest."""

import heapq
import math
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sycl_e2e.scheduling.estimate import Work, longest_startup
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.scheduler import Policy, Scheduler, Shard

# The values of `Policy.stretch` to try, from the one that cuts least to the one that cuts most.
_STRETCHES = (1.5, 1.25, 1.1, 1.0)
_NEVER_CUT = math.inf  # the stretch that makes only the cuts that are required
_LEAST_GAIN = 0.01  # a policy that cuts more must shorten the run by this fraction to be chosen


class Plan(Struct):
    """What a run would do if every estimate were right."""

    shards: list[Shard]  # in the order in which they start
    workers: int
    seconds: float
    shard_counts: dict[str, int]  # the number of shards of each test that was cut
    policy: Policy


def plan(
    works: Sequence[Work],
    workers: int | Sequence[Node],
    stored: dict[str, int] | None = None,
    margin: float = 0.0,
    *,
    pack: bool = True,
) -> Plan:
    """Simulate several ways of cutting the tests into shards, and return the fastest plan.

    `stored` gives a number of shards for each test, from an earlier plan. Keep those numbers
    unless a new plan is faster by more than the fraction `margin`. With `pack`, tiny tests may
    share a shard.
    """
    if isinstance(workers, int):
        workers = [Node(workers)]
    nodes = workers
    has_one_worker = sum(node.workers for node in nodes) == 1
    can_cut = any(len(work.cases) > 1 for work in works)
    if has_one_worker or not can_cut:
        return simulate(works, nodes, Policy(pack=pack))

    best = simulate(works, nodes, Policy(_NEVER_CUT, pack=pack))
    # A cut only adds builds. It cannot help if the uncut tests already fill the workers evenly.
    total_seconds = sum(shard.seconds for shard in best.shards)
    evenly_spread = longest_startup(works) + total_seconds / best.workers
    if evenly_spread < best.seconds * (1 - _LEAST_GAIN):
        for stretch in _STRETCHES:
            candidate = simulate(works, nodes, Policy(stretch, pack=pack))
            if candidate.seconds < best.seconds * (1 - _LEAST_GAIN):
                best = candidate

    if stored is not None:
        stored_plan = simulate(works, nodes, Policy(_NEVER_CUT, stored, pack))
        if best.seconds >= stored_plan.seconds * (1 - margin):
            best = stored_plan
    # The estimates may prove wrong, so a real run may always cut a test that is far too long.
    best.policy = replace(best.policy, stretch=min(best.policy.stretch, _STRETCHES[0]))
    return best


def simulate(works: Sequence[Work], nodes: Sequence[Node], policy: Policy) -> Plan:
    """Return the plan that the scheduler makes under one policy if every estimate is right."""
    scheduler = Scheduler(works, (), policy)
    # Each node has a stack of idle workers. At first the lowest number is on top.
    idle_by_node = [list(reversed(scheduler.join(node))) for node in nodes]
    shards: list[Shard] = []
    # A heap of (end time, shard number, worker, the stack that the worker returns to).
    running: list[tuple[float, int, int, list[int]]] = []
    now = 0.0
    while not scheduler.done:
        for idle in idle_by_node:
            if not idle:
                continue
            shard = scheduler.take(idle[-1], now, steal=False)
            if shard is not None:
                heapq.heappush(running, (now + shard.seconds, len(shards), idle.pop(), idle))
                shards.append(shard)
                break
        else:
            # No worker can start a shard now, so move on to the time when the next shard ends.
            now, _, worker, idle = heapq.heappop(running)
            scheduler.release(worker)
            idle.append(worker)
    worker_count = sum(node.workers for node in nodes)
    seconds = longest_startup(works) + now
    return Plan(shards, worker_count, seconds, dict(scheduler.parts), policy)


def makespan(seconds: Iterable[float], workers: int) -> float:
    """Return when the last job ends if each job, in the order given, goes to the first free worker.

    `seconds` has the length of each job.
    """
    free_at = [0.0] * workers  # a heap
    for job_seconds in seconds:
        heapq.heapreplace(free_at, free_at[0] + job_seconds)
    return max(free_at)
