"""Keeps a test between the set-up and the clean-up of its fixtures, selected or not."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence

from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.suites.ctest.listing import Entry

Execute = Callable[[str], Outcome]  # runs the test of a name


class Fixtures:
    """What one worker has set up for a group of tests, which are given in a workable order.

    A helper is a set-up or clean-up test that is not selected, but has to run for one that is.
    """

    def __init__(self, group: dict[str, Entry]) -> None:
        self._group = group
        self._set_ups = _by_fixture(group, "FIXTURES_SETUP")
        self._clean_ups = _by_fixture(group, "FIXTURES_CLEANUP")
        # For each fixture that is not cleaned up yet, the outcome of each set-up that has run.
        self._standing: dict[str, dict[str, Outcome]] = defaultdict(dict)
        self._owed: set[str] = set()  # the helpers that have not had their turn

    def run(self, names: Sequence[str], execute: Execute) -> Iterator[Outcome]:
        """Run the named CTest tests with their fixtures, and yield each named test's outcome.

        `execute` runs one test. The fixtures' set-up and clean-up tests run before, between and
        after the named ones. For a retry, the caller stops reading, and calls again from the test
        that failed.
        """
        self._owed |= self._helpers(names)
        wanted = self._owed | set(names)
        waiting = deque(name for name in self._group if name in wanted)
        for name in names:
            trouble = ""
            while waiting[0] != name:
                trouble += self._run_helper(waiting.popleft(), execute)
            outcome = self._run_test(waiting.popleft(), execute)
            while waiting and name == names[-1]:
                trouble += self._run_helper(waiting.popleft(), execute)
            if trouble:  # a helper has no verdict, and no retry or excuse may hide its failure
                outcome = Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, outcome.output + trouble)
            yield outcome

    def _helpers(self, names: Sequence[str]) -> set[str]:
        """Return the fixtures' set-up and clean-up tests that the named tests still need."""
        found = set(names)
        unvisited = list(names)
        visited_fixtures = set()
        while unvisited:
            entry = self._group[unvisited.pop()]
            if entry.is_disabled:
                continue
            for fixture in entry.values("FIXTURES_REQUIRED"):
                if fixture in visited_fixtures:
                    continue
                visited_fixtures.add(fixture)
                not_set_up = self._set_ups[fixture] - self._standing[fixture].keys()
                new = (not_set_up | self._clean_ups[fixture]) - found
                found |= new
                unvisited += new
        return found - set(names)

    def _run_helper(self, name: str, execute: Execute) -> str:
        """Run a fixture's set-up or clean-up test through `execute`.

        Return a message if a clean-up test failed, and otherwise "". A failed set-up is reported by
        the tests that need it.
        """
        outcome = self._run_test(name, execute)
        if outcome.verdict.failed and self._group[name].values("FIXTURES_CLEANUP"):
            return f"\nthe clean-up {name} failed:\n{outcome.output}"
        return ""

    def _run_test(self, name: str, execute: Execute) -> Outcome:
        """Run a CTest test through `execute`, unless the set-up of one of its fixtures has failed.

        Return the outcome, and remember which fixtures the test sets up or cleans up.
        """
        entry = self._group[name]
        self._owed.discard(name)
        outcome = self._failed_set_up(entry) or execute(name)
        for fixture in entry.values("FIXTURES_CLEANUP"):
            self._standing[fixture].clear()
        for fixture in entry.values("FIXTURES_SETUP"):
            self._standing[fixture][name] = outcome
        return outcome

    def _failed_set_up(self, entry: Entry) -> Outcome | None:
        """Return the outcome of a test that cannot run because a set-up has failed, or None."""
        if entry.is_disabled:
            return None
        for fixture in entry.values("FIXTURES_REQUIRED"):
            for name, outcome in self._standing[fixture].items():
                if outcome.verdict.failed:
                    why = f"the set-up {name} failed:\n{outcome.output}"
                    return Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, why)
        return None


def _by_fixture(group: dict[str, Entry], role: str) -> defaultdict[str, set[str]]:
    """Return, for each CTest fixture, the names of the group's tests that list that fixture.

    `role` is the property to read, such as FIXTURES_SETUP.
    """
    tests = defaultdict(set)
    for name, entry in group.items():
        for fixture in entry.values(role):
            tests[fixture].add(name)
    return tests
