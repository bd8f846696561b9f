"""Decides which shard may start next. A state machine, with no threads or processes."""

from collections import Counter, deque
from collections.abc import Sequence

from sycl_e2e.scheduling.planner import Shard


class Dispatcher:
    """Hands out shards in plan order, passing over those whose group is full."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        self._shards = shards
        self.waiting = deque(range(len(shards)))
        self._running: set[int] = set()
        self._in_group: Counter[str] = Counter()
        self._exclusive = False

    def take(self) -> int | None:
        """The index of a shard to start now, if any may."""
        for index in () if self._exclusive else self.waiting:
            shard = self._shards[index]
            if shard.alone and self._running:
                break
            if all(self._in_group[group] < size for group, size in shard.limits):
                self.waiting.remove(index)
                self._running.add(index)
                self._in_group.update(group for group, _ in shard.limits)
                self._exclusive = shard.alone
                return index
        return None

    def release(self, index: int) -> None:
        self._running.remove(index)
        self._in_group.subtract(group for group, _ in self._shards[index].limits)
        self._exclusive = False
