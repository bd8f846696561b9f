"""What a run measured. These classes are the record's file format: see formats.md."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from sycl_e2e.model.building import Inputs, Step
from sycl_e2e.model.cases import Device
from sycl_e2e.model.changes import Since
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Attempt, Reason, Seconds, Verdict

FORMAT = "sycl-e2e record"
VERSION = 3
BUILD_PARAM = "--build"
Identity = dict[str, dict[str, str]]  # by subject, the value of each of its parts


class CaseResult(Struct, omit_defaults=True, gc=False):
    """How one case ended on one device."""

    id: CaseId
    test: str
    verdict: Verdict
    seconds: Seconds
    device: str = ""
    shard: int | None = None
    output: str = ""
    reproducer: str = ""
    reason: Reason | None = None
    crashed: bool = False
    earlier: tuple[Attempt, ...] = ()  # the failed attempts before the last one
    lost: tuple[Attempt, ...] = ()  # attempts that do not count, since the device had hung
    compile_seconds: Seconds = 0.0  # the part of `seconds`, if the case builds itself
    host: str = ""  # in a cluster, if it has a reproducer
    message: str = ""  # one line on what went wrong, or on why the case did not run
    excuse: str = ""  # the line that names the known failure or quarantine, if one applied
    properties: tuple[tuple[str, str], ...] = ()  # names and values that the test gave
    without_baseline: Verdict | None = None  # its own verdict, if a baseline has overruled that
    spared_build_seconds: Seconds = 0.0  # what its own build takes, if it ran from a unit instead

    @property
    def variant(self) -> str:
        return self.id.variant(self.test)


class Build(Struct):
    """One compilation that succeeded, or with no cases the start of a test program."""

    test: str
    kind: str
    cases: list[str]
    seconds: Seconds
    compile_guess: Seconds = 0.0  # these two are the test's traits
    ordered: bool = False
    members: int = 0  # for a unit, how many tests it had; `seconds` is then this test's share
    share: Annotated[float, Meta(gt=0, le=1)] = 1.0  # this test's part of the build's cases

    @property
    def whole_seconds(self) -> float:
        return self.seconds / self.share

    @property
    def whole_size(self) -> int:
        """Return how many cases the build had, with those of other tests."""
        return round(len(self.cases) / self.share)


class ShardResult(Struct, kw_only=True):
    """Where the time of one shard went."""

    index: int
    name: str
    worker: Annotated[int, Meta(ge=0, le=1_000_000)]
    start: Seconds  # since the run began
    predicted_seconds: Seconds
    wall_seconds: Seconds = 0.0
    cpu_seconds: Seconds = 0.0
    startup_seconds: Seconds = 0.0
    compile_seconds: Seconds = 0.0
    run_seconds: Seconds = 0.0
    peak_memory_mb: float = 0.0
    device_model: str = ""
    host: str = ""  # in a cluster; workers are numbered across all hosts
    builds: list[Build] = []


class Doubt(Struct):
    """A process whose bad end was put down to failed cases, and may hide another failure."""

    how: str  # the process ended
    device: str
    failures: list[CaseId]


class Record(Struct, kw_only=True):
    """One run, or several partitions merged."""

    format: str = FORMAT
    version: int = VERSION
    run: str
    started: Annotated[float, Meta(ge=0, le=1e11)]  # Unix time
    suite: str  # its folder, from where the run was started
    paths: list[str] = []
    params: dict[str, str] = {}
    seed: int = 0
    workers: Annotated[int, Meta(ge=1)] = 1
    cached: bool = False
    subcase: str | None = None  # the only one that ran
    sanitize: str = ""
    selection: str = ""  # a digest of the paths, ids and filters by which the cases were chosen
    proof: bool = False  # a trial of `split`'s, which is learned from but not reported
    plan: str = ""
    partition: tuple[int, int] = (1, 1)
    selected: list[CaseId] = []  # the ids in all partitions of the plan
    left_out: list[CaseId] = []  # the ids that were listed and not selected, if it may be merged
    searched: list[CaseId] | None = None  # the files and folders that were listed; None for all
    changed_since: Since | None = None
    # Under --build, these ids stand for cases that are known only once a program is built.
    promised: list[CaseId] = []
    fulfilled: dict[CaseId, list[CaseId]] = {}  # the selected cases of each that was built
    pooled: bool = False  # each case ran on any one of the devices
    assigned: int = 0  # how many results this run owes
    devices: list[Device] = []
    identity: Identity = {}
    predicted_seconds: Seconds = 0.0
    wall_seconds: Seconds | None = None  # None if the run was killed
    stopped: str = ""  # why the run was stopped before its end, if it was
    waited_seconds: Seconds = 0.0  # by all workers, while a limit held back work that was left
    problems: list[str] = []  # what makes it red, besides failed and missing cases
    notes: list[str] = []  # what a reader should know, though it makes nothing red
    doubts: list[Doubt] = []  # these matter only if their failures are excused later
    reports: list[str] = []  # what the suites' own tools say of the whole run
    steps: list[Step] = []  # of the build
    inputs: Inputs | None = None  # of the targets that the run needed
    shards: list[ShardResult] = []
    cases: list[CaseResult] = []  # last, so that a running record can be appended to

    def counts(self) -> Counter[Verdict]:
        return Counter(case.verdict for case in self.cases)

    @property
    def green(self) -> bool:
        """Return whether the run came to its end with no problem, and every case is green."""
        if self.was_killed or self.problems or len(self.cases) != self.assigned:
            return False
        return all(case.verdict.green for case in self.cases)

    @property
    def has_built(self) -> bool:
        return BUILD_PARAM in self.params

    @property
    def open_promises(self) -> set[CaseId]:
        """Return the promises whose cases no run of this record has listed."""
        return set(self.promised) - self.fulfilled.keys()

    @property
    def selected_cases(self) -> list[CaseId]:
        """Return the selected ids, with the cases of each fulfilled promise in its place."""
        return [one for name in self.selected for one in self.fulfilled.get(name, [name])]

    @property
    def was_killed(self) -> bool:
        return self.wall_seconds is None

    @property
    def several_devices(self) -> bool:
        return len({case.device for case in self.cases} - {""}) > 1

    def named_cases(self) -> list[tuple[str, CaseResult]]:
        several = self.several_devices
        return [(result_name(case, several), case) for case in self.cases]


def result_name(case: CaseResult, several_devices: bool) -> str:
    """Return a result's id, followed by its device if the run had several devices."""
    if several_devices and case.device:
        return f"{case.id} on {case.device}"
    return str(case.id)


def worst(results: Iterable[CaseResult]) -> CaseResult:
    """Return the worst of several results, such as those of one case on each device."""
    order = list(Verdict)
    return max(results, key=lambda result: (not result.verdict.green, order.index(result.verdict)))
