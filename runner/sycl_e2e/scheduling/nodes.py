"""The machines of a run, as the scheduler sees them: their places, their limits and their speed."""

import math
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sycl_e2e.scheduling.backlog import Backlog
from sycl_e2e.scheduling.batches import Batch
from sycl_e2e.scheduling.estimate import Place, Work
from sycl_e2e.scheduling.speed import Speed


@dataclass(frozen=True)
class Node:
    """Workers that see the same devices: this machine's, or those of one Dask worker."""

    workers: int
    host: str = ""  # nodes with the same one share its limits
    places: Callable[[Work], Sequence[Place]] = operator.attrgetter("places")


@dataclass
class Host:
    """What runs on one machine."""

    running: dict[int, Backlog] = field(default_factory=dict)  # by worker
    in_use: Counter[str] = field(default_factory=Counter)  # by limit

    def admits(self, batch: Batch) -> bool:
        if not self.running:
            return True
        if batch.work.alone or next(iter(self.running.values())).work.alone:
            return False
        # With one suspect to a host, a second loss points at the right one.
        return not (batch.suspect and any(other.suspect for other in self.running.values()))


@dataclass(eq=False)
class NodeState:
    """What a run has found out about a node."""

    node: Node
    host: Host
    speed: Speed = field(default_factory=Speed)
    lost_devices: set[str] = field(default_factory=set)
    busy: int = 0  # workers
    since: float = math.inf  # when it first asked for work
    gone: bool = False

    def places(self, work: Work) -> list[Place]:
        return [p for p in self.node.places(work) if p.target.id not in self.lost_devices]

    def free_places(self, batch: Batch) -> list[Place]:
        """Where the batch could start now."""
        if self.gone or not self.host.admits(batch):
            return []
        in_use = self.host.in_use
        places = self.places(batch.work)
        return [p for p in places if all(in_use[name] < size for name, size in p.limits)]
