"""Plays a whole run through the real scheduler, with costs that differ from its estimates."""

import heapq
import random
from collections.abc import Callable, Iterator, Sequence

from sycl_e2e.model.cases import Case, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.scheduling.bounds import lower_bound
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.planner import plan
from sycl_e2e.scheduling.scheduler import Scheduler
from sycl_e2e.suites.lit.discovery import WHOLE

Step = tuple[int, Case, float, float]  # a worker, its case, and when that began and ended
_POLL = 0.1  # as in the engine


def whole_tests(seconds: dict[str, float]) -> list[Work]:
    """Tests of one case each, with no build and no start-up."""
    names = map(CaseId, seconds)
    return [Work([Case(name, Test(name, "", WHOLE))], [seconds[name]]) for name in names]


def bound_of(seconds: dict[str, float], workers: int) -> float:
    return lower_bound(whole_tests(seconds), workers)


def tenth_wrong(seconds: dict[str, float], seed: int) -> dict[str, float]:
    """The costs, with a random tenth of them ten times too high or too low."""
    rng = random.Random(seed)
    wrong = {name: rng.choice((0.1, 10)) for name in rng.sample(list(seconds), len(seconds) // 10)}
    return {name: cost * wrong.get(name, 1) for name, cost in seconds.items()}


def play(
    works: Sequence[Work],
    workers: int | Sequence[Node],
    build_seconds: Callable[[list[Case]], float],
    run_seconds: Callable[[Case], float],
    slowness: Callable[[int], float] = lambda worker: 1.0,
) -> list[Step]:
    nodes = [Node(workers)] if isinstance(workers, int) else workers
    count = sum(node.workers for node in nodes)
    scheduler = Scheduler(works, nodes, plan(works, workers).policy)
    steps: list[Step] = []
    now = 0.0

    def work(worker: int) -> Iterator[float | None]:
        """Yields how long each step takes, or None while it is idle."""
        while not scheduler.done:
            if not (shard := scheduler.take(worker, now)):
                yield None
                continue
            while batch := shard.backlog.next_batch(now):
                yield build_seconds(batch) * slowness(worker)
                while case := shard.backlog.next_case(now):
                    seconds = run_seconds(case) * slowness(worker)
                    steps.append((worker, case, now, now + seconds))
                    yield seconds
            scheduler.release(worker)

    lanes = [work(worker) for worker in range(count)]
    due = [(0.0, worker) for worker in range(count)]
    idle: list[int] = []
    while due:
        now, worker = heapq.heappop(due)
        for seconds in lanes[worker]:
            if seconds is None:
                idle.append(worker)
            else:
                heapq.heappush(due, (now + seconds, worker))
            break
        # One idle worker looks again after each step, and in a long step now and then.
        if idle and (idle[-1] != worker or not due or due[0][0] > now + _POLL):
            pause = _POLL if idle[-1] == worker else 0.0
            heapq.heappush(due, (now + max(pause, pause * now / 100), idle.pop(0)))
    return steps
