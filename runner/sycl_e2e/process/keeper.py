"""The process that stands between the runner and a worker, so that a worker leaves nothing behind.

The keeper adopts orphans. It kills the whole tree when the worker ends, when it is told to, or when
the runner dies, even by SIGKILL.
"""

import contextlib
import ctypes
import fcntl
import gc
import os
import resource
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import NoReturn

from sycl_e2e.process.ending import Ending
from sycl_e2e.process.watching import SECONDS_TO_DIE, Deadline

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl
_WAKE_KEEPER = {signal.SIGCHLD, signal.SIGTERM}
_SIGNAL_CODES = 128  # the keeper exits with this plus the signal that killed the worker
_FIRST_SPARE_DESCRIPTOR = 10


def fork_keeper(main: Callable[[], None], descriptors: Sequence[int]) -> int:
    """Run `main` in a new process below a keeper, and return the keeper's process id.

    A keeper is a process that kills all its descendants when its child ends. The child gets
    `descriptors` as its descriptors 1, 2, 3 and so on, and no others.
    """
    runner = os.getpid()
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {*_WAKE_KEEPER, signal.SIGINT})
    # Python warns of forking beside threads. The child uses none of their locks.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        keeper = os.fork()
    if keeper == 0:
        _be_the_keeper(runner, main, descriptors)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    return keeper


def end_with_parent() -> None:
    """Have this process get SIGTERM when the thread that started it ends."""
    _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def ending_of_child(keepers_status: int) -> Ending:
    """Return how a child process ended, from the wait status of the keeper process above it.

    The keeper passes on the child's exit code or signal in its own exit code.
    """
    code = os.waitstatus_to_exitcode(keepers_status)
    if _SIGNAL_CODES < code < _SIGNAL_CODES + 32:
        return Ending(_SIGNAL_CODES - code)
    return Ending(code)


def _be_the_keeper(runner: int, main: Callable[[], None], descriptors: Sequence[int]) -> NoReturn:
    code = 1
    try:
        gc.freeze()  # the runner's objects are not ours to finalise, or to copy by touching
        gc.set_threshold(700)  # Python's own, as a test's garbage can be large
        os.setsid()  # Ctrl-C goes to the runner alone
        _prctl(_PR_SET_CHILD_SUBREAPER, 1)
        end_with_parent()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, signal.SIG_DFL)
        _keep_only(descriptors)
        if os.getppid() == runner:
            child = os.fork()
            if child == 0:
                _be_the_child(main)
            os.closerange(0, len(descriptors) + 1)
            code = _outlive(child)
    finally:
        os._exit(code)


def _keep_only(descriptors: Sequence[int]) -> None:
    """Renumber the descriptors from 1 on, make 0 an empty input, and close all others."""
    wanted = [os.open(os.devnull, os.O_RDONLY), *descriptors]
    copies = [fcntl.fcntl(one, fcntl.F_DUPFD, _FIRST_SPARE_DESCRIPTOR) for one in wanted]
    for number, copy in enumerate(copies):
        os.dup2(copy, number, inheritable=number <= 2)
    os.closerange(len(wanted), resource.getrlimit(resource.RLIMIT_NOFILE)[0])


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
    """Wait for the process `child` to end, or kill it on SIGTERM. Then kill all descendants.

    Return the exit code with which this process passes on how the child ended.
    """
    status = None
    while status is None and signal.sigwait(_WAKE_KEEPER) != signal.SIGTERM:
        status = _reap_until(child)
    if status is None:
        os.kill(child, signal.SIGKILL)
        status = _wait_for_killed(child)
    deadline = Deadline(SECONDS_TO_DIE)
    with contextlib.suppress(ChildProcessError):  # raised when no descendant is left
        while not deadline.passed:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                _kill_descendants()
    code = os.waitstatus_to_exitcode(status)
    if code < 0:
        return _SIGNAL_CODES - code
    return code


def _wait_for_killed(child: int) -> int:
    """Return the wait status of a child that was sent SIGKILL, even if the child cannot die."""
    deadline = Deadline(SECONDS_TO_DIE)
    while signal.sigtimedwait([signal.SIGCHLD], deadline.seconds_left):
        if (status := _reap_until(child)) is not None:
            return status
    return signal.SIGKILL


def _reap_until(child: int) -> int | None:
    """Reap the processes that have ended. Return the child's wait status if it is among them."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return None
        if pid == child:
            return status


def _kill_descendants() -> None:
    import psutil

    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            process.kill()
    time.sleep(0.001)
