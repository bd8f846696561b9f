"""Tests, their cases, and the devices that they run on."""

from enum import Enum, auto

from msgspec import Struct

from sycl_e2e.model.ids import CaseId

Limit = tuple[str, int]  # a name, and how many shards may run under it at once
GENERATED = "generated"  # the tag of cases that run other kernels with each seed


class CaseProcess(Enum):
    """The process in which a case runs."""

    OWN = auto()  # each case starts processes of its own, and is judged by their ends
    WORKER = auto()  # the worker's own process, which a case can damage
    SHARED = auto()  # one that runs many cases, and whose end can show a failure of any of them


class Traits(Struct, frozen=True, kw_only=True):
    """All that the engine may know about how one sort of test differs from another."""

    name: str  # for the record
    kind: str = ""  # the name of the `Kind` that lists and runs such tests
    timeout: float  # for one case, unless the user gives another
    case_guess: float  # seconds, until a case has been measured
    compile_guess: float = 0.0  # what each build costs besides its cases; 0 if there is no build
    launch_guess: float = 0.0  # the same for a batch that has no build, but starts a program
    compile_share: float = 0.0  # the part of a case's cost that is expected to be in the build
    build_timeout: float | None = None  # None for that of all its cases together
    most_cases: int = 1_000_000  # in one build
    ordered: bool = False  # neighbours share compile work, so a cut keeps them together
    whole: bool = False  # its cases depend on one another, so it is never cut
    process: CaseProcess = CaseProcess.OWN
    confirms_alone: bool = False  # its own runner shares no process, so a failure is run alone too
    runs_ahead: bool = False  # a session runs one batch, and does not wait between its cases
    runs_in_turns: bool = False  # a session can run several quick cases for one request
    times_itself: bool = False  # the suite applies the timeout, so the engine sets no limit
    has_statements: bool = False  # its cases are parts of what its own runner knows as one test
    compiles: bool = False  # a case compiles its own code, so optimisation can be turned off
    has_subcases: bool = False
    has_evidence: bool = False  # a failure is saved for `replay` and `shrink`

    @property
    def batch_guess(self) -> float:
        """Return the seconds to assume for building and starting an unmeasured batch."""
        return self.compile_guess + self.launch_guess


class Joined(Struct, frozen=True):
    """Says that a test may share a build, called a unit, with other tests of its group."""

    group: str
    build_seconds: float  # when the test is built alone
    header_seconds: float  # the part of those that a unit spends only once


class Source(Struct, frozen=True):
    """What a test compiles. The cases of tests that have equal sources may share a build."""

    name: str  # of the file, for the user
    settings: tuple[str, ...]  # all else that must be equal, such as the compiler's options


class Test(Struct, frozen=True, gc=False):
    """A Python function with axes, or a file with `RUN:` lines."""

    name: CaseId
    path: str
    traits: Traits
    runtime: str = ""  # tests with the same one see the same devices; a worker starts it once
    limits: tuple[Limit, ...] = ()  # the suite's own, such as a lit parallelism group
    alone: bool = False  # the suite itself lets nothing run beside the test
    joined: Joined | None = None
    source: Source | None = None


class Case(Struct, frozen=True, gc=False):
    """One point of a test: the unit of verdict, cost, selection and quarantine."""

    id: CaseId
    test: Test
    tags: tuple[str, ...] = ()
    position: int = 0  # in the order of its own runner, where that mixes the cases of tests

    @property
    def variant(self) -> str:
        return self.id.variant(self.test.name)


class Device(Struct, frozen=True):
    """A SYCL device, as its runtime describes it."""

    id: str  # a filter string
    name: str
    platform: str
    driver: str
    features: tuple[str, ...] = ()
    compiler: str = ""
    runtime: str = ""  # the libsycl that kernel tests loaded
    selector: str = ""  # for ONEAPI_DEVICE_SELECTOR, which numbers the devices of a whole backend

    @property
    def model(self) -> str:
        """Return the name under which the costs of cases on this device are stored."""
        return ": ".join(filter(None, (self.platform, self.name)))

    @property
    def software(self) -> str:
        driver = f"driver {self.driver or 'unknown'}"
        return ", ".join(filter(None, (driver, self.compiler, self.runtime)))

    def __str__(self) -> str:
        return f"{self.model}, {self.software}"


class Target(Struct, frozen=True):
    """Where one run of a case happens: on one device, or on all that the test itself chooses."""

    id: str = ""  # the device's, if there is just one
    devices: tuple[Device, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()  # these hide all other devices from a program
