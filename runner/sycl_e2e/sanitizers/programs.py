"""Runs the programs of a test under a sanitizer, and blames each finding on its case."""

from collections.abc import Iterator, Sequence
from contextvars import ContextVar

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.model.sanitizer import Tool
from sycl_e2e.model.session import CaseEnded, ProblemFound, Session, SessionEvent
from sycl_e2e.model.spec import Conditions, RunSpec
from sycl_e2e.process.commands import Command
from sycl_e2e.sanitizers import findings, log
from sycl_e2e.sanitizers.tools import COMPUTE_SANITIZER, OCLGRIND

_TOOLS = {"cuda": COMPUTE_SANITIZER, "oclgrind": OCLGRIND}  # by backend
_RUNNING: ContextVar["SanitizedSession | None"] = ContextVar("sanitized", default=None)


def tool_for(test: Test, target: Target, spec: RunSpec) -> Tool:
    """Return the tool that can watch a test's programs as they are built, or raise UsageError."""
    backends = {device.id.partition(":")[0] for device in target.devices}
    if not (spec.devices or spec.pool or "sycl_devices" in spec.params):
        backends = set()  # the program would choose for itself
    if len(backends) != 1 or not backends <= _TOOLS.keys():
        raise UsageError(
            f"--sanitize has no tool for {test.name} here. Without a rebuild, it can watch "
            "programs under --device cuda:gpu, and OpenCL programs under --device oclgrind"
        )
    tool = _TOOLS[backends.pop()]
    tool.launcher(spec.toolchain.sanitize, "")  # which fails if the tool is not installed
    return tool


def launcher() -> list[str]:
    """Return the words to put before a test's program: none, unless the run has --sanitize."""
    if session := _RUNNING.get():
        return session.next_launch()
    return []


def watched(command: Command) -> Command:
    """Return the command that runs a test's program under the run's sanitizer, if it has one."""
    return command._replace(words=[*launcher(), *command.words])


class SanitizedSession(Session):
    """Adds a tool's findings to the outcomes of another session."""

    def __init__(self, inner: Session, tool: Tool, sanitize: str) -> None:
        self._inner = inner
        self._tool = tool
        self._launcher = tool.launcher(sanitize, log.own_log().path)
        self._launches = 0

    def next_launch(self) -> list[str]:
        """Count one more program that runs under the tool, and return the tool's words."""
        self._launches += 1
        return self._launcher

    def build(self, test: Test, cases: list[Case], conditions: Conditions) -> None:
        self._inner.build(test, cases, conditions)

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        events = self._inner.run(cases, conditions)
        # A tool may report only as the program ends, which is after the case's own result.
        return self._judged(events, to_the_end=cases[0].test.traits.runs_ahead)

    def end_batch(self, conditions: Conditions) -> Iterator[SessionEvent]:
        return self._judged(self._inner.end_batch(conditions), to_the_end=True)

    def close(self, conditions: Conditions) -> Iterator[SessionEvent]:
        return self._judged(self._inner.close(conditions), to_the_end=True)

    def _judged(self, events: Iterator[SessionEvent], to_the_end: bool) -> Iterator[SessionEvent]:
        """Yield the events in steps. Each step is judged once its programs have ended."""
        while step := self._take_step(events, to_the_end):
            yield from self._with_findings(step)

    def _take_step(self, events: Iterator[SessionEvent], to_the_end: bool) -> list[SessionEvent]:
        """Return the events up to the end of the next case, or else all of them."""
        step = []
        self._launches = 0
        token = _RUNNING.set(self)
        try:
            for event in events:
                step.append(event)
                if isinstance(event, CaseEnded) and not to_the_end:
                    break
        finally:
            _RUNNING.reset(token)
        return step

    def _with_findings(self, step: Sequence[SessionEvent]) -> Iterator[SessionEvent]:
        ended = [event for event in step if isinstance(event, CaseEnded)]
        reports = self._tool.reports(log.own_log().take())
        if reports and len(ended) == 1:
            findings.fail_with_reports(ended[0].outcome, self._tool.name, reports)
        elif reports:
            cases = ", ".join(event.id for event in ended) or "no case"
            yield ProblemFound(f"{self._tool.name} reports, in a process of {cases}:\n{reports[0]}")
        for event in ended:
            if not self._launches and event.outcome.verdict is Verdict.PASS:
                event.outcome.note = f"{event.id} started no program under {self._tool.name}"
        yield from step
