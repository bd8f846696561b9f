"""Groups pytest's items into tests, which are the units that the planner may cut."""

import functools
from collections import defaultdict

from msgspec.structs import replace

from sycl_e2e.model.cases import Case, CaseProcess, Test, Traits
from sycl_e2e.model.config import Config, Rule
from sycl_e2e.model.ids import CaseId
from sycl_e2e.store.files import warn
from sycl_e2e.suites.pytest.kind import PytestKind
from sycl_e2e.suites.pytest.messages import ListedItem, Listing

TRAITS = Traits(
    name="pytest",
    kind=PytestKind.name,
    timeout=1200,
    case_guess=0.05,
    launch_guess=0.01,
    ordered=True,
    times_itself=True,
    runs_in_turns=True,
    process=CaseProcess.SHARED,
)
_WHOLE = replace(TRAITS, whole=True)


def as_tests(listing: Listing, config: Config, runtime: str) -> list[list[Case]]:
    """Group pytest's collected items into our tests. Return each test's cases, in pytest's order.

    `runtime` names the pytest invocation that the tests belong to.
    """
    names = _TestNames(config)
    leaders = _leaders_of_tied_files(listing)
    tests: dict[CaseId, Test] = {}
    cases: dict[CaseId, list[Case]] = defaultdict(list)
    for position, item in enumerate(listing.items):
        if leader := leaders.get(item.path):
            name = names.of_tied(item, leader)
            if name not in tests:
                tests[name] = Test(name, leader.path, _WHOLE, runtime)
        else:
            name = names.of(item)
            if name not in tests:
                tests[name] = Test(name, item.path, TRAITS, runtime)
        tags = tuple(mark for mark in item.marks if mark in config.opt_in)
        cases[name].append(Case(item.id, tests[name], tags, position))
    return list(cases.values())


def _leaders_of_tied_files(listing: Listing) -> dict[str, ListedItem]:
    """Find the files whose tests depend on each other, and so must run together in one process.

    Return, by the path of each such file, one item of the first file in its group. That file gives
    the group its name.
    """
    samples: dict[str, ListedItem] = {}
    files_by_tie: dict[str, set[str]] = defaultdict(set)
    for item in listing.items:
        if item.ties or listing.whole_files:
            samples[item.path] = item
        for tie in item.ties:
            files_by_tie[tie].add(item.path)
    groups = {file: {file} for file in samples}
    for files in files_by_tie.values():
        joined = set[str]().union(*(groups[file] for file in files))
        groups.update(dict.fromkeys(joined, joined))
    return {file: samples[min(group)] for file, group in groups.items()}


class _TestNames:
    """Names the test of each item, with regard to the config's rules."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._rule = functools.cache(self._find_rule)
        self._name = functools.cache(self._find_name)
        self._warned: set[CaseId] = set()

    def of(self, item: ListedItem) -> CaseId:
        file, separator, selector = item.id.partition("::")
        function = file + separator + selector.partition("[")[0]
        return self._name(function, item.own_class)

    def of_tied(self, item: ListedItem, leader: ListedItem) -> CaseId:
        """Return the test's name for an item that must run in one process with other items.

        The name is the file of `leader`, an item of the group's first file. Warn if a rule in the
        config for the item itself then has no effect.
        """
        name = CaseId(leader.id.file)
        own_name = self.of(item)
        if own_name not in self._warned and self._has_other_rule(own_name, name):
            self._warned.add(own_name)
            warn(f"the config's rule for {own_name} has no effect: it runs as a part of {name}")
        return name

    def _find_name(self, function: str, own_class: str) -> CaseId:
        """Return the name of the test that the pytest function with this node id belongs to.

        That is its file, or `own_class` if the function shares only that class's fixtures. A class
        or a function that has its own rule in the config becomes a test of its own.
        """
        name = CaseId(CaseId(function).file)
        if own_class and self._rule(own_class) == self._rule(name):
            name = CaseId(own_class)
        for part in (CaseId(function.rpartition("::")[0]), CaseId(function)):
            if part.is_under(name) and self._has_other_rule(part, name):
                name = part
        return name

    def _has_other_rule(self, part: CaseId, whole: CaseId) -> bool:
        return self._rule(part) not in (Rule("*"), self._rule(whole))

    def _find_rule(self, name: str) -> Rule:
        return replace(self._config.rule(CaseId(name)), match="*")
