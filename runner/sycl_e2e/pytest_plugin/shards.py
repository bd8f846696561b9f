"""Runs cases in the order that pytest asks for them, still compiling once for each shard."""

import itertools
import time
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from sycl_e2e.engine.preparation import begin_shard
from sycl_e2e.engine.supervisor import ShardRun
from sycl_e2e.engine.worker import Worker
from sycl_e2e.model.cases import DPCTL, Case
from sycl_e2e.pytest_plugin.record import Progress
from sycl_e2e.results.record import ShardResult
from sycl_e2e.scheduling.cutting import MAX_KERNEL_CASES
from sycl_e2e.scheduling.planner import Shard


class OnDemand:
    def __init__(self, worker: Worker, cases: Iterable[Case], selector: str) -> None:
        self.worker, self._selector = worker, selector
        self._cases = {case.id: case for case in cases}
        self._planned: dict[str, Shard] = {}  # by case
        self._run: ShardRun | None = None
        self._left: dict[str, Case] = {}  # of the shard that is running

    def receive(self, message: bytes) -> None:
        """A shard from the xdist controller, which sends it ahead of its items."""
        shard = msgspec.json.decode(message, type=Shard)
        self._planned.update({case.id: shard for case in shard.cases})

    def run(self, case: Case, following: Case | None) -> Progress:
        """A shard ends when the next case is not of it: other workers may have taken its rest."""
        abandoned = None if case.id in self._left else self._finish()
        run = self._run = self._run or self._begin(case)
        result = run.run(self._left.pop(case.id))
        goes_on = following is not None and following.id in self._left
        return Progress(result, run.devices, abandoned, None if goes_on else self._finish())

    def _begin(self, case: Case) -> ShardRun:
        shard = self._planned.get(case.id) or self._improvised(case)
        device = ""
        if case.test.runtime == DPCTL:
            device = self.worker.start(replace(case, device=self._selector))[0].id
        # This machine's own cases, since a remote controller's have other paths.
        self._left = {c.id: replace(self._cases[c.id], device=device) for c in shard.cases}
        shard = replace(shard, cases=list(self._left.values()))
        return begin_shard(self.worker, shard, 0, 0, time.time())

    def _finish(self) -> ShardResult | None:
        run, self._run, self._left = self._run, None, {}
        return run.finish() if run else None

    def _improvised(self, case: Case) -> Shard:
        """With no plan, as without xdist: this case and those of its test that come next."""
        following = itertools.dropwhile(lambda other: other is not case, self._cases.values())
        same = itertools.takewhile(lambda other: other.test == case.test, following)
        return Shard(case.test.name, list(itertools.islice(same, MAX_KERNEL_CASES)), 0.0)
