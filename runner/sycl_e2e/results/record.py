"""What a run measured. These classes are the record's file format: see docs/formats.md."""

from collections import Counter
from typing import Annotated

from msgspec import Meta, Struct

from sycl_e2e.model.cases import Device, Kind, Verdict, variant_of

FORMAT, VERSION = "sycl-e2e record", 1
Seconds = Annotated[float, Meta(ge=0, le=1e9)]


class Attempt(Struct):
    verdict: Verdict
    seconds: Seconds
    output: str


class CaseResult(Struct, omit_defaults=True, gc=False):
    id: str
    test: str
    verdict: Verdict
    seconds: Seconds
    device: str = ""
    shard: int | None = None
    output: str = ""
    reproducer: str = ""
    crashed: bool = False
    earlier: tuple[Attempt, ...] = ()  # the failed attempts before the last one

    @property
    def variant(self) -> str:
        return variant_of(self.id, self.test)


class Build(Struct):
    """One compilation that succeeded."""

    test: str
    kind: Kind
    cases: list[str]
    seconds: Seconds


class ShardResult(Struct, kw_only=True):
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
    builds: list[Build] = []


class Record(Struct, kw_only=True):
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
    plan: str = ""
    partition: tuple[int, int] = (1, 1)
    selected: list[str] = []  # the ids in all partitions of the plan
    assigned: int = 0  # how many results this run owes
    devices: list[Device] = []
    predicted_seconds: Seconds = 0.0
    wall_seconds: Seconds | None = None  # None if the run was killed
    problems: list[str] = []  # what a merge found, besides failed and missing cases
    shards: list[ShardResult] = []
    cases: list[CaseResult] = []  # last, so that a running record can be appended to

    def counts(self) -> Counter[Verdict]:
        return Counter(case.verdict for case in self.cases)

    @property
    def green(self) -> bool:
        whole = len(self.cases) == self.assigned and not self.problems
        return whole and all(case.verdict.green for case in self.cases)

    def named_cases(self) -> list[tuple[str, CaseResult]]:
        several = len({case.device for case in self.cases} - {""}) > 1
        return [(result_name(case, several), case) for case in self.cases]


def result_name(case: CaseResult, several_devices: bool) -> str:
    return f"{case.id} on {case.device}" if several_devices and case.device else case.id
