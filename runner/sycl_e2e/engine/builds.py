"""Builds batches, and finds out which cases are at fault when a build fails."""

import math
import time

from msgspec.structs import replace

from sycl_e2e.engine.placement import Placement
from sycl_e2e.engine.server import Server
from sycl_e2e.engine.sessions import Sessions
from sycl_e2e.engine.shard_times import ShardTimes
from sycl_e2e.engine.worker import Worker, outcome_of_loss
from sycl_e2e.errors import DeviceLostError, HostLostError
from sycl_e2e.model.cases import Case, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.forked import ChildLostError
from sycl_e2e.scheduling.estimate import by_test
from sycl_e2e.text import gist, headline

_SAMPLES = 6  # cases that are built alone, to see whether all of a large batch fails in one way
_SMALLEST_SAMPLED_BATCH = 3


class Builder:
    """Builds for one shard."""

    def __init__(self, placement: Placement, times: ShardTimes, partly_broken: set[str]) -> None:
        self._placement = placement
        self._times = times
        self._partly_broken = partly_broken  # the tests of which only some cases build
        self.untried: set[CaseId] = set()  # cases that were left out of a hopeless search
        self.cache_crashed = False
        self._printed = ""  # by the latest build, if that succeeded

    def build(
        self, sessions: Sessions, test: Test, cases: list[Case], conditions: Conditions
    ) -> Outcome | None:
        """Compile some cases of a test in the worker that `sessions` belongs to.

        Return the outcome of a failed build, or None if the build succeeded.
        """
        if not test.traits.compile_guess:
            return None
        conditions = self.usable(conditions)
        self._placement.open(sessions.worker, test, conditions)
        outcome = _request_build(sessions.worker, test, cases, self._placement.device, conditions)
        self._times.add_build(test, cases, outcome)
        if outcome.spoils_worker and conditions.spec.toolchain.jit_cache:
            # The cache itself may be at fault: DPC++ 2026.2's crashes on bfloat16 kernels.
            self.cache_crashed = True
            return self.build(sessions, test, cases, conditions)
        if not outcome.reason:
            self._printed = outcome.output
            return None
        return outcome

    def add_what_was_printed(self, outcome: Outcome) -> None:
        """Show what the latest build printed, in the outcome of the first case that uses it."""
        if not self._printed.strip() or outcome.verdict is Verdict.UNSUPPORTED:
            return
        if outcome.verdict is not Verdict.PASS:
            outcome.message = outcome.message or headline(outcome.output)
        outcome.output = f"{outcome.output}\nthe build printed:\n{self._printed}".strip("\n")
        self._printed = ""

    def usable(self, conditions: Conditions) -> Conditions:
        """Return the conditions, but with no JIT cache if a build has crashed with the cache on."""
        if not self.cache_crashed:
            return conditions
        return conditions.with_spec(toolchain=replace(conditions.spec.toolchain, jit_cache=None))

    def is_worth_halving(
        self, sessions: Sessions, batch: list[Case], failure: Outcome, conditions: Conditions
    ) -> bool:
        """Return whether some cases of a batch that failed to build may build without the rest.

        `failure` is the outcome of that build. To find out, this may build a few cases alone.
        """
        test = batch[0].test
        if len(batch) == 1 or failure.reason is not Reason.BUILD_ERROR:
            return False
        if len(batch) < _SMALLEST_SAMPLED_BATCH or test.name in self._partly_broken:
            return True
        tests = [test]
        if test.source:  # one test's fault must not fail the other tests that share the build
            tests = [cases[0].test for cases in by_test(batch)]
        if all(self.build(sessions, one, [], conditions) for one in tests):
            return False  # the file itself is broken
        if len(batch) > 2 * _SAMPLES:
            samples = _samples(batch)
            alone = (self.build(sessions, test, [case], conditions) for case in samples)
            if all(other and gist(other.output) == gist(failure.output) for other in alone):
                self.untried = {case.id for case in batch} - {case.id for case in samples}
                return False
        if len(tests) == 1:
            self._partly_broken.add(test.name)
        return True


def _samples(batch: list[Case]) -> list[Case]:
    """Return a few cases from all parts of a batch, and at least one of each test of a source."""
    samples = batch[:: math.ceil(len(batch) / _SAMPLES)]
    sampled_tests = {case.test.name for case in samples}
    for first, *_ in by_test(batch):
        if first.test.source and first.test.name not in sampled_tests:
            samples.append(first)
    return samples


def _request_build(
    worker: Worker, test: Test, cases: list[Case], device: str, conditions: Conditions
) -> Outcome:
    """Ask the worker for one build, and return PASS, a build error, or the device's loss."""
    ids = [case.id for case in cases]
    began = time.perf_counter()
    limit = _time_limit(test, len(cases), conditions)
    try:
        (refusal, seconds), printed = worker.ask(
            limit, Server.build, test.name, ids, device, conditions
        )
    except ChildLostError as error:
        failure = outcome_of_loss(error, began)  # this may not happen again, so it may be retried
    except HostLostError as error:
        error.in_flight = ids
        raise
    else:
        if refusal is None:
            worker.state.built = set(ids) or worker.state.built
            return Outcome(Verdict.PASS, output=printed, seconds=seconds)
        if isinstance(refusal, DeviceLostError):
            text = f"{printed}the device was lost during a build: {refusal}"
            worker.close()
            return Outcome(Verdict.FAIL, Reason.CRASH, text, seconds=seconds, spoils_worker=True)
        failure = Outcome(Verdict.FAIL, output=f"{printed}{refusal}", seconds=seconds, retries=0)
    failure.reason = Reason.BUILD_ERROR
    failure.subcase = None
    failure.message = headline(failure.output)
    failure.output = f"compilation failed:\n{failure.output}"
    return failure


def _time_limit(test: Test, case_count: int, conditions: Conditions) -> float:
    """Return the seconds that a build of `case_count` cases may take, or 0 for no limit.

    The limit can exceed --timeout, which is meant for one case and not for a whole build.
    """
    for_one_case = conditions.timeout_or(test.traits.timeout)
    if not for_one_case:
        return 0
    if test.traits.build_timeout:
        return max(for_one_case, test.traits.build_timeout)
    return for_one_case * max(case_count, 1)
