"""What a coordinator tells its front end, in the order in which it happens."""

from collections.abc import Callable
from dataclasses import dataclass

from sycl_e2e.process.stopping import StopReason
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.scheduling.planner import Plan


@dataclass(frozen=True)
class RunStarted:
    """The devices are open and the run is planned. The record fills as it goes on."""

    record: Record
    plan: Plan
    targets: dict[str, int]  # how many results each case will have
    header: list[str]  # what a reader must know of how the cases are run


@dataclass(frozen=True)
class CaseFinished:
    """A case has its final verdict on one device, and that is in the record."""

    result: CaseResult
    native: bytes = b""  # see `Outcome`


@dataclass(frozen=True)
class CaseRepeated:
    """A stress run has one more result."""

    failed: bool


@dataclass(frozen=True)
class RunFinished:
    """The record is whole. `stopped` says why, if the run ended early."""

    record: Record
    stopped: StopReason | None


Event = RunStarted | CaseFinished | CaseRepeated | RunFinished
Listener = Callable[[Event], object]  # called from any thread, but from one at a time
