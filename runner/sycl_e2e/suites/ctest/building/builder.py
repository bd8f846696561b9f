"""Builds a CMake project's targets for its tests, and lists the cases that only a build reveals."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.model.building import Inputs, RunningBuild
from sycl_e2e.model.cases import Case, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.suites.ctest.building import discovery
from sycl_e2e.suites.ctest.building.codemodel import Codemodel
from sycl_e2e.suites.ctest.building.inputs import TargetReader
from sycl_e2e.suites.ctest.building.needs import Need, Needs
from sycl_e2e.suites.ctest.building.running import ToolRun, Waiting
from sycl_e2e.suites.ctest.building.tools import EVERYTHING, Goal
from sycl_e2e.suites.ctest.groups import Tie
from sycl_e2e.suites.ctest.listed import ListedFolder
from sycl_e2e.suites.ctest.listing import Entry
from sycl_e2e.suites.ctest.order import Order

_BUILD_FIRST = "build the project first, and run without --build"
OpenFolder = Callable[[Sequence[str]], ListedFolder]  # is given the scripts that ctest must skip


class CMakeBuilder:
    """A `Builder`. Its first listing is the same whatever has been built."""

    def __init__(self, model: Codemodel, open_folder: OpenFolder, start: Path) -> None:
        self._model = model
        self._open_folder = open_folder
        self._scripts = discovery.scripts_by_target(start)
        self.listed = open_folder(self._scripts_but(None))
        folder = self.listed.folder
        self._needs = Needs(model, folder)
        self._own_names = Counter(entry.name for entry in folder.entries.values())
        self._name_missing_programs()
        self._discovered: dict[str, str] = {}  # the target of each of these promises, by its name
        for target in sorted(self._scripts.keys() & model.targets.keys()):
            name = f"{target} and its cases"
            folder.entries[name] = Entry(name, [str(model.targets[target].artifacts[0])], {})
            self._discovered[name] = target
        self.listed.add_groups(folder, divide=False)
        self._groups = dict(self.listed.groups)
        self._need = {name: self._needs.of(g.entries.values()) for name, g in self._groups.items()}

    def is_promise(self, test: CaseId) -> bool:
        group = self._groups.get(test)
        if not group or group.tie is not Tie.NOTHING:
            return False
        may_be_divided = self.listed.by_case and bool(self._need[test].targets)
        return may_be_divided or test.in_suite in self._discovered

    def has_its_labels(self, promise: CaseId) -> bool:
        return promise.in_suite not in self._discovered

    def targets_of(self, test: CaseId) -> frozenset[str]:
        need = self._need[test]
        if need.is_open:  # the file API does not say which targets the default build has
            return frozenset(self._model.targets)
        return self._model.closure(need.targets)

    def source_count(self, target: str) -> int:
        return len(self._model.targets[target].sources)

    def start(
        self, tests: Sequence[CaseId], slots: int, runs_alone: Callable[[Test], bool]
    ) -> RunningBuild:
        by_goal: dict[Goal, list[CaseId]] = {}
        for name in tests:
            goal = _goal(self._need[name], runs_alone=runs_alone(self._groups[name].test))
            by_goal.setdefault(goal, []).append(name)
        return ToolRun(self._model, [Waiting(*pair) for pair in by_goal.items()], slots)

    def fail(self, test: CaseId, error: str) -> None:
        for entry in self._groups[test].entries.values():
            entry.build_error = error

    def refuse(self, test: CaseId, why: str) -> None:
        for entry in self._groups[test].entries.values():
            entry.defect = why

    def cases_of(self, promise: CaseId) -> tuple[list[list[Case]], Sequence[str]]:
        if target := self._discovered.get(promise.in_suite):
            return self._discover(target), self.listed.deselected
        return [self.listed.divide(self._groups[promise])], ()

    def inputs(self, tests: Sequence[CaseId]) -> Inputs:
        wanted = set[str]().union(*map(self.targets_of, tests))
        built, behind = TargetReader(self._model).as_built()
        return Inputs.of({name: built[name] for name in wanted - behind})

    def new_tests(self) -> list[str]:
        folder = self._open_folder(self._scripts_but(None)).folder
        return sorted(Counter(entry.name for entry in folder.entries.values()) - self._own_names)

    def _scripts_but(self, target: str | None) -> list[str]:
        """Return the scripts that discover cases, except those of one target."""
        others = [name for name in self._scripts if name != target and name in self._model.targets]
        return [script for name in others for script in self._scripts[name]]

    def _name_missing_programs(self) -> None:
        """Give each test the command that it will have once its program is built."""
        folder = self.listed.folder
        for name, words in folder.written_commands.items():
            entry = folder.entries[name]
            start = folder.working_directory(entry)
            program = start / words[0]  # ctest looks there before it looks on PATH
            if self._needs.targets_named(str(program), start):
                entry.command = [str(program), *words[1:]]
            elif not entry.command:
                entry.command = words

    def _discover(self, target: str) -> list[list[Case]]:
        """List the cases of a target that has been built, and return them as tests."""
        folder = self._open_folder(self._scripts_but(target)).folder
        names = Counter(entry.name for entry in folder.entries.values()) - self._own_names
        if shared := sorted(names.keys() & self._own_names.keys()):
            raise UsageError(_named_twice(shared[0]))
        new = {name: entry for name, entry in folder.entries.items() if entry.name in names}
        for tied in Order(folder.entries).tied_tests():
            if len({name in new for name in tied}) > 1:
                raise UsageError(
                    f"fixtures or DEPENDS tie its cases to other tests; {_BUILD_FIRST}"
                )
        if any(entry.values("FIXTURES_REQUIRED") for entry in new.values()):
            raise UsageError(f"its cases need a fixture; {_BUILD_FIRST}")
        if shared := sorted(new.keys() & self.listed.entry_names):
            raise UsageError(_named_twice(shared[0]))
        need = self._needs.of(new.values())
        if need.is_open or not need.targets <= self._model.closure([target]):
            raise UsageError(
                f"its cases name files of other targets; add_dependencies({target} ...)"
            )
        folder.entries = new
        return self.listed.add_groups(folder, divide=False)


def _goal(need: Need, *, runs_alone: bool) -> Goal:
    """Return what to build. A test that may use or disturb the rest of the build waits for it."""
    targets = tuple(sorted(need.targets))
    if need.is_open:
        return Goal((*targets, EVERYTHING), holds_a_slot=False)
    return Goal(targets, holds_a_slot=not runs_alone)


def _named_twice(name: str) -> str:
    return f"another program has a test named {name} too; give each its own TEST_PREFIX"
