"""A pytest process. It is never a fork, as collecting may open a device."""

import contextlib
import os
import select
import signal
import subprocess
import sys
from collections.abc import Mapping
from multiprocessing import connection, reduction
from typing import IO, Any

from sycl_e2e.suites.pytest.messages import Launch, Sharing
from sycl_e2e.text import OUTPUT_LIMIT
from sycl_e2e.waiting import end_of

LAST_WORDS = signal.SIGRTMIN + 7  # has it print where it is, and die
SHARED_FACTOR = 10  # a fixture that cases share may take this many times a case's timeout


class EndedError(Exception):
    """The process ended without a reply. The message says how."""


class HungError(EndedError):
    """It was killed for taking too long."""


class Process:
    """Starts pytest, and exchanges messages with our plugins in it."""

    def __init__(
        self, launch: Launch, variables: Mapping[str, str], log: IO[bytes] | None = None
    ) -> None:
        self._connection, theirs = connection.Pipe()
        # Parameters that come from a set must have one order in every process.
        environment = {"PYTHONHASHSEED": "0", **os.environ, **variables}
        command = [sys.executable, "-P", "-m", str(__package__), str(theirs.fileno())]
        with theirs:
            self._process = subprocess.Popen(
                command,
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._ended = end_of(self._process.pid)  # a test's children may keep the pipe open
        self._poll = select.poll()
        for descriptor in (self._connection, self._ended):
            self._poll.register(descriptor, select.POLLIN)
        self._captures: list[int] = []
        self._send(launch)

    def receive_captures(self) -> None:
        self._captures = [reduction.recv_handle(self._connection) for _ in ("out", "err")]

    def ask(self, request: object, timeout: float) -> Any:
        self._send(request)
        limit = timeout
        while isinstance(reply := self.receive(limit), Sharing):
            limit = timeout * SHARED_FACTOR if reply.busy else timeout
        return reply

    def receive(self, timeout: float = 0) -> Any:
        ready = dict(self._poll.poll(min(timeout, 1e6) * 1000 or None))
        if self._connection.fileno() in ready:
            with contextlib.suppress(EOFError, OSError):
                return self._connection.recv()
        if not ready:
            self._process.send_signal(LAST_WORDS)
            self.wait(1)
            raise HungError(f"{self._captured()}timed out after {timeout:g} s")
        code = self.wait(timeout or 60)
        how = f"was killed by {_signal_name(-code)}" if code < 0 else f"exited with code {code}"
        raise EndedError(f"{self._captured()}pytest {how}")

    def wait(self, patience: float | None) -> int:
        """Its exit code. It is killed if it has not ended by then."""
        if not self._connection.closed:
            self._connection.close()
            select.select([self._ended], [], [], patience)
            os.close(self._ended)
            self._process.kill()
        return self._process.wait()

    def _send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # the missing reply tells of it
            self._connection.send(message)

    def _captured(self) -> str:
        """The end of what the test in flight had printed."""
        text = b""
        for descriptor in self._captures:
            with contextlib.suppress(OSError):  # under -s it is the worker's own pipe
                start = max(os.fstat(descriptor).st_size - OUTPUT_LIMIT // 4, 0)
                text += os.pread(descriptor, OUTPUT_LIMIT, start)
        return (text.rstrip(b"\n") + b"\n" if text else text).decode(errors="backslashreplace")


def _signal_name(number: int) -> str:
    return signal.Signals(number).name if number < signal.SIGRTMIN else f"signal {number}"
