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
    """A group of workers that see the same devices: on this machine, or in one Dask worker."""

    workers: int
    host: str = ""  # nodes on the same host share that host's limits
    # Returns the places in which this node can run a work.
    places: Callable[[Work], Sequence[Place]] = operator.attrgetter("places")


@dataclass
class Host:
    """The shards that are running on one machine, and how much of each limit they use."""

    running: dict[int, Backlog] = field(default_factory=dict)  # by worker
    in_use: Counter[str] = field(default_factory=Counter)  # by the name of the limit

    def admits(self, batch: Batch) -> bool:
        """Return whether the batch may start beside the shards that are running on this host.

        A test that must run alone never shares a host, and neither do two suspect batches.
        """
        if not self.running:
            return True
        # If a running shard must be alone, it is the only one, so one look is enough.
        some_running = next(iter(self.running.values()))
        if batch.work.alone or some_running.work.alone:
            return False
        if batch.suspect:
            # With only one suspect on a host, a second loss of a host shows which is to blame.
            return not any(other.suspect for other in self.running.values())
        return True

    def has_room(self, place: Place) -> bool:
        """Return whether the limits of a device's `place` let one more shard start on this host."""
        return all(self.in_use[name] < size for name, size in place.limits)


@dataclass(eq=False)
class NodeState:
    """What the scheduler knows about a node during a run."""

    node: Node
    host: Host
    speed: Speed = field(default_factory=Speed)
    lost_devices: set[str] = field(default_factory=set)
    busy: int = 0  # how many of its workers have a shard
    trial_start: float = math.inf  # when the scheduler began to measure its speed
    gone: bool = False

    def places(self, work: Work) -> list[Place]:
        """Return the places in which this node can run the work, except on lost devices."""
        places = self.node.places(work)
        return [place for place in places if place.target.id not in self.lost_devices]

    def free_places(self, batch: Batch) -> list[Place]:
        """Return the places on this node in which the batch could start now, within all limits."""
        if self.gone or not self.host.admits(batch):
            return []
        return [place for place in self.places(batch.work) if self.host.has_room(place)]
