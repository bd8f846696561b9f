"""Takes a case from its first attempt to its final result: retries, excuses and a reproducer."""

from msgspec.structs import replace

from sycl_e2e.engine.attempts import Attempts
from sycl_e2e.model.cases import GENERATED, Case
from sycl_e2e.model.config import Config, KnownFailure, Quarantine
from sycl_e2e.model.outcomes import Attempt, Outcome, Verdict
from sycl_e2e.model.spec import Conditions
from sycl_e2e.results.baseline import Listed, listed_as
from sycl_e2e.results.excuses import Excuses, excused
from sycl_e2e.results.record import CaseResult
from sycl_e2e.text import PASSED_ALONE, counted, headline, printable, shortened

_CURED = "This known failure passed; remove it from known_failures, or narrow the entry's driver"


class CaseJudge:
    """Makes all the attempts at one case. Each one that is retried is added to `earlier`."""

    def __init__(
        self,
        attempts: Attempts,
        case: Case,
        config: Config,
        earlier: list[Attempt],
        listed: Listed | None,
    ) -> None:
        self._listed = listed  # what the baseline expects of the case
        self._attempts = attempts
        self._case = case
        self._earlier = earlier
        self._excuses = Excuses(config, case.id, attempts.target.devices)
        self._excused: list[tuple[KnownFailure | Quarantine, Outcome]] = []
        self._conditions = attempts.conditions
        # A generated kernel may well fail in a new way, beside the known ones.
        is_known = self._excuses.known or (listed and listed.is_failure)
        if is_known and GENERATED not in case.tags:
            self._conditions = self._conditions.with_spec(evidence=False)
        self.notes: list[str] = []

    def final_result(self) -> tuple[CaseResult, bytes]:
        """Run the case to its final verdict. Return the result, and the framework's own reports."""
        outcome = self._attempt_with_retries()
        seconds = outcome.seconds
        while excuse := self._excuse_for(outcome):
            self._excused.append((excuse, outcome))
            rest = self._conditions_for_the_rest(outcome)
            if not rest:
                break
            self._conditions = rest
            outcome = self._attempt_with_retries()
            seconds += outcome.seconds
        if outcome.note:
            self.notes.append(outcome.note)
        result, shown = self._judge(outcome, is_excused=excuse is not None)
        result.seconds = round(seconds, 5)
        result.shard = self._attempts.result.index
        result.earlier = tuple(self._earlier)
        if result.verdict not in (Verdict.PASS, Verdict.UNSUPPORTED):
            conditions = self._attempts.conditions
            result.reproducer = self._attempts.reproducer(self._case, conditions, shown.subcase)
            result.host = self._attempts.result.host
        return result, shown.native

    def _conditions_for_the_rest(self, excused_failure: Outcome) -> Conditions | None:
        """Return conditions under which the case skips the subcase or the device that has failed.

        An excuse for one of those must not hide the others. Return None if there are no others.
        """
        conditions = self._conditions
        if self._attempts.guard.hang:
            return None
        if excused_failure.subcase and not conditions.spec.subcase:
            return replace(
                conditions, resume_after=(*conditions.resume_after, excused_failure.subcase)
            )
        new = set(excused_failure.devices) - set(conditions.without_devices)
        without = (*conditions.without_devices, *new)
        if new and len(without) < len(self._attempts.target.devices):
            return replace(conditions, without_devices=without)
        return None

    def _excuse_for(self, outcome: Outcome) -> KnownFailure | Quarantine | None:
        if not outcome.verdict.failed:
            return None
        return self._excuses.covering(replace(outcome, output=describe(outcome)))

    def _attempt_with_retries(self) -> Outcome:
        """Run the case, and run it again for as long as it fails and has retries left."""
        in_company = self._attempts.has_company
        outcome = self._attempts.attempt(self._case, self._conditions)
        in_company = in_company and not (outcome.ran_alone or self._attempts.guard.hang)
        if in_company and outcome.verdict.failed and self._case.test.traits.confirms_alone:
            outcome = self._confirm_alone(outcome)
            in_company = False
        by_own_tool = len(outcome.earlier)  # the suite's own reruns do not use up our retries
        self._earlier += outcome.earlier
        while len(self._earlier) - by_own_tool < self._allowed_retries(outcome):
            failed = Attempt(outcome.verdict, outcome.seconds, describe(outcome), message(outcome))
            self._earlier.append(failed)
            outcome = self._attempts.attempt_afresh(self._case, self._conditions)
            by_own_tool += len(outcome.earlier)
            self._earlier += outcome.earlier
            if outcome.verdict is Verdict.PASS and in_company:
                outcome.output += PASSED_ALONE
                self._suggest_bisect()
        return outcome

    def _confirm_alone(self, in_company: Outcome) -> Outcome:
        """Run a failed case again in a fresh process, and return that outcome, which is final.

        `in_company` is the case's failure in a process or a build that it shared with other cases.
        """
        alone = self._attempts.attempt_afresh(self._case, self._conditions)
        if alone.verdict.green:
            if not alone.note:
                self.notes.append(f"{self._case.id} failed in a shared process, and not alone")
                self._suggest_bisect()
            if alone.verdict is Verdict.PASS:
                alone.output += f"{PASSED_ALONE} Beside them:\n{in_company.output}"
        return alone

    def _suggest_bisect(self) -> None:
        command = self._attempts.reproducer(self._case, self._conditions, None)
        command = command.replace("sycl-e2e run -v", "sycl-e2e bisect --order", 1)
        self.notes.append(f"to find the case that made {self._case.id} fail, run: {command}")

    def _allowed_retries(self, outcome: Outcome) -> int:
        if outcome.verdict not in (Verdict.FAIL, Verdict.TIMEOUT) or self._attempts.guard.hang:
            return 0
        if isinstance(self._excuse_for(outcome), KnownFailure):
            return 0
        if self._listed and self._listed is listed_as(outcome.verdict, outcome.reason):
            return 0
        if outcome.retries is not None:
            return outcome.retries
        return self._conditions.retries

    def _judge(self, last: Outcome, *, is_excused: bool) -> tuple[CaseResult, Outcome]:
        """Decide the case's verdict from its `last` attempt and the earlier ones.

        `is_excused` says that a known failure or a quarantine entry covers the last attempt. Return
        the result, and the attempt whose output the result shows.
        """
        result = result_of(self._case, self._attempts.target.id, last)
        if not (is_excused or last.verdict.green):
            return result, last
        if last.verdict in (Verdict.PASS, Verdict.FLAKYPASS):
            used = [excuse for excuse, _ in self._excused]
            if cured := self._excuses.cured(used, self._conditions.spec):
                result.verdict = Verdict.XPASS
                result.message = printable(f"{_CURED}: {cured.reason}")
                result.output = f"{result.message}\n{result.output}"
                return result, last
        if self._excused:
            return self._excused_result(), self._excused[0][1]
        if self._earlier and last.verdict is Verdict.UNSUPPORTED:
            result.verdict = self._earlier[-1].verdict  # a skip has not shown that the case works
        elif self._earlier and last.verdict in (Verdict.PASS, Verdict.FLAKYPASS):
            result.verdict = Verdict.FLAKYPASS
            result.message = self._earlier[-1].message or headline(self._earlier[-1].output)
        return result, last

    def _excused_result(self) -> CaseResult:
        excuse, first = self._excused[0]
        result = result_of(self._case, self._attempts.target.id, first)
        result.verdict, why = excused(excuse)
        result.message = message(first)
        result.excuse = printable(why)
        result.output = f"{result.excuse}\n{result.output}"
        if later := len(self._excused) - 1:
            part = "later subcase" if first.subcase else "other device"
            result.output += f"\nalso excused:  {counted(later, part)}"
        return result


def result_of(case: Case, device: str, outcome: Outcome) -> CaseResult:
    """Return one outcome in the form that a record stores."""
    result = CaseResult(case.id, case.test.name, outcome.verdict, round(outcome.seconds, 5), device)
    result.output = describe(outcome)
    result.reason = outcome.reason
    result.crashed = outcome.spoils_worker
    result.compile_seconds = round(outcome.compile_seconds, 5)
    result.properties = outcome.properties
    result.spared_build_seconds = outcome.spared_build_seconds
    if outcome.verdict is not Verdict.PASS:
        result.message = message(outcome)
    return result


def message(outcome: Outcome) -> str:
    """Return the one line that says what went wrong in an attempt, or why it was skipped."""
    if outcome.verdict is Verdict.TIMEOUT:  # what a case had printed by then is chance
        return ""
    if outcome.verdict is Verdict.UNSUPPORTED:
        return printable(outcome.message or outcome.output.strip().rpartition("\n")[2])
    return printable(outcome.message or headline(outcome.output))


def describe(outcome: Outcome) -> str:
    """Return an outcome's output for a reader, with its subcase and its file of evidence."""
    text = outcome.output
    if outcome.subcase:
        text = f"subcase:       {outcome.subcase}\n{text}"
    if outcome.evidence_error:
        text = f"{text.rstrip()}\nevidence:      not saved: {outcome.evidence_error}"
    elif outcome.evidence:
        text = f"{text.rstrip()}\nevidence:      sycl-e2e replay {outcome.evidence}"
    return printable(shortened(text))
