"""Runs many cases of a GoogleTest or Catch2 program in one process."""

import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.cases import Case, CaseProcess, Target, Traits
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.session import CaseEnded, Session, SessionEnded, SessionEvent, SetUpTimed
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.commands import Command, RunningCommand
from sycl_e2e.programs import targets
from sycl_e2e.programs.framework import Framework
from sycl_e2e.programs.transcript import Transcript

_NAMES_AT_ONCE = 60_000  # bytes; one argument may have 128 KB, escapes included


def traits(kind: str, *, confirms_alone: bool = False) -> Traits:
    """Return the traits of a program's cases, for the kind of test that has listed them."""
    return Traits(
        name="program",
        kind=kind,
        timeout=1200,
        case_guess=0.01,
        launch_guess=0.2,
        ordered=True,
        process=CaseProcess.SHARED,
        confirms_alone=confirms_alone,
        runs_ahead=True,
        times_itself=True,
    )


class Binary(NamedTuple):
    """A program, the framework that it is written in, and its cases."""

    framework: Framework
    command: Command
    names: Mapping[CaseId, str]  # of the cases, as the program spells them
    default_timeout: float
    own_timeout: float | None = None  # from the suite that holds the program

    def obstacle(self, case: Case) -> str | None:
        if self.framework.is_disabled(self.names[case.id]):
            return "it is disabled"
        return None

    def open_session(self, target: Target) -> Session:
        command = self.command.with_variables(targets.variables(target))
        return BinarySession(self._replace(command=command))


class BinarySession(Session):
    """One run of a program. The engine opens another session for the cases that it leaves."""

    def __init__(self, binary: Binary) -> None:
        self._binary = binary
        self._events: Iterator[SessionEvent] = iter(())

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        timeout = conditions.timeout_or(self._binary.default_timeout, self._binary.own_timeout)
        self._events = self._run_program(self._as_many_as_fit(cases), timeout)
        return self._events

    def close(self, conditions: Conditions) -> Iterator[SessionEvent]:
        return self._events

    def _as_many_as_fit(self, cases: list[Case]) -> dict[str, CaseId]:
        """Return the first cases, by name, whose names fit into one command line."""
        ids: dict[str, CaseId] = {}
        size = 0
        for case in cases:
            name = self._binary.names[case.id]
            size += len(name.encode()) + 1
            if ids and size > _NAMES_AT_ONCE:
                break
            ids[name] = case.id
        return ids

    def _run_program(self, ids: dict[str, CaseId], timeout: float) -> Iterator[SessionEvent]:
        framework = self._binary.framework
        transcript = Transcript(framework, ids)

        def judged_cases() -> Iterator[CaseEnded]:
            for name, outcome in transcript.take_outcomes().items():
                yield CaseEnded(ids[name], outcome)

        began = time.monotonic()
        with tempfile.NamedTemporaryFile(suffix=".json") as file:
            report = Path(file.name)
            command = self._binary.command.with_arguments(framework.arguments(list(ids), report))
            try:
                program = RunningCommand(command, timeout)
            except OSError as error:
                for case_id in ids.values():
                    broken = Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, str(error))
                    yield CaseEnded(case_id, broken)
                yield SessionEnded("the program could not start", clean=False)
                return
            for chunk in program.output():
                got_further = transcript.read(chunk)
                yield from judged_cases()
                if got_further:
                    program.deadline.restart()
            is_clean = transcript.close(program.ending, framework.reported(report))
        yield from judged_cases()
        if transcript.first_began:
            yield SetUpTimed(batch_seconds=transcript.first_began - began)
        yield SessionEnded(program.ending.sentence("the program"), is_clean)
