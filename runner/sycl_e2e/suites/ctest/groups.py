"""Makes one test of ours from each group of CTest's tests."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from enum import Enum, auto

from msgspec.structs import replace

from sycl_e2e.model.cases import Case, Test, Traits
from sycl_e2e.model.config import Config, Rule
from sycl_e2e.model.ids import CaseId
from sycl_e2e.programs import binary
from sycl_e2e.suites.ctest import sharing
from sycl_e2e.suites.ctest.execution import Executor
from sycl_e2e.suites.ctest.folder import DEFAULT_TIMEOUT, BuildFolder
from sycl_e2e.suites.ctest.kind import CTestKind
from sycl_e2e.suites.ctest.listing import Entry
from sycl_e2e.suites.ctest.order import Order
from sycl_e2e.text import matches, one_line


class Tie(Enum):
    """What the tests of a group have in common."""

    NOTHING = auto()  # the group is one test
    ORDER = auto()  # fixtures or DEPENDS
    PROGRAM = auto()  # they are GoogleTest cases that can share a process


_PLAIN = Traits(
    name="ctest", kind=CTestKind.name, timeout=DEFAULT_TIMEOUT, case_guess=1, times_itself=True
)
_TRAITS = {
    Tie.NOTHING: _PLAIN,
    Tie.ORDER: replace(_PLAIN, whole=True),
    Tie.PROGRAM: binary.traits(CTestKind.name, confirms_alone=True),
}


class Group:
    """CTest's tests that run on one worker, or in one process. It has the limits of them all."""

    def __init__(
        self, executor: Executor, tie: Tie, names: list[str], order: Order, config: Config
    ) -> None:
        self.executor = executor
        self.folder = executor.folder
        self.tie = tie
        self.entries = {name: self.folder.entries[name] for name in names}
        self.names = {_case_id(self.folder, name): name for name in names}
        self._config = config
        self._first_id = _case_id(self.folder, names[0])
        self.test = self._as_test()
        self.cases = []
        for case_id, name in self.names.items():
            tags = self.entries[name].values("LABELS")
            if tie is Tie.ORDER:
                tags += config.rule(case_id).tags
            self.cases.append(Case(case_id, self.test, tuple(tags), order.positions[name]))

    def entry(self, case: Case) -> Entry:
        return self.entries[self.names[case.id]]

    def rule(self, name: str) -> Rule:
        """Return the config's settings, such as the timeout, for one CTest test of this group.

        They are merged from the rules that match the test's id, and those that match the group.
        """
        case_id = _case_id(self.folder, name)
        own = []
        for rule in self._config.tests:
            # A pattern such as `first*` fits the group's name too, but is not meant for the group.
            is_for_group = _fits(rule, self.test.name) and not _fits(rule, self._first_id)
            if is_for_group or _fits(rule, case_id):
                own.append(replace(rule, match="*"))
        return replace(self._config, tests=own).rule(case_id)

    def _as_test(self) -> Test:
        name = self._first_id
        if self.tie is not Tie.NOTHING:
            name = _group_name(name)
        locks = set()
        alone = False
        for entry in self.entries.values():
            locks |= entry.locks
            alone = alone or entry.runs_alone
        if self.tie is Tie.ORDER:
            locks.add(name)  # or the copies under `stress` would share the fixtures
            alone = alone or any(self._config.rule(case_id).alone for case_id in self.names)
        limits = tuple((lock, 1) for lock in sorted(locks))
        return Test(name, str(self.folder.top), _TRAITS[self.tie], "ctest", limits, alone)


def find_groups(executor: Executor, config: Config) -> Iterator[Group]:
    """Divide the tests of a CTest build folder into groups, and yield each group.

    A group holds tests that depend on each other, tests that can share one GoogleTest process, or a
    single test.
    """
    folder = executor.folder
    order = Order(folder.entries)
    single = []
    for names in order.tied_tests():
        if len(names) > 1:
            yield Group(executor, Tie.ORDER, names, order, config)
        else:
            single += names
    for tie, names in _by_process(single, folder, config):
        yield Group(executor, tie, names, order, config)


def _by_process(
    names: list[str], folder: BuildFolder, config: Config
) -> Iterator[tuple[Tie, list[str]]]:
    """Group the named CTest tests, none of which depends on another, by the process they can share.

    Yield each list of names with what holds it together: `Tie.PROGRAM` for cases of one GoogleTest
    program, or `Tie.NOTHING` for a single test.
    """
    alike: dict[object, list[str]] = defaultdict(list)
    registrations = Counter[object]()
    for name in names:
        entry = folder.entries[name]
        case = entry.discovered_case()
        likeness = sharing.likeness(entry)
        case_id = _case_id(folder, name)
        # The engine looks up rules by a group's name, so they must fit that name and every member.
        rules = {n: rule for n, rule in enumerate(config.tests) if _fits(rule, case_id)}
        rules_fit_group = all(_fits(rule, _group_name(case_id)) for rule in rules.values())
        if case and likeness and rules_fit_group:
            registrations[likeness, case.name] += 1  # one process cannot run a case twice
            alike[likeness, tuple(rules), registrations[likeness, case.name]].append(name)
        else:
            yield Tie.NOTHING, [name]
    for group in alike.values():
        if sharing.environment_allows_sharing(folder.entries[group[0]], folder.environment):
            yield Tie.PROGRAM, group
        else:
            yield from ((Tie.NOTHING, [name]) for name in group)


def _case_id(folder: BuildFolder, name: str) -> CaseId:
    return CaseId.of(folder.name, one_line(name))


def _group_name(first: CaseId) -> CaseId:
    return CaseId(f"{first} and its group")


def _fits(rule: Rule, name: CaseId) -> bool:
    return matches(rule.match, name) or matches(rule.match, name.in_suite)
