"""Runs the cases of a test program, many in one process if its harness can."""

import tempfile
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.cases import Case, CaseProcess, Target, Traits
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
from sycl_e2e.process.commands import UNTIL_OUTPUT_CLOSES, Command, RunningCommand
from sycl_e2e.process.ending import Ending
from sycl_e2e.programs import environment
from sycl_e2e.programs.harness import Follower, Harness
from sycl_e2e.sanitizers.programs import watched
from sycl_e2e.text import counted

_TIMEOUT = 1200.0
_MOST_SILENT_DEATHS = 8  # of single cases, before a program that has ended no case is given up


def traits(kind: str, *, confirms_alone: bool = False) -> Traits:
    """Return the settings by which the engine runs many cases of a program in one process.

    `kind` names the kind of test that listed the program. With `confirms_alone`, a failed case runs
    again in a process of its own.
    """
    return Traits(
        name="program",
        kind=kind,
        timeout=_TIMEOUT,
        case_guess=0.01,
        launch_guess=0.2,
        ordered=True,
        process=CaseProcess.SHARED,
        confirms_alone=confirms_alone,
        runs_ahead=True,
        times_itself=True,
    )


def separate_traits(kind: str) -> Traits:
    """Return the settings for a program each of whose cases needs a process of its own."""
    return Traits(name="program", kind=kind, timeout=_TIMEOUT, case_guess=0.2, times_itself=True)


class Binary(NamedTuple):
    """A program, the harness that it is written in, and its cases."""

    harness: Harness
    command: Command
    names: Mapping[CaseId, str]  # of the cases, as the program spells them and in its order
    default_timeout: float
    own_timeout: float | None = None  # from the suite that holds the program
    linger: float = UNTIL_OUTPUT_CLOSES  # seconds to wait for the output of its children

    def labels(self, case_id: CaseId) -> Sequence[str]:
        return self.harness.labels(self.command, self.names[case_id])

    def open_session(self, target: Target) -> Session:
        return BinarySession(self._on(target))

    def run_alone(self, case: Case, target: Target, conditions: Conditions) -> list[SessionEvent]:
        """Run a case in a process of its own. Its outcome says all about that process's end."""
        events = _Batch(self._on(target), {self.names[case.id]: case.id}, conditions).events()
        return [event for event in events if isinstance(event, CaseEnded | ProblemFound)]

    def _on(self, target: Target) -> "Binary":
        command = environment.for_a_batch(self.command).with_variables(dict(target.variables))
        return self._replace(command=command)


class ProcessForEachCase(Session):
    """Runs each case in a process of its own. `binary_of` gives the program of a test's name."""

    def __init__(self, binary_of: Callable[[CaseId], Binary], target: Target) -> None:
        self._binary_of = binary_of
        self._target = target

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        for case in cases:
            yield from self._binary_of(case.test.name).run_alone(case, self._target, conditions)


class BinarySession(Session):
    """One run of a program. The engine opens another session for the cases that it leaves."""

    def __init__(self, binary: Binary) -> None:
        self._binary = binary
        self._events: Iterator[SessionEvent] = iter(())

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        self._events = _Batch(self._binary, self._as_many_as_fit(cases), conditions).events()
        return self._events

    def close(self, conditions: Conditions) -> Iterator[SessionEvent]:
        return self._events

    def _as_many_as_fit(self, cases: list[Case]) -> dict[str, CaseId]:
        """Return the ids of as many of the first cases as one filter can select.

        The keys are the cases' names in the program, in the program's order.
        """
        names = self._binary.names
        chosen: set[CaseId] = set()
        size = 0
        for case in cases:
            size += len(self._binary.harness.pattern(names[case.id]).encode()) + 1
            if chosen and size > self._binary.harness.longest_filter:
                break
            chosen.add(case.id)
        return {name: case_id for case_id, name in names.items() if case_id in chosen}


class _Batch:
    """Runs cases in one process. If that dies and does not say where, halves of them run again."""

    def __init__(self, binary: Binary, ids: dict[str, CaseId], conditions: Conditions) -> None:
        self._binary = binary
        self._ids = ids  # of the cases that have no outcome yet
        self._seed = conditions.spec.seed
        self._timeout = conditions.timeout_or(binary.default_timeout, binary.own_timeout)
        self._end = SessionEnded("the program ran no case", clean=True)
        self._note = ""  # for the output of each case that runs a second time
        self._silent_deaths = 0
        self._has_ended_a_case = False

    def events(self) -> Iterator[SessionEvent]:
        try:
            yield from self._run_and_search(list(self._ids))
        except OSError as error:
            yield from self._give_up(list(self._ids), f"the program could not start: {error}")
        yield self._end

    def _run_and_search(self, names: list[str]) -> Generator[SessionEvent, None, bool]:
        """Run the named cases in one process, and yield their results.

        Return whether the program died.

        If it died without saying in which case, run the suspected cases again in halves.
        """
        follower, ending = yield from self._run_process(names)
        suspects = follower.suspects
        if not suspects:
            if follower.has_died:
                self._silent_deaths += 1
            else:
                self._has_ended_a_case = True
            return follower.has_died
        first_id = self._ids[suspects[0]]
        self._note = "This case ran again, as the program had died without naming a case."
        began = time.monotonic()
        middle = len(suspects) // 2
        died_again = False
        for half in (suspects[:middle], suspects[middle:]):
            if self._silent_deaths >= _MOST_SILENT_DEATHS and not self._has_ended_a_case:
                why = f"{follower.last_words}, and so did each case that was then run alone"
                yield from self._give_up(half, why)
            else:
                died_again |= yield from self._run_and_search(half)
        # With no sign of progress, the timeout of one case had to do for all of them.
        was_only_slow = ending.timed_out and time.monotonic() - began > self._timeout / 2
        if not (died_again or was_only_slow):
            yield ProblemFound(
                f"a program died in one of {counted(len(suspects), 'case')}, from "
                f"{first_id} on, and not when they ran again in halves:\n"
                f"{follower.last_words}"
            )
        return True

    def _run_process(
        self, names: list[str]
    ) -> Generator[SessionEvent, None, tuple[Follower, Ending]]:
        """Run the named cases in one process, and yield their results.

        Return what has read the program's output, and how the process ended.
        """
        harness = self._binary.harness
        began = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
            report = Path(folder, harness.report_name)
            report.touch()
            command = harness.command(self._binary.command, names, report, self._seed)
            follower = harness.follow(command, names)
            program = RunningCommand(watched(command), self._timeout, self._binary.linger)
            for chunk in program.output():
                got_further = follower.read(chunk)
                if follower.refusal:
                    break  # which kills the program
                yield from self._judged_cases(follower)
                if got_further:
                    program.deadline.restart()
            is_clean = follower.close(program.ending, harness.read_report(report))
        yield from self._judged_cases(follower)
        if follower.strangers:
            yield ProblemFound(
                f"{command.words[0]} ran {counted(len(follower.strangers), 'case')} twice, or "
                f"against the filter on its command line, such as {follower.strangers[0]}"
            )
        if follower.first_began and not self._note:
            yield SetUpTimed(batch_seconds=follower.first_began - began)
        if self._end.clean and len(follower.suspects) < len(names):
            self._end = SessionEnded(program.ending.sentence("the program"), is_clean)
        return follower, program.ending

    def _judged_cases(self, follower: Follower) -> Iterator[CaseEnded]:
        outcomes = follower.take_outcomes()
        for number, (name, outcome) in enumerate(outcomes.items(), 1):
            if self._note:
                outcome.output = f"{self._note}\n{outcome.output}".strip()
            yield CaseEnded(self._ids.pop(name), outcome, number < len(outcomes))

    def _give_up(self, names: list[str], why: str) -> Iterator[CaseEnded]:
        self._end = SessionEnded("the program could not run its cases", clean=False)
        for name in names:
            outcome = Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, why)
            yield CaseEnded(self._ids.pop(name), outcome)
