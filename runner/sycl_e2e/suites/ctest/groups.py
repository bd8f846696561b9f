"""Each group of CTest's tests as one test of ours."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.errors import BrokenTestError
from sycl_e2e.model.cases import Case, Target, Test, Traits
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.session import CaseEnded, Session, SessionEvent
from sycl_e2e.model.spec import Conditions
from sycl_e2e.programs import binary, targets
from sycl_e2e.programs.gtest import GoogleTest
from sycl_e2e.suites.ctest import execution
from sycl_e2e.suites.ctest.fixtures import Fixtures
from sycl_e2e.suites.ctest.kind import CTestKind
from sycl_e2e.suites.ctest.listing import BuildFolder, Entry
from sycl_e2e.suites.ctest.resources import Resources
from sycl_e2e.suites.ctest.ties import Tie, discovered
from sycl_e2e.text import one_line

_PLAIN = Traits(name="ctest", kind=CTestKind.name, timeout=1500, case_guess=1, times_itself=True)
_TRAITS = {
    Tie.NOTHING: _PLAIN,
    Tie.ORDER: replace(_PLAIN, whole=True),
    Tie.PROGRAM: binary.traits(CTestKind.name, confirms_alone=True),
}


class Group:
    """Tests that run on one worker, or in one process. It has the limits of them all."""

    def __init__(
        self, folder: BuildFolder, tie: Tie, entries: dict[str, Entry], resources: Resources | None
    ) -> None:
        self.folder, self._tie, self._entries, self._resources = folder, tie, entries, resources
        self._fixtures = Fixtures(entries)
        self._names = {CaseId.of(folder.name, one_line(name)): name for name in entries}
        first, members = next(iter(self._names)), entries.values()
        name = first if tie is Tie.NOTHING else CaseId(f"{first} and its group")
        locks = {f"lock {lock}" for entry in members for lock in entry.all("RESOURCE_LOCK")}
        locks |= {name} if tie is Tie.ORDER else set()  # or copies under stress would share it
        alone = any(
            entry.properties.get("RUN_SERIAL") or entry.properties.get("PROCESSORS", 1) > 1
            for entry in members
        )
        limits = tuple((lock, 1) for lock in sorted(locks))
        self.binary = self._as_binary() if tie is Tie.PROGRAM else None
        traits = _PLAIN if tie is Tie.PROGRAM and not self.binary else _TRAITS[tie]
        test = Test(name, str(folder.top), traits, "ctest", limits, alone)
        self.cases = [
            Case(i, test, tuple(entries[n].all("LABELS"))) for i, n in self._names.items()
        ]

    def _as_binary(self) -> binary.Binary | None:
        """Return the program that the group's tests share, unless its environment is broken."""
        parts = {i: part for i, n in self._names.items() if (part := discovered(self._entries[n]))}
        entry = replace(next(iter(self._entries.values())), command=next(iter(parts.values()))[0])
        try:
            command = execution.program(entry, self.folder.environment)
        except BrokenTestError:  # then each case tells of it
            return None
        names = {case_id: name for case_id, (_, name) in parts.items()}
        timeouts = self.folder.timeout, entry.properties.get("TIMEOUT")
        return binary.Binary(GoogleTest(), command, names, *timeouts)

    def is_disabled(self, case: Case) -> bool:
        return bool(self._entries[self._names[case.id]].properties.get("DISABLED"))

    def programs(self) -> list[Path]:
        """Those that the build has made. The others, and all paths, may differ between machines."""
        words = dict.fromkeys(word for entry in self._entries.values() for word in entry.command)
        inside = (word for word in words if word.startswith(f"{self.folder.top}/"))
        return [Path(word) for word in inside if os.path.isfile(word) and os.access(word, os.X_OK)]

    def run(self, cases: list[Case], target: Target, conditions: Conditions) -> Iterator[Outcome]:
        names = [self._names[case.id] for case in cases]
        return self._fixtures.run(names, lambda name: self._run_alone(name, target, conditions))

    def _run_alone(self, name: str, target: Target, conditions: Conditions) -> Outcome:
        entry = self._entries[name]
        if entry.properties.get("DISABLED"):
            return Outcome(Verdict.UNSUPPORTED, output="it is disabled")
        if not entry.command and self._tie is Tie.ORDER:  # an earlier test may have built it
            entry = self.folder.entries().get(name, entry)
        if not entry.command:
            return Outcome(Verdict.FAIL, Reason.BUILD_ERROR, "its program is missing; build it")
        try:
            with contextlib.ExitStack() as held:
                variables = targets.variables(target)
                if self._resources and (groups := entry.all("RESOURCE_GROUPS")):
                    variables |= held.enter_context(self._resources.holding(groups))
                program = execution.program(entry, self.folder.environment)
                timeout = self._timeout(entry, conditions)
                return execution.run(entry, program.with_variables(variables), timeout)
        except (BrokenTestError, OSError) as error:
            return Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, str(error))

    def _timeout(self, entry: Entry, conditions: Conditions) -> float:
        return conditions.timeout_or(self.folder.timeout, entry.properties.get("TIMEOUT"))


class CTestSession(Session):
    """Runs tests that each have a process of their own."""

    def __init__(self, groups: dict[str, Group], target: Target) -> None:
        self._groups = groups
        self._target = target

    def run(self, cases: list[Case], conditions: Conditions) -> Iterator[SessionEvent]:
        outcomes = self._groups[cases[0].test.name].run(cases, self._target, conditions)
        for case, outcome in zip(cases, outcomes, strict=True):
            yield CaseEnded(case.id, outcome)
