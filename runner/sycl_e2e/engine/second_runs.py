"""Runs cases again when the end of their process could not vouch for them."""

from collections.abc import Callable, Collection

from msgspec.structs import replace

from sycl_e2e.engine.devices.suspects import Finish
from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.workload import Workload
from sycl_e2e.model.ids import CaseId
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.results.sessions import sort_doubts
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.store.files import note
from sycl_e2e.text import counted

_MOST_ROUNDS = 4


class SecondRuns:
    """Clears the doubts that a run's sessions have left, or else makes the run red.

    A second run changes no case's verdict. What it finds is a problem of the whole run.
    """

    def __init__(self, record: Record, workload: Workload, journal: RunJournal) -> None:
        self._record = record
        self._workload = workload
        self._journal = journal
        self._red = {(case.id, case.device) for case in record.cases if not case.verdict.green}
        self._owed: set[tuple[CaseId, str]] = set()

    def settle(self, run_works: Callable[[list[Work], Finish], None]) -> None:
        """Run again the cases that seemed right, but whose process crashed or exited with an error.

        `run_works` has the workers run them. Repeat for a few rounds, and make the run red if some
        case has still not run in a process that ended cleanly.
        """
        for number in range(_MOST_ROUNDS + 1):
            self._owed = self._take_doubts()
            if not self._owed or self._journal.problems:
                return
            if number == _MOST_ROUNDS:
                break
            self._journal.notes.append(
                f"running {counted(len(self._owed), 'case')} again, from processes that did not "
                "end cleanly and whose failures no longer count"
            )
            note(self._journal.notes[-1])
            works = self._works(self._owed, last_resort=number > 0)
            run_works(works, self._finish)
            if self._owed:
                break
        if not self._journal.problems:
            self._journal.add_problem(
                f"{counted(len(self._owed), 'case')}, such as {min(self._owed)[0]}, never ran in a "
                "process that ended cleanly"
            )

    def _take_doubts(self) -> set[tuple[CaseId, str]]:
        """Return the id and device of each case that must run again, as its process ended badly.

        Clear those cases from the sessions' logs, so that the next call does not return them again.
        """
        logs = list(self._journal.sessions)
        doubts = sort_doubts(logs, lambda case_id, device: (case_id, device) in self._red)
        for log in logs:
            log.sound.clear()
        self._record.doubts += doubts.behind_failures
        return {self._key(case_id, device) for case_id, device in doubts.to_run_again}

    def _key(self, case_id: CaseId, device: str) -> tuple[CaseId, str]:
        if self._workload.pooled:
            return case_id, ""
        return case_id, device

    def _works(self, wanted: Collection[tuple[CaseId, str]], *, last_resort: bool) -> list[Work]:
        """Return the run's work, reduced to the `wanted` pairs of a case id and a device id.

        With `last_resort`, each case becomes a work of its own if its test allows that.
        """
        works = []
        for work in self._workload.works:
            device = self._workload.device_of(work)
            positions = [n for n, case in enumerate(work.cases) if (case.id, device) in wanted]
            groups = [positions]
            if last_resort and work.test.traits.confirms_alone:  # as their own runner runs them
                groups = [[position] for position in positions]
            for group in filter(None, groups):
                cases = [work.cases[position] for position in group]
                seconds = [work.seconds[position] for position in group]
                works.append(replace(work, cases=cases, seconds=seconds))
        return works

    def _finish(self, result: CaseResult, native: bytes) -> None:
        self._owed.discard(self._key(result.id, result.device))
        if not result.verdict.green:
            self._journal.add_problem(
                f"{result.id} was {result.verdict} when it ran again, without the failures that "
                f"had shared its process:\n{result.output}"
            )
