"""The ways in which a case can end."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

MOST_SECONDS = 1e9
Seconds = Annotated[float, Meta(ge=0, le=MOST_SECONDS)]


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
        return self in _FAILED

    @property
    def green(self) -> bool:
        return self not in _RED


_FAILED = frozenset((Verdict.UNRESOLVED, Verdict.TIMEOUT, Verdict.FAIL, Verdict.XPASS))
_RED = _FAILED | {Verdict.SKIPPED}


class Reason(StrEnum):
    """Why a case did not pass."""

    WRONG_RESULT = "wrong result"
    BUILD_ERROR = "build error"  # a crash or a hang of the compiler too
    CRASH = "crash"
    TIMEOUT = "timeout"
    BROKEN_TEST = "broken test"
    NO_DEVICE = "no device"
    SANITIZER = "sanitizer"  # a finding under --sanitize


class Attempt(Struct, omit_defaults=True):
    """A failed run of a case that was then tried again."""

    verdict: Verdict
    seconds: Seconds
    output: str
    message: str = ""  # see `Outcome`


class Outcome(Struct, gc=False):
    """One attempt at a case, before retries and the config's excuses are applied."""

    verdict: Verdict
    reason: Reason | None = None
    output: str = ""
    subcase: str | None = None
    devices: tuple[str, ...] = ()  # where it failed, if it ran on several devices and can tell
    message: str = ""  # one line on what went wrong; by default the output's most telling line
    inputs: str = ""  # a digest of what a failing subcase was given
    seconds: float = 0.0  # the worker measures this, unless the suite knows better
    compile_seconds: float = 0.0  # the part of `seconds` that went to a build
    retries: int | None = None  # where the test itself says how many it allows
    earlier: tuple[Attempt, ...] = ()  # failures that the suite's own tool has already retried
    properties: tuple[tuple[str, str], ...] = ()  # names and values that the test gave, for JUnit
    ran_alone: bool = False  # the session gave it a process of its own, whatever its batch was
    spared_build_seconds: float = 0.0  # what its own build takes, if it ran from a unit instead
    note: str = ""  # for the run's notes: what the user should know even if the case has passed
    spoils_worker: bool = False  # the next case needs a new worker process
    evidence: str = ""  # the file that was saved
    evidence_error: str = ""  # why no file could be saved
    native: bytes = b""  # the framework's own reports, if the framework is also the front end
