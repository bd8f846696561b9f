"""A queue of batches that no worker has yet."""

import math

from sycl_e2e.scheduling.batches import Batch
from sycl_e2e.scheduling.pace import Cost, Pace


class Waiting:
    """A queue of batches that have the same places and the same pace, with the longest last."""

    def __init__(self, batches: list[Batch], pace: Pace) -> None:
        longest_first = sorted(batches, key=_starting_order)
        self.batches = longest_first[::-1]
        self._pace = pace
        self._cost = Cost(
            sum(batch.cost.fixed for batch in longest_first),
            sum(batch.cost.build for batch in longest_first),
            sum(batch.cost.run for batch in longest_first),
        )

    @property
    def seconds(self) -> float:
        """Return the expected seconds of all the batches in the queue together."""
        return self._pace.seconds(self._cost)

    def urgency(self, unmeasured_seconds: float) -> tuple[bool, bool, float]:
        """Return a sort key for this queue. The queue with the largest key is served first.

        Tests that must run alone come first, and otherwise the longest batch. A test that was
        never measured may be long, so it counts as at least `unmeasured_seconds`.
        """
        batch = self.batches[-1]
        if batch.work.rank is not None:
            return True, True, -batch.work.rank
        # The rest of a test waits while its first piece shows how wrong the estimate is.
        awaits_first_piece = batch.is_partial and not (batch.work.trusted or batch.pace.tried)
        seconds = batch.seconds
        if not batch.work.measured:
            seconds = max(seconds, unmeasured_seconds)
        return batch.work.alone, not awaits_first_piece, seconds

    def has_within(self, most_seconds: float, unmeasured_seconds: float) -> bool:
        """Return whether the queue's shortest batch can be cut into pieces of `most_seconds`.

        A test that was never measured counts as at least `unmeasured_seconds`.
        """
        if most_seconds == math.inf:
            return True
        shortest = self.batches[0]
        seconds = shortest.shortest_cut
        if not shortest.work.measured:
            seconds = max(seconds, unmeasured_seconds)
        return seconds <= most_seconds

    def pop(self, most_seconds: float = math.inf) -> Batch:
        """Remove and return the longest batch that can be cut into pieces of `most_seconds`.

        If no batch can, remove and return the shortest batch.
        """
        index = len(self.batches) - 1
        if most_seconds < math.inf:
            while index > 0 and self.batches[index].shortest_cut > most_seconds:
                index -= 1
        batch = self.batches.pop(index)
        self._cost = Cost(
            self._cost.fixed - batch.cost.fixed,
            self._cost.build - batch.cost.build,
            self._cost.run - batch.cost.run,
        )
        return batch


def _starting_order(batch: Batch) -> tuple[int, float, str]:
    return batch.work.rank or 0, -sum(batch.cost), batch.work.test.name
