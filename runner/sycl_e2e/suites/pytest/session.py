"""A pytest process as a `Session`. The process is never a fork, as collecting may open a device."""

import contextlib
import math
import os
import pickle
import tempfile
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.session import CaseEnded, ProblemFound, Session, SessionEnded, SessionEvent
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.ending import Ending
from sycl_e2e.process.own import users_environment
from sycl_e2e.process.peers import Peer, PeerEndedError
from sycl_e2e.suites.pytest.messages import (
    Collected,
    Farewell,
    Invocation,
    Run,
    Serve,
    Sharing,
    TearDown,
)
from sycl_e2e.text import OUTPUT_LIMIT, counted, headline, shortened

_SHARED_FACTOR = 10  # a fixture that cases share may take this many times a case's timeout


def start_pytest(
    invocation: Invocation, variables: Mapping[str, str], log: IO[bytes] | None = None
) -> Peer:
    """Start pytest with our plugins in it, and with some more environment variables."""
    # Parameters that come from a set must have one order in every process.
    environment = {"PYTHONHASHSEED": "0", **users_environment(), **invocation.variables}
    environment |= variables
    peer = Peer(str(__package__), environment, log)
    peer.send(invocation)
    return peer


def describe_verdict(ending: Ending, farewell: Farewell, when: str) -> str:
    """Return the message for a pytest process that exited with an error after its last test.

    `farewell` is the process's last message, with its output and the user's hooks that may be at
    fault. `when` is a phrase such as "after running 3 cases".
    """
    text = f"{ending.sentence('pytest')} {when}"
    if farewell.hooks:
        text += f"; see {', '.join(farewell.hooks)}"
    return f"{text}\n{shortened(farewell.remarks)}".strip()


class PytestSession(Session):
    """Has one pytest process run the items that it is asked for, and keep their fixtures."""

    def __init__(
        self,
        collected: Collected,
        task: Serve,
        variables: Mapping[str, str],
        settled: Mapping[CaseId, Outcome],
    ) -> None:
        self._listing = collected.listing
        self._task = task
        self._settled = settled  # the outcomes that collecting has decided
        self._timeout = 0.0
        self._resources = contextlib.ExitStack()
        self._coverage_file: Path | None = None
        if self._listing.coverage_file is not None:  # workers must not write to one file
            folder = self._resources.enter_context(tempfile.TemporaryDirectory())
            self._coverage_file = Path(folder, ".coverage")
            variables = {**variables, "COVERAGE_FILE": str(self._coverage_file)}
        self._peer = start_pytest(collected.invocation_for(task), variables)
        self._check_ids()
        self._display = self._receive_file()
        self._captures = [self._receive_file(), self._receive_file()]  # stdout and stderr
        self._displayed = 0  # the size of the display before the latest request

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        self._timeout = conditions.timeout_or(cases[0].test.traits.timeout)
        following: list[CaseId | None] = [case.id for case in cases[1:]]
        if conditions.copy is None:
            following.append(None)
        else:
            following.append(cases[-1].id)  # `stress` keeps the fixtures for the next repeat
        for case, next_id in zip(cases, following, strict=True):
            if settled := self._settled.get(case.id):
                yield CaseEnded(case.id, replace(settled))
                continue
            try:
                outcome = yield from self._ask(Run(case.id, next_id))
            except PeerEndedError as error:
                outcome = self._outcome_of_loss(error.ending)
            if outcome.verdict.failed and self._listing.seed is not None:
                outcome.message = outcome.message or headline(outcome.output)
                seed = f"seed:          --randomly-seed={self._listing.seed}"
                outcome.output = f"{outcome.output.rstrip()}\n{seed}"
            yield CaseEnded(case.id, outcome)

    def end_batch(self, conditions: Conditions) -> Iterator[SessionEvent]:
        try:
            times = yield from self._ask(TearDown(session=False))
        except PeerEndedError as error:
            yield from self._lost_in_teardown(error.ending)
        else:
            yield times

    def close(self, conditions: Conditions) -> Iterator[SessionEvent]:
        if ending := self._peer.ending:  # a case has been blamed for this
            self._resources.close()
            yield SessionEnded(ending.sentence("pytest"), clean=False)
            return
        try:
            times = yield from self._ask(TearDown(session=True))
        except PeerEndedError as error:
            yield from self._lost_in_teardown(error.ending)
            return
        yield times
        yield from self._see_to_its_end()

    def _check_ids(self) -> None:
        """Wait for pytest to collect, and raise an error if it has found a case that is new."""
        try:
            unlisted = self._peer.receive() - {item.id for item in self._listing.items}
        except PeerEndedError as error:
            self._resources.close()
            raise UsageError(f"{error.ending.sentence('pytest')} as it started") from None
        if unlisted and not self._listing.partial:
            self._peer.close(0)
            self._resources.close()
            raise UsageError(
                f"a worker's pytest collected {min(unlisted)}, which was not listed. Ids must be "
                "the same in every process; if they depend on the device, choose it with "
                "ONEAPI_DEVICE_SELECTOR"
            )

    def _receive_file(self) -> int:
        descriptor = self._peer.receive_descriptor()
        self._resources.callback(os.close, descriptor)
        return descriptor

    def _ask(self, request: object) -> Generator[ProblemFound, None, Any]:
        """Send a request, yield the problems that come meanwhile, and return the reply."""
        self._displayed = os.fstat(self._display).st_size
        self._peer.send(request)
        limit = self._timeout
        while True:
            reply = self._peer.receive(limit)
            if isinstance(reply, ProblemFound):
                yield reply
            elif not isinstance(reply, Sharing):
                return reply
            elif reply.busy:
                limit = self._timeout * _SHARED_FACTOR
            else:
                limit = self._timeout

    def _see_to_its_end(self) -> Iterator[SessionEvent]:
        """Wait for pytest to run its last hooks and exit, and yield the session's last events.

        Any exit code but 0 gives a problem, which makes the run red.
        """
        patience = self._timeout * _SHARED_FACTOR
        try:
            farewell: Farewell = self._peer.receive(patience)
        except PeerEndedError as error:
            how = error.ending.sentence("pytest")
            yield ProblemFound(f"{how} in a hook, after its last case")
            native = b""
        else:
            ending = self._peer.close(patience or math.inf)
            how = ending.sentence("pytest")
            if not ending.succeeded:
                when = f"after running {counted(len(farewell.cases), 'case')}"
                yield ProblemFound(describe_verdict(ending, farewell, when))
                farewell = farewell._replace(remarks="")
            native = self._data_for_conclusion(farewell)
        self._resources.close()
        yield SessionEnded(how, clean=True, native=native)

    def _data_for_conclusion(self, farewell: Farewell) -> bytes:
        """Return a pytest process's last message, pickled, for the verdict on the whole run.

        Add the process's coverage data. Return b"" if there is nothing to judge or to show.
        """
        if self._task.under_pytest:  # that pytest prints its own summary
            farewell = farewell._replace(remarks="")
        if self._coverage_file and self._coverage_file.exists():
            return pickle.dumps(farewell._replace(coverage=self._coverage_file.read_bytes()))
        if self._coverage_file or farewell.remarks or farewell.reports is not None:
            return pickle.dumps(farewell)
        return b""

    def _lost_in_teardown(self, ending: Ending) -> Iterator[SessionEvent]:
        how = ending.sentence("pytest")
        yield ProblemFound(f"a fixture's teardown did not end: {self._last_output()}{how}")
        self._resources.close()
        yield SessionEnded(how, clean=True)  # the problem tells of it

    def _outcome_of_loss(self, ending: Ending) -> Outcome:
        output = self._last_output() + ending.sentence("pytest")
        if ending.timed_out:
            return Outcome(Verdict.TIMEOUT, Reason.TIMEOUT, output, spoils_worker=True)
        return Outcome(Verdict.FAIL, Reason.CRASH, output, spoils_worker=True)

    def _last_output(self) -> str:
        """Return what pytest had printed since the latest request, before it crashed or hung."""
        pieces = [_tail(descriptor) for descriptor in self._captures]
        displayed = _tail(self._display, self._displayed)  # pytest-timeout puts its stacks here
        if b"\n" in displayed.strip():  # it is more than pytest's line of progress
            pieces.append(displayed)
        text = b"".join(piece.strip(b"\n") + b"\n" for piece in pieces if piece)
        return text.decode(errors="backslashreplace")


def _tail(descriptor: int, start: int = 0) -> bytes:
    """Return the end of a file, from no earlier than `start`."""
    with contextlib.suppress(OSError):  # under -s this is the worker's own pipe
        start = max(os.fstat(descriptor).st_size - OUTPUT_LIMIT // 4, start)
        return os.pread(descriptor, OUTPUT_LIMIT, start)
    return b""
