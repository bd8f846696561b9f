"""Runs a plan on this machine: a thread for each worker, and one stream of results."""

import contextlib
import queue
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from sycl_e2e.engine.preparation import Prepared
from sycl_e2e.engine.process import Stop, StoppedError
from sycl_e2e.engine.worker import Worker
from sycl_e2e.results.record import CaseResult, ShardResult
from sycl_e2e.scheduling.scheduler import Dispatcher

Event = TypeVar("Event")
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextlib.contextmanager
def stopping_on_signals() -> Iterator[Stop]:
    stop = Stop()
    before = [signal.signal(number, lambda *_: stop("interrupted")) for number in _SIGNALS]
    if before[-1] == signal.SIG_IGN:  # under nohup
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        yield stop
    finally:
        for number, handler in zip(_SIGNALS, before, strict=True):
            signal.signal(number, handler)


def in_parallel(
    workers: Sequence[Worker], job: Callable[[int, Worker], Iterator[Event]], stop: Stop
) -> Iterator[Event]:
    """The events of all jobs as they come. A job's exception stops the others, then is raised."""
    events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
    errors: list[Exception] = []

    def work(lane: int, worker: Worker) -> None:
        # Signals then reach the main thread, the only one that can run their handlers.
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
        try:
            for event in job(lane, worker):
                events.put(event)
        except StoppedError:
            pass
        except Exception as error:
            errors.append(error)
            stop("a worker failed")
        finally:
            worker.close()
            events.put(None)

    for lane, worker in enumerate(workers):
        threading.Thread(target=work, args=(lane, worker), daemon=True).start()
    for _ in workers:
        yield from iter(events.get, None)
    if errors:
        raise errors[0]


def run_plan(prepared: Prepared, first: Worker, stop: Stop) -> Iterator[CaseResult | ShardResult]:
    shards = prepared.plan.shards
    dispatcher, changed = Dispatcher(shards), threading.Condition()

    def take() -> int | None:
        with changed:
            while dispatcher.waiting and not stop.reason:
                if (index := dispatcher.take()) is not None:
                    return index
                changed.wait(0.2)
        return None

    def job(lane: int, worker: Worker) -> Iterator[CaseResult | ShardResult]:
        while (index := take()) is not None:
            shard = prepared.begin(index, worker, lane)
            with contextlib.suppress(StoppedError):
                for case in shards[index].cases:
                    yield shard.run(case)
            if stop.reason:
                worker.close()
            yield shard.finish()
            with changed:
                dispatcher.release(index)
                changed.notify_all()

    others = min(prepared.plan.workers, len(shards)) - 1
    workers = [first, *(Worker(first.catalog, first.settings, stop) for _ in range(others))]
    return in_parallel(workers, job, stop)
