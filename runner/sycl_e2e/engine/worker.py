"""One slot of parallelism: a warm child process, which is replaced whenever it is lost."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from sycl_e2e.engine import serving
from sycl_e2e.engine.server import Server, SessionKey
from sycl_e2e.errors import HostLostError, RestartError, UsageError
from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.forked import ChildLostError
from sycl_e2e.process.own import Usage
from sycl_e2e.results.sessions import SessionLog

_START_TIMEOUT = 120.0
Arguments = ParamSpec("Arguments")
Reply = TypeVar("Reply")


class Connection(Protocol):
    """A process that runs a `Server`, on this machine or another."""

    def call(self, request: object, timeout: float | None) -> tuple[Any, str]:
        """Send a request. Return the reply and what was printed, or raise `ChildLostError`."""

    def interrupt(self) -> None:
        """Kill the process from another thread, so that a call raises `ChildLostError`."""

    def close(self) -> Usage:
        """Kill the process with all that it started, and return what they used."""


@dataclass
class ProcessState:
    """What a worker's present process holds. All of it is gone when the process is replaced."""

    targets: dict[tuple[str, str | None], list[Target]] = field(default_factory=dict)
    sessions: dict[SessionKey, SessionLog] = field(default_factory=dict)
    built: set[CaseId] = field(default_factory=set)  # the cases of the latest build
    devices_used: dict[str, float] = field(default_factory=dict)  # when each was last used
    cases_run: int = 0
    measured_cpu_seconds: float = 0.0


class Worker:
    """Sends one request at a time to its process, so that it knows what to blame for a crash."""

    def __init__(self, connect: Callable[[], Connection], first: Connection | None = None) -> None:
        self.connect = connect
        self.startup_seconds = 0.0
        self.version = 0  # its process has at least this version of the catalog
        self.state = ProcessState()
        self.is_interrupted = False
        self._usage = Usage()  # since the last measurement
        self._connection = first

    def close(self) -> None:
        """Kill the worker's process. The next request starts a new one."""
        if self._connection:
            self._add_usage(self._connection.close())
        self._connection = None
        self.state = ProcessState()

    def interrupt(self) -> None:
        """Kill the worker's process from another thread. Every request fails until `resume`."""
        self.is_interrupted = True
        if connection := self._connection:
            connection.interrupt()

    def resume(self) -> None:
        """Let an interrupted worker start a new process."""
        if self.is_interrupted:
            self.is_interrupted = False
            self.close()

    def ask(
        self,
        timeout: float | None,
        method: Callable[Concatenate[Server, Arguments], Reply],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> tuple[Reply, str]:
        """Call a method of `Server` in the process. Return its reply, and what was printed."""
        self._connection = self._connection or self.connect()
        try:
            if self.is_interrupted:
                raise ChildLostError("", "it was stopped, as its device had hung", False, None)
            return self._connection.call((method, arguments), timeout)
        except BaseException:
            self.close()  # a late reply would be taken for the reply to the next request
            raise

    def start(
        self, test: Test, conditions: Conditions, timeout: float = _START_TIMEOUT
    ) -> list[Target]:
        """Start the test's runtime unless it is running, and return the runtime's targets."""
        key = test.runtime, conditions.spec.pool
        if key not in self.state.targets:
            try:
                targets = self._start_runtime(test, conditions, timeout)
            except ChildLostError:  # the process may have died while it was idle
                with _no_case_to_blame():
                    targets = self._start_runtime(test, conditions, timeout)
            self.state.targets[key] = targets
        return self.state.targets[key]

    def obstacles(self, cases: Sequence[Case], target: Target) -> dict[CaseId, str]:
        """Return why each of the cases that the target cannot run is UNSUPPORTED there."""
        with _no_case_to_blame():
            found, warnings = self.ask(None, Server.obstacles, [c.id for c in cases], target)
        sys.stderr.write(warnings)
        if isinstance(found, UsageError):
            raise found
        return found

    def fingerprint(self, ids: list[CaseId]) -> str:
        """Return a digest of the files that decide what the cases do, on the worker's machine."""
        with _no_case_to_blame():
            return self.ask(None, Server.fingerprint, ids)[0]

    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> str:
        """Return a command that runs only this case on the same inputs, or "" if that fails."""
        with contextlib.suppress(ChildLostError, HostLostError):
            return self.ask(None, Server.reproducer, case.id, target, conditions, subcase)[0]
        return ""

    def measure(self) -> Usage:
        """Return the CPU time and memory that the worker has used since the last call."""
        with contextlib.suppress(ChildLostError, HostLostError):
            if self._connection:
                self._add_usage(self.ask(_START_TIMEOUT, Server.usage)[0])
        usage = self._usage
        self._usage = Usage()
        return usage

    def _start_runtime(self, test: Test, conditions: Conditions, timeout: float) -> list[Target]:
        reply, _ = self.ask(timeout, Server.start, test.name, conditions)
        needs = RestartError()
        while isinstance(reply, RestartError):
            needs = reply.with_earlier(needs)
            self.close()
            self.ask(_START_TIMEOUT, serving.restart, needs)
            reply, _ = self.ask(timeout, Server.start, test.name, conditions)
        if isinstance(reply, UsageError):
            raise reply
        targets, seconds = reply
        self.startup_seconds += seconds
        return targets

    def _add_usage(self, total: Usage) -> None:
        """Add the process's new CPU time and memory to the worker's count.

        `total` is all that the process has used since it started.
        """
        new_seconds = max(total.cpu_seconds - self.state.measured_cpu_seconds, 0)
        peak = max(self._usage.peak_mb, total.peak_mb)
        self._usage = Usage(self._usage.cpu_seconds + new_seconds, peak, total.resident_mb)
        self.state.measured_cpu_seconds = total.cpu_seconds


@contextlib.contextmanager
def _no_case_to_blame() -> Iterator[None]:
    try:
        yield
    except ChildLostError as error:
        raise UsageError(f"a worker could not start: {error}") from None


def outcome_of_loss(error: ChildLostError, began: float) -> Outcome:
    """Return the outcome of a case or a build during which the worker crashed or hung."""
    outcome = Outcome(Verdict.FAIL, Reason.CRASH, str(error), error.note, spoils_worker=True)
    if error.timed_out:
        outcome.verdict = Verdict.TIMEOUT
        outcome.reason = Reason.TIMEOUT
    outcome.seconds = time.perf_counter() - began
    return outcome
