"""Runs the cases of a program that CTest has as one test, with that test's command and rules."""

import tempfile
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.ending import Ending
from sycl_e2e.programs import binary
from sycl_e2e.programs.harness import Follower, Harness
from sycl_e2e.suites.ctest.execution import Executor, Listener
from sycl_e2e.suites.ctest.kind import CTestKind
from sycl_e2e.suites.ctest.listing import Entry
from sycl_e2e.suites.ctest.whole_programs import Program
from sycl_e2e.text import one_line

# CTest applies these to a process, so each case needs its own.
_RULES_FOR_A_PROCESS = (
    "FAIL_REGULAR_EXPRESSION",
    "SKIP_REGULAR_EXPRESSION",
    "SKIP_RETURN_CODE",
    "RESOURCE_GROUPS",
    "REQUIRED_FILES",
)


class DividedTest:
    """One of CTest's tests, whose program has many cases."""

    def __init__(
        self, executor: Executor, name: CaseId, entry: Entry, program: Program, position: int
    ) -> None:
        self.executor = executor
        self.folder = folder = executor.folder
        self._entry = entry
        self.entries = {name.in_suite: entry}
        names = {CaseId(f"{name}::{one_line(own)}"): own for own in program.names}
        self.binary = binary.Binary(
            program.framework, program.command, names, folder.timeout, entry.timeout
        )
        traits = binary.traits(CTestKind.name)
        if any(wanted in entry.properties for wanted in _RULES_FOR_A_PROCESS):
            traits = binary.separate_traits(CTestKind.name)
        limits = tuple((lock, 1) for lock in sorted(entry.locks))
        self.test = Test(name, str(folder.top), traits, "ctest", limits, entry.runs_alone)
        labels = tuple(entry.values("LABELS"))
        self.cases = [Case(case_id, self.test, labels, position) for case_id in names]

    def entry(self, case: Case) -> Entry:
        return self._entry

    def run_alone(self, case: Case, target: Target, conditions: Conditions) -> Outcome:
        """Run one case in its own process. Both CTest's rules and the framework must pass it."""
        harness = self.binary.harness
        name = self.binary.names[case.id]
        timeout = conditions.timeout_or(self.folder.timeout, self._entry.timeout)
        with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
            report = Path(folder, harness.report_name)
            program = self.binary.command
            command = harness.command(program, [name], report, conditions.spec.seed)
            added = {
                variable: value
                for variable, value in command.environment.items()
                if variable not in program.environment
            }
            witness = _Witness(harness, harness.follow(command, [name]), report)
            entry = replace(self._entry, command=list(command.words))
            variables = added | dict(target.variables)
            by_ctest = self.executor.run(entry, variables, timeout, witness)
        by_framework = witness.outcome(name)
        if by_ctest.verdict is not Verdict.PASS:
            return by_ctest
        by_framework.seconds = by_ctest.seconds
        return by_framework


class _Witness(Listener):
    """Lets a framework judge the process that CTest's rules judge too."""

    def __init__(self, harness: Harness, follower: Follower, report: Path) -> None:
        self._harness = harness
        self._follower = follower
        self._report = report

    def read(self, chunk: bytes) -> None:
        self._follower.read(chunk)

    def end(self, ending: Ending) -> None:
        self._follower.close(ending, self._harness.read_report(self._report))

    def outcome(self, name: str) -> Outcome:
        follower = self._follower
        outcome = follower.take_outcomes().get(name)
        if outcome and not follower.strangers:
            return outcome
        why = f"the program did not run just this case:\n{follower.last_words}"
        return Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, why)
