"""Puts the scheduler behind a lock and a clock, with a thread for each worker."""

import contextlib
import threading
import time
from collections.abc import Callable, Collection, Sequence

from sycl_e2e.engine.worker import Worker
from sycl_e2e.model.cases import Case
from sycl_e2e.process.stopping import Stop, StoppedError, StopReason, start_without_signals
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.scheduler import Scheduler, Shard

_POLL = 0.1  # seconds; a worker that is late becomes worth stealing from with no event
RunShard = Callable[["WorkerThread", Shard], None]
Retire = Callable[["WorkerThread"], None]  # called when a worker has had its last shard


class WorkerThread:
    """Takes shards from the scheduler for one worker, and claims their batches and cases."""

    def __init__(
        self,
        number: int,
        worker: Worker,
        dispatcher: "Dispatcher",
        run_shard: RunShard,
        retire: Retire,
    ) -> None:
        self.number = number
        self.worker = worker
        self.partly_broken = dispatcher.partly_broken
        self._dispatcher = dispatcher
        self._changed = dispatcher.changed
        self._scheduler = dispatcher.scheduler
        self._run_shard = run_shard
        self._retire = retire

    def work(self, shard: Shard | None = None) -> None:
        """Run shards, beginning with the given one, until the run is over. Then end the worker."""
        with contextlib.closing(self.worker), contextlib.suppress(StoppedError):
            shard = shard or self._next_shard()
            while shard:
                self._backlog = shard.backlog
                self._run_shard(self, shard)
                with self._changed:
                    self._scheduler.release(self.number)
                shard = self._next_shard()
            self._retire(self)

    def next_batch(self) -> list[Case]:
        """Claim the shard's next batch. Return no cases at the shard's end, or after a stop."""
        with self._changed:
            if self._dispatcher.stop.reason:
                return []
            return self._backlog.next_batch(self._dispatcher.now())

    def next_case(self) -> Case | None:
        """Claim the batch's next case. Return None at the batch's end, or after a stop."""
        with self._changed:
            if self._dispatcher.stop.reason:
                return None
            return self._backlog.next_case(self._dispatcher.now())

    def upcoming(self) -> list[Case]:
        """Return the batch's cases that are not claimed yet. An idle worker may still take them."""
        with self._changed:
            return self._backlog.upcoming()

    def reserve(self, count: int) -> int:
        """Keep up to `count` upcoming cases from idle workers, and return how many are kept."""
        with self._changed:
            return self._backlog.reserve(count)

    def halve(self) -> None:
        """Put the batch back as two halves, which this worker or an idle one will build apart."""
        with self._changed:
            self._backlog.halve()
            self._changed.notify()

    def lose_device(self) -> bool:
        """Stop using the shard's device, which no longer works.

        Return True if this worker is the first to report that.
        """
        with self._changed:
            return self._scheduler.lose_device(self.number)

    def give_back(self, suspects: Collection[str], blamed: Collection[str]) -> list[Case]:
        """Requeue the shard's unfinished cases, except the `blamed` ones, after its host is lost.

        Return the blamed cases, which will not run again. `suspects` were running at the time of
        the loss, and are requeued apart from the others. Both hold case ids.
        """
        with self._changed:
            return self._scheduler.give_back(self.number, suspects, blamed)

    def _next_shard(self) -> Shard | None:
        """Wait for a shard, and return None when there will be no more for this worker."""
        dispatcher = self._dispatcher
        with self._changed:
            while not (dispatcher.over or self._scheduler.is_gone(self.number)):
                if shard := dispatcher.take(self.number):
                    self._changed.notify()  # there may be more
                    return shard
                held_back = self._scheduler.has_waiting and dispatcher.slots is None
                since = dispatcher.now()
                self._changed.wait(_POLL)
                if held_back:
                    dispatcher.waited_seconds += dispatcher.now() - since
            self._changed.notify_all()
            return None


class Dispatcher:
    """Runs the threads of all workers. An exception in one stops all, and `run` raises it."""

    def __init__(self, scheduler: Scheduler, stop: Stop) -> None:
        self.scheduler = scheduler
        self.stop = stop
        self.changed = threading.Condition()
        self.partly_broken: set[str] = set()  # tests of which some cases build, and others do not
        self.waited_seconds = 0.0  # by all workers, for a limit
        # While a build runs, more work may come, and a shard needs a slot that the build has lent.
        self.slots: int | None = None
        self.return_slot: Callable[[], None] = lambda: None
        self._began = time.monotonic()
        self._errors: list[BaseException] = []
        self._not_started: list[WorkerThread] = []
        self._threads: list[threading.Thread] = []
        self._running = False

    def now(self) -> float:
        return time.monotonic() - self._began

    @property
    def over(self) -> bool:
        return (self.scheduler.done and self.slots is None) or bool(self.stop.reason)

    def take(self, worker: int) -> Shard | None:
        """Return a worker's next shard, if one can start. Call this with the lock held."""
        if self.slots is not None and self.slots <= self.scheduler.busy_workers:
            return None
        shard = self.scheduler.take(worker, self.now())
        while not shard and self.slots and self.slots > self.scheduler.busy_workers:
            self.slots -= 1
            self.return_slot()
        return shard

    def add_works(self, works: Sequence[Work], *, with_a_slot: bool) -> None:
        """Add work whose build is over, and maybe a slot that the build lends for it."""
        with self.changed:
            self.scheduler.add(works)
            if with_a_slot and self.slots is not None:
                self.slots += 1
            self.changed.notify()

    def stop_expecting(self) -> None:
        """Say that the build is over. No more work will come, and all workers may run."""
        with self.changed:
            self.slots = None
            self.changed.notify_all()

    def is_over_after(self, seconds: float) -> bool:
        """Sleep for some seconds, and then return whether the run is done or stopped."""
        time.sleep(seconds)  # the condition is for workers, and each notice wakes only one
        with self.changed:
            return self.over

    def is_stranded(self) -> bool:
        """Return whether the only work left is work that no remaining worker can do."""
        with self.changed:
            return self.scheduler.stranded

    def add_workers(
        self,
        works: Sequence[Work],
        node: Node,
        workers: Sequence[Worker],
        run_shard: RunShard,
        retire: Retire,
    ) -> int:
        """Add a node's workers and more work, at any time. Return the first worker's number.

        Each worker's thread calls `run_shard` for each of its shards, and `retire` after the last.
        """
        with self.changed:
            if self._running and self.over:
                return self.scheduler.join(node)[0]
            self.scheduler.add(works)
            numbers = self.scheduler.join(node)
            for number, worker in zip(numbers, workers, strict=True):
                thread = WorkerThread(number, worker, self, run_shard, retire)
                if self._running:
                    self._spawn(thread.work)
                else:
                    self._not_started.append(thread)
            return numbers[0]

    def run(self, watch: Callable[[], None] | None = None) -> None:
        """Run each worker in a thread until all work is done. The first uses the calling thread.

        If `watch` is given, call that function meanwhile in one more thread.
        """
        first, *others = self._not_started
        with self.changed:
            shard = self.take(first.number)  # its process is already warm
            self._running = True
            for worker_thread in others:
                self._spawn(worker_thread.work)
            if watch:
                self._spawn(watch)
        self._stopping_on_error(first.work, shard)
        for thread in self._threads:  # the list grows until `watch` has ended
            thread.join()
        if self._errors:
            raise self._errors[0]

    def _spawn(self, function: Callable[[], None]) -> None:
        thread = threading.Thread(target=self._stopping_on_error, args=[function])
        start_without_signals(thread)
        self._threads.append(thread)

    def _stopping_on_error(self, function: Callable[..., None], *arguments: object) -> None:
        try:
            function(*arguments)
        except BaseException as error:
            self._errors.append(error)
            self.stop(StopReason.ERROR)
