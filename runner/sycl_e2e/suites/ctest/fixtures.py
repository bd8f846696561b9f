"""Keeps a test between the set-up and the clean-up of its fixtures, selected or not."""

from collections.abc import Callable, Iterator, Sequence

from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.suites.ctest.listing import Entry


class Fixtures:
    """What one worker has set up for a group of tests, which are given in a workable order."""

    def __init__(self, group: dict[str, Entry]) -> None:
        self._group = group
        self._set_up: dict[str, Outcome] = {}  # by test, until its fixture is cleaned up
        self._owed: set[str] = set()  # the helpers that have not had their turn

    def run(self, names: Sequence[str], execute: Callable[[str], Outcome]) -> Iterator[Outcome]:
        """A retry comes back here with the case that failed, and those after it."""
        self._owed |= self._helpers(names)
        wanted = self._owed | set(names)
        waiting = [name for name in self._group if name in wanted]
        for name in names:
            trouble = ""
            while (first := waiting.pop(0)) != name:
                trouble += self._help(first, execute)
            outcome = self._run(name, execute)
            while waiting and name == names[-1]:
                trouble += self._help(waiting.pop(0), execute)
            if trouble and outcome.verdict is not Verdict.UNRESOLVED:
                outcome = Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, outcome.output + trouble)
            yield outcome

    def _helpers(self, names: Sequence[str]) -> set[str]:
        """The other tests that set up or clean up what these need, however indirectly."""
        found, fixtures = set(names), set[str]()
        while new := {f for n in found for f in self._group[n].all("FIXTURES_REQUIRED")} - fixtures:
            fixtures |= new
            found |= {n for role in ("SETUP", "CLEANUP") for n in self._serving(role, new)}
        return found - set(names)

    def _help(self, name: str, execute: Callable[[str], Outcome]) -> str:
        """What went wrong in a clean-up. A set-up's failure is told by the tests that need it."""
        self._owed.discard(name)
        if name in self._set_up:
            return ""
        outcome = self._run(name, execute)
        failed = outcome.verdict.failed and name not in self._set_up
        return f"\nthe clean-up {name} failed:\n{outcome.output}" * failed

    def _run(self, name: str, execute: Callable[[str], Outcome]) -> Outcome:
        entry = self._group[name]
        needed = set(entry.all("FIXTURES_REQUIRED"))
        failed = [
            f"the set-up {other} failed:\n{before.output}"
            for other, before in self._set_up.items()
            if before.verdict.failed and needed & set(self._group[other].all("FIXTURES_SETUP"))
        ]
        broken = failed and Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, failed[0])
        outcome = broken or execute(name)
        if cleaned := set(entry.all("FIXTURES_CLEANUP")):
            for other in self._serving("SETUP", cleaned):
                self._set_up.pop(other, None)
        if entry.all("FIXTURES_SETUP"):
            self._set_up[name] = outcome
        return outcome

    def _serving(self, role: str, fixtures: set[str]) -> list[str]:
        return [n for n, e in self._group.items() if fixtures & set(e.all(f"FIXTURES_{role}"))]
