"""The ways in which a case can end."""

from enum import StrEnum

from msgspec import Struct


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


class Outcome(Struct):
    """One attempt at a case, before retries and the config have had their say."""

    verdict: Verdict
    reason: Reason | None = None
    output: str = ""
    subcase: str | None = None
    inputs: str = ""  # a digest of what a failing subcase was given
    seconds: float = 0.0  # the worker measures it, unless the suite knows better
    compile_seconds: float = 0.0  # the part of `seconds` that went to a build
    launch_seconds: float = 0.0  # besides `seconds`, if a program was started for its batch
    retries: int | None = None  # where the test itself says how many it allows
    spoils_worker: bool = False  # the next case needs a new process
    evidence: str = ""  # the file that was saved
    native: bytes = b""  # the framework's own reports, if it is also the front end


class Teardown(Struct):
    """The end of a batch, or of a worker, whose cases shared fixtures."""

    problems: list[str] = []  # no case is to blame for them, but the run is red
    batch_seconds: float = 0.0  # in the fixtures that every batch of the test needs anew
    session_seconds: float = 0.0  # in those that a worker keeps
    ended: bool = False  # the session is lost
