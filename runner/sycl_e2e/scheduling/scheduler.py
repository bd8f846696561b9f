"""Decides what each worker does next. A state machine, with no processes and no clock.

Every `now` is in seconds since the run began.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from sycl_e2e.model.cases import Case, Limit
from sycl_e2e.scheduling import shard_size
from sycl_e2e.scheduling.backlog import Backlog
from sycl_e2e.scheduling.batches import Batch
from sycl_e2e.scheduling.estimate import Place, Work
from sycl_e2e.scheduling.nodes import Host, Node, NodeState
from sycl_e2e.scheduling.pace import Pace
from sycl_e2e.scheduling.speed import Speed, update_slowness
from sycl_e2e.scheduling.waiting import Waiting

_TRIAL_FRACTION = 0.03  # the part of the time left in which short tests measure a node's speed
_SAFE_FRACTION = 0.8  # the part of the time left that a slow node may fill; estimates can be stale


class Policy(Struct, frozen=True):
    """How readily the scheduler cuts tests into shards. The planner chooses one by simulation."""

    stretch: float = 1.0  # a shard may take this many times a worker's fair share of what is left
    pieces: dict[str, int] = {}  # the fewest shards for a test, by name
    pack: bool = True  # whether tiny tests share a shard


class Shard(Struct, gc=False):
    """The cases that a worker is given at once. An idle worker may later take some of them."""

    name: str
    cases: list[Case]
    seconds: float
    worker: int
    backlog: Backlog


class Scheduler:
    """Gives shards to idle workers, within every limit.

    The longest test goes first. A test that is too long for the time left is cut into shards.
    """

    def __init__(self, works: Sequence[Work], nodes: Iterable[Node], policy: Policy) -> None:
        self._policy = policy
        self._limits: set[tuple[Limit, ...]] = set()  # the limits of each place
        self._longest_case = 0.0  # seconds, with its build
        self._has_trials = False  # whether some tests were short enough to time the nodes by
        self._paces: dict[object, Pace] = defaultdict(Pace)  # one for each group of similar tests
        self._queues: list[Waiting] = []
        self._hosts: dict[str, Host] = defaultdict(Host)
        self._nodes: list[NodeState] = []
        self._node_of: list[NodeState] = []  # by worker
        self._workers = 1  # how many can be busy at the same time
        self._running: dict[int, Backlog] = {}  # by worker
        self._device_of: dict[int, str] = {}  # the last device of each worker that has started
        self.parts: Counter[str] = Counter()  # how many shards each test that was cut has had
        self.add(works)
        for node in nodes:
            self.join(node)

    @property
    def done(self) -> bool:
        """Return whether no batch is waiting and no shard is running."""
        return not (self._queues or self._running)

    @property
    def busy_workers(self) -> int:
        return len(self._running)

    @property
    def has_waiting(self) -> bool:
        """Return whether some batch waits. A worker that got no shard is then held by a limit."""
        return bool(self._queues)

    @property
    def stranded(self) -> bool:
        """Return whether the run is stuck: nothing runs, and no node can start what is waiting."""
        if self._running or not self._queues:
            return False
        for node in self._nodes:
            for queue in self._queues:
                if node.free_places(queue.batches[-1]):
                    return False
        return True

    def add(self, works: Sequence[Work]) -> None:
        """Queue these works, at any time in the run."""
        # Batches share a queue if they have the same pace, and can start in the same conditions.
        groups: dict[tuple[Pace, object], list[Batch]] = defaultdict(list)
        for work in works:
            for place in work.places:
                self._limits.add(place.limits)
            self._longest_case = max(self._longest_case, work.longest)

            test = work.test
            # Works that have a rank must share a queue, whether they were measured or not.
            group_pace = self._paces[test.traits.name, work.measured or work.rank is not None]
            pace = group_pace
            if len(work.cases) > 1:
                pace = Pace(prior=group_pace)
            pieces = work.pinned or self._policy.pieces.get(work.name, 1)
            batch = Batch(work, pace, range(len(work.cases)), pieces)
            conditions = (work.places, work.alone, test.runtime)
            groups[group_pace, conditions] += batch.divide_if_huge()
        for (group_pace, _), batches in groups.items():
            self._queues.append(Waiting(batches, group_pace))

    def join(self, node: Node) -> range:
        """Add a node's workers, at any time in the run, and return their worker numbers."""
        state = NodeState(node, self._hosts[node.host])
        first_worker = len(self._node_of)
        self._nodes.append(state)
        self._node_of += [state] * node.workers
        self._count_workers()
        return range(first_worker, len(self._node_of))

    def is_gone(self, worker: int) -> bool:
        """Return whether the node that this worker belongs to has been lost."""
        return self._node_of[worker].gone

    def take(self, worker: int, now: float, *, steal: bool = True) -> Shard | None:
        """Give an idle worker its next shard, or return None if there is none for it now.

        The worker asks again until the run is `done`. With `steal`, if no waiting batch can start,
        the shard may be made of cases that a busy worker has not started.
        """
        node = self._node_of[worker]
        if len(self._nodes) > 1:
            update_slowness(other.speed for other in self._nodes)
        batches = self._take_waiting(node, now)
        if not batches and steal:
            batches = self._steal(worker, now)
        if not batches:
            return None

        place = self._choose_place(worker, batches[0])
        backlog = Backlog(batches, place, node.speed, now)
        self._running[worker] = backlog
        self._device_of[worker] = place.target.id
        node.host.running[worker] = backlog
        for limit_name, _ in place.limits:
            node.host.in_use[limit_name] += 1
        node.busy += 1

        cases = [case for batch in batches for case in batch.cases]
        seconds = sum(batch.seconds for batch in batches)
        return Shard(self._name_shard(batches), cases, seconds, worker, backlog)

    def release(self, worker: int) -> None:
        """Mark the worker as idle after its shard has ended, and free the limits that it used."""
        backlog = self._running.pop(worker)
        node = self._node_of[worker]
        del node.host.running[worker]
        for limit_name, _ in backlog.place.limits:
            node.host.in_use[limit_name] -= 1
        node.busy -= 1
        backlog.pace.tried = True

    def lose_device(self, worker: int) -> bool:
        """Stop using the device of this worker's shard, and requeue the shard's unfinished cases.

        Drop every waiting case that has no other device to run on. Return False if the device was
        already known to be lost. Call this before `release`.
        """
        backlog = self._running[worker]
        device = backlog.place.target.id
        lost_devices = self._node_of[worker].lost_devices
        is_new_loss = device not in lost_devices
        lost_devices.add(device)
        for batch in backlog.abandon():
            self._requeue(batch)
        self._queues = list(filter(self._has_a_place, self._queues))
        return is_new_loss

    def lose_node(self, worker: int) -> None:
        """Stop giving shards to the node that this worker belongs to."""
        self._node_of[worker].gone = True
        self._count_workers()

    def give_back(
        self, worker: int, suspects: Collection[str], blamed: Collection[str]
    ) -> list[Case]:
        """Requeue the unfinished cases of a worker whose node was lost, except the `blamed` ones.

        Return the blamed cases, which will not run again. `suspects` were running when the node
        was lost, and are requeued apart from the others. Both hold case ids. Call this before
        `release`.
        """
        dropped = []
        for batch in self._running[worker].abandon():
            kept = []
            suspected = []
            for position, case in zip(batch.positions, batch.cases, strict=True):
                if case.id in blamed:
                    dropped.append(case)
                    continue
                kept.append(position)
                if case.id in suspects:
                    suspected.append(position)
            if suspected and batch.work.test.traits.whole:
                # The cases of this test depend on one another, so they stay together.
                suspected = kept
            others = set(kept) - set(suspected)
            suspect_batch = batch.part(suspected)
            suspect_batch.suspect = True
            self._requeue(suspect_batch)
            self._requeue(batch.part(sorted(others)))
        return dropped

    @property
    def _unmeasured_seconds(self) -> float:
        """Return the seconds to assume for a test that was never measured, and so may be long."""
        return self._longest_case / 2

    def _requeue(self, batch: Batch) -> None:
        """Make the batch wait for a worker, in a queue of its own. Ignore an empty batch."""
        if batch.positions:
            self._queues.append(Waiting([batch], batch.pace))

    def _has_a_place(self, queue: Waiting) -> bool:
        """Return whether any node still has a device, busy or not, for the queue's batches."""
        work = queue.batches[-1].work
        return any(node.places(work) for node in self._nodes)

    def _count_workers(self) -> None:
        """Recount how many workers can be busy at once, given the limits and the lost nodes."""
        workers_by_host: Counter[str] = Counter()
        for state in self._nodes:
            if not state.gone:
                workers_by_host[state.node.host] += state.node.workers
        most_on_a_host = _most_at_once(self._limits)
        total = sum(min(count, most_on_a_host) for count in workers_by_host.values())
        self._workers = max(int(total), 1)

    def _choose_place(self, worker: int, batch: Batch) -> Place:
        """Return the free place whose device is least busy. In a tie, keep the worker's device."""
        node = self._node_of[worker]
        free = node.free_places(batch)
        if len(free) == 1:
            return free[0]
        load = Counter(backlog.place.target.id for backlog in node.host.running.values())
        last_device = self._device_of.get(worker)
        return min(free, key=lambda place: (load[place.target.id], place.target.id != last_device))

    def _take_waiting(self, node: NodeState, now: float) -> list[Batch]:
        """Remove from the queues, and return, the batches of the next shard for this node.

        Cut a batch that is too long, or pack tiny ones together. Return [] if the node must wait.
        """
        startable = [queue for queue in self._queues if node.free_places(queue.batches[-1])]
        if not startable:
            return []
        if any(len(queue.batches[-1].positions) > 1 for queue in startable):
            # A cut may follow, so bring the estimates up to date.
            for backlog in self._running.values():
                backlog.note_delay(now)

        waiting_seconds = sum(queue.seconds for queue in self._queues)
        most_seconds = self._longest_allowed(node, startable, waiting_seconds, now)
        unmeasured = self._unmeasured_seconds
        fitting = [queue for queue in startable if queue.has_within(most_seconds, unmeasured)]
        queue = max(fitting or startable, key=lambda queue: queue.urgency(unmeasured))
        if not fitting and self._faster_is_idle(node, queue.batches[0]):
            return []

        batch = queue.pop(most_seconds)
        fraction = self._fraction_to_take(batch, waiting_seconds, now, node.speed)
        if fraction < 1:
            piece, rest = batch.cut(fraction)
            self._requeue(rest)
            batches = [piece]
        elif self._policy.pack and not batch.work.alone:
            run_seconds = now + waiting_seconds / self._workers
            batches = shard_size.pack(batch, queue, run_seconds)
        else:
            batches = [batch]
        if not queue.batches:
            self._queues.remove(queue)
        return batches

    def _longest_allowed(
        self, node: NodeState, queues: list[Waiting], waiting_seconds: float, now: float
    ) -> float:
        """Return the seconds of the longest case that this node should be given, or infinity.

        A long case on a slow node would delay the end of the whole run. So there is a limit for
        a node that is slow, and for a node whose speed is still being measured.
        """
        speeds = [other.speed for other in self._nodes if not other.gone]
        if len(speeds) <= 1:
            return math.inf
        measured = [speed for speed in speeds if speed.typical]
        speed_is_known = bool(node.speed.typical) and len(measured) > len(speeds) / 2
        if speed_is_known and not any(node.speed.lags(speed) for speed in speeds):
            return math.inf

        running = [backlog.seconds_left(now) for backlog in self._running.values()]
        longest_piece = max(queue.batches[-1].shortest_cut for queue in queues)
        evenly_spread = (waiting_seconds + sum(running)) / self._workers
        time_left = max(evenly_spread, longest_piece, *running)
        if speed_is_known:
            return _SAFE_FRACTION * time_left / node.speed.slowness

        # In a short trial, short tests show how fast each node is. When those tests are used up,
        # the next shortest are taken, as their nodes will soon be free for the longest tests.
        trial_seconds = time_left * _TRIAL_FRACTION
        node.trial_start = min(node.trial_start, now)
        is_safe_on_any_node = longest_piece <= time_left / 2
        if is_safe_on_any_node or now >= node.trial_start + trial_seconds:
            return math.inf
        if any(queue.has_within(trial_seconds, self._unmeasured_seconds) for queue in queues):
            self._has_trials = True
        if self._has_trials:
            return trial_seconds
        return math.inf

    def _faster_is_idle(self, node: NodeState, batch: Batch) -> bool:
        """Return whether a node clearly faster than this one could start the batch right now."""
        for other in self._nodes:
            has_idle_worker = other.busy < other.node.workers
            if has_idle_worker and node.speed.lags(other.speed) and other.free_places(batch):
                return True
        return False

    def _fraction_to_take(
        self, batch: Batch, waiting_seconds: float, now: float, speed: Speed
    ) -> float:
        """Return the fraction of the batch to put in one shard, so that workers end together."""
        work = batch.work
        largest_fraction = 1 / batch.pieces
        if work.pinned or work.alone or self._workers == 1 or len(batch.positions) == 1:
            return largest_fraction

        def fraction_for(seconds_left: float) -> float:
            """Return the fraction to take if all the unfinished work needs `seconds_left`."""
            finish = shard_size.even_finish(
                seconds_left, waiting_seconds, batch.fixed_seconds, self._workers
            )
            fair_seconds = max(finish, self._longest_case - now)
            return shard_size.fraction_that_fits(
                batch, fair_seconds, self._policy.stretch, speed.slowness, now
            )

        # The running shards are slow to add up, and can only raise the fraction. Try without them.
        if fraction_for(waiting_seconds) == largest_fraction:
            return largest_fraction
        running_seconds = sum(backlog.seconds_left(now) for backlog in self._running.values())
        return fraction_for(waiting_seconds + running_seconds)

    def _steal(self, worker: int, now: float) -> list[Batch]:
        """Take cases that have not started from a busy worker, and return them for this idle one.

        Try the worker with the most time left first. Return [] if no move would save time.
        """
        node = self._node_of[worker]
        busy = [backlog for backlog in self._running.values() if node.free_places(backlog.sample)]
        busy.sort(key=lambda backlog: backlog.seconds_left(now), reverse=True)
        has_started = worker in self._device_of
        for backlog in busy:
            startup = backlog.work.startup
            if has_started:
                startup = 0.0
            batches = backlog.hand_over(now, startup, node.speed)
            if batches:
                return batches
        return []

    def _name_shard(self, batches: list[Batch]) -> str:
        """Return a new shard's name: "test", "test and 3 more", or "test (part 2)".

        Count the shard in `parts` if it holds only a part of a test.
        """
        name = batches[0].work.name
        if batches[0].is_partial:
            self.parts[name] += 1
            return f"{name} (part {self.parts[name]})"
        if len(batches) > 1:
            return f"{name} and {len(batches) - 1} more"
        return str(name)


def _most_at_once(limits_by_place: Collection[tuple[Limit, ...]]) -> float:
    """Return how many shards the limits let run at once on one host, or infinity if unlimited."""
    if not limits_by_place:
        return math.inf
    tightest = set()
    for limits in limits_by_place:
        if not limits:
            return math.inf
        tightest.add(min(limits, key=lambda limit: limit[1]))
    return sum(size for _, size in tightest)
