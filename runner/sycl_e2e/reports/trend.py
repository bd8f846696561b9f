"""The time that each recent run spent on the cases that the runs share."""

from collections.abc import Sequence
from typing import NamedTuple

from sycl_e2e.reports.times import Times
from sycl_e2e.results.record import Record

RUNS_IN_TREND = 12


class TrendPoint(NamedTuple):
    """The seconds that one run spent on the trend's cases."""

    record: Record
    compile: float
    run: float
    untimed: int  # the trend's cases that did not pass in this run, and so add no seconds

    @property
    def seconds(self) -> float:
        return self.compile + self.run


def trend(now: Times, runs: Sequence[Times]) -> tuple[list[TrendPoint], int]:
    """Return a point for each of the newest runs, red or green, and the number of shared cases.

    The shared cases passed in all runs, but for a run that would take away half of them.
    """
    shown = [now, *runs[: RUNS_IN_TREND - 1]]
    in_every_run = set(now.results).intersection(*(run.results for run in shown))
    greenest_first = sorted(shown, key=lambda run: -len(run.cases.keys() & in_every_run))
    shared = greenest_first[0].cases.keys() & in_every_run
    for run in greenest_first[1:]:
        still_shared = shared & run.cases.keys()
        if len(still_shared) > len(shared) / 2:
            shared = still_shared
    if not shared:
        return [], 0
    points = []
    for run in shown:
        times = [run.cases[name] for name in shared if name in run.cases]
        compiling, running = sum(one.compile for one in times), sum(one.run for one in times)
        points.append(TrendPoint(run.record, compiling, running, len(shared) - len(times)))
    return sorted(points, key=lambda point: -point.record.started), len(shared)
