"""A pytest process as a `Session`. The process is never a fork, as collecting may open a device."""

import contextlib
import itertools
import math
import os
import pickle
import tempfile
from collections import deque
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.session import CaseEnded, ProblemFound, Session, SessionEnded, SessionEvent
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.ending import Ending
from sycl_e2e.process.peers import PeerEndedError
from sycl_e2e.suites.pytest.messages import (
    Collected,
    Farewell,
    Run,
    Serve,
    Sharing,
    TearDown,
)
from sycl_e2e.suites.pytest.starting import pytest_for_a_session
from sycl_e2e.text import OUTPUT_LIMIT, counted, headline, shortened

_SHARED_FACTOR = 10  # a fixture that cases share may take this many times a case's timeout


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
        self._peer = pytest_for_a_session(collected.invocation_for(task), variables)
        self._check_ids()
        self._display = self._receive_file()
        self._captures = [self._receive_file(), self._receive_file()]  # stdout and stderr
        self._displayed = 0  # the size of the display after the latest reply

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        self._timeout = conditions.timeout_or(cases[0].test.traits.timeout)
        waiting = deque(case.id for case in cases)
        last_following = None
        if conditions.copy is not None:
            last_following = cases[-1].id  # `stress` keeps the fixtures for the next repeat
        while waiting:
            if settled := self._settled.get(waiting[0]):
                yield CaseEnded(waiting.popleft(), replace(settled))
            else:
                yield from self._take_turn(waiting, last_following)

    def _take_turn(
        self, waiting: deque[CaseId], last_following: CaseId | None
    ) -> Iterator[SessionEvent]:
        """Have pytest run some of the first waiting cases, and remove those that it has run."""
        allowed = itertools.islice(waiting, self.turn_size)
        ids = list(itertools.takewhile(lambda case_id: case_id not in self._settled, allowed))
        following = last_following
        if len(ids) < len(waiting):
            following = waiting[len(ids)]
        self._peer.send(Run(ids, following))
        goes_on = True
        while goes_on:
            try:
                outcome, goes_on = yield from self._reply()
            except PeerEndedError as error:
                outcome, goes_on = self._outcome_of_loss(error.ending), False
            if outcome.verdict.failed and self._listing.seed is not None:
                outcome.message = outcome.message or headline(outcome.output)
                seed = f"seed:          --randomly-seed={self._listing.seed}"
                outcome.output = f"{outcome.output.rstrip()}\n{seed}"
            yield CaseEnded(waiting.popleft(), outcome, more_at_hand=goes_on)

    def end_batch(self, conditions: Conditions) -> Iterator[SessionEvent]:
        try:
            times = yield from self._tear_down(session=False)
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
            times = yield from self._tear_down(session=True)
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

    def _tear_down(self, *, session: bool) -> Generator[ProblemFound, None, Any]:
        self._peer.send(TearDown(session))
        return self._reply()

    def _reply(self) -> Generator[ProblemFound, None, Any]:
        """Return pytest's next reply, and yield the problems that come before it."""
        self._displayed = os.fstat(self._display).st_size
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
        """Return what pytest had printed since its latest reply, before it crashed or hung."""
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
