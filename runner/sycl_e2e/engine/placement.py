"""Opens a shard's device in a worker, and tells a lost device from a failing case."""

import contextlib

from sycl_e2e.engine.sessions import Sessions
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import DeviceLostError, UsageError
from sycl_e2e.model.cases import CaseProcess, Target, Test
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.model.spec import Conditions


class Placement:
    """The target that a shard was planned for."""

    def __init__(self, planned: Target) -> None:
        self.target = planned
        self.device = planned.id  # empty if the test chooses its own devices

    def open(self, worker: Worker, test: Test, conditions: Conditions) -> None:
        """Start the test's runtime in the worker. Raise `DeviceLostError` if the target is gone."""
        try:
            targets = {target.id: target for target in worker.start(test, conditions)}
        except UsageError as error:
            if self.device:
                raise DeviceLostError(error) from None
            raise
        if self.device not in targets:
            raise DeviceLostError("it is no longer listed")
        self.target = targets[self.device]  # as this worker sees it, maybe from another machine

    def check_after(
        self, outcome: Outcome, sessions: Sessions, test: Test, conditions: Conditions
    ) -> None:
        """Check that a device of `--pool` still works, if `outcome` is a failure on that device.

        Open the device in a new process, and raise `DeviceLostError` if that fails.
        """
        if not (conditions.spec.pool and self.device and outcome.verdict.failed):
            return
        if test.traits.process is CaseProcess.WORKER and not outcome.spoils_worker:
            return  # the device has just answered
        if test.traits.process is CaseProcess.SHARED or test.traits.whole:  # the batch must go on
            with contextlib.closing(Worker(sessions.worker.connect)) as spare:
                self.open(spare, test, conditions)
        else:
            sessions.replace_process(conditions)
            self.open(sessions.worker, test, conditions)
