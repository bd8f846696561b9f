"""Hands xdist's workers whole shards, longest first."""

import os
from collections import deque
from pathlib import Path
from typing import Any

import msgspec
import pytest
from xdist.scheduler import LoadScheduling

from sycl_e2e.engine.preparation import known_costs, plan_works
from sycl_e2e.listing.project import Project, locate
from sycl_e2e.model.config import Config
from sycl_e2e.pytest_plugin.record import Announcement, Timings
from sycl_e2e.scheduling.estimate import estimate
from sycl_e2e.scheduling.planner import Plan, Shard


def take_over(config: pytest.Config, message: bytes, channels: dict[Any, Any]) -> None:
    """Called once it is known that there are cases, so that other runs keep xdist's scheduler."""
    announcement = msgspec.json.decode(message, type=Announcement)
    timings = Timings.install(config, announcement)
    session: Any = config.pluginmanager.getplugin("dsession")
    if timings and announcement.cases and type(session.sched) is LoadScheduling:
        # Only the controller plans: remote workers' histories would disagree.
        suite = announcement.record.suite
        project = locate([Path(suite)]) if os.path.isdir(suite) else Project(Path(), Config(), [])
        works = estimate(announcement.cases.values(), known_costs(project), project.config)
        plan = plan_works(project, works, session.sched.numnodes)
        timings.record.predicted_seconds = plan.seconds
        nodeids = {case.id: nodeid for nodeid, case in announcement.cases.items()}
        session.sched = ShardScheduling(session.sched, plan, nodeids, channels)


class ShardScheduling(LoadScheduling):  # type: ignore[misc]
    """Shards first; ordinary tests are then left to xdist's own rules."""

    collection: Any
    maxschedchunk: int | None

    def __init__(
        self, base: Any, plan: Plan, nodeids: dict[str, str], channels: dict[Any, Any]
    ) -> None:
        self.__dict__.update(vars(base))
        self._shards, self._nodeids, self._channels = deque(plan.shards), nodeids, channels
        self._indices: dict[str, int] = {}
        self._shard_of: dict[int, Shard] = {}

    @property
    def tests_finished(self) -> bool:
        return not self._shards and bool(super().tests_finished)

    @property
    def has_pending(self) -> bool:
        return bool(self._shards or super().has_pending)

    def schedule(self) -> None:
        if self.collection is None:
            if not self._check_nodes_have_same_collection():
                self._shards.clear()
                return
            self.collection = next(iter(self.node2collection.values()))
            positions = {nodeid: index for index, nodeid in enumerate(self.collection)}
            self._indices = {case: positions[nodeid] for case, nodeid in self._nodeids.items()}
            self.pending[:] = sorted(set(range(len(self.collection))) - set(self._indices.values()))
            self.maxschedchunk = self.maxschedchunk or len(self.collection)
            for node in self.nodes[: len(self._shards)]:
                self._send(node, self._shards.popleft())
        for node in sorted(self.nodes, key=self._seconds_left):
            self.check_schedule(node)

    def check_schedule(self, node: Any, duration: float = 0) -> None:
        if node.shutting_down or node not in self.node2collection:
            return
        # A worker starts an item only once it holds the next, so the next shard must be promised
        # early. One that is about to begin something long is promised the shortest.
        while self._shards and len(self.node2pending[node]) < 2:
            others = [self._seconds_left(n) for n in self.nodes if n is not node]
            free_next = self._seconds_left(node) <= min(others, default=float("inf")) + 0.5
            self._send(node, self._shards.popleft() if free_next else self._shards.pop())
        if not self._shards:
            super().check_schedule(node, duration)

    def remove_node(self, node: Any) -> str | None:
        """Blame the item in flight, and queue the rest of each shard again as a shard."""
        pending = self.node2pending[node]
        lost = set(pending[1:]) & self._shard_of.keys()
        for shard in {id(self._shard_of[i]): self._shard_of[i] for i in lost}.values():
            cases = [case for case in shard.cases if self._indices[case.id] in lost]
            self._shards.appendleft(msgspec.structs.replace(shard, cases=cases))
        pending[1:] = [index for index in pending[1:] if index not in lost]
        crashed: str | None = super().remove_node(node)
        return crashed

    def _seconds_left(self, node: Any) -> float:
        shards = (self._shard_of[i] for i in self.node2pending[node] if i in self._shard_of)
        return sum(shard.seconds / len(shard.cases) for shard in shards)

    def _send(self, node: Any, shard: Shard) -> None:
        indices = [self._indices[case.id] for case in shard.cases]
        self._shard_of.update(dict.fromkeys(indices, shard))
        self.node2pending[node] += indices
        self._channels[node].send(msgspec.json.encode(shard))
        node.send_runtest_some(indices)
