"""Starts a test program, and reads its output against a deadline."""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sycl_e2e.waiting import end_of

_GTEST = (
    *("FILTER", "TOTAL_SHARDS", "SHARD_INDEX", "SHARD_STATUS_FILE", "REPEAT", "SHUFFLE"),
    *("FAIL_FAST", "LIST_TESTS", "BRIEF", "OUTPUT", "FLAGFILE"),
)
# With these, GoogleTest and Catch2 would drop, repeat or hide cases.
_SELECTING = {
    *(f"GTEST_{name}" for name in _GTEST),
    *("TESTBRIDGE_TEST_ONLY", "TESTBRIDGE_TEST_RUNNER_FAIL_FAST", "XML_OUTPUT_FILE"),
    *("TEST_TOTAL_SHARDS", "TEST_SHARD_INDEX"),
}


def inherited(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if name not in _SELECTING}


class Program(NamedTuple):
    """A command, and where it runs."""

    command: Sequence[str]
    environment: Mapping[str, str]
    folder: str | None = None

    def with_variables(self, variables: Mapping[str, str]) -> "Program":
        return self._replace(environment={**self.environment, **variables})


class Process:
    """One run of a program, with stdout and stderr as one stream. Raises `OSError`."""

    def __init__(self, program: Program, arguments: Sequence[str], timeout: float) -> None:
        self._timeout, self.timed_out, self.code = timeout, False, 0
        self._process = subprocess.Popen(
            [*program.command, *arguments],
            env=program.environment,
            cwd=program.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        self.restart_clock()

    def restart_clock(self) -> None:
        self._since = time.monotonic()

    @property
    def ending(self) -> str:
        if self.timed_out:
            return f"timed out after {self._timeout:g} s"
        if self.code < 0:
            return f"was killed by signal {-self.code} ({signal.strsignal(-self.code)})"
        return f"exited with code {self.code}"

    def output(self) -> Iterator[bytes]:
        """Until the program ends or is out of time. What it leaves running is not waited for."""
        assert self._process.stdout
        pipe, ended = self._process.stdout.fileno(), end_of(self._process.pid)
        watched = [pipe, ended]
        try:
            while True:
                ready = select.select(watched, [], [], self._seconds_left())[0]
                if ended in ready:  # it may have written since the pipe was looked at
                    ready += select.select(watched, [], [], 0)[0]
                if pipe in ready:
                    if chunk := os.read(pipe, 1 << 20):  # all that a pipe can hold
                        yield chunk
                    else:
                        watched.remove(pipe)
                self.timed_out = ended not in ready and self._seconds_left() == 0
                if ended in ready or self.timed_out:
                    return
        finally:
            if self._process.poll() is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.kill()  # in case it has left its group
            self.code = self._process.wait()
            self._process.stdout.close()
            os.close(ended)

    def _seconds_left(self) -> float | None:
        return max(self._since + self._timeout - time.monotonic(), 0) if self._timeout else None
