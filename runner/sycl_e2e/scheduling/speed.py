"""Measures how much slower one node is than the others."""

from collections import deque
from collections.abc import Iterable
from statistics import median, median_low

_SAMPLES = 64  # how many of the newest builds and cases are used
_SHORTEST_USEFUL_SECONDS = 0.02  # a shorter time mostly measures the connection to the worker
_CLEARLY_SLOWER = 1.2  # a smaller factor between two nodes may be noise


class Speed:
    """How long one node takes for builds and cases, compared with predictions and other nodes.

    This is a median, so that one test with a wrong cost does not make its node look slow.
    """

    def __init__(self) -> None:
        self._ratios: deque[float] = deque(maxlen=_SAMPLES)
        self.typical: float | None = None  # seconds taken / seconds predicted, once measured
        self.slowness = 1.0  # 2.0 means that the node needs twice as long as the median node

    def add(self, predicted: float, taken: float) -> None:
        """Record the predicted and real seconds of one build or case, unless either is tiny."""
        if min(predicted, taken) >= _SHORTEST_USEFUL_SECONDS:
            self._ratios.append(taken / predicted)
            self.typical = median(self._ratios)

    def lags(self, other: "Speed") -> bool:
        """Return whether this node is clearly slower than the other node."""
        return self.slowness > other.slowness * _CLEARLY_SLOWER


def update_slowness(speeds: Iterable[Speed]) -> None:
    """Set the `slowness` of each measured node, relative to the median node."""
    measured = {speed: speed.typical for speed in speeds if speed.typical}
    if not measured:
        return
    usual = median_low(measured.values())
    for speed, typical in measured.items():
        speed.slowness = typical / usual
