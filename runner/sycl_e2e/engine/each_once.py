"""The job of an ordinary run: each case once, to its final result."""

from collections.abc import Sequence

from sycl_e2e.engine.attempts import Attempts
from sycl_e2e.engine.devices.suspects import Suspect, Suspects
from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.verdicts import CaseJudge, result_of
from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import Config
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Attempt, Outcome, Verdict
from sycl_e2e.results.baseline import Baseline
from sycl_e2e.results.record import CaseResult
from sycl_e2e.scheduling.estimate import Work

_NOT_RUN = "it may depend on a case that ran while the device hung"


class EachOnce:
    """A `Job`. It gives each case's result to `suspects`, which passes the final ones on."""

    def __init__(
        self,
        works: Sequence[Work],
        config: Config,
        suspects: Suspects,
        journal: RunJournal,
        baseline: Baseline | None = None,
    ) -> None:
        self._baseline = baseline or Baseline()
        self._works = works
        self._config = config
        self._suspects = suspects
        self._journal = journal
        # A failed attempt still counts if its host or device is lost before the retry.
        self._unfinished: dict[tuple[CaseId, str], list[Attempt]] = {}

    def works(self, workers: int, *, first: bool) -> Sequence[Work]:
        if first:
            return self._works
        return ()

    def run_shard(self, attempts: Attempts) -> None:
        for _ in attempts.batches():
            while case := attempts.thread.next_case():
                result, native = self.judge(attempts, case)
                has_dependants = case.test.traits.whole and result.verdict is not Verdict.PASS
                if has_dependants and result.reason:  # a pass of theirs would come too late
                    attempts.guard.check()
                self._pass_on(attempts, case, result, native)
                if has_dependants and attempts.guard.hang:
                    self._set_aside_the_rest(attempts)

    def judge(self, attempts: Attempts, case: Case) -> tuple[CaseResult, bytes]:
        """Make all the attempts at a case. Return the result, and the framework's own reports."""
        key = case.id, "" if attempts.conditions.spec.pool else attempts.target.id
        earlier = self._unfinished.setdefault(key, [])
        listed = self._baseline.entry_for(case.id, attempts.target.id)
        judge = CaseJudge(attempts, case, self._config, earlier, listed)
        result, native = judge.final_result()
        for note in judge.notes:
            self._journal.add_note(note)
        self._unfinished.pop(key, None)
        return result, native

    def blame(self, attempts: Attempts, case: Case, outcome: Outcome) -> None:
        result = result_of(case, attempts.target.id, outcome)
        result.shard = attempts.result.index
        self._suspects.finish(result, b"")

    def _pass_on(self, attempts: Attempts, case: Case, result: CaseResult, native: bytes) -> None:
        guard = attempts.guard
        if not guard.use:
            self._suspects.finish(result, native)
            return
        where = guard.use, guard.health, attempts.places, attempts.batch
        self._suspects.add(Suspect(case, result, native, *where))

    def _set_aside_the_rest(self, attempts: Attempts) -> None:
        while case := attempts.thread.next_case():
            outcome = Outcome(Verdict.SKIPPED, output=_NOT_RUN)
            self._pass_on(attempts, case, result_of(case, attempts.target.id, outcome), b"")
