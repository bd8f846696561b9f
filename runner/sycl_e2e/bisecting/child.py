"""The process of one step. It reads a `Request` from its input, and writes an `Observation`."""

import pickle
import sys
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e import text
from sycl_e2e.bisecting.steps import Observation, Request
from sycl_e2e.engine.attempts import Attempts
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.engine.verdicts import result_of
from sycl_e2e.engine.workload import Workload
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import select
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Outcome, Verdict
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process import keeper
from sycl_e2e.process.own import use_one_blas_thread
from sycl_e2e.process.stopping import StopReason
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.own_order import in_given_order

_BYTES_OF_OUTPUT = 2**24  # room for an optimiser's whole list of passes


def _repeat(coordinator: Coordinator, cases: list[Case], request: Request) -> Observation:
    (tally,) = coordinator.stress(cases, request.repeats)
    failures = [result_of(tally.case, tally.device, outcome) for outcome in tally.kept_failures]
    obstacle = "" if tally.runs else tally.unsupported or "the case did not run"
    return Observation(tally.runs, failures, obstacle, tally.devices)


class _Sequence:
    """The `Job` that runs cases in order in one worker, and keeps the result of the last."""

    def __init__(self, cases: list[Case]) -> None:
        self._cases = cases
        self._works: list[Work] = []
        self.observation = Observation(obstacle="the case did not run")

    def for_workload(self, workload: Workload) -> "_Sequence":
        self._works = in_given_order(workload.works, self._cases)
        return self

    def works(self, workers: int, *, first: bool) -> Sequence[Work]:
        return self._works

    def run_shard(self, attempts: Attempts) -> None:
        for _ in attempts.batches():
            while case := attempts.thread.next_case():
                outcome = attempts.attempt(case, attempts.conditions)
                if case is self._cases[-1]:
                    self._keep(attempts, case, outcome)

    def blame(self, attempts: Attempts, case: Case, outcome: Outcome) -> None:
        raise UsageError(outcome.output)

    def _keep(self, attempts: Attempts, case: Case, outcome: Outcome) -> None:
        if outcome.verdict is Verdict.UNSUPPORTED:
            self.observation = Observation(obstacle=outcome.output)
            return
        self.observation = Observation(runs=1, devices=attempts.target.devices)
        if not outcome.verdict.green:
            self.observation.failures = [result_of(case, attempts.target.id, outcome)]
            self.observation.command = attempts.reproducer_of_sequence(self._cases)


def _carry_out(request: Request) -> Observation:
    if request.lists_devices:
        from sycl_e2e.queues.opening import list_devices

        return Observation(devices=tuple(list_devices(Conditions(spec=request.spec))))
    catalog, cases = select(request.selection, request.spec)
    coordinator = Coordinator(catalog)
    if request.sequence:
        by_id = {str(case.id): case for case in cases}
        cases = [by_id[case_id] for case_id in request.sequence]
        sequence = _Sequence(cases)
        coordinator.run_job(cases, sequence.for_workload)
        observation = sequence.observation
    else:
        observation = _repeat(coordinator, cases, request)
    observation.was_interrupted = coordinator.stop.reason is StopReason.INTERRUPTED
    return observation


def main(reply: Path) -> None:
    keeper.end_with_parent()
    use_one_blas_thread()
    text.OUTPUT_LIMIT = _BYTES_OF_OUTPUT
    try:
        observation = _carry_out(pickle.load(sys.stdin.buffer))
    except UsageError as error:
        observation = Observation(obstacle=str(error).partition("\n")[0])
    except KeyboardInterrupt:
        observation = Observation(was_interrupted=True)
    reply.write_bytes(pickle.dumps(observation))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
