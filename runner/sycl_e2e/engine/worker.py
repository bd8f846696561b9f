"""One slot of parallelism: a warm child process, replaced whenever it is lost."""

import contextlib
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

from sycl_e2e.engine.process import ChildLostError, Usage
from sycl_e2e.engine.server import Server
from sycl_e2e.errors import HostLostError, RestartError, UsageError
from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Teardown, Verdict
from sycl_e2e.model.settings import Settings

_START_TIMEOUT = 120.0
_GRACE = 1.0  # a suite's own timer comes first, as it can say more
Arguments = ParamSpec("Arguments")
Reply = TypeVar("Reply")


class Connection(Protocol):
    """A process that runs a `Server`, on this machine or another."""

    def call(self, request: object, timeout: float | None) -> tuple[Any, str]:
        """The reply, and what was printed meanwhile. Raises `ChildLostError`."""

    def close(self) -> Usage:
        """Kills it with all that it started, and says what they used."""


class Worker:
    """Asks its process for one build or one outcome at a time, so it knows what to blame."""

    def __init__(self, connect: Callable[[], Connection]) -> None:
        self.connect = connect
        self.startup_seconds = 0.0
        self._usage = Usage()  # since the last measurement
        self._child: Connection | None = None
        self.close()

    def close(self) -> None:
        if self._child:
            self._account(self._child.close())
        self._child = None
        self._targets: dict[object, list[Target]] = {}  # by runtime and pool
        self._sessions: dict[tuple[str, str], CaseId] = {}  # a test, by runtime and device
        self._coming: deque[CaseId] = deque()  # the rest of the batch that the process is in
        self._settings: Settings | None = None  # of that batch
        self._accounted = 0.0  # CPU seconds
        self.built: set[CaseId] = set()
        self.cases_run = 0

    def start(self, test: Test, settings: Settings, *, again: bool = True) -> list[Target]:
        """Bring up what the test runs on."""
        key = test.runtime, settings.pool
        if key not in self._targets:
            try:
                reply, _ = self._ask(_START_TIMEOUT, Server.start, test.name, settings)
                if isinstance(reply, RestartError):
                    self.close()
                    self._ask(_START_TIMEOUT, Server.restart, reply.first_line)
                    return self.start(test, settings, again=again)
            except ChildLostError as error:
                if again:
                    return self.start(test, settings, again=False)
                raise UsageError(f"a worker could not start: {error.output}") from None
            if isinstance(reply, UsageError):
                raise reply
            self._targets[key] = reply[0]
            self.startup_seconds += reply[1]
        return self._targets[key]

    def open_session(self, test: Test, device: str) -> None:
        """With no time limit, as listing has none."""
        if test.traits.has_session and (test.runtime, device) not in self._sessions:
            with _starting():
                reply, output = self._ask(None, Server.open_session, test.name, device)
            if isinstance(reply, UsageError):
                raise UsageError(f"{reply}\n{output}".strip())
            self._sessions[test.runtime, device] = test.name
            self.startup_seconds += reply

    def end_batch(self, test: Test, device: str, settings: Settings) -> Teardown:
        """Releases the fixtures of the batch, if it has any and they were not lost in a crash."""
        self._coming.clear()  # the next batch may have the same cases, on another device
        if (test.runtime, device) not in self._sessions:
            return Teardown()
        return self._tear_down(test.name, device, settings, wholly=False)

    def end_sessions(self, settings: Settings) -> list[str]:
        """What went wrong."""
        problems = []
        while self._sessions:
            (_, device), test = self._sessions.popitem()
            problems += self._tear_down(test, device, settings, wholly=True).problems
        return problems

    def _tear_down(
        self, test: CaseId, device: str, settings: Settings, *, wholly: bool
    ) -> Teardown:
        try:
            done = self._ask(None, Server.tear_down, test, device, settings, wholly)[0]
        except ChildLostError as error:
            return Teardown([f"a fixture's teardown did not end: {error.output}"])
        if done.ended:
            self.close()
        return done

    def obstacles(self, cases: Sequence[Case], target: Target) -> dict[CaseId, str]:
        with _starting():
            found, warnings = self._ask(None, Server.obstacles, [c.id for c in cases], target)
        sys.stderr.write(warnings)
        return found

    def fingerprint(self, ids: list[CaseId]) -> str:
        with _starting():
            return self._ask(None, Server.fingerprint, ids)[0]

    def build(self, test: Test, cases: Sequence[Case], device: str, settings: Settings) -> Outcome:
        """PASS, or a build error. If it may not come again, its `retries` are left open."""
        ids, began = [case.id for case in cases], time.perf_counter()
        # --timeout is for one case, and a short one must not fail a sound compilation.
        one, whole = settings.timeout_or(test.traits.timeout), test.traits.build_timeout
        limit = one and (max(one, whole) if whole else one * max(len(cases), 1))
        try:
            (log, seconds), output = self._ask(
                limit, Server.build, test.name, ids, device, settings
            )
        except ChildLostError as error:
            failure = _lost(error, began)
        else:
            if log is None:
                self.built = set(ids) or self.built
                return Outcome(Verdict.PASS, seconds=seconds)
            failure = Outcome(Verdict.FAIL, output=output + log, seconds=seconds, retries=0)
        failure.reason, failure.subcase = Reason.BUILD_ERROR, None
        failure.output = f"compilation failed:\n{failure.output}"
        return failure

    def run(
        self, case: Case, following: Callable[[], Sequence[Case]], device: str, settings: Settings
    ) -> Outcome:
        """The case's outcome. If it begins a batch, the cases `following` are the rest."""
        limit, began = settings.timeout_or(case.test.traits.timeout), time.perf_counter()
        limit += _GRACE if limit and not case.test.traits.in_worker else 0
        limit = 0 if case.test.traits.times_itself else limit
        self.cases_run += 1
        try:
            same = self._settings == settings or case.test.traits.runs_ahead
            if same and self._coming and self._coming.popleft() == case.id:
                outcome, output = self._ask(limit, Server.next_outcome)
            else:
                self._coming, self._settings = deque(other.id for other in following()), settings
                ids = [case.id, *self._coming]
                outcome, output = self._ask(limit, Server.run, ids, device, settings)
        except ChildLostError as error:
            return _lost(error, began)
        outcome.output = output + outcome.output
        if outcome.spoils_worker:
            self.close()
        return outcome

    def reproducer(
        self, case: Case, target: Target, settings: Settings, subcase: str | None
    ) -> str:
        """A command that runs only this case, with the same inputs."""
        with contextlib.suppress(ChildLostError, HostLostError):
            return self._ask(None, Server.reproducer, case.id, target, settings, subcase)[0]
        return ""

    def measure(self) -> Usage:
        """What has been used since the last measurement."""
        with contextlib.suppress(ChildLostError, HostLostError):
            if self._child:
                self._account(self._ask(_START_TIMEOUT, Server.usage)[0])
        usage, self._usage = self._usage, Usage()
        return usage

    def _account(self, now: Usage) -> None:
        cpu = self._usage.cpu_seconds + max(now.cpu_seconds - self._accounted, 0)
        self._usage = Usage(cpu, max(self._usage.peak_mb, now.peak_mb), now.resident_mb)
        self._accounted = now.cpu_seconds

    def _ask(
        self,
        timeout: float | None,
        method: Callable[Concatenate[Server, Arguments], Reply],
        *arguments: Arguments.args,
        **_: Arguments.kwargs,
    ) -> tuple[Reply, str]:
        self._child = self._child or self.connect()
        try:
            return self._child.call((method, arguments), timeout)
        except BaseException:
            self.close()  # a late reply would be taken for that of the next request
            raise


@contextlib.contextmanager
def _starting() -> Iterator[None]:
    """No case is to blame for a crash yet."""
    try:
        yield
    except ChildLostError as error:
        raise UsageError(f"a worker could not start: {error.output}") from None


def _lost(error: ChildLostError, began: float) -> Outcome:
    verdict, reason = (
        (Verdict.TIMEOUT, Reason.TIMEOUT) if error.timed_out else (Verdict.FAIL, Reason.CRASH)
    )
    seconds = time.perf_counter() - began
    return Outcome(
        verdict, reason, error.output, error.subcase, seconds=seconds, spoils_worker=True
    )
