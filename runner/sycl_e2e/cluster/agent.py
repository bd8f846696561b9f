"""A process on each host that lists the tests, and keeps workers' children for the client.

When its input ends it kills all that it started.
"""

import contextlib
import os
import pickle
import queue
import signal
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from sycl_e2e.engine import machine
from sycl_e2e.engine.process import ChildLostError
from sycl_e2e.engine.remote import Children
from sycl_e2e.engine.stopping import StopReason
from sycl_e2e.errors import UsageError
from sycl_e2e.model.outcomes import Outcome

_DYING_SECONDS = 0.2


class Agent:
    """The first message is a `Checkout`. The others are methods of `Children`, with arguments."""

    def __init__(self) -> None:
        self._requests, self._replies = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)  # what a test prints while it is listed goes to the Dask worker's log
        self._inbox: queue.SimpleQueue[tuple[int, bytes]] = queue.SimpleQueue()
        self._writing = threading.Lock()
        self._children: Children | None = None
        # A child lives no longer than the thread that made it.
        self._threads: dict[int, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(1))

    def serve(self) -> None:
        threading.Thread(target=self._listen).start()
        ticket, message = self._inbox.get()
        self._answer(ticket, self._open, message)
        while True:
            ticket, message = self._inbox.get()
            method, (child, *arguments) = pickle.loads(message)
            self._threads[child].submit(self._answer, ticket, self._do, method, child, *arguments)
            if method is Children.close:
                self._threads.pop(child).shutdown(wait=False)

    def _open(self, message: bytes) -> int:
        self._children = Children(pickle.loads(message).enter())
        return machine.cores()

    def _do(self, method: Callable[..., Any], *arguments: object) -> tuple[Any, bytes]:
        """The reply, and the evidence of a failure."""
        match reply := method(self._children, *arguments):
            case ChildLostError():  # if the whole host is being shut down, that is not the case's
                time.sleep(_DYING_SECONDS)
            case (Outcome(evidence=saved), _) if saved:
                with contextlib.suppress(OSError):
                    evidence = Path(saved).read_bytes()
                    os.unlink(saved)
                    return reply, evidence
        return reply, b""

    def _answer(self, ticket: int, job: Callable[..., object], *arguments: object) -> None:
        try:
            reply = job(*arguments)
        except UsageError as error:
            reply = error
        except Exception:
            reply = UsageError(traceback.format_exc())
        with self._writing:
            pickle.dump((ticket, pickle.dumps(reply)), self._replies)
            self._replies.flush()

    def _listen(self) -> None:
        try:
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                while True:
                    self._inbox.put(pickle.load(self._requests))
            if self._children:
                self._children.stop(StopReason.INTERRUPTED)
                for thread in list(self._threads.values()):
                    thread.shutdown(cancel_futures=True)
                self._children.close_all()
        finally:
            os.killpg(0, signal.SIGKILL)  # with whatever was listing tests


if __name__ == "__main__":
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in the runner, which also forks
    Agent().serve()
