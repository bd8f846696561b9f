"""The two ways to run CTest's tests: each in its own process, or many in one."""

import functools
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Verdict
from sycl_e2e.model.session import CaseEnded, ProblemFound, Session, SessionEnded, SessionEvent
from sycl_e2e.model.spec import Conditions
from sycl_e2e.programs.binary import Binary
from sycl_e2e.programs.gtest import GoogleTest
from sycl_e2e.suites.ctest.by_case import DividedTest
from sycl_e2e.suites.ctest.fixtures import Fixtures
from sycl_e2e.suites.ctest.groups import Group, Tie
from sycl_e2e.suites.ctest.sharing import SKIP_TEXT


class SeparateSession(Session):
    """Runs each test in a process of its own, with the fixtures that the test needs."""

    def __init__(self, group_of: Callable[[Test], Group | DividedTest], target: Target) -> None:
        self._group_of = group_of
        self._target = target
        self._fixtures: dict[str, Fixtures] = {}  # by group

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        group = self._group_of(cases[0].test)
        if isinstance(group, DividedTest):
            for case in cases:
                yield CaseEnded(case.id, group.run_alone(case, self._target, conditions))
            return
        if group.test.name not in self._fixtures:
            self._fixtures[group.test.name] = Fixtures(group.entries)
        names = [group.names[case.id] for case in cases]
        execute = functools.partial(_run_alone, group, self._target, conditions)
        outcomes = self._fixtures[group.test.name].run(names, execute)
        for case, outcome in zip(cases, outcomes, strict=True):
            yield CaseEnded(case.id, outcome)


class SharedSession(Session):
    """Runs one batch of discovered GoogleTest cases, in one process if it has several.

    Only CTest's own command and rules can fail a case. The engine asks for a case that has failed
    here again, as a batch of one.
    """

    def __init__(self, group: Group, target: Target) -> None:
        self._group = group
        self._target = target
        self._events: Iterator[SessionEvent] = iter(())

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        if len(cases) == 1 or self._group.entry(cases[0]).build_error:
            self._events = self._run_each_alone([case.id for case in cases], conditions)
        else:
            self._events = self._run_together(cases, conditions)
        return self._events

    def close(self, conditions: Conditions) -> Iterator[SessionEvent]:
        return self._events

    def _run_each_alone(self, ids: list[CaseId], conditions: Conditions) -> Iterator[SessionEvent]:
        for case_id in ids:
            outcome = _run_alone(self._group, self._target, conditions, self._group.names[case_id])
            outcome.ran_alone = True
            yield CaseEnded(case_id, outcome)
        yield SessionEnded("each case was judged by the end of its own process", clean=True)

    def _run_together(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        """Run the cases in one process. If that fails outside its cases, run each case alone.

        CTest blames a leak or a failed tear-down on the case of that process. So no outcome is
        given before the process has ended.
        """
        session = self._binary(cases).open_session(self._target)
        events = list(session.run(cases, conditions))
        if not (events and isinstance(events[-1], SessionEnded)):
            events += session.close(conditions)
        ended = [event for event in events if isinstance(event, CaseEnded)]
        if not ended:
            yield from self._run_each_alone([case.id for case in cases], conditions)
        elif _failed_outside_its_cases(events):
            others = []
            for event in ended:
                if event.outcome.verdict in (Verdict.FAIL, Verdict.TIMEOUT):
                    yield event  # the engine confirms it alone, and warns if it then passes
                else:
                    others.append(event.id)
            yield from self._run_each_alone(others, conditions)
        else:
            for event in ended:
                if event.outcome.verdict is Verdict.PASS and SKIP_TEXT in event.outcome.output:
                    event.outcome.verdict = Verdict.UNSUPPORTED
            yield from events

    def _binary(self, cases: list[Case]) -> Binary:
        """Return the program that the cases are in."""
        names = {}
        for case in cases:
            discovered = self._group.entry(case).discovered_case()
            assert discovered
            names[case.id] = discovered.name
        assert discovered
        entry = replace(self._group.entry(cases[0]), command=discovered.command)
        command = self._group.executor.command(entry)
        return Binary(GoogleTest(), command, names, self._group.folder.timeout, entry.timeout)


def _failed_outside_its_cases(events: list[SessionEvent]) -> bool:
    """Return whether a process had a failure that is not plainly that of one case."""
    if any(isinstance(event, ProblemFound) for event in events):
        return True
    verdicts = {event.outcome.verdict for event in events if isinstance(event, CaseEnded)}
    if Verdict.UNRESOLVED in verdicts:
        return True
    is_clean = any(isinstance(event, SessionEnded) and event.clean for event in events)
    return not is_clean and not any(verdict.failed for verdict in verdicts)


def _run_alone(group: Group, target: Target, conditions: Conditions, name: str) -> Outcome:
    """Run one test of a group as ctest would, under the config's rules for that test."""
    entry = group.entries[name]
    if group.tie is Tie.ORDER:
        conditions = replace(conditions, rule=group.rule(name))
        if not (entry.command or entry.defect):  # an earlier test may have built the program
            entry = group.folder.list_again().get(name, entry)
    timeout = conditions.timeout_or(group.folder.timeout, entry.timeout)
    outcome = group.executor.run(entry, dict(target.variables), timeout)
    outcome.retries = conditions.retries
    return outcome
