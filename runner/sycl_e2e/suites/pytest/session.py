"""A pytest process as a `Session`. The process is never a fork, as collecting may open a device."""

import contextlib
import math
import os
from collections.abc import Iterator, Mapping
from typing import IO, Any

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.session import (
    CaseEnded,
    ProblemFound,
    Session,
    SessionEnded,
    SessionEvent,
    SetUpTimed,
)
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.own import users_environment
from sycl_e2e.process.peers import Peer, PeerEndedError
from sycl_e2e.suites.pytest.messages import Collected, Invocation, Run, Sharing, TearDown, TornDown
from sycl_e2e.text import OUTPUT_LIMIT

_SHARED_FACTOR = 10  # a fixture that cases share may take this many times a case's timeout
_NO_TESTS_COLLECTED = 5  # pytest's exit code


def start_pytest(
    invocation: Invocation, variables: Mapping[str, str], log: IO[bytes] | None = None
) -> Peer:
    """Start pytest with our plugins in it, and with some more environment variables."""
    # Parameters that come from a set must have one order in every process.
    environment = {"PYTHONHASHSEED": "0", **users_environment(), **variables}
    peer = Peer(str(__package__), environment, log)
    peer.send(invocation)
    return peer


class PytestSession(Session):
    """Has one pytest process run the items that it is asked for, and keep their fixtures."""

    def __init__(
        self,
        collected: Collected,
        variables: Mapping[str, str],
        settled: Mapping[CaseId, Outcome],
        *,
        wants_reports: bool,
    ) -> None:
        self._settled = settled  # the outcomes that collecting has decided
        self._wants_reports = wants_reports
        self._timeout = 0.0
        self._peer = start_pytest(collected.invocation, variables)
        try:
            unlisted = self._peer.receive() - {entry.id for entry in collected.listing.entries}
        except PeerEndedError as error:
            raise UsageError(f"{error.ending.sentence('pytest')} as it started") from None
        if unlisted and not collected.listing.partial:
            raise UsageError(
                f"a worker's pytest collected {min(unlisted)}, which was not listed. Ids must be "
                "the same in every process; if they depend on the device, choose it with "
                "ONEAPI_DEVICE_SELECTOR"
            )
        self._captures = [self._peer.receive_descriptor() for _ in ("stdout", "stderr")]

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        self._timeout = conditions.timeout_or(cases[0].test.traits.timeout)
        following: list[CaseId | None] = [case.id for case in cases[1:]]
        following.append(None if conditions.copy is None else cases[-1].id)  # stress keeps fixtures
        for case, next_id in zip(cases, following, strict=True):
            if settled := self._settled.get(case.id):
                yield CaseEnded(case.id, replace(settled))
                continue
            try:
                outcome = self._ask(Run(case.id, next_id, self._wants_reports))
            except PeerEndedError as error:
                outcome = self._outcome_of_loss(error)
            yield CaseEnded(case.id, outcome)

    def end_batch(self, conditions: Conditions) -> Iterator[SessionEvent]:
        try:
            yield from self._tear_down(whole_session=False)
        except PeerEndedError as error:
            yield from self._lost_in_teardown(error)

    def close(self, conditions: Conditions) -> Iterator[SessionEvent]:
        if ending := self._peer.ending:  # a case has been blamed for this
            yield SessionEnded(ending.sentence("pytest"), clean=False)
            return
        try:
            yield from self._tear_down(whole_session=True)
        except PeerEndedError as error:
            yield from self._lost_in_teardown(error)
            return
        ending = self._peer.close(self._timeout * _SHARED_FACTOR or math.inf)
        self._close_captures()
        if not (ending.succeeded or ending.code == _NO_TESTS_COLLECTED):
            yield ProblemFound(f"{ending.sentence('pytest')} after its last case")
        yield SessionEnded(ending.sentence("pytest"), clean=True)

    def _ask(self, request: object) -> Any:
        """Send a request and return the reply. A fixture that cases share gets more time."""
        self._peer.send(request)
        limit = self._timeout
        while isinstance(reply := self._peer.receive(limit), Sharing):
            limit = self._timeout * _SHARED_FACTOR if reply.busy else self._timeout
        return reply

    def _tear_down(self, *, whole_session: bool) -> Iterator[SessionEvent]:
        done: TornDown = self._ask(TearDown(whole_session))
        yield from map(ProblemFound, done.problems)
        yield SetUpTimed(done.batch_seconds, done.session_seconds)

    def _lost_in_teardown(self, error: PeerEndedError) -> Iterator[SessionEvent]:
        how = error.ending.sentence("pytest")
        yield ProblemFound(f"a fixture's teardown did not end: {self._captured()}{how}")
        self._close_captures()
        yield SessionEnded(how, clean=True)  # the problem tells of it

    def _outcome_of_loss(self, error: PeerEndedError) -> Outcome:
        output = self._captured() + error.ending.sentence("pytest")
        if error.ending.timed_out:
            return Outcome(Verdict.TIMEOUT, Reason.TIMEOUT, output, spoils_worker=True)
        return Outcome(Verdict.FAIL, Reason.CRASH, output, spoils_worker=True)

    def _captured(self) -> str:
        """Return the end of what the test in flight had printed."""
        text = b""
        for descriptor in self._captures:
            with contextlib.suppress(OSError):  # under -s this is the worker's own pipe
                start = max(os.fstat(descriptor).st_size - OUTPUT_LIMIT // 4, 0)
                text += os.pread(descriptor, OUTPUT_LIMIT, start)
        if text:
            text = text.rstrip(b"\n") + b"\n"
        return text.decode(errors="backslashreplace")

    def _close_captures(self) -> None:
        while self._captures:
            os.close(self._captures.pop())
