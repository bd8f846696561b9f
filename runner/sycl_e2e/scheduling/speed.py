"""How much slower one node is than the others."""

from collections import deque
from collections.abc import Iterable
from statistics import median, median_low

_SAMPLES = 64
_TELLING_SECONDS = 0.02  # a shorter step measures the way to the worker
_NOISE = 1.2


class Speed:
    """Medians are used, so that one test with a wrong cost does not make its node look slow."""

    def __init__(self) -> None:
        self._ratios: deque[float] = deque(maxlen=_SAMPLES)
        self.typical: float | None = None  # seconds taken over seconds predicted
        self.slowness = 1.0

    def add(self, predicted: float, taken: float) -> None:
        if min(predicted, taken) >= _TELLING_SECONDS:
            self._ratios.append(taken / predicted)
            self.typical = median(self._ratios)

    def lags(self, other: "Speed") -> bool:
        return self.slowness > other.slowness * _NOISE


def compare(speeds: Iterable[Speed]) -> None:
    """Sets each one's slowness against the middle one."""
    timed = {speed: speed.typical for speed in speeds if speed.typical}
    usual = median_low(timed.values()) if timed else 1.0
    for speed, typical in timed.items():
        speed.slowness = typical / usual
