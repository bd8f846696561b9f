"""Ends a run early, from any thread or signal handler."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from enum import StrEnum

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class StopReason(StrEnum):
    """Why a run ended before its last case."""

    INTERRUPTED = "interrupted"
    MAX_TIME = "reached --max-time"
    MAX_FAILURES = "reached --max-failures"
    NO_WORKER = "no worker was left"
    ERROR = "a worker failed"


class StoppedError(KeyboardInterrupt):
    """The run is over. The cases that were running have no verdict."""


class Stop:
    """A switch that interrupts every wait for a worker. It keeps the first reason that it gets."""

    def __init__(self) -> None:
        self.descriptor = os.eventfd(0, os.EFD_CLOEXEC)  # readable once the run is stopped
        self.reason: StopReason | None = None

    def __call__(self, reason: StopReason) -> None:
        self.reason = self.reason or reason
        os.eventfd_write(self.descriptor, 1)

    def __del__(self) -> None:
        os.close(self.descriptor)

    @contextlib.contextmanager
    def on_signals(self) -> Iterator[None]:
        """Stop the run on Ctrl-C, SIGTERM or SIGHUP, for as long as the `with` block lasts."""
        with contextlib.ExitStack() as restore:
            for number in _signals_to_handle():
                before = signal.signal(number, lambda *_: self(StopReason.INTERRUPTED))
                restore.callback(signal.signal, number, before)
            yield

    def after(self, seconds: float) -> None:
        """Stop the run when this many seconds have passed."""
        timer = threading.Timer(seconds, self, [StopReason.MAX_TIME])
        timer.daemon = True
        timer.start()


def _signals_to_handle() -> list[signal.Signals]:
    if threading.current_thread() is not threading.main_thread():
        return []
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # as under nohup
        return [signal.SIGINT, signal.SIGTERM]
    return list(_SIGNALS)


def start_without_signals(thread: threading.Thread) -> None:
    """Start a thread that gets no stop signal. Only the main thread can run their handlers."""
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    thread.start()
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
