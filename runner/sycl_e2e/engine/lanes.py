"""Puts the scheduler behind a lock and a clock, with a thread for each worker."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Sequence

from sycl_e2e.engine.stopping import SIGNALS, Stop, StoppedError, StopReason
from sycl_e2e.engine.worker import Worker
from sycl_e2e.model.cases import Case
from sycl_e2e.scheduling.scheduler import Scheduler, Shard

_POLL = 0.1  # seconds; a worker that is late becomes worth stealing from with no event


class Lane:
    """One worker's view of the scheduler."""

    def __init__(self, number: int, worker: Worker, lanes: "Lanes") -> None:
        self.number, self.worker, self._lanes = number, worker, lanes
        self._changed, self._scheduler = lanes.changed, lanes.scheduler
        self.searched = lanes.searched

    def next_shard(self) -> Shard | None:
        """Waits until there is something to do, or the run is over."""
        with self._changed:
            while not (self._scheduler.done or self._lanes.stop.reason):
                if shard := self._scheduler.take(self.number, self._lanes.now()):
                    self._backlog = shard.backlog
                    self._changed.notify()  # there may be more
                    return shard
                held_back, since = self._scheduler.has_waiting, self._lanes.now()
                self._changed.wait(_POLL)
                self._lanes.waited_seconds += held_back * (self._lanes.now() - since)
            self._changed.notify_all()
            return None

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

    def release(self) -> None:
        with self._changed:
            self._scheduler.release(self.number)


class Lanes:
    """All the workers of a run."""

    def __init__(self, scheduler: Scheduler, stop: Stop, retire: Callable[[Worker], None]) -> None:
        self.scheduler, self.stop, self._retire = scheduler, stop, retire
        self.changed = threading.Condition()
        self.searched: set[str] = set()  # tests of which some cases build, and others do not
        self._began = time.monotonic()
        self.waited_seconds = 0.0  # by all workers, for a limit
        self._errors: list[BaseException] = []

    def now(self) -> float:
        return time.monotonic() - self._began

    def run(self, workers: Sequence[Worker], job: Callable[[Lane, Shard], None]) -> None:
        """The first worker has the calling thread. An exception stops all, and is raised."""
        first, *others = (Lane(number, worker, self) for number, worker in enumerate(workers))
        threads = [threading.Thread(target=self._work, args=(lane, job)) for lane in others]
        shard = first.next_shard()  # its process is already warm
        # Signals must reach the main thread, the only one that can run their handlers.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        for thread in threads:
            thread.start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._work(first, job, shard)
        for thread in threads:
            thread.join()
        if self._errors:
            raise self._errors[0]

    def _work(
        self, lane: Lane, job: Callable[[Lane, Shard], None], shard: Shard | None = None
    ) -> None:
        try:
            with contextlib.closing(lane.worker), contextlib.suppress(StoppedError):
                while shard := shard or lane.next_shard():
                    job(lane, shard)
                    lane.release()
                    shard = None
                self._retire(lane.worker)
        except BaseException as error:
            self._errors.append(error)
            self.stop(StopReason.ERROR)
