"""Tells the case that hung a device from its victims, by running each of them alone."""

from collections.abc import Callable, Sequence

from sycl_e2e.engine.attempts import Attempts
from sycl_e2e.engine.devices.guard import is_crash_or_timeout
from sycl_e2e.engine.devices.health import Hang
from sycl_e2e.engine.devices.suspects import Incident, Suspect, Suspects
from sycl_e2e.engine.each_once import EachOnce
from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.verdicts import result_of
from sycl_e2e.engine.worker_group import Job
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Attempt, Outcome, Reason, Verdict
from sycl_e2e.results.record import CaseResult
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.store.files import note
from sycl_e2e.text import counted

_IDS_SHOWN = 8


def find_culprits(
    each_once: EachOnce, suspects: Suspects, journal: RunJournal, do_job: Callable[[Job], None]
) -> None:
    """Run again the cases around each hang. `do_job` has the workers do that.

    Make the run red if a device has hung and come back, and no case is to blame.
    """
    suspects.settle()
    for hang, incident in suspects.incidents.items():
        spoiled = list(incident.spoiled)
        if not spoiled:
            continue
        note(f"running {counted(len(spoiled), 'case')} again, one at a time, as {hang.name} hung")
        hunt = _Hunt(each_once, suspects, journal, hang, incident)
        do_job(hunt.among(spoiled))
        if incident.spoiled or hunt.is_explained or not hang.came_back:
            continue
        if incident.passed:
            do_job(hunt.among(incident.passed))
        if not hunt.is_explained:
            ids = ", ".join(suspect.case.id for suspect in spoiled[:_IDS_SHOWN])
            journal.add_problem(
                f"{hang.name} hung, but no case made it hang again. `sycl-e2e stress` can look for "
                f"a rare hang among those that failed meanwhile: {ids}"
            )


class _Hunt:
    """A `Job` that runs cases with nothing beside them, and checks the device after each."""

    def __init__(
        self,
        each_once: EachOnce,
        suspects: Suspects,
        journal: RunJournal,
        hang: Hang,
        incident: Incident,
    ) -> None:
        self._each_once = each_once
        self._finish = suspects.finish
        self._journal = journal
        self._hang = hang
        self._spoiled = incident.spoiled  # each is removed when it has a result
        self._works: list[Work] = []
        # The config may say that a case crashes or hangs at times.
        self.is_explained = any(map(_is_excused_crash, incident.spoiled))

    def among(self, suspects: Sequence[Suspect]) -> "_Hunt":
        """Choose the cases to run. The likeliest culprit is last: the device may not come back."""
        by_first_case: dict[tuple[str, str], Work] = {}
        for suspect in sorted(suspects, key=lambda suspect: -suspect.use.began):
            cases = suspect.batch if suspect.case.test.traits.whole else [suspect.case]
            places = suspect.places
            if self._hang.came_back:
                places = tuple(place for place in places if place.target.id == suspect.use.device)
            seconds = [suspect.case.test.traits.case_guess] * len(cases)
            work = Work(cases, seconds, places, pinned=1, alone=True, rank=len(by_first_case))
            by_first_case.setdefault((cases[0].id, suspect.use.device), work)
        self._works = list(by_first_case.values())
        return self

    def works(self, workers: int, *, first: bool) -> Sequence[Work]:
        if first:
            return self._works
        return ()

    def run_shard(self, attempts: Attempts) -> None:
        for _ in attempts.batches():
            while case := attempts.thread.next_case():
                result, native = self._each_once.judge(attempts, case)
                if hang := attempts.guard.check():
                    self.is_explained = True
                    _blame(result, hang)
                    conditions = attempts.conditions
                    result.reproducer = result.reproducer or attempts.reproducer(
                        case, conditions, None
                    )
                self.is_explained |= is_crash_or_timeout(result.verdict, result.reason)
                self._report(result, native)

    def blame(self, attempts: Attempts, case: Case, outcome: Outcome) -> None:
        self._report(result_of(case, attempts.target.id, outcome), b"")

    def _report(self, result: CaseResult, native: bytes) -> None:
        """Finish a case that had no result. The failure of any other case is a problem."""
        suspect = next((one for one in self._spoiled if one.case.id == result.id), None)
        if suspect:
            self._spoiled.remove(suspect)
            result.lost = _attempts_of(suspect.result)
            self._finish(result, native)
        elif not result.verdict.green:
            self._journal.add_problem(
                f"{result.id} was {result.verdict} when it ran again, after {self._hang.name} had "
                f"hung:\n{result.output}"
            )


def _blame(result: CaseResult, hang: Hang) -> None:
    """Say in a case's result that the case hangs its device. Only an excused crash stays green."""
    if result.verdict.green and not is_crash_or_timeout(result.verdict, result.reason):
        result.verdict = Verdict.FAIL
        result.reason = Reason.CRASH
    result.message = f"it hung {hang.name}"
    result.output = f"{result.output.rstrip()}\n{result.message}".lstrip()


def _is_excused_crash(suspect: Suspect) -> bool:
    result = suspect.result
    is_own_crash = is_crash_or_timeout(result.verdict, result.reason)
    return bool(result.excuse) and is_own_crash and not suspect.use.was_interrupted


def _attempts_of(result: CaseResult) -> tuple[Attempt, ...]:
    if result.verdict is Verdict.SKIPPED:  # it did not run
        return ()
    last = Attempt(result.verdict, result.seconds, result.output, result.message)
    return (*result.earlier, last)
