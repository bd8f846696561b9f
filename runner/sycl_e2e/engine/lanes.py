"""Puts the scheduler behind a lock and a clock, with a thread for each worker."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Collection, Sequence

from sycl_e2e.engine.stopping import SIGNALS, Stop, StoppedError, StopReason
from sycl_e2e.engine.worker import Worker
from sycl_e2e.model.cases import Case
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.scheduler import Scheduler, Shard

_POLL = 0.1  # seconds; a worker that is late becomes worth stealing from with no event
Job = Callable[["Lane", Shard], None]
Retire = Callable[[Worker], None]  # called when a worker has had its last shard


class Lane:
    """One worker's view of the scheduler."""

    def __init__(
        self, number: int, worker: Worker, lanes: "Lanes", job: Job, retire: Retire
    ) -> None:
        self.number, self.worker, self._lanes = number, worker, lanes
        self._job, self.retire = job, retire
        self._changed, self._scheduler = lanes.changed, lanes.scheduler
        self.searched = lanes.searched

    def next_shard(self) -> Shard | None:
        """Waits until there is something to do, or the run is over."""
        with self._changed:
            while not (self._lanes.over or self._scheduler.is_gone(self.number)):
                if shard := self._scheduler.take(self.number, self._lanes.now()):
                    self._changed.notify()  # there may be more
                    return shard
                held_back, since = self._scheduler.has_waiting, self._lanes.now()
                self._changed.wait(_POLL)
                self._lanes.waited_seconds += held_back * (self._lanes.now() - since)
            self._changed.notify_all()
            return None

    def do(self, shard: Shard) -> None:
        self._backlog = shard.backlog
        self._job(self, shard)
        with self._changed:
            self._scheduler.release(self.number)

    def next_batch(self) -> list[Case]:
        with self._changed:
            return [] if self._lanes.stop.reason else self._backlog.next_batch(self._lanes.now())

    def next_case(self) -> Case | None:
        with self._changed:
            return None if self._lanes.stop.reason else self._backlog.next_case(self._lanes.now())

    def upcoming(self) -> list[Case]:
        with self._changed:
            return self._backlog.upcoming()

    def halve(self) -> None:
        with self._changed:
            self._backlog.halve()
            self._changed.notify()

    def lose_device(self) -> bool:
        """Whether this is the first to find that out."""
        with self._changed:
            return self._scheduler.lose_device(self.number)

    def give_back(self, suspects: Collection[str], blamed: Collection[str]) -> list[Case]:
        with self._changed:
            return self._scheduler.give_back(self.number, suspects, blamed)


class Lanes:
    """All the workers of a run. An exception in one stops all, and `run` raises it."""

    def __init__(self, scheduler: Scheduler, stop: Stop) -> None:
        self.scheduler, self.stop = scheduler, stop
        self.changed = threading.Condition()
        self.searched: set[str] = set()  # tests of which some cases build, and others do not
        self._began = time.monotonic()
        self.waited_seconds = 0.0  # by all workers, for a limit
        self._errors: list[BaseException] = []
        self._early: list[Lane] = []  # those that joined before the start
        self._threads: list[threading.Thread] = []
        self._running = False

    def now(self) -> float:
        return time.monotonic() - self._began

    @property
    def over(self) -> bool:
        return self.scheduler.done or bool(self.stop.reason)

    def wait_for_end(self, seconds: float) -> bool:
        time.sleep(seconds)  # the condition is for workers, and each notice wakes only one
        with self.changed:
            return self.over

    def stranded(self) -> bool:
        with self.changed:
            return self.scheduler.stranded

    def join(
        self, works: Sequence[Work], node: Node, workers: Sequence[Worker], job: Job, retire: Retire
    ) -> int:
        """Called before or during the run. Gives the number of the first of these workers."""
        with self.changed:
            late = self._running and self.over
            self.scheduler.add([] if late else works)
            numbers = self.scheduler.join(node)
            for number, worker in zip(numbers, [] if late else workers, strict=False):
                lane = Lane(number, worker, self, job, retire)
                self._spawn(self._work, lane) if self._running else self._early.append(lane)
            return numbers[0]

    def run(self, watch: Callable[[], None] | None = None) -> None:
        """The first worker has the calling thread. `watch` has one of its own."""
        first, *others = self._early
        with self.changed:
            shard = self.scheduler.take(first.number, self.now())  # its process is already warm
            self._running = True
            for lane in others:
                self._spawn(self._work, lane)
            if watch:
                self._spawn(watch)
        self._guarded(self._work, first, shard)
        for thread in self._threads:  # the list grows until `watch` has ended
            thread.join()
        if self._errors:
            raise self._errors[0]

    def _spawn(self, job: Callable[..., None], *arguments: object) -> None:
        thread = threading.Thread(target=self._guarded, args=(job, *arguments))
        # Signals must reach the main thread, the only one that can run their handlers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        thread.start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._threads.append(thread)

    def _guarded(self, job: Callable[..., None], *arguments: object) -> None:
        try:
            job(*arguments)
        except BaseException as error:
            self._errors.append(error)
            self.stop(StopReason.ERROR)

    def _work(self, lane: Lane, shard: Shard | None = None) -> None:
        with contextlib.closing(lane.worker), contextlib.suppress(StoppedError):
            while shard := shard or lane.next_shard():
                lane.do(shard)
                shard = None
            lane.retire(lane.worker)
