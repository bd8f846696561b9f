"""Decides which case a stress run repeats next, and counts the failures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.results.record import CaseResult


@dataclass(frozen=True)
class Repeats:
    """How long to go on."""

    count: int | None = None  # runs of each case
    duration: float | None = None  # seconds for all cases together
    until_fail: bool = False
    same_inputs: bool = False


class Finding(CaseResult):
    """One failure among generated kernels."""

    has_evidence: bool = False


@dataclass
class Tally:
    """How one case has fared on one device."""

    case: Case
    device: str
    unsupported: str | None = None  # why
    started: int = 0
    lost: int = 0  # of those, with their host
    runs: int = 0
    failures: int = 0
    first_failure: Outcome | None = None
    findings: list[Finding] = field(default_factory=list)
    deadline: float = math.inf

    def is_open(self, repeats: Repeats, now: float) -> bool:
        wanted = self.started - self.lost < (repeats.count or math.inf) and now <= self.deadline
        return wanted and self.unsupported is None


def next_run(batch: Sequence[Tally], repeats: Repeats, cases: int, now: float) -> Tally | None:
    """Claims a run of the built case that has had the fewest. There are `cases` in all."""
    for tally in batch:
        if repeats.duration and tally.runs and tally.deadline == math.inf:
            tally.deadline = now + repeats.duration * len(batch) / cases
    wanted = (tally for tally in batch if tally.is_open(repeats, now))
    if chosen := min(wanted, key=lambda tally: tally.started, default=None):
        chosen.started += 1
    return chosen
