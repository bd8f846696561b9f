"""Batches that no worker has yet."""

import math
import operator

from sycl_e2e.scheduling.batches import Batch, Cost, Pace


class Waiting:
    """Batches that have the same places and the same pace, the longest last."""

    def __init__(self, batches: list[Batch], pace: Pace) -> None:
        batches.sort(key=lambda batch: (-sum(batch.cost), batch.work.test.name))
        self.batches, self._pace = batches[::-1], pace
        self._cost = Cost(*map(sum, zip(*(batch.cost for batch in batches), strict=True)))

    @property
    def seconds(self) -> float:
        return self._pace.seconds(self._cost)

    def urgency(self, unknown: float) -> tuple[bool, bool, float]:
        """A test that was never measured may be long, and counts as `unknown` seconds at least."""
        batch = self.batches[-1]
        # The rest of a test waits while its first piece shows how far off the estimate is.
        begun = len(batch.positions) < len(batch.work.cases)
        learning = begun and not (batch.work.trusted or batch.pace.tried)
        seconds = batch.seconds if batch.work.measured else max(batch.seconds, unknown)
        return batch.work.alone, not learning, seconds

    def has_within(self, longest: float, unknown: float) -> bool:
        """Whether some batch can be cut to this length."""
        if longest == math.inf:
            return True
        shortest = self.batches[0]
        return max(shortest.shortest_cut, 0 if shortest.work.measured else unknown) <= longest

    def pop(self, longest: float = math.inf) -> Batch:
        """The longest that can be cut to this length, or else the shortest."""
        index = len(self.batches) - 1
        while index and longest < math.inf and self.batches[index].shortest_cut > longest:
            index -= 1
        batch = self.batches.pop(index)
        self._cost = Cost(*map(operator.sub, self._cost, batch.cost))
        return batch
