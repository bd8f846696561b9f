"""Takes a case from its first attempt to its final result: retries, excuses and a reproducer."""

from msgspec.structs import replace

from sycl_e2e.engine.shard import ShardRun
from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import Config
from sycl_e2e.model.outcomes import Outcome, Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.results.excuses import judge, known_failures
from sycl_e2e.results.record import Attempt, CaseResult
from sycl_e2e.text import printable, shortened

_PASSED_ALONE = "It failed beside other cases and passed alone, in a fresh process."


def run_case(run: ShardRun, case: Case, config: Config, *, batched: bool) -> CaseResult:
    settings, devices = run.settings, run.target.devices
    if known_failures(config, case.id, devices):
        settings = replace(settings, evidence=False, retries=0)
    in_company = case.test.traits.in_worker and (batched or run.worker.cases_run > 0)
    outcome = run.attempt(case, settings)
    earlier: list[Attempt] = []
    while len(earlier) < _retries(case, outcome, settings):
        earlier.append(Attempt(outcome.verdict, outcome.seconds, describe(outcome)))
        outcome = run.attempt_afresh(case, settings)
    if earlier and outcome.verdict is Verdict.PASS:
        outcome.verdict = Verdict.FLAKYPASS
        outcome.output += _PASSED_ALONE if in_company else ""
    outcome.output = describe(outcome)
    verdict, output = judge(config, case.id, devices, outcome)
    clean = verdict in (Verdict.PASS, Verdict.UNSUPPORTED)
    command = "" if clean else run.worker.reproducer(case, run.target, settings, outcome.subcase)
    return CaseResult(
        case.id,
        case.test.name,
        verdict,
        round(outcome.seconds, 5),
        run.target.id,
        run.result.index,
        printable(output),
        printable(command),
        outcome.reason,
        outcome.spoils_worker,
        tuple(earlier),
    )


def describe(outcome: Outcome) -> str:
    subcase = f"subcase:       {outcome.subcase}\n" if outcome.subcase else ""
    return printable(shortened(subcase + outcome.output))


def _retries(case: Case, outcome: Outcome, settings: Settings) -> int:
    hung_kernel = outcome.verdict is Verdict.TIMEOUT and case.test.traits.in_worker
    if outcome.verdict is not Verdict.FAIL and not hung_kernel:  # lit retries no timeout
        return 0
    return settings.retries if outcome.retries is None else outcome.retries
