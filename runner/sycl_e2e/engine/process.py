"""A child process that answers requests and leaves nothing behind.

Between the runner and the child stands a keeper. It adopts orphans, and kills the whole tree when
the child ends, when it is told to, or when the runner dies, even by SIGKILL.
"""

import contextlib
import ctypes
import fcntl
import gc
import os
import pickle
import resource
import select
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from sycl_e2e.engine.stopping import Stop, StoppedError
from sycl_e2e.model.suite import SUBCASE_DESCRIPTOR
from sycl_e2e.text import Capture
from sycl_e2e.waiting import end_of

REQUESTS, REPLIES = 3, 4  # the child's descriptors; driver output on 1 and 2 cannot reach them
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_PIPE_SIZE = 1 << 16
_prctl = ctypes.CDLL(None).prctl
_WAKE_KEEPER = {signal.SIGCHLD, signal.SIGTERM}


@dataclass
class ChildLostError(Exception):
    """The child died, or was killed for taking too long."""

    output: str  # ending with how
    timed_out: bool
    subcase: str | None

    def __post_init__(self) -> None:
        self.args = (self.output, self.timed_out, self.subcase)  # for pickle


class Usage(NamedTuple):
    """What a child and its descendants have used."""

    cpu_seconds: float = 0.0
    peak_mb: float = 0.0
    resident_mb: float = 0.0


class Child:
    """A `Connection` on this machine. It lives no longer than the thread that made it."""

    def __init__(self, main: Callable[[], None], stop: Stop) -> None:
        requests, replies, output = os.pipe(), os.pipe(), os.pipe()
        runner, self._note = os.getpid(), scratch_file()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_WAKE_KEEPER, signal.SIGINT})
        # Python warns of forking beside threads; the child uses none of their locks.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            self._keeper = os.fork()
        if not self._keeper:
            _keep(runner, main, requests[0], replies[1], output[1], self._note)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for descriptor in (requests[0], replies[1], output[1]):
            os.close(descriptor)
        self._requests = open(requests[1], "wb")  # noqa: SIM115
        self._replies = open(replies[0], "rb")  # noqa: SIM115
        self._output, self._capture, self._stop = output[0], Capture(), stop
        self._poll = select.poll()
        for descriptor in (replies[0], output[0], stop.descriptor):
            self._poll.register(descriptor, select.POLLIN)
        os.set_blocking(self._output, False)
        self._usage: Usage | None = None  # once it has ended

    def call(self, request: object, timeout: float | None) -> tuple[Any, str]:
        with contextlib.suppress(BrokenPipeError):  # the missing reply tells of it below
            pickle.dump(request, self._requests)
            self._requests.flush()
        deadline = time.monotonic() + timeout if timeout else None
        while True:
            left = None if deadline is None else max(deadline - time.monotonic(), 0) * 1000
            ready = dict(self._poll.poll(left))
            if self._output in ready:
                self._read_output()
            if self._replies.fileno() in ready:
                try:
                    return pickle.load(self._replies), self._take_output()
                except (EOFError, pickle.UnpicklingError):
                    raise self._lost(None) from None
            if self._stop.descriptor in ready:
                raise StoppedError
            if left == 0:
                raise self._lost(timeout)

    def close(self) -> Usage:
        if self._usage is None:
            self._end(kill=True)
        return self._usage or Usage()

    def _lost(self, timeout: float | None) -> ChildLostError:
        how, subcase = self._end(kill=bool(timeout))
        how = f"timed out after {timeout:g} s" if timeout else f"the worker crashed: {how}"
        return ChildLostError(self._capture.text() + how, bool(timeout), subcase or None)

    def _take_output(self) -> str:
        text, self._capture = self._capture.text(), Capture()
        return text

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._capture.add(os.read(self._output, _PIPE_SIZE))

    def _wait_for_keeper(self, seconds: float) -> None:
        ended, poll = end_of(self._keeper), select.poll()
        poll.register(ended, select.POLLIN)
        poll.poll(seconds * 1000)
        os.close(ended)

    def _end(self, *, kill: bool) -> tuple[str, str]:
        """How the child ended, and in which subcase."""
        if not kill:  # let the keeper see how the child died; it may also only have shut its pipe
            self._wait_for_keeper(5)
        os.kill(self._keeper, signal.SIGTERM)
        self._wait_for_keeper(30)  # a child that is stuck in a driver cannot be killed
        with contextlib.suppress(ProcessLookupError):  # in case the keeper itself was killed
            os.killpg(self._keeper, signal.SIGKILL)
        _, status, used = os.wait4(self._keeper, 0)
        self._usage = Usage(used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)
        self._read_output()
        os.close(self._output)
        subcase = os.pread(self._note, 4096, 0).partition(b"\0")[0].decode(errors="replace")
        os.close(self._note)
        self._replies.close()
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        code = os.waitstatus_to_exitcode(status)
        number = -code if code < 0 else code - 128
        if 0 < number < 32:
            return f"killed by {signal.Signals(number).name} ({signal.strsignal(number)})", subcase
        return f"exited with code {code}", subcase


def scratch_file() -> int:
    """The descriptor of a file with no name."""
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def _keep(runner: int, main: Callable[[], None], *descriptors: int) -> NoReturn:
    code = 1
    try:
        gc.freeze()  # the runner's objects are not ours to finalise, or to copy by touching
        gc.set_threshold(700)  # Python's own, as a test's garbage can be large
        os.setsid()  # Ctrl-C goes to the runner alone
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        _keep_only(*descriptors)
        if os.getppid() == runner:
            child = os.fork()
            if not child:
                _be_the_child(main)
            os.closerange(0, REPLIES + 1)
            code = _outlive(child)
    finally:
        os._exit(code)


def _keep_only(requests: int, replies: int, output: int, note: int) -> None:
    wanted = (os.open(os.devnull, os.O_RDONLY), output, output, requests, replies, note)
    for target, source in enumerate([fcntl.fcntl(d, fcntl.F_DUPFD, 10) for d in wanted]):
        os.dup2(source, target, inheritable=target < REQUESTS)
    os.closerange(SUBCASE_DESCRIPTOR + 1, resource.getrlimit(resource.RLIMIT_NOFILE)[0])


def _be_the_child(main: Callable[[], None]) -> NoReturn:
    try:
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        sys.stdout = sys.stderr = open(1, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
        main()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)  # never unwind into the runner's code, or flush its streams


def _outlive(child: int) -> int:
    """Wait for the child's end or for SIGTERM, then kill all that is left below."""
    status = None
    while status is None:
        if signal.sigwait(_WAKE_KEEPER) == signal.SIGTERM:
            os.kill(child, signal.SIGKILL)
            status = os.waitpid(child, 0)[1]
        while status is None and (ended := os.waitpid(-1, os.WNOHANG))[0]:
            status = ended[1] if ended[0] == child else None
    with contextlib.suppress(ChildProcessError):  # raised when no descendant is left
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                _kill_descendants()
    code = os.waitstatus_to_exitcode(status)
    return 128 - code if code < 0 else code


def _kill_descendants() -> None:
    import psutil

    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()
    time.sleep(0.001)
