"""A process on each host that lists the tests, and keeps workers' children for the client.

When its input ends it kills all that it started.
"""

import contextlib
import functools
import os
import pickle
import queue
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from sycl_e2e.engine.remote import Children, outcomes_in
from sycl_e2e.errors import UsageError
from sycl_e2e.process import machine, own, scratch
from sycl_e2e.process.forked import ChildLostError
from sycl_e2e.process.stopping import StopReason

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
            answer = functools.partial(self._answer, ticket, self._do, method, child, *arguments)
            if method is Children.interrupt:  # the child's own thread may be waiting for it
                threading.Thread(target=answer).start()
            else:
                self._threads[child].submit(answer)
            if method is Children.close:
                self._threads.pop(child).shutdown(wait=False)

    def _open(self, message: bytes) -> int:
        self._children = Children(pickle.loads(message).enter())
        return machine.cores()

    def _do(self, method: Callable[..., Any], *arguments: object) -> tuple[Any, dict[str, bytes]]:
        """Call a method of `Children`, which holds this host's worker processes.

        Return the reply, and the content of each evidence file that a failed case in the reply has
        saved, by path. Delete those files from this host.
        """
        reply = method(self._children, *arguments)
        if isinstance(reply, ChildLostError):
            time.sleep(_DYING_SECONDS)  # if the whole host is being shut down, no case is to blame
        evidence = {}
        for outcome in outcomes_in(reply):
            if outcome.evidence:
                with contextlib.suppress(OSError):
                    evidence[outcome.evidence] = Path(outcome.evidence).read_bytes()
                    os.unlink(outcome.evidence)
        return reply, evidence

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
            scratch.remove()
            own.kill_own_group()  # with whatever was listing tests


if __name__ == "__main__":
    own.use_one_blas_thread()  # as in the runner, which also forks
    Agent().serve()
