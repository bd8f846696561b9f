"""The one loop that waits for a child: for its output, its replies, its end or a deadline."""

import contextlib
import math
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator

_LARGEST_PIPE = 1 << 20  # bytes
SECONDS_TO_DIE = 5.0  # a process that is stuck in a driver cannot be killed, and is then left
_LONGEST_POLL = 1e6  # seconds; poll() refuses a much larger number


class Deadline:
    """A time limit that can be started again. A limit of None or 0 never passes."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds or None
        self.restart()

    def restart(self) -> None:
        self._end = time.monotonic() + (self.seconds or math.inf)

    @property
    def seconds_left(self) -> float:
        return max(self._end - time.monotonic(), 0)

    @property
    def passed(self) -> bool:
        return self.seconds_left == 0


def wait_for(descriptors: Iterable[int], seconds: float) -> set[int]:
    """Return the descriptors that can be read, waiting at most `seconds` for the first one."""
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    ready = poll.poll(min(seconds, _LONGEST_POLL) * 1000)
    return {descriptor for descriptor, _ in ready}


class Watch:
    """Follows one child process. The caller still has to reap the child, and to call `close`."""

    def __init__(self, pid: int) -> None:
        self.end_descriptor, writable = os.pipe()  # readable once the child has ended

        def wait() -> None:
            with contextlib.suppress(OSError):  # the caller has reaped the child already
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            os.close(writable)

        threading.Thread(target=wait, daemon=True).start()

    def ends_within(self, seconds: float) -> bool:
        """Wait at most `seconds` for the child to end, and return whether it has ended."""
        return bool(wait_for([self.end_descriptor], seconds))

    def close(self) -> None:
        os.close(self.end_descriptor)


def exit_code_after_kill(process: "subprocess.Popen[bytes]") -> int:
    """Return the exit code of a child that has ended or been killed. Never wait for ever."""
    try:
        return process.wait(SECONDS_TO_DIE)
    except subprocess.TimeoutExpired:
        print(f"process {process.pid} could not be killed, and was left behind", file=sys.stderr)
        return -signal.SIGKILL


class Drain:
    """Reads a child's pipes until the child has ended and the pipes are closed.

    A process that the child left behind may keep a pipe open. `linger` is how many seconds to go
    on reading after the child's own end.
    """

    def __init__(self, watch: Watch, pipes: Iterable[int], deadline: Deadline, linger: float):
        self._watch = watch
        self._deadline = deadline
        self._linger = linger
        self.open_pipes = set(pipes)
        self.timed_out = False

    def chunks(self, *, until_exit: bool = True) -> Iterator[tuple[int, bytes]]:
        """Yield each piece of output as it arrives, with the descriptor that it came from.

        Unless `until_exit` is set, do not wait for a child that has closed all the pipes.
        """
        end = self._watch.end_descriptor
        while end not in (ready := wait_for([*self.open_pipes, end], self._deadline.seconds_left)):
            yield from _read(self.open_pipes, ready)
            if not (self.open_pipes or until_exit):
                return
            # The caller may have been slow to ask for more, and the child may have ended meanwhile.
            if self._deadline.passed and not self._watch.ends_within(0):
                self.timed_out = True
                return
        yield from self._late_chunks()

    def _late_chunks(self) -> Iterator[tuple[int, bytes]]:
        ready = wait_for(self.open_pipes, 0)  # these hold all that the child itself wrote
        yield from _read(self.open_pipes, ready)
        give_up = time.monotonic() + self._linger
        while self.open_pipes:
            patience = max(give_up - time.monotonic(), 0)
            ready = wait_for(self.open_pipes, min(patience, self._deadline.seconds_left))
            yield from _read(self.open_pipes, ready)
            if self.open_pipes and (patience == 0 or self._deadline.passed):
                self.timed_out = self._linger == math.inf
                return


def early_chunks(open_pipes: set[int], seconds: float) -> Iterator[tuple[int, bytes]]:
    """Yield output as `Drain` does, but only for some seconds, and with no `Watch`.

    Remove each pipe that is closed from `open_pipes`.
    """
    deadline = Deadline(seconds)
    while open_pipes and not deadline.passed:
        yield from _read(open_pipes, wait_for(open_pipes, deadline.seconds_left))


def _read(open_pipes: set[int], ready: set[int]) -> Iterator[tuple[int, bytes]]:
    for pipe in ready:
        chunk = os.read(pipe, _LARGEST_PIPE)
        if chunk:
            yield pipe, chunk
        else:
            open_pipes.remove(pipe)
