"""Decides which case a stress run repeats next, and counts the failures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from sycl_e2e.model.cases import Case, Device
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.results.record import CaseResult


@dataclass(frozen=True)
class Repeats:
    """How a stress run repeats its cases, and when it stops."""

    count: int | None = None  # runs of each case
    duration: float | None = None  # seconds for all cases together
    until_fail: bool = False
    same_inputs: bool = False
    most_failures: int | None = None  # a case ends after this many, and its tally keeps them


class Finding(CaseResult):
    """One failure that a stress run found among generated kernels."""

    has_evidence: bool = False


@dataclass
class Tally:
    """The counts of runs and failures of one case on one device, in a stress run."""

    case: Case
    device: str
    unsupported: str | None = None  # the reason, if the device cannot run the case
    devices: tuple[Device, ...] = ()  # all that the case may use
    started: int = 0
    lost: int = 0  # runs that started, but gave no result because their host or device was lost
    runs: int = 0  # runs that ended
    failures: int = 0
    first_failure: Outcome | None = None
    kept_failures: list[Outcome] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    deadline: float = math.inf  # no run of this case starts after this time

    def needs_another_run(self, repeats: Repeats, now: float) -> bool:
        """Return whether the case should run again: it is supported, and has runs and time left."""
        if self.unsupported is not None:
            return False
        if repeats.count and self.started - self.lost >= repeats.count:
            return False
        if repeats.most_failures and self.failures >= repeats.most_failures:
            return False
        return now <= self.deadline


def next_run(batch: Sequence[Tally], repeats: Repeats, cases: int, now: float) -> Tally | None:
    """Choose the case of the batch to repeat next, count that run as started, and return its tally.

    Choose the case with the fewest runs, or return None if no case needs another run. `cases` is
    the number of cases in the whole stress run: each batch gets its share of `repeats.duration`.
    """
    for tally in batch:
        # A case's time starts after its first run, so that every case runs at least once.
        if repeats.duration and tally.runs and tally.deadline == math.inf:
            tally.deadline = now + repeats.duration * len(batch) / cases
    candidates = [tally for tally in batch if tally.needs_another_run(repeats, now)]
    if not candidates:
        return None
    chosen = min(candidates, key=lambda tally: tally.started)
    chosen.started += 1
    return chosen
