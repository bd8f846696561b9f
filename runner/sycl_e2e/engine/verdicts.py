"""Takes a case from its first attempt to its final result: retries, excuses and a reproducer."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from sycl_e2e.engine.shard import ShardRun
from sycl_e2e.model.cases import GENERATED, Case
from sycl_e2e.model.config import Config, KnownFailure, Quarantine
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Verdict
from sycl_e2e.results.excuses import Excuses, excused
from sycl_e2e.results.record import Attempt, CaseResult
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.text import counted, printable, shortened

_PASSED_ALONE = "It failed beside other cases and passed alone, in a fresh process."
_CURED = "This known failure passed; remove it from known_failures, or narrow the entry's driver"


class EachOnce:
    """The `Job` of an ordinary run. It gives each result to `finish`."""

    def __init__(
        self, works: Sequence[Work], config: Config, finish: Callable[[CaseResult, bytes], None]
    ) -> None:
        self._works, self._config, self._finish = works, config, finish
        # A failed attempt still counts if its host or device is lost before the retry.
        self._unfinished: dict[tuple[CaseId, str], list[Attempt]] = {}

    def works(self, workers: int, *, first: bool) -> Sequence[Work]:
        return self._works if first else ()

    def do(self, run: ShardRun) -> None:
        for _ in run.batches():
            while case := run.lane.next_case():
                earlier = self._unfinished.setdefault(_key(run, case), [])
                attempts = CaseRun(run, case, self._config, earlier)
                self._finish(attempts.result(), attempts.native)
                self._unfinished.pop(_key(run, case), None)

    def blame(self, run: ShardRun, case: Case, outcome: Outcome) -> None:
        result = CaseResult(case.id, case.test.name, outcome.verdict, 0.0, run.target.id)
        result.shard, result.output = run.result.index, outcome.output
        result.reason, result.crashed = outcome.reason, True
        self._finish(result, b"")


def _key(run: ShardRun, case: Case) -> tuple[CaseId, str]:
    return case.id, "" if run.settings.pool else run.target.id


class CaseRun:
    """All the attempts at one case. Each that fails and is retried is added to `earlier`."""

    def __init__(self, run: ShardRun, case: Case, config: Config, earlier: list[Attempt]) -> None:
        self._run, self._case = run, case
        self._excuses = Excuses(config, case.id, run.target.devices)
        # A generated kernel may well fail in a new way, beside the known ones.
        foreseen = self._excuses.known and GENERATED not in case.tags
        self._settings = replace(run.settings, evidence=False) if foreseen else run.settings
        self._earlier = earlier
        self._excused: list[tuple[KnownFailure | Quarantine, Outcome]] = []
        self.native = b""  # of the outcome that the result shows

    def result(self) -> CaseResult:
        case, run = self._case, self._run
        outcome = self._attempt()
        seconds = outcome.seconds
        while entry := self._excuses.covering(outcome):
            self._excused.append((entry, outcome))
            if not outcome.subcase or self._settings.subcase:
                break
            # An excuse for one subcase must not hide those after it.
            done = (*self._settings.resume_after, outcome.subcase)
            self._settings = replace(self._settings, resume_after=done)
            outcome = self._attempt()
            seconds += outcome.seconds
        verdict, outcome = self._verdict(outcome, ended=not entry)
        self.native = outcome.native
        clean = verdict in (Verdict.PASS, Verdict.UNSUPPORTED)
        command = "" if clean else run.reproducer(case, run.settings, outcome.subcase)
        return CaseResult(
            case.id,
            case.test.name,
            verdict,
            round(seconds, 5),
            run.target.id,
            run.result.index,
            printable(outcome.output),
            command,
            outcome.reason,
            outcome.spoils_worker,
            tuple(self._earlier),
            round(outcome.compile_seconds, 5),
            "" if clean else run.result.host,
        )

    def _attempt(self) -> Outcome:
        """Runs the case, and again for as long as it fails and may be retried."""
        in_company = self._run.has_company
        outcome = _described(self._run.attempt(self._case, self._settings))
        while len(self._earlier) < self._retries(outcome):
            self._earlier.append(Attempt(outcome.verdict, outcome.seconds, outcome.output))
            outcome = _described(self._run.attempt_afresh(self._case, self._settings))
            if outcome.verdict is Verdict.PASS and in_company:
                outcome.output += _PASSED_ALONE
        return outcome

    def _retries(self, outcome: Outcome) -> int:
        # lit retries no timeout.
        hung_kernel = outcome.verdict is Verdict.TIMEOUT and self._case.test.traits.in_worker
        if not (outcome.verdict is Verdict.FAIL or hung_kernel):
            return 0
        if isinstance(self._excuses.covering(outcome), KnownFailure):
            return 0
        return self._settings.retries if outcome.retries is None else outcome.retries

    def _verdict(self, last: Outcome, *, ended: bool) -> tuple[Verdict, Outcome]:
        """The final verdict, and the outcome to show with it."""
        if ended and not last.verdict.green:
            return last.verdict, last
        if last.verdict is Verdict.PASS:
            used = [entry for entry, _ in self._excused]
            if cured := self._excuses.cured(used, self._settings.subcase):
                return Verdict.XPASS, replace(
                    last, output=f"{_CURED}: {cured.reason}\n{last.output}"
                )
        if self._excused:
            entry, first = self._excused[0]
            verdict, why = excused(entry)
            more = len(self._excused) - 1
            others = f"\nalso excused:  {counted(more, 'later subcase')}" if more else ""
            return verdict, replace(first, output=f"{why}\n{first.output}{others}")
        # A retry that finds the case unsupported has not shown that it works.
        if self._earlier and last.verdict is Verdict.UNSUPPORTED:
            return self._earlier[-1].verdict, last
        flaky = self._earlier and last.verdict is Verdict.PASS
        return (Verdict.FLAKYPASS if flaky else last.verdict), last


def describe(outcome: Outcome) -> str:
    subcase = f"subcase:       {outcome.subcase}\n" if outcome.subcase else ""
    return printable(shortened(subcase + outcome.output))


def _described(outcome: Outcome) -> Outcome:
    outcome.output = describe(outcome)
    return outcome
