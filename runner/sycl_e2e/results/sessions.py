"""Accounts for every process: decides what the end of each session proves about its cases."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from sycl_e2e.model.cases import Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.model.session import SessionEnded
from sycl_e2e.results.record import Doubt


@dataclass(eq=False)
class SessionLog:
    """The cases that shared one session's process, and how that process ended."""

    test: Test  # the first one
    device: str
    sound: dict[CaseId, None] = field(default_factory=dict)  # those that did not fail, in order
    failed: dict[CaseId, None] = field(default_factory=dict)
    ended: SessionEnded | None = None  # None if the session is open, or was lost with its worker

    def add(self, case_id: CaseId, outcome: Outcome) -> None:
        # lit's --xfail turns a failure into an XFAIL, which still has its reason.
        if outcome.reason or outcome.verdict.failed:
            self.failed[case_id] = None
        else:
            self.sound[case_id] = None

    @property
    def has_cases(self) -> bool:
        return bool(self.sound or self.failed)

    @property
    def how(self) -> str:
        if self.ended:
            return self.ended.how
        return "the worker was lost"

    @property
    def unexplained(self) -> bool:
        """Return whether the process ended badly although none of its cases had failed."""
        return bool(self.ended and not self.ended.clean and not self.failed)

    @property
    def in_doubt(self) -> bool:
        """Return whether the process's passing cases are in doubt, as it did not end cleanly.

        This is false if the bad end has already made the run red, as no failed case explains it.
        """
        is_clean = self.ended and self.ended.clean
        return bool(self.sound) and not is_clean and not self.unexplained


@dataclass
class Doubts:
    """What is to be done about the sessions whose end may hide a failure."""

    to_run_again: set[tuple[CaseId, str]] = field(default_factory=set)  # each case with its device
    behind_failures: list[Doubt] = field(default_factory=list)


def sort_doubts(logs: Iterable[SessionLog], is_red: Callable[[CaseId, str], bool]) -> Doubts:
    """Find the cases that must run again because their process did not end cleanly.

    A failure that was excused or passed on a retry explains no exit code. If one of a process's
    failures is still red, the run is red anyway, and the doubt is only noted.

    `is_red` says whether the case with a given id has a red result on a given device.
    """
    doubts = Doubts()
    for log in logs:
        if not log.in_doubt:
            continue
        if any(is_red(case_id, log.device) for case_id in log.failed):
            doubts.behind_failures.append(Doubt(log.how, log.device, list(log.failed)))
        else:
            doubts.to_run_again.update((case_id, log.device) for case_id in log.sound)
    return doubts
