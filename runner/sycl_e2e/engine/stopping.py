"""Ends a run early, from any thread or signal handler."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator
from enum import StrEnum

SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class StopReason(StrEnum):
    """Why a run ended before its last case."""

    INTERRUPTED = "interrupted"
    MAX_TIME = "reached --max-time"
    MAX_FAILURES = "reached --max-failures"
    NO_WORKER = "no worker was left"
    ERROR = "a worker failed"


class StoppedError(KeyboardInterrupt):
    """The run is over; what was in flight has no verdict."""


class Stop:
    """Calling it interrupts every wait for a child. The first reason stays."""

    def __init__(self) -> None:
        self.descriptor = os.eventfd(0, os.EFD_CLOEXEC)
        self.reason: StopReason | None = None

    def __call__(self, reason: StopReason) -> None:
        self.reason = self.reason or reason
        os.eventfd_write(self.descriptor, 1)

    def __del__(self) -> None:
        os.close(self.descriptor)

    @contextlib.contextmanager
    def on_signals(self) -> Iterator[None]:
        with contextlib.ExitStack() as restore:
            for number in SIGNALS if threading.current_thread() is threading.main_thread() else ():
                if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):  # nohup
                    before = signal.signal(number, lambda *_: self(StopReason.INTERRUPTED))
                    restore.callback(signal.signal, number, before)
            yield

    def after(self, seconds: float) -> None:
        timer = threading.Timer(seconds, self, [StopReason.MAX_TIME])
        timer.daemon = True
        timer.start()
