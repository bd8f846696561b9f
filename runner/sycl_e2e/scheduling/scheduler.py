"""Decides what each worker does next. A state machine, with no processes and no clock."""

import math
import operator
from collections import Counter, defaultdict
from collections.abc import Sequence

from msgspec import Struct

from sycl_e2e.model.cases import Case
from sycl_e2e.scheduling.backlog import Backlog
from sycl_e2e.scheduling.batches import Batch, Cost, Pace
from sycl_e2e.scheduling.estimate import Place, Work

_WORTH_A_CUT = 0.01  # of the whole run
_LONGEST_PACK = 2.0  # seconds


class Policy(Struct, frozen=True):
    """How eagerly tests are cut. The planner chooses one by simulation."""

    stretch: float = 1.0  # a shard may take this many times a worker's fair share of what is left
    pieces: dict[str, int] = {}  # the fewest for a test, by name
    pack: bool = True  # whether tiny tests share a shard


class Shard(Struct, gc=False):
    """The cases that a worker is given at once. It may lose some of them to an idle one."""

    name: str
    cases: list[Case]
    seconds: float
    worker: int
    backlog: Backlog


class _Queue:
    """Waiting batches that have the same places and the same pace, the longest last."""

    def __init__(self, batches: list[Batch], pace: Pace) -> None:
        batches.sort(key=lambda batch: (-sum(batch.cost), batch.work.test.name))
        self.batches, self._pace = batches[::-1], pace
        self._cost = Cost(*map(sum, zip(*(batch.cost for batch in batches), strict=True)))

    @property
    def seconds(self) -> float:
        return self._pace.seconds(self._cost)

    def pop(self) -> Batch:
        batch = self.batches.pop()
        self._cost = Cost(*map(operator.sub, self._cost, batch.cost))
        return batch


class Scheduler:
    """Gives out the longest test first, cut to the time that is left, within every limit."""

    def __init__(self, works: Sequence[Work], workers: int, policy: Policy) -> None:
        self._policy, self._workers = policy, _usable(works, workers)
        self._critical = max((work.longest for work in works), default=0.0)
        paces: dict[object, Pace] = defaultdict(Pace)
        alike: dict[tuple[Pace, object], list[Batch]] = defaultdict(list)
        for work in works:
            pace = paces[work.test.traits.name, work.measured]
            pieces = work.pinned or policy.pieces.get(work.test.name, 1)
            own = Pace(pace) if work.cases[1:] else pace
            batch = Batch(work, own, range(len(work.cases)), pieces)
            alike[pace, (work.places, work.alone, work.test.runtime)].append(batch)
        self._queues = [_Queue(batches, pace) for (pace, _), batches in alike.items()]
        self._running: dict[int, Backlog] = {}  # by worker
        self._in_use: Counter[str] = Counter()  # by limit
        self._device_of: dict[int, str] = {}  # where each worker that has started was last
        self._lost: set[str] = set()  # devices
        self.parts: Counter[str] = Counter()  # how many shards each test that was cut has had

    @property
    def done(self) -> bool:
        return not (self._queues or self._running)

    @property
    def has_waiting(self) -> bool:
        """If so, a worker that was given nothing is held back by a limit."""
        return bool(self._queues)

    def take(self, worker: int, now: float, *, steal: bool = True) -> Shard | None:
        """Called by an idle worker, again and again until it is given a shard or all is done."""
        first = next(iter(self._running.values()), None)
        if first and first.work.alone:
            return None
        batches = self._waiting(now) or (self._stolen(worker, now) if steal else [])
        if not batches or not (place := self._place(batches[0].work, worker)):
            return None
        backlog = self._running[worker] = Backlog(batches, place, now)
        self._in_use.update(name for name, _ in place.limits)
        self._device_of[worker] = place.target.id
        cases = [case for batch in batches for case in batch.cases]
        return Shard(self._name(batches), cases, sum(b.seconds for b in batches), worker, backlog)

    def release(self, worker: int) -> None:
        """Called when the worker's shard has ended."""
        backlog = self._running.pop(worker)
        self._in_use.subtract(name for name, _ in backlog.place.limits)
        backlog.pace.tried = True

    def lose_device(self, worker: int) -> bool:
        """Called before `release` if the shard's device is gone. Says whether that is news.

        Its cases wait for another device of their pool. Those that have none will never run.
        """
        backlog = self._running[worker]
        news = backlog.place.target.id not in self._lost
        self._lost.add(backlog.place.target.id)
        self._queues = [
            queue
            for queue in (*self._queues, *(_Queue([b], b.pace) for b in backlog.abandon()))
            if any(place.target.id not in self._lost for place in queue.batches[-1].work.places)
        ]
        return news

    def _place(self, work: Work, worker: int | None = None) -> Place | None:
        """Where the work could start now: the least busy device, and of those the worker's own."""
        if work.alone and self._running:
            return None
        free = [
            place
            for place in work.places
            if place.target.id not in self._lost
            if all(self._in_use[name] < size for name, size in place.limits)
        ]
        if worker is not None and free[1:]:
            load = Counter(backlog.place.target.id for backlog in self._running.values())
            free.sort(key=lambda p: (load[p.target.id], p.target.id != self._device_of.get(worker)))
        return free[0] if free else None

    def _waiting(self, now: float) -> list[Batch]:
        startable = [queue for queue in self._queues if self._place(queue.batches[-1].work)]
        if not startable:
            return []
        if any(queue.batches[-1].positions[1:] for queue in startable):
            for backlog in self._running.values():
                backlog.note_delay(now)
        queue = max(startable, key=lambda queue: _urgency(queue.batches[-1]))
        waiting = sum(other.seconds for other in self._queues)
        batches = [queue.pop()]
        if (share := self._share(batches[0], waiting, now)) < 1:
            batches[0], rest = batches[0].cut(share)
            self._queues += [_Queue([rest], rest.pace)] if rest.positions else []
        elif self._policy.pack and not batches[0].work.alone:
            room = min((now + waiting / self._workers) * _WORTH_A_CUT, _LONGEST_PACK)
            room -= batches[0].seconds
            while queue.batches and queue.batches[-1].pieces == 1:
                if (room := room - queue.batches[-1].seconds) <= 0:
                    break
                batches.append(queue.pop())
        if not queue.batches:
            self._queues.remove(queue)
        return batches

    def _share(self, batch: Batch, waiting: float, now: float) -> float:
        """How much of the batch to take, so that all workers end together."""
        work, fixed = batch.work, batch.fixed_seconds
        if work.pinned or work.alone or self._workers == 1 or len(batch.positions) == 1:
            return 1 / batch.pieces
        left = waiting + sum(other.seconds_left(now) for other in self._running.values())
        divisible = batch.seconds - fixed
        fair = max(_end(left, waiting, fixed, self._workers), self._critical - now)
        room = self._policy.stretch * fair - fixed
        if not (work.trusted or batch.pace.tried):  # learn from a small piece first
            room = min(room, max((fair - fixed) / 3, 1.5 * fixed))
        if not divisible or divisible - max(room, 0) <= _WORTH_A_CUT * (now + fair):
            return 1 / batch.pieces
        return min(max(room, 0) / divisible, 1 / batch.pieces)

    def _stolen(self, worker: int, now: float) -> list[Batch]:
        busy = [backlog for backlog in self._running.values() if self._place(backlog.work)]
        for backlog in sorted(busy, key=lambda backlog: -backlog.seconds_left(now)):
            delay = 0.0 if worker in self._device_of else backlog.work.startup
            if batches := backlog.surrender(now, delay):
                return batches
        return []

    def _name(self, batches: list[Batch]) -> str:
        name = batches[0].work.test.name
        if len(batches[0].positions) < len(batches[0].work.cases):
            self.parts[name] += 1
            return f"{name} (part {self.parts[name]})"
        return f"{name} and {len(batches) - 1} more" if batches[1:] else str(name)


def _end(left: float, waiting: float, fixed: float, workers: int) -> float:
    """When all workers could end, if the `waiting` part of the seconds left is cut to that length.

    Each piece adds a build, so: end * workers = left + fixed * waiting / (end - fixed).
    """
    half = (left / workers - fixed) / 2
    return fixed + half + math.sqrt(half**2 + fixed * max(waiting, 0) / workers)


def _urgency(batch: Batch) -> tuple[bool, bool, float]:
    """The rest of a test waits while its first piece shows how far off the estimate is."""
    begun = len(batch.positions) < len(batch.work.cases)
    learning = begun and not (batch.work.trusted or batch.pace.tried)
    return batch.work.alone, not learning, batch.seconds


def _usable(works: Sequence[Work], workers: int) -> int:
    """How many workers the limits let run at once."""
    limits = {place.limits for work in works for place in work.places}
    if not (limits and all(limits)):
        return workers
    tightest = {min(some, key=lambda limit: limit[1]) for some in limits}
    return min(workers, sum(size for _, size in tightest))
