"""The sessions of lit's tests."""

from collections.abc import Iterator, Mapping

from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.session import CaseEnded, Session, SessionEvent
from sycl_e2e.model.spec import Conditions
from sycl_e2e.suites.lit.execution import LitTest
from sycl_e2e.suites.lit.joining import units
from sycl_e2e.suites.lit.marks import Marks
from sycl_e2e.suites.lit.script import mode


class ScriptSession(Session):
    """Runs tests through their own lit format. Each test starts and judges its own processes."""

    def __init__(self, tests: Mapping[str, LitTest], target: Target) -> None:
        self._tests = tests
        self._target = target

    def build(self, test: Test, cases: list[Case], conditions: Conditions) -> None:
        if test.joined:
            units.build([self._tests[case.test.name] for case in cases], self._target, conditions)
        else:
            self._tests[test.name].build(cases, self._target, conditions)

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        for case in cases:
            test = self._tests[case.test.name]
            if case.test.joined:
                outcome = units.run(test, self._target, conditions)
            else:
                outcome = test.run(case, self._target, conditions)
            if outcome.verdict.failed and mode(test.config) == "run-only":
                outcome.output += units.explain_earlier_unit(test, self._target)
            yield CaseEnded(case.id, outcome)


class MarkedSession(Session):
    """Applies lit's --xfail to the outcomes of another session."""

    def __init__(self, inner: Session, marks: Marks) -> None:
        self._inner = inner
        self._marks = marks
        self._cases: dict[CaseId, Case] = {}  # of the latest batch

    def build(self, test: Test, cases: list[Case], conditions: Conditions) -> None:
        self._inner.build(test, cases, conditions)

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        self._cases = {case.id: case for case in cases}
        return map(self._marked, self._inner.run(cases, conditions))

    def close(self, conditions: Conditions) -> Iterator[SessionEvent]:
        return map(self._marked, self._inner.close(conditions))

    def _marked(self, event: SessionEvent) -> SessionEvent:
        if isinstance(event, CaseEnded):
            event.outcome = self._marks.applied(self._cases[event.id], event.outcome)
        return event
