"""Decides what each worker does next. A state machine, with no processes and no clock."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from sycl_e2e.model.cases import Case, Limit
from sycl_e2e.scheduling.backlog import Backlog
from sycl_e2e.scheduling.batches import Batch, Pace
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.nodes import Host, Node, NodeState
from sycl_e2e.scheduling.speed import Speed, compare
from sycl_e2e.scheduling.waiting import Waiting

_WORTH_A_CUT = 0.01  # of the whole run
_LONGEST_PACK = 2.0  # seconds
_TRIAL = 0.03  # of the whole run
_SAFELY = 0.8  # of the time that is left, as the estimates may be stale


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


class Scheduler:
    """Gives out the longest test first, cut to the time that is left, within every limit."""

    def __init__(self, works: Sequence[Work], nodes: Iterable[Node], policy: Policy) -> None:
        self._policy, self._limits = policy, set[tuple[Limit, ...]]()
        self._critical = 0.0  # the seconds of the longest case
        self._has_trials = False  # whether some tests were short enough to time the nodes by
        self._paces: dict[object, Pace] = defaultdict(Pace)
        self._queues: list[Waiting] = []
        self._hosts: dict[str, Host] = defaultdict(Host)
        self._nodes: list[NodeState] = []
        self._node_of: list[NodeState] = []  # by worker
        self._running: dict[int, Backlog] = {}  # by worker
        self._device_of: dict[int, str] = {}  # where each worker that has started was last
        self.parts: Counter[str] = Counter()  # how many shards each test that was cut has had
        self.add(works)
        for node in nodes:
            self.join(node)

    @property
    def done(self) -> bool:
        return not (self._queues or self._running)

    @property
    def has_waiting(self) -> bool:
        """If so, a worker that was given nothing is held back by a limit."""
        return bool(self._queues)

    @property
    def stranded(self) -> bool:
        """Whether work is left that none of the remaining nodes can do, and nothing else."""
        batches = [queue.batches[-1] for queue in self._queues]
        able = (node.free_places(batch) for node in self._nodes for batch in batches)
        return bool(batches) and not self._running and not any(able)

    @property
    def _unknown(self) -> float:
        """What a test that was never measured may take."""
        return self._critical / 2

    def add(self, works: Sequence[Work]) -> None:
        """Called before the workers that are to do it join."""
        self._limits |= {place.limits for work in works for place in work.places}
        self._critical = max([self._critical, *(work.longest for work in works)])
        alike: dict[tuple[Pace, object], list[Batch]] = defaultdict(list)
        for work in works:
            pace = self._paces[work.test.traits.name, work.measured]
            pieces = work.pinned or self._policy.pieces.get(work.test.name, 1)
            own = Pace(pace) if work.cases[1:] else pace
            batches = Batch(work, own, range(len(work.cases)), pieces).dealt_if_huge()
            alike[pace, (work.places, work.alone, work.test.runtime)] += batches
        self._queues += [Waiting(batches, pace) for (pace, _), batches in alike.items()]

    def join(self, node: Node) -> range:
        """Called at any time with more workers. Gives their numbers."""
        self._nodes.append(NodeState(node, self._hosts[node.host]))
        self._node_of += [self._nodes[-1]] * node.workers
        self._count_workers()
        return range(len(self._node_of) - node.workers, len(self._node_of))

    def is_gone(self, worker: int) -> bool:
        return self._node_of[worker].gone

    def take(self, worker: int, now: float, *, steal: bool = True) -> Shard | None:
        """Called by an idle worker, again and again until it is given a shard or all is done."""
        node = self._node_of[worker]
        if self._nodes[1:]:
            compare(other.speed for other in self._nodes)
        batches = self._waiting(node, now) or (self._stolen(worker, now) if steal else [])
        if not batches:
            return None
        place, *others = free = node.free_places(batches[0])
        if others:  # the least busy device, and of those the worker's own
            load = Counter(backlog.place.target.id for backlog in node.host.running.values())
            own = self._device_of.get(worker)
            place = min(free, key=lambda p: (load[p.target.id], p.target.id != own))
        backlog = Backlog(batches, place, node.speed, now)
        self._running[worker] = node.host.running[worker] = backlog
        node.host.in_use.update(name for name, _ in place.limits)
        node.busy += 1
        self._device_of[worker] = place.target.id
        cases = [case for batch in batches for case in batch.cases]
        return Shard(self._name(batches), cases, sum(b.seconds for b in batches), worker, backlog)

    def release(self, worker: int) -> None:
        """Called when the worker's shard has ended."""
        backlog, node = self._running.pop(worker), self._node_of[worker]
        del node.host.running[worker]
        node.host.in_use.subtract(name for name, _ in backlog.place.limits)
        node.busy -= 1
        backlog.pace.tried = True

    def lose_device(self, worker: int) -> bool:
        """Called before `release` if the shard's device is gone. Says whether that is news.

        Its cases wait for another device of their pool. Those that have none will never run.
        """
        backlog, lost = self._running[worker], self._node_of[worker].lost_devices
        news = backlog.place.target.id not in lost
        lost.add(backlog.place.target.id)
        self._queues = [
            queue
            for queue in (*self._queues, *(Waiting([b], b.pace) for b in backlog.abandon()))
            if any(node.places(queue.batches[-1].work) for node in self._nodes)
        ]
        return news

    def lose_node(self, worker: int) -> None:
        """Called for any of its workers. It is given nothing more."""
        self._node_of[worker].gone = True
        self._count_workers()

    def give_back(
        self, worker: int, suspects: Collection[str], blamed: Collection[str]
    ) -> list[Case]:
        """Called before `release` if the node was lost while it had the `suspects` in flight.

        The shard's other cases wait for another node. Gives the `blamed` that are taken out.
        """
        dropped = []
        for batch in self._running[worker].abandon():
            cases = dict(zip(batch.positions, batch.cases, strict=True))
            dropped += [case for case in cases.values() if case.id in blamed]
            left = [position for position, case in cases.items() if case.id not in blamed]
            marked = [position for position in left if cases[position].id in suspects]
            marked = left if marked and batch.work.test.traits.whole else marked
            suspect, rest = batch.part(marked), batch.part(sorted({*left} - {*marked}))
            suspect.suspect = True
            self._queues += [
                Waiting([part], part.pace) for part in (suspect, rest) if part.positions
            ]
        return dropped

    def _count_workers(self) -> None:
        by_host: Counter[str] = Counter()
        for state in self._nodes:
            by_host[state.node.host] += 0 if state.gone else state.node.workers
        most = _most_at_once(self._limits)
        self._workers = int(sum(min(count, most) for count in by_host.values())) or 1

    def _waiting(self, node: NodeState, now: float) -> list[Batch]:
        startable = [queue for queue in self._queues if node.free_places(queue.batches[-1])]
        if not startable:
            return []
        if any(queue.batches[-1].positions[1:] for queue in startable):
            for backlog in self._running.values():
                backlog.note_delay(now)
        waiting = sum(other.seconds for other in self._queues)
        longest = self._longest_for(node, startable, waiting, now)
        fitting = [queue for queue in startable if queue.has_within(longest, self._unknown)]
        queue = max(fitting or startable, key=lambda queue: queue.urgency(self._unknown))
        if not fitting and self._faster_is_idle(node, queue.batches[0]):
            return []
        batches = [queue.pop(longest)]
        if (share := self._share(batches[0], waiting, now, node.speed)) < 1:
            batches[0], rest = batches[0].cut(share)
            self._queues += [Waiting([rest], rest.pace)] if rest.positions else []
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

    def _longest_for(
        self, node: NodeState, queues: list[Waiting], waiting: float, now: float
    ) -> float:
        """A long case must not go to a node that would make it set the length of the run."""
        speeds = [other.speed for other in self._nodes if not other.gone]
        timed = node.speed.typical and 2 * sum(bool(s.typical) for s in speeds) > len(speeds)
        if not speeds[1:] or (timed and not any(map(node.speed.lags, speeds))):
            return math.inf
        running = [backlog.seconds_left(now) for backlog in self._running.values()]
        longest = max(queue.batches[-1].shortest_cut for queue in queues)
        end = max((waiting + sum(running)) / self._workers, longest, *running)
        if timed:
            return _SAFELY * end / node.speed.slowness
        # For a short while, short tests show how fast each node is. When they are used up the
        # next shortest are taken, as the nodes that have them will soon be free for the longest.
        trial, node.since = end * _TRIAL, min(node.since, now)
        if longest <= end / 2 or now >= node.since + trial:
            return math.inf
        self._has_trials |= any(queue.has_within(trial, self._unknown) for queue in queues)
        return trial if self._has_trials else math.inf

    def _faster_is_idle(self, node: NodeState, batch: Batch) -> bool:
        idle = (other for other in self._nodes if other.busy < other.node.workers)
        return any(node.speed.lags(other.speed) and other.free_places(batch) for other in idle)

    def _share(self, batch: Batch, waiting: float, now: float, speed: Speed) -> float:
        """How much of the batch to take, so that all workers end together."""
        work = batch.work
        if work.pinned or work.alone or self._workers == 1 or len(batch.positions) == 1:
            return 1 / batch.pieces
        # What is running is slow to add up, and can only raise the share.
        if self._share_of(batch, waiting, waiting, now, speed) == 1 / batch.pieces:
            return 1 / batch.pieces
        running = sum(other.seconds_left(now) for other in self._running.values())
        return self._share_of(batch, waiting + running, waiting, now, speed)

    def _share_of(
        self, batch: Batch, left: float, waiting: float, now: float, speed: Speed
    ) -> float:
        work, fixed = batch.work, batch.fixed_seconds
        divisible = batch.seconds - fixed
        fair = max(_end(left, waiting, fixed, self._workers), self._critical - now)
        room = self._policy.stretch * fair / speed.slowness - fixed
        if not (work.trusted or batch.pace.tried):  # learn from a small piece first
            room = min(room, max((fair - fixed) / 3, 1.5 * fixed))
        if not divisible or divisible - max(room, 0) <= _WORTH_A_CUT * (now + fair):
            return 1 / batch.pieces
        return min(max(room, 0) / divisible, 1 / batch.pieces)

    def _stolen(self, worker: int, now: float) -> list[Batch]:
        node = self._node_of[worker]
        busy = [backlog for backlog in self._running.values() if node.free_places(backlog.sample)]
        for backlog in sorted(busy, key=lambda backlog: -backlog.seconds_left(now)):
            delay = 0.0 if worker in self._device_of else backlog.work.startup
            if batches := backlog.surrender(now, delay, node.speed):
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


def _most_at_once(limits: Collection[tuple[Limit, ...]]) -> float:
    """How many workers the limits let run on one host."""
    if not (limits and all(limits)):
        return math.inf
    tightest = {min(some, key=lambda limit: limit[1]) for some in limits}
    return sum(size for _, size in tightest)
