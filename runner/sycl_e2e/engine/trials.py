"""Runs the trials of `shrink`. Each trial is an attempt at one case, under a spec of its own."""

import dataclasses
import pickle
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.engine.attempts import Attempts
from sycl_e2e.engine.verdicts import result_of
from sycl_e2e.engine.workload import Workload
from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.spec import Conditions
from sycl_e2e.reports.causes import grouped
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.shrinking.search import TrialResult
from sycl_e2e.shrinking.trace import Trial

# A trial has hung if it takes this much longer than the first failure did.
_LEAST_TIMEOUT = 10
_SLOWDOWN = 20


class Trials:
    """Runs variants of one case, and tells whether each fails as the first failure did."""

    def __init__(self, attempts: Attempts, case: Case, reason: Reason, trace_file: Path) -> None:
        self._attempts = attempts
        self._case = case
        self._conditions = attempts.conditions
        self._reason = reason
        self._trace_file = trace_file
        self.device = attempts.target.devices[0]
        self.count = 0
        self.first: Outcome | None = None  # the first failure that had the reason sought
        self.last = Outcome(Verdict.PASS)

    def run(self, trial: Trial) -> TrialResult:
        """Run the failing case once more, with the changes in `trial`, such as simpler inputs.

        The result has a trace of the buffers and launches only if the same failure came again.
        """
        self._trace_file.unlink(missing_ok=True)
        may_die = self._reason is not Reason.WRONG_RESULT
        trial = dataclasses.replace(trial, journal=self._trace_file, may_die=may_die)
        self.last = outcome = self._attempt(trial)
        self.count += 1
        trace = None
        if outcome.reason is self._reason and self._trace_file.exists():
            if not self.first:
                self.first = outcome
                self._shorten_timeout(outcome.seconds)
            if self._have_one_cause(trial, self.first, outcome):
                trace = pickle.loads(self._trace_file.read_bytes())
        return TrialResult(trace, outcome.verdict is Verdict.PASS, outcome.subcase)

    def _attempt(self, trial: Trial) -> Outcome:
        outcome = self._attempts.attempt(self._case, self._conditions_of(trial))
        self._attempts.forget_build_failure()
        if outcome.reason is Reason.BUILD_ERROR and not self._trace_file.exists():
            # The worker still has to say what it could not build.
            unbuilt = dataclasses.replace(trial, unbuilt=True)
            self._attempts.run_unbuilt(self._case, self._conditions_of(unbuilt))
        return outcome

    def _conditions_of(self, trial: Trial) -> Conditions:
        spec = replace(self._conditions.spec, subcase=trial.subcase).with_option(trial)
        return replace(self._conditions, spec=spec)

    def _shorten_timeout(self, seconds_to_fail: float) -> None:
        usual = self._conditions.timeout_or(self._case.test.traits.timeout) or float("inf")
        timeout = min(usual, _LEAST_TIMEOUT + _SLOWDOWN * seconds_to_fail)
        self._conditions = self._conditions.with_spec(timeout=timeout)

    def _have_one_cause(self, trial: Trial, *outcomes: Outcome) -> bool:
        results = [result_of(self._case, "", outcome) for outcome in outcomes]
        if trial.replay:  # its check has no place in the test, so only the messages can agree
            results = [replace(result, output="") for result in results]
        return len(grouped((result.id, result) for result in results)) == 1


class TrialsJob:
    """The `Job` of `shrink`. It lends the one worker to a search, which runs trials there."""

    def __init__(self, workload: Workload, reason: Reason, search: Callable[[Trials], None]):
        for case, target, why in workload.unsupported:
            raise UsageError(f"{case.id} is UNSUPPORTED on {target.id}: {why}")
        self._works = workload.works
        self._reason = reason
        self._search = search

    def works(self, workers: int, *, first: bool) -> Sequence[Work]:
        return self._works

    def run_shard(self, attempts: Attempts) -> None:
        with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
            for (case,) in attempts.batches():
                self._search(Trials(attempts, case, self._reason, Path(folder, "trace")))

    def blame(self, attempts: Attempts, case: Case, outcome: Outcome) -> None:
        raise UsageError(outcome.output)
