"""Learns from earlier runs when more workers make a suite slower."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median
from typing import NamedTuple

_LEAST_RUNS_ON_ALL = 2  # the first may have been slow only because some cache was cold
_LEAST_GAIN = 0.1  # as a share of the time on all workers
_LEAST_GAIN_SECONDS = 1.0


class Timing(NamedTuple):
    """The wall-clock of a run on some number of workers."""

    workers: int
    seconds: float


def faster_with_fewer(timings: Iterable[Timing], most: int) -> int | None:
    """Return the number of workers below `most` that is usually fastest.

    Return None unless that number has clearly beaten every run on `most` workers.
    All the `timings` must be of the same work.
    """
    seconds_by_workers = defaultdict(list)
    for timing in timings:
        seconds_by_workers[timing.workers].append(timing.seconds)
    on_all = seconds_by_workers[most]
    fewer = [
        Timing(workers, median(seconds))
        for workers, seconds in seconds_by_workers.items()
        if workers < most
    ]
    if len(on_all) < _LEAST_RUNS_ON_ALL or not fewer:
        return None
    best = min(fewer, key=lambda timing: timing.seconds)
    gain = min(on_all) - best.seconds
    if gain < max(_LEAST_GAIN * min(on_all), _LEAST_GAIN_SECONDS):
        return None
    return best.workers
