"""What the user asks of a run, and the conditions under which one case is then attempted."""

import functools
import pickle
import shlex
from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.config import Config, Rule

_Options = TypeVar("_Options")


class Isolation(StrEnum):
    """What gets a fresh process of its own."""

    NONE = "none"
    TEST = "test"
    CASE = "case"


class Toolchain(Struct, frozen=True, kw_only=True):
    """The compiler under test."""

    compiler: str | None = None  # None for the bundled one
    compiler_flags: str = ""
    jit_cache: str | None = None  # the folder, if compiled kernels may be reused
    sanitize: str = ""  # "address" or "race"

    @property
    def opencl_flags(self) -> tuple[str, ...]:
        """Return the flags for OpenCL C, which are those that begin with -cl-."""
        return tuple(word for word in self._words() if word.startswith("-cl-"))

    @property
    def sycl_flags(self) -> tuple[str, ...]:
        return tuple(word for word in self._words() if not word.startswith("-cl-"))

    def _words(self) -> list[str]:
        try:
            return shlex.split(self.compiler_flags)
        except ValueError as error:
            raise UsageError(f"--compiler-flags: {str(error).lower()}") from None


class Outputs(NamedTuple):
    """The result files that a run or a merge writes. None means that a file is not wanted."""

    record: Path | None = None
    lit_json: Path | None = None
    junit: Path | None = None
    trace: Path | None = None
    opencl_cts: Path | None = None  # a folder, which gets a file for each program

    @property
    def files(self) -> tuple[Path | None, ...]:
        return self.record, self.lit_json, self.junit, self.trace


class RunSpec(Struct, frozen=True, kw_only=True, dict=True):
    """One run, as every front end describes it. A command that makes trials makes many specs."""

    toolchain: Toolchain = Toolchain()
    devices: tuple[str, ...] = ()  # filter strings; each case runs on each of these devices
    pool: str | None = None  # a device pattern; each case runs on one device that matches
    device_check: str | None = None  # these two shell commands replace those of the config
    device_reset: str | None = None
    params: Mapping[str, Any] = {}  # from -D, for the suites' own configs
    options: tuple[object, ...] = ()  # those of the kinds of test; each kind has its own type

    variables: Mapping[str, str] = {}  # these reach a test even if its suite's config drops them

    seed: int = 0
    subcase: str | None = None
    timeout: float | None = None  # None for each test's default, 0 for no limit
    retries: int = 0
    isolation: Isolation = Isolation.NONE
    whole: bool = False  # whether every test runs exactly as written, neither split nor joined
    in_given_order: bool = False  # one worker runs the cases as the command line names them
    runs_disabled: bool = False  # whether XFAIL, a tracked UNSUPPORTED and DISABLED are overlooked
    build: bool = False  # whether the run builds the programs that its tests need
    changed_since: str | None = None  # a git revision; only the tests that it can affect run
    is_partitioned: bool = False  # other machines must then select the same cases
    baseline: Path | None = None  # the file of expected results
    evidence: bool = True  # whether a failure of a kernel test is saved

    workers: int = 1
    max_time: float | None = None
    max_failures: int | None = None
    outputs: Outputs = Outputs()
    is_trial: bool = False  # the planner learns from a trial, but no report shows it

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        """Pickle the fields only once, since most requests to a worker hold the same spec."""
        return _spec_from, (self._pickled,)

    @functools.cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(asdict(self))

    def option(self, wanted: type[_Options]) -> _Options | None:
        """Return the member of `options` that has the wanted type, if there is one."""
        for options in self.options:
            if isinstance(options, wanted):
                return options
        return None

    def with_option(self, new: object) -> Self:
        """Return a copy of the spec in which `new` replaces any options of the same type."""
        others = [options for options in self.options if type(options) is not type(new)]
        return replace(self, options=(*others, new))

    @property
    def uses_cache(self) -> bool:
        return bool(self.toolchain.jit_cache) or "ccache" in self.params

    def lists_like(self, other: "RunSpec") -> bool:
        """Return whether the suites load their configs and list their tests alike under both."""
        return (
            self.toolchain == other.toolchain
            and self.devices == other.devices
            and self.params == other.params
            and self.options == other.options
            and self.whole == other.whole
            and self.runs_disabled == other.runs_disabled
            and self.build == other.build
        )


@functools.lru_cache(maxsize=4)
def _spec_from(pickled: bytes) -> RunSpec:
    return RunSpec(**pickle.loads(pickled))


class Conditions(Struct, frozen=True, kw_only=True):
    """A spec, with what the engine adds for one worker, one test and one attempt."""

    spec: RunSpec = RunSpec()
    run_id: str = ""
    partitions: int = 1  # how many machines share the run
    worker: int = 0  # no two workers that run at once have the same number
    device_threads: int = 2
    config_timeout: float | None = None
    rule: Rule = Rule("*")  # what the config says of the test
    resume_after: tuple[str, ...] = ()  # subcases that ended earlier attempts, and were excused
    without_devices: tuple[str, ...] = ()  # likewise, for a test that runs on several devices
    copy: int | None = None  # under `stress`, which of the simultaneous copies of a test this is

    def with_spec(self, **changes: Any) -> Self:
        """Return a copy of the conditions whose spec has other values in the named fields."""
        return replace(self, spec=replace(self.spec, **changes))

    @property
    def asked_timeout(self) -> float | None:
        """Return the timeout that the flag or the test's rule in the config gives, if any."""
        if self.spec.timeout is not None:
            return self.spec.timeout
        return self.rule.timeout

    def timeout_or(self, default: float, own: float | None = None) -> float:
        """Return a case's timeout in seconds: the first of the following that is set.

        The order is --timeout, the test's rule in the config, the test's `own` timeout, the
        config's general timeout, and `default`.
        """
        for timeout in (self.asked_timeout, own, self.config_timeout):
            if timeout is not None:
                return timeout
        return default

    @property
    def retries(self) -> int:
        if self.rule.retries is not None:
            return self.rule.retries
        return self.spec.retries

    @property
    def isolation(self) -> Isolation:
        return isolation_of(self.spec, self.rule)


class DeviceCommands(NamedTuple):
    """The user's shell commands that check and reset a device. Each may be missing."""

    check: str | None
    reset: str | None

    @classmethod
    def of(cls, spec: RunSpec, config: Config) -> Self:
        return cls(
            spec.device_check or config.device_check, spec.device_reset or config.device_reset
        )


def isolation_of(spec: RunSpec, rule: Rule) -> Isolation:
    """Return the stricter of the isolation that the flag asks for and that of a test's rule."""
    for isolation in (Isolation.CASE, Isolation.TEST):
        if isolation in (spec.isolation, rule.isolate):
            return isolation
    return Isolation.NONE
