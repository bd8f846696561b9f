"""Python processes of our own that are not forks, and that exchange messages with their parent."""

import contextlib
import faulthandler
import math
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from multiprocessing import connection, reduction
from typing import IO, Any

from sycl_e2e.process.ending import Ending
from sycl_e2e.process.watching import Deadline, Watch, exit_code_after_kill, wait_for

_SHOW_STACK = signal.SIGRTMIN + 7  # makes a peer print where it is, and die
_SECONDS_TO_SHOW_STACK = 1.0
_SECONDS_TO_EXIT = 60.0  # for a peer that has closed its connection


class PeerEndedError(Exception):
    """The peer died, or was killed for taking too long, before it sent a message."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(ending)
        self.ending = ending


class Peer:
    """Runs a module as a program. The module calls `connect_to_parent` to get its connection."""

    def __init__(
        self, module: str, environment: Mapping[str, str], log: IO[bytes] | None = None
    ) -> None:
        self._connection, far_end = connection.Pipe()
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, str(far_end.fileno())],
                env=environment,
                pass_fds=[far_end.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self._watch = Watch(self._process.pid)  # the peer's children may keep the connection open
        self.ending: Ending | None = None

    def send(self, message: object) -> None:
        with contextlib.suppress(OSError):  # if the peer has died, `receive` says so
            self._connection.send(message)

    def receive(self, timeout: float = 0) -> Any:
        """Wait for the other process's next message, and return it. A timeout of 0 is no limit.

        Raise `PeerEndedError` if that process ends first.
        """
        if self.ending:
            raise PeerEndedError(self.ending)
        watched = self._connection.fileno(), self._watch.end_descriptor
        ready = wait_for(watched, Deadline(timeout).seconds_left)
        if self._connection.fileno() in ready:
            with contextlib.suppress(EOFError, OSError):
                return self._connection.recv()
        if ready:
            raise PeerEndedError(self.close(timeout or _SECONDS_TO_EXIT))
        self._process.send_signal(_SHOW_STACK)
        self.ending = Ending(self.close(_SECONDS_TO_SHOW_STACK).code, timeout)
        raise PeerEndedError(self.ending)

    def receive_descriptor(self) -> int:
        """Return a copy of the descriptor that the other process passed to `send_descriptor`."""
        return reduction.recv_handle(self._connection)

    def close(self, patience: float = math.inf) -> Ending:
        """Give the other process `patience` seconds to exit, then kill it.

        Return how that process ended.
        """
        if not self.ending:
            self._connection.close()
            ended = self._watch.ends_within(patience)
            self._watch.close()
            self._process.kill()
            self.ending = Ending(exit_code_after_kill(self._process), None if ended else patience)
        return self.ending


def connect_to_parent() -> connection.Connection:
    """Return the connection to the parent process. Call this in a process started as a `Peer`."""
    parent = connection.Connection(int(sys.argv[1]))
    os.set_inheritable(parent.fileno(), False)
    return parent


def send_descriptor(parent: connection.Connection, descriptor: int) -> None:
    reduction.send_handle(parent, descriptor, os.getppid())


def show_stack_on_timeout() -> None:
    """Make this process print its stack to the present stderr if its parent finds it hanging."""
    faulthandler.register(_SHOW_STACK, os.dup(2), chain=True)


def start_detached(module: str, environment: Mapping[str, str]) -> "subprocess.Popen[bytes]":
    """Run a module in a process session of its own, with pipes for its input and output."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=environment,
        start_new_session=True,
    )


DetachedProcess = subprocess.Popen[bytes]
