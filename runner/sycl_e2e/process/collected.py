"""A pipe that is emptied all the time, so that its writers never wait."""

import contextlib
import math
import os
import threading

from sycl_e2e.process.watching import wait_for
from sycl_e2e.text import Capture

_PIPE_SIZE = 1 << 16


class CollectedPipe:
    """Keeps the start and the end of what is written to a pipe, until it is taken."""

    def __init__(self, reading: int, writing: int) -> None:
        os.set_blocking(reading, False)
        self._reading = reading
        self.path = f"/proc/{os.getpid()}/fd/{writing}"  # any process can open this for writing
        self._capture = Capture()
        self._lock = threading.Lock()
        threading.Thread(target=self._collect, daemon=True).start()

    def take(self) -> str:
        """Return the text that has been written since the last call."""
        with self._lock:
            self._read()
            text = self._capture.text()
            self._capture = Capture()
        return text

    def _collect(self) -> None:
        while True:
            wait_for([self._reading], math.inf)
            with self._lock:
                self._read()

    def _read(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._capture.add(os.read(self._reading, _PIPE_SIZE))
