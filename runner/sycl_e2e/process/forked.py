"""A forked child that answers requests. The runner's end is `ForkedChild`."""

import contextlib
import os
import pickle
import signal
import tempfile
from collections.abc import Callable
from typing import Any

from sycl_e2e.process import keeper
from sycl_e2e.process.ending import Ending
from sycl_e2e.process.own import Usage
from sycl_e2e.process.stopping import Stop, StoppedError
from sycl_e2e.process.watching import Deadline, Watch, wait_for
from sycl_e2e.text import Capture

# The child's descriptors. A driver that prints to 1 and 2 cannot reach them.
REQUESTS = 3
REPLIES = 4
NOTE = 5
_PIPE_SIZE = 1 << 16
_LONGEST_NOTE = 4096
_SECONDS_TO_SEE_A_DEATH = 5
_SECONDS_TO_KILL = 30  # the keeper gives up sooner, unless it is stuck itself


class ChildLostError(Exception):
    """The child died, or was killed for taking too long."""

    def __init__(self, printed: str, how: str, timed_out: bool, note: str | None) -> None:
        super().__init__(printed, how, timed_out, note)
        self.printed = printed  # since its last reply
        self.how = how
        self.timed_out = timed_out
        self.note = note  # what it last gave to `leave_note`

    def __str__(self) -> str:
        return self.printed + self.how


def leave_note(text: str) -> None:
    """Store a text that the parent process can read even if this forked child then dies.

    Call this only in the child.
    """
    os.pwrite(NOTE, text.encode() + b"\0", 0)


def scratch_file() -> int:
    """Create a file with no name, and return its descriptor."""
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


class ForkedChild:
    """A child that runs `main`. It lives no longer than the thread that made it."""

    def __init__(self, main: Callable[[], None], stop: Stop) -> None:
        childs_requests, requests = os.pipe()
        replies, childs_replies = os.pipe()
        self._output, childs_output = os.pipe()
        self._note = scratch_file()
        self._keeper = keeper.fork_keeper(
            main, (childs_output, childs_output, childs_requests, childs_replies, self._note)
        )
        for descriptor in (childs_requests, childs_replies, childs_output):
            os.close(descriptor)
        self._requests = open(requests, "wb")  # noqa: SIM115
        self._replies = open(replies, "rb")  # noqa: SIM115
        os.set_blocking(self._output, False)
        self._capture = Capture()
        self._stop = stop
        self._usage: Usage | None = None  # known once the child has ended

    def send(self, message: object) -> None:
        """Send a message. If the child has died, the next `call` reports that."""
        with contextlib.suppress(BrokenPipeError):
            pickle.dump(message, self._requests)
            self._requests.flush()

    def call(self, request: object, timeout: float | None) -> tuple[Any, str]:
        """Send a request. Return the child's reply, and what the child printed meanwhile."""
        self.send(request)
        deadline = Deadline(timeout)
        watched = self._replies.fileno(), self._output, self._stop.descriptor
        while True:
            seconds_left = deadline.seconds_left
            ready = wait_for(watched, seconds_left)
            if self._output in ready:
                self._read_output()
            if self._replies.fileno() in ready:
                try:
                    return pickle.load(self._replies), self._take_output()
                except (EOFError, pickle.UnpicklingError):
                    raise self._crashed() from None
            if self._stop.descriptor in ready:
                raise StoppedError
            if seconds_left == 0:
                raise self._hung(timeout)

    def close(self) -> Usage:
        """Kill the child with all that it started, and return what they used."""
        if self._usage is None:
            self._end(patience=0)
        return self._usage or Usage()

    def interrupt(self) -> None:
        """Kill the child from any thread. The thread that owns the child then sees a crash."""
        if self._usage is None:
            with (
                contextlib.suppress(ProcessLookupError),
                contextlib.closing(Watch(self._keeper)) as watch,
            ):
                os.kill(self._keeper, signal.SIGTERM)
                watch.ends_within(_SECONDS_TO_KILL)

    def _crashed(self) -> ChildLostError:
        # Let the keeper see how the child died. The child may also only have shut its pipe.
        ending, note = self._end(patience=_SECONDS_TO_SEE_A_DEATH)
        return ChildLostError(self._capture.text(), f"the worker crashed: {ending}", False, note)

    def _hung(self, timeout: float | None) -> ChildLostError:
        ending, note = self._end(patience=0)
        return ChildLostError(self._capture.text(), str(Ending(ending.code, timeout)), True, note)

    def _take_output(self) -> str:
        text = self._capture.text()
        self._capture = Capture()
        return text

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._capture.add(os.read(self._output, _PIPE_SIZE))

    def _end(self, *, patience: float) -> tuple[Ending, str | None]:
        """Wait `patience` seconds for the child to exit, and then kill it.

        Return how the child ended, and the text that it last gave to `leave_note`, if any.
        """
        with contextlib.closing(Watch(self._keeper)) as watch:
            watch.ends_within(patience)
            os.kill(self._keeper, signal.SIGTERM)
            watch.ends_within(_SECONDS_TO_KILL)
        with contextlib.suppress(ProcessLookupError):  # in case the keeper itself was killed
            os.killpg(self._keeper, signal.SIGKILL)
        _, status, used = os.wait4(self._keeper, 0)
        self._usage = Usage(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
        self._read_output()
        note = os.pread(self._note, _LONGEST_NOTE, 0).partition(b"\0")[0]
        os.close(self._output)
        os.close(self._note)
        self._replies.close()
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        return keeper.ending_of_child(status), note.decode(errors="replace") or None
