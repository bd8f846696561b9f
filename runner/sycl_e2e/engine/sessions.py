"""The runner's side of a worker's sessions: it asks for their events, and handles each one."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.server import Server, SessionKey
from sycl_e2e.engine.shard_times import ShardTimes
from sycl_e2e.engine.turns import Turns
from sycl_e2e.engine.worker import Worker, outcome_of_loss
from sycl_e2e.errors import HostLostError, UsageError
from sycl_e2e.model.cases import Case, CaseProcess, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.session import CaseEnded, ProblemFound, SessionEnded, SessionEvent, SetUpTimed
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.forked import ChildLostError
from sycl_e2e.results.sessions import SessionLog
from sycl_e2e.sanitizers.findings import fail_if_dpcpp_reported

Following = Callable[[], Sequence[Case]]  # gives the cases that are expected after the next one
_GRACE = 1.0  # seconds by which a suite's own timer may come first, as that timer can say more


@dataclass
class _Batch:
    """The cases that a session was given, and has not been asked for yet."""

    log: SessionLog
    conditions: Conditions
    coming: deque[CaseId]


class Sessions:
    """Gets the outcomes of cases from one worker, and sees every session to its end."""

    def __init__(self, worker: Worker, journal: RunJournal, times: ShardTimes | None = None):
        self.worker = worker
        self._journal = journal
        self._times = times
        self._batch: _Batch | None = None
        self._arrived: dict[CaseId, Outcome] = {}  # a program may be ahead of the engine
        self._test: Test | None = None  # of the latest batch

    def is_open(self, test: Test, device: str) -> bool:
        return SessionKey.of(test, device) in self.worker.state.sessions

    def outcome(
        self,
        case: Case,
        following: Following,
        device: str,
        conditions: Conditions,
        prerequisites: Sequence[Case] = (),
        turns: Turns | None = None,
    ) -> Outcome:
        """Run a case once in the worker's session, and return the outcome.

        `following` returns the cases that are expected next, which join the case if a new batch
        begins. If the case needs a new session, its `prerequisites` run there first, with no
        verdict. With `turns`, some following cases may run too. Later calls return their outcomes.
        """
        began = time.perf_counter()
        turn_size = 1
        try:
            while case.id not in self._arrived:
                if prerequisites and not self.is_open(case.test, device):
                    self._repeat(prerequisites, [case, *following()], device, conditions)
                    prerequisites = ()
                if turns:
                    turn_size = turns.begin()
                self._ask_for(case, following, device, conditions, turn_size)
                if turns:
                    turns.end(len(self._arrived), time.perf_counter() - began)
        except ChildLostError as error:
            assert self._batch
            lost = outcome_of_loss(error, began)
            if turns and turn_size > 1:
                turns.end(0, 0)
                lost.output += f", in this case or in one of the next {turn_size - 1}"
            self._take(self._batch.log, CaseEnded(case.id, lost))
        except HostLostError as error:
            others = following()
            if not case.test.traits.runs_ahead:
                others = others[: turn_size - 1]
            error.in_flight = [case.id, *(other.id for other in others)]
            raise
        outcome = self._arrived.pop(case.id)
        if outcome.spoils_worker:
            self.replace_process(conditions)
        return outcome

    def end_batch(self, test: Test, device: str, conditions: Conditions) -> None:
        """Have the test's session tear down what it set up for the batch, such as shared fixtures.

        A session that runs its cases without being asked for each, as a test program does, is
        ended.
        """
        self._batch = None  # the next batch may have the same cases, on another device
        if test.traits.runs_ahead:
            self.end(test, device, conditions)
        elif test.traits.process is CaseProcess.SHARED and self.is_open(test, device):
            self._ask_to_end(Server.end_batch, SessionKey.of(test, device), conditions)
        self._arrived.clear()

    def end(self, test: Test, device: str, conditions: Conditions) -> None:
        """End the test's session in the normal way, so that the next case gets a new one."""
        if self.is_open(test, device):
            self._ask_to_end(Server.end_session, SessionKey.of(test, device), conditions)

    def replace_process(self, conditions: Conditions) -> None:
        """End all the worker's sessions in the normal way, and then kill the worker's process."""
        while self.worker.state.sessions:
            key = next(iter(self.worker.state.sessions))
            self._ask_to_end(Server.end_session, key, conditions)
        self.worker.close()

    def _repeat(
        self, passed: Sequence[Case], later: list[Case], device: str, conditions: Conditions
    ) -> None:
        """Run cases that have passed again, since the `later` cases may need what they do."""
        order = [*passed, *later]
        self._journal.notes.append(f"the cases before {later[0].id} ran again, in its new process")
        for position, case in enumerate(passed):
            outcome = self.outcome(case, order[position + 1 :].copy, device, conditions)
            if not outcome.verdict.green:
                self._journal.add_problem(
                    f"{case.id} was {outcome.verdict} when it ran again, in a new process, "
                    f"for the sake of {later[0].id}:\n{outcome.output}"
                )

    def _ask_for(
        self, case: Case, following: Following, device: str, conditions: Conditions, turn_size: int
    ) -> None:
        """Ask the worker for the next events, such as results, of the batch that holds the case.

        If no such batch is running, begin one with the case and the cases that `following` returns.
        """
        if self._batch and self._is_coming(self._batch, case, conditions):
            limit = _time_limit(case.test, conditions)
            events, printed = self.worker.ask(limit, Server.next_events, turn_size)
        else:
            events, printed = self._begin_batch(case, following, device, conditions, turn_size)
        assert self._batch
        log = self._batch.log
        self._take_all(log, events, printed)
        if events and (log.has_cases or not log.ended):
            return
        # The session has run nothing, and a new one would do the same.
        why = f"{log.how} before this case began" if log.ended else "it gave no outcome"
        outcome = Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, printed + why)
        self._take(log, CaseEnded(case.id, outcome))

    def _is_coming(self, batch: _Batch, case: Case, conditions: Conditions) -> bool:
        """Return whether the present batch will give this case's outcome if it is asked further."""
        key = SessionKey.of(case.test, batch.log.device)
        if self.worker.state.sessions.get(key) is not batch.log or not batch.coming:
            return False
        if case.test.traits.runs_ahead:
            return case.id in batch.coming
        return batch.coming[0] == case.id and batch.conditions == conditions

    def _begin_batch(
        self, case: Case, following: Following, device: str, conditions: Conditions, turn_size: int
    ) -> tuple[list[SessionEvent], str]:
        if case.test.traits.runs_ahead:
            self.end(case.test, device, conditions)
        self.worker.start(case.test, conditions)
        key = SessionKey.of(case.test, device)
        if key not in self.worker.state.sessions:
            self.worker.state.sessions[key] = SessionLog(case.test, device)
            if key.process is CaseProcess.SHARED:  # other kinds lose nothing with their worker
                self._journal.session_opened(self.worker.state.sessions[key])
        ids = [case.id, *(other.id for other in following() if other.id not in self._arrived)]
        self._batch = _Batch(self.worker.state.sessions[key], conditions, deque(ids))
        self._test = case.test
        limit = _time_limit(case.test, conditions)
        reply, printed = self.worker.ask(
            limit, Server.begin_batch, ids, device, conditions, turn_size
        )
        if isinstance(reply, UsageError):
            del self.worker.state.sessions[key]
            raise UsageError(f"{reply}\n{printed}".strip())
        return reply, printed

    def _ask_to_end(
        self,
        method: Callable[[Server, SessionKey, Conditions], list[SessionEvent]],
        key: SessionKey,
        conditions: Conditions,
    ) -> None:
        """Call `method` in the worker to end a batch or a session, and handle the resulting events.

        `key` identifies the session. There is no timeout here, because the suite applies its own.
        """
        log = self.worker.state.sessions[key]
        try:
            events, printed = self.worker.ask(None, method, key, conditions)
        except ChildLostError as error:
            if key.process is CaseProcess.SHARED:  # its cases are in doubt now, and will run again
                self._journal.add_note(f"a worker was lost before its session had ended: {error}")
            return
        self._take_all(log, events, printed)
        if method is Server.end_session and not log.ended:
            self._take(log, SessionEnded("the session did not say how it ended", clean=False))

    def _take_all(self, log: SessionLog, events: list[SessionEvent], printed: str) -> None:
        ended = [event for event in events if isinstance(event, CaseEnded)]
        if printed and ended:  # only the last case of a turn can have failed
            ended[-1].outcome.output = printed + ended[-1].outcome.output
        for event in events:
            self._take(log, event)

    def _take(self, log: SessionLog, event: SessionEvent) -> None:
        match event:
            case CaseEnded(case_id, outcome):
                self._case_ended(log, case_id, outcome)
            case SetUpTimed() if self._times:
                self._times.add_set_up(self._test or log.test, event)
            case ProblemFound(text):
                self._journal.add_problem(text)
            case SessionEnded():
                log.ended = event
                del self.worker.state.sessions[SessionKey.of(log.test, log.device)]
                self._journal.session_ended(log)

    def _case_ended(self, log: SessionLog, case_id: CaseId, outcome: Outcome) -> None:
        if self._batch and self._batch.log is log:
            if case_id not in self._batch.coming:
                self._journal.add_problem(f"{case_id} ran twice, or without being asked for")
                return
            self._batch.coming.remove(case_id)
        if self._batch and self._batch.conditions.spec.toolchain.sanitize:
            fail_if_dpcpp_reported(outcome)  # here, as such a report may end the worker
        self._arrived[case_id] = outcome
        self.worker.state.cases_run += 1
        log.add(case_id, outcome)
        if self._times:
            self._times.add_case(outcome)


def _time_limit(test: Test, conditions: Conditions) -> float:
    """Return how long to wait for a case before killing the worker, or 0 for no limit."""
    if test.traits.times_itself:
        return 0
    limit = conditions.timeout_or(test.traits.timeout)
    if limit and test.traits.process is not CaseProcess.WORKER:
        return limit + _GRACE
    return limit
