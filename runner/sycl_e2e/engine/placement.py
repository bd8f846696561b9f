"""Opens a shard's device in a worker."""

from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import DeviceLostError, UsageError
from sycl_e2e.model.cases import Target, Test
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
