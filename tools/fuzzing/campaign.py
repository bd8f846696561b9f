"""Tries inputs on a target, stops those that hang, and saves those that fail."""

import contextlib
import io
import math
import random
import signal
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

_HANG_SECONDS = 5.0  # of CPU time, so that a busy machine does not cause a hang


class Target(NamedTuple):
    """Makes inputs for one piece of the product, and checks what that piece does with them."""

    name: str
    make: Callable[[random.Random], bytes]
    # Runs in an empty folder. It raises for a failure, and returns whether the input was accepted.
    check: Callable[[bytes], bool]
    share: float = 1.0  # the part of --inputs that this target gets


class Failure(NamedTuple):
    """Says how a check has failed."""

    kind: str  # the same for all inputs that fail in the same place
    message: str
    trace: str


class _Hang(BaseException):
    """Ends a check that takes too long. The product's `except Exception` does not catch it."""


class Campaign:
    """Counts the inputs of one target, and saves the first input for each kind of failure."""

    def __init__(self, target: Target, seed: int, out: Path) -> None:
        self.target = target
        self.tried = 0
        self.accepted = 0
        self.failed = 0
        self.seconds = 0.0
        self._seed = seed
        self._out = out
        self._kinds: set[str] = set()
        out.mkdir(parents=True, exist_ok=True)

    def step(self) -> None:
        """Make the next input, and check it."""
        began = time.monotonic()
        name = f"{self.target.name}.{self._seed}.{self.tried}"
        data = self.target.make(random.Random(name))
        saved = self._out / name
        saved.write_bytes(data)  # before the check, since a library in C may kill this process
        failure = check(self.target._replace(check=self._counting_check), data)
        self.tried += 1
        self.failed += bool(failure)
        if failure and failure.kind not in self._kinds:
            self._kinds.add(failure.kind)
            print(f"{saved} fails: {failure.kind}: {failure.message}", flush=True)
        else:
            saved.unlink()
        self.seconds += time.monotonic() - began

    def _counting_check(self, data: bytes) -> bool:
        is_accepted = self.target.check(data)
        self.accepted += is_accepted
        return is_accepted

    def summary(self) -> str:
        counts = f"{self.tried:9,} inputs, {self.accepted:9,} accepted, {self.failed:,} failed"
        return f"{self.target.name:18} {counts}"


def run_for(campaigns: list[Campaign], seconds: float) -> None:
    """Give each target an equal part of the time."""
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        min(campaigns, key=lambda one: one.seconds).step()


def run_inputs(campaigns: list[Campaign], count: int) -> None:
    """Give each target its share of a number of inputs."""
    for one in campaigns:
        for _ in range(math.ceil(count * one.target.share)):
            one.step()


def target_of(saved: Path) -> str:
    """Return the name of the target for which an input was saved."""
    return saved.name.partition(".")[0]


def check(target: Target, data: bytes) -> Failure | None:
    """Check one input in an empty folder, and hide what the product prints."""
    printed = io.TextIOWrapper(io.BytesIO(), encoding="utf-8", errors="backslashreplace")
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        contextlib.redirect_stdout(printed),
        contextlib.redirect_stderr(printed),
    ):
        try:
            with _time_limit():
                target.check(data)
        except (Exception, _Hang) as error:
            return Failure(_kind_of(error), f"{str(error)!a:.200}", traceback.format_exc(limit=-12))
    return None


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    def stop(number: int, frame: object) -> None:
        raise _Hang

    signal.signal(signal.SIGVTALRM, stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, _HANG_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _kind_of(error: BaseException) -> str:
    """Return the type of an error, and the last line of the product or of a check that it left."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [one for one in frames if {"sycl_e2e", "fuzzing"} & set(Path(one.filename).parts)]
    last = [one for one in own if one.filename != __file__][-1]
    return f"{type(error).__name__.lstrip('_')} at {Path(last.filename).name}:{last.lineno}"
