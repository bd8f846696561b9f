"""Starts other programs, reads what they print, and kills them when their time is over."""

import contextlib
import math
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from sycl_e2e.process.ending import Ending
from sycl_e2e.process.watching import Deadline, Drain, Watch, exit_code_after_kill
from sycl_e2e.text import Capture

Words = Sequence[str | os.PathLike[str]]
UNTIL_OUTPUT_CLOSES = math.inf  # a value of `linger`: a child's own children count against its time


class Command(NamedTuple):
    """A program with its first arguments, and where the program runs."""

    words: Sequence[str]
    environment: Mapping[str, str]
    folder: str | None = None

    def with_arguments(self, arguments: Sequence[str]) -> "Command":
        return self._replace(words=[*self.words, *arguments])

    def with_variables(self, variables: Mapping[str, str]) -> "Command":
        return self._replace(environment={**self.environment, **variables})


class RunningCommand:
    """One run of a test program, whose stdout and stderr are read as one stream.

    The constructor raises `OSError` if the program cannot start. A timeout of 0 is no limit.
    """

    def __init__(self, command: Command, timeout: float, linger: float = 0) -> None:
        self._process = subprocess.Popen(
            command.words,
            env=command.environment,
            cwd=command.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        self._linger = linger
        self.deadline = Deadline(timeout)
        self.ending = Ending(0)  # known once `output` has ended

    def output(self) -> Iterator[bytes]:
        """Yield what the program prints, until it ends or is killed for passing its deadline."""
        assert self._process.stdout
        watch = Watch(self._process.pid)
        drain = Drain(watch, [self._process.stdout.fileno()], self.deadline, self._linger)
        try:
            for _, chunk in drain.chunks():
                yield chunk
        finally:
            if drain.timed_out or not watch.ends_within(0):
                self._kill()
            timeout = self.deadline.seconds if drain.timed_out else None
            self.ending = Ending(exit_code_after_kill(self._process), timeout)
            self._process.stdout.close()
            watch.close()

    def _kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()  # in case the program has left its process group


def run_to_end(command: Command, timeout: float) -> tuple[Ending, str]:
    """Run a program that uses a device. Return how the program ended, and what it printed."""
    running = RunningCommand(command, timeout)
    capture = Capture()
    for chunk in running.output():
        capture.add(chunk)
    return running.ending, capture.text()


class ToolResult(NamedTuple):
    """What a tool printed, and how the tool ended."""

    ending: Ending
    output: bytes
    errors: bytes

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")

    @property
    def error_text(self) -> str:
        return self.errors.decode(errors="replace")


def run_tool(
    words: Words,
    *,
    environment: Mapping[str, str] | None = None,
    folder: str | os.PathLike[str] | None = None,
    given: bytes = b"",
    timeout: float | None = None,
    errors_in_output: bool = False,
) -> ToolResult:
    """Run a tool such as a compiler to its end, with `given` as its input, and keep its output.

    Raise `OSError` if the tool cannot start.
    """
    try:
        done = subprocess.run(
            words,
            env=environment,
            cwd=folder,
            input=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if errors_in_output else subprocess.PIPE,
            timeout=timeout,
        )
    except subprocess.TimeoutExpired as error:
        return ToolResult(
            Ending(-signal.SIGKILL, timeout), error.output or b"", error.stderr or b""
        )
    return ToolResult(Ending(done.returncode), done.stdout, done.stderr or b"")


def run_attached(words: Words, environment: Mapping[str, str] | None = None) -> Ending:
    """Run a program on this process's own input and output, and return how the program ended."""
    return Ending(subprocess.call(words, env=environment))
