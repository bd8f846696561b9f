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
from sycl_e2e.model.settings import Settings
from sycl_e2e.programs import targets
from sycl_e2e.programs.binary import BATCHED, Binary
from sycl_e2e.programs.gtest import GoogleTest
from sycl_e2e.suites.ctest import execution
from sycl_e2e.suites.ctest.fixtures import Fixtures
from sycl_e2e.suites.ctest.listing import BuildFolder, Entry
from sycl_e2e.suites.ctest.resources import Resources
from sycl_e2e.suites.ctest.ties import Tie, discovered
from sycl_e2e.text import one_line

_PLAIN = Traits(name="ctest", timeout=1500, case_guess=1, times_itself=True)
_TRAITS = {Tie.NOTHING: _PLAIN, Tie.ORDER: replace(_PLAIN, whole=True), Tie.PROGRAM: BATCHED}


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
        test = Test(name, str(folder.top), _TRAITS[tie], "programs", limits, alone)
        self.cases = [
            Case(i, test, tuple(entries[n].all("LABELS"))) for i, n in self._names.items()
        ]

    def is_disabled(self, case: Case) -> bool:
        return bool(self._entries[self._names[case.id]].properties.get("DISABLED"))

    def programs(self) -> list[Path]:
        """Those that the build has made. The others, and all paths, may differ between machines."""
        words = dict.fromkeys(word for entry in self._entries.values() for word in entry.command)
        inside = (word for word in words if word.startswith(f"{self.folder.top}/"))
        return [Path(word) for word in inside if os.path.isfile(word) and os.access(word, os.X_OK)]

    def run(self, cases: list[Case], target: Target, settings: Settings) -> Iterator[Outcome]:
        names = [self._names[case.id] for case in cases]
        splits = [split for name in names if (split := discovered(self._entries[name]))]
        if self._tie is Tie.PROGRAM:
            entry = replace(self._entries[names[0]], command=splits[0][0])
            with contextlib.suppress(BrokenTestError):  # then each case tells of it, below
                binary = Binary(GoogleTest(), execution.program(entry, self.folder.environment))
                timeout = self._timeout(entry, settings)
                return binary.run([case for _, case in splits], timeout, target, settings)
        return self._fixtures.run(names, lambda name: self._run_alone(name, target, settings))

    def _run_alone(self, name: str, target: Target, settings: Settings) -> Outcome:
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
                timeout = self._timeout(entry, settings)
                return execution.run(entry, program.with_variables(variables), timeout)
        except (BrokenTestError, OSError) as error:
            return Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, str(error))

    def _timeout(self, entry: Entry, settings: Settings) -> float:
        return settings.timeout_or(self.folder.timeout, entry.properties.get("TIMEOUT"))
