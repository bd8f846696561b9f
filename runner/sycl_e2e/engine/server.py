"""The inside of a worker: it does what it is asked, one request at a time."""

import time
import traceback
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sycl_e2e.engine.reproducer import driver_variables, reproduce_command
from sycl_e2e.errors import BuildError, DeviceLostError, RestartError, UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import CaseProcess, Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.session import CaseEnded, Session, SessionEnded, SessionEvent, SetUpTimed
from sycl_e2e.model.spec import Conditions
from sycl_e2e.model.suite import Conclusion
from sycl_e2e.process.own import Usage, UsageMeter
from sycl_e2e.sanitizers.programs import SanitizedSession


class SessionKey(NamedTuple):
    """What the tests that share a session have in common. A worker has one session for each."""

    runtime: str
    device: str
    process: CaseProcess

    @classmethod
    def of(cls, test: Test, device: str) -> "SessionKey":
        return cls(test.runtime, device, test.traits.process)


class Server:
    """Passes requests to the suites and their sessions.

    It times the requests itself, as a runner that is paused could not. Requests name cases by id,
    since the runner may be on another machine.
    """

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        self._variables = driver_variables()  # before a runtime's start adds ours
        self._targets: dict[tuple[str, str], Target] = {}  # by runtime and id
        self._sessions: dict[SessionKey, Session] = {}
        self._batch: Iterator[SessionEvent] = iter(())  # the events of the latest batch
        self._batch_key: SessionKey | None = None
        self._meter = UsageMeter()

    def start(
        self, name: CaseId, conditions: Conditions
    ) -> tuple[list[Target], float] | UsageError | RestartError:
        """Start the runtime of the named test. Return its targets, and the seconds taken."""
        began = time.perf_counter()
        test = self.catalog.test(name)
        try:
            targets = self.catalog.suite_of(name).targets(test, conditions)
        except (UsageError, RestartError) as error:
            return error
        for target in targets:
            self._targets[test.runtime, target.id] = target
        return targets, time.perf_counter() - began

    def obstacles(self, ids: list[CaseId], target: Target) -> dict[CaseId, str] | UsageError:
        """Return why each of the cases that the target cannot run is UNSUPPORTED there."""
        found = {}
        try:
            for case in map(self.catalog.cases.__getitem__, ids):
                suite = self.catalog.suite_of(case.test.name)
                if self.catalog.spec.toolchain.sanitize:
                    suite.sanitizer(case.test, target)  # which refuses if no tool fits
                if why := suite.obstacle(case, target):
                    found[case.id] = why
        except UsageError as error:
            return error
        return found

    def fingerprint(self, ids: list[CaseId]) -> str:
        return self.catalog.fingerprint(ids)

    def build(
        self, name: CaseId, ids: list[CaseId], device: str, conditions: Conditions
    ) -> tuple[BuildError | DeviceLostError | None, float]:
        """Build some cases of a test. Return the error if that fails, and the seconds taken."""
        began = time.perf_counter()
        test = self.catalog.test(name)
        cases = [self.catalog.cases[case_id] for case_id in ids]
        failure: BuildError | DeviceLostError | None = None
        try:
            self._session(test, device, conditions).build(test, cases, conditions)
        except (BuildError, DeviceLostError) as error:
            failure = error
        except Exception:
            failure = BuildError(traceback.format_exc())
        return failure, time.perf_counter() - began

    def begin_batch(
        self, ids: list[CaseId], device: str, conditions: Conditions, turn_size: int
    ) -> list[SessionEvent] | UsageError:
        """Give the cases to a session, opened if need be, and return its first events."""
        cases = [self.catalog.cases[case_id] for case_id in ids]
        events: list[SessionEvent] = []
        began = time.perf_counter()
        self._batch_key = SessionKey.of(cases[0].test, device)
        is_new = self._batch_key not in self._sessions
        try:
            session = self._session(cases[0].test, device, conditions)
        except UsageError as error:
            return error
        if is_new:
            events.append(SetUpTimed(session_seconds=time.perf_counter() - began))
        self._batch = session.run(cases, conditions)
        return events + self.next_events(turn_size)

    def next_events(self, turn_size: int) -> list[SessionEvent]:
        """Return the batch's events up to the last ended case, or to the end of the session.

        The session may begin `turn_size` cases.
        """
        assert self._batch_key
        self._sessions[self._batch_key].turn_size = turn_size
        began = time.perf_counter()
        events = []
        for event in self._batch:
            events.append(event)
            if isinstance(event, CaseEnded):
                event.outcome.seconds = event.outcome.seconds or time.perf_counter() - began
                if not event.more_at_hand:
                    break
            if isinstance(event, SessionEnded):
                break
        return self._noting_the_end(self._batch_key, events)

    def end_batch(self, key: SessionKey, conditions: Conditions) -> list[SessionEvent]:
        return self._noting_the_end(key, list(self._sessions[key].end_batch(conditions)))

    def end_session(self, key: SessionKey, conditions: Conditions) -> list[SessionEvent]:
        return list(self._sessions.pop(key).close(conditions))

    def conclude(
        self, name: CaseId, endings: Sequence[SessionEnded], conditions: Conditions
    ) -> Conclusion:
        return self.catalog.suite_of(name).conclude(self.catalog.test(name), endings, conditions)

    def reproducer(
        self, case_id: CaseId, target: Target, conditions: Conditions, subcase: str | None
    ) -> str:
        arguments = self._arguments(case_id, target, conditions, subcase)
        return reproduce_command(arguments, conditions.spec, self._variables)

    def reproducer_of_sequence(
        self, ids: list[CaseId], target: Target, conditions: Conditions
    ) -> str:
        *earlier, last = (self._arguments(case_id, target, conditions, None) for case_id in ids)
        # What an earlier case's arguments add to the last one's is that case's name.
        names = [word for arguments in earlier for word in arguments if word not in last]
        arguments = ["--given-order", *dict.fromkeys(names), *last]
        return reproduce_command(arguments, conditions.spec, self._variables)

    def _arguments(
        self, case_id: CaseId, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        """Return the arguments with which `sycl-e2e run` repeats one case."""
        case = self.catalog.cases[case_id]
        return self.catalog.suite_of(case.test.name).reproducer(case, target, conditions, subcase)

    def usage(self) -> Usage:
        return self._meter.read()

    def _session(self, test: Test, device: str, conditions: Conditions) -> Session:
        key = SessionKey.of(test, device)
        if key not in self._sessions:
            target = self._targets[test.runtime, device]
            suite = self.catalog.suite_of(test.name)
            session = suite.open_session(test, target, conditions)
            sanitize = conditions.spec.toolchain.sanitize
            if sanitize and (tool := suite.sanitizer(test, target)):
                session = SanitizedSession(session, tool, sanitize)
            self._sessions[key] = session
        return self._sessions[key]

    def _noting_the_end(self, key: SessionKey, events: list[SessionEvent]) -> list[SessionEvent]:
        """Return the events unchanged. If they end the session under `key`, forget that session."""
        if events and isinstance(events[-1], SessionEnded):
            del self._sessions[key]
        return events
