"""Tests, cases, devices and verdicts: the words of docs/architecture.md as data."""

from enum import StrEnum
from typing import Protocol

from msgspec import Struct

DPCTL = "dpctl"
SUBCASE_DESCRIPTOR = 5  # where a worker notes the subcase in flight, in case it dies in it
BUILD_FAILED = "compilation failed:"  # how the output of such a case begins
NO_DEVICE = "Ran on no device"  # how the output of such an UNSUPPORTED lit test begins


class Kind(StrEnum):
    SYCL = "sycl"
    OPENCL = "opencl"
    SCRIPT = "script"  # a lit test that runs whole
    SPLIT = "split"  # a lit test whose statements are cases


class Test(Struct, frozen=True, gc=False):
    name: str
    path: str
    kind: Kind
    runtime: str = DPCTL  # or its lit suite; a worker starts each runtime once
    limit: tuple[str, int] | None = None  # a lit parallelism group and its size


class Case(Struct, frozen=True, gc=False):
    id: str
    test: Test
    tags: tuple[str, ...] = ()
    device: str = ""  # set when planned; lit tests choose their own devices

    @property
    def variant(self) -> str:
        return variant_of(self.id, self.test.name)


def variant_of(case_id: str, test: str) -> str:
    """What tells a case from the others of its test: all after `test/` or `test::`."""
    rest = case_id[len(test) :]
    return rest[2 if rest.startswith("::") else 1 :]


class Device(Struct, frozen=True):
    id: str  # a filter string
    name: str
    platform: str
    driver: str
    features: tuple[str, ...] = ()
    compiler: str = ""

    @property
    def model(self) -> str:
        """What costs are learned for."""
        return f"{self.platform}: {self.name}"

    def __str__(self) -> str:
        return ", ".join(filter(None, (self.model, f"driver {self.driver}", self.compiler)))


class Verdict(StrEnum):
    """lit's result words in lit's order, and QUARANTINED."""

    SKIPPED = "SKIPPED"
    UNSUPPORTED = "UNSUPPORTED"
    PASS = "PASS"
    FLAKYPASS = "FLAKYPASS"
    XFAIL = "XFAIL"
    QUARANTINED = "QUARANTINED"
    UNRESOLVED = "UNRESOLVED"
    TIMEOUT = "TIMEOUT"
    FAIL = "FAIL"
    XPASS = "XPASS"

    @property
    def failed(self) -> bool:
        return self in (Verdict.UNRESOLVED, Verdict.TIMEOUT, Verdict.FAIL, Verdict.XPASS)

    @property
    def green(self) -> bool:
        return not self.failed and self is not Verdict.SKIPPED


class Settings(Struct, frozen=True):
    """How cases are run. Workers get a copy."""

    seed: int = 0
    subcase: str | None = None
    timeout: float | None = None  # None for the default of the test's kind, 0 for no limit
    retries: int = 0
    jit_cache: str | None = None
    device_threads: int = 2
    evidence: str | None = None  # the folder for evidence of wrong results
    run: str = ""
    copy: int | None = None  # which of several simultaneous copies of a test this is


class Outcome(Struct):
    """One attempt at a case, before retries and the config have had their say."""

    verdict: Verdict
    output: str = ""
    subcase: str | None = None
    inputs: str = ""  # a digest of what a failing subcase was given
    compile_seconds: float = 0.0
    retries: int | None = None  # where the test itself says how many it allows


class Executor(Protocol):
    """Builds and runs one test's cases inside a worker."""

    def start(self, device: str, settings: Settings) -> list[Device]: ...

    def build(self, cases: list[Case], settings: Settings) -> None: ...

    def run(self, case: Case, settings: Settings) -> Outcome: ...
