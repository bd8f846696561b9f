"""The tests of one build folder, as they have been grouped or divided."""

from pathlib import Path

from sycl_e2e.model.cases import Case
from sycl_e2e.model.suite import SuiteSetup
from sycl_e2e.suites.ctest.by_case import DividedTest
from sycl_e2e.suites.ctest.config import CTestKeys
from sycl_e2e.suites.ctest.execution import Executor
from sycl_e2e.suites.ctest.folder import BuildFolder
from sycl_e2e.suites.ctest.groups import Group, Tie, find_groups
from sycl_e2e.suites.ctest.kind import RESOURCE_FILE, options_of
from sycl_e2e.suites.ctest.resources import Resources
from sycl_e2e.suites.ctest.whole_programs import Divider


class ListedFolder:
    """Each test is either in `groups` or in `divided`, under its name."""

    def __init__(self, folder: BuildFolder, setup: SuiteSetup) -> None:
        self.folder = folder
        self.groups: dict[str, Group] = {}
        self.divided: dict[str, DividedTest] = {}
        self.entry_names: set[str] = set()  # of CTest's tests, made unique
        self.deselected: list[str] = []  # the cases that a preset leaves out
        self._setup = setup
        self._keys = setup.config.keys_of(CTestKeys)
        self.by_case = options_of(setup.spec).by_case or self._keys.by_case

    def tests(self) -> list[list[Case]]:
        return [group.cases for group in self.groups.values()] + [
            test.cases for test in self.divided.values()
        ]

    def add_groups(self, folder: BuildFolder, *, divide: bool) -> list[list[Case]]:
        """Group the tests in a listing of this folder, and return the cases of each new test.

        With `divide`, a whole program is divided into its cases.
        """
        left_out = folder.left_out_by_preset()
        self.entry_names.update(folder.entries)
        tests = []
        for group in find_groups(self._executor(folder), self._setup.config):
            self.groups[group.test.name] = group
            cases = self.divide(group) if divide else group.cases
            made = self.divided.get(group.test.name) or group
            self.deselected += [case.id for case in cases if made.entry(case).name in left_out]
            tests.append(cases)
        return tests

    def divide(self, group: Group) -> list[Case]:
        """Return the cases of the program that a group runs, or else the group's own cases."""
        divider = Divider(group.executor, self._keys.launchers, self._setup.spec.seed)
        for entry in group.entries.values():
            if program := divider.program_of(entry, is_tied=group.tie is Tie.ORDER):
                name = group.test.name
                position = group.cases[0].position
                self.divided[name] = DividedTest(group.executor, name, entry, program, position)
                del self.groups[name]
                return self.divided[name].cases
        return group.cases

    def _executor(self, folder: BuildFolder) -> Executor:
        resources = None
        if file := self._setup.spec.params.get(RESOURCE_FILE) or folder.resource_file:
            resources = Resources(Path(file), folder.top / "Testing/slots")
        return Executor(folder, resources)
