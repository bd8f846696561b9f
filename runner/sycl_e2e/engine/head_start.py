"""Starts a run's workers while its tests are still being listed."""

import os
import pickle
import tempfile
from datetime import UTC, datetime

from msgspec.structs import replace

from sycl_e2e.engine import serving
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.spec import Conditions, RunSpec
from sycl_e2e.model.suite import Preparation
from sycl_e2e.process.forked import ForkedChild
from sycl_e2e.process.stopping import Stop


class HeadStart:
    """Holds what exists before a run's coordinator: the run's id, its `Stop` and early workers.

    A suite may call `begin` while it lists, if each worker has slow work of its own to do first.
    """

    def __init__(self, spec: RunSpec, partitions: int = 1) -> None:
        self.stop = Stop()
        self.run_id = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{os.urandom(3).hex()}"
        self._conditions = Conditions(spec=spec, run_id=self.run_id, partitions=partitions)
        self._children: list[ForkedChild] = []

    def begin(self, prepare: Preparation) -> None:
        """Start a process for each worker, and have that process call `prepare`."""
        if self._children or not serving.can_fork():
            return
        self._recipe = tempfile.NamedTemporaryFile(prefix="sycl-e2e-")  # noqa: SIM115
        for worker in range(self._conditions.spec.workers):
            conditions = replace(self._conditions, worker=worker)
            self._children.append(serving.fork_early_server(prepare, conditions, self.stop))

    def workers_for(self, catalog: Catalog) -> list[ForkedChild]:
        """Tell the early processes what was listed, and return them in the order of the workers."""
        if self._children:
            pickle.dump(catalog.recipe(), self._recipe)
            self._recipe.flush()
        for child in self._children:
            child.send(self._recipe.name)
        return list(self._children)

    def close(self) -> None:
        """Kill the early processes that are still running."""
        if self._children:
            self._recipe.close()
        while self._children:
            self._children.pop().close()
