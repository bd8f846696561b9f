"""Joining small tests into one build: what is stored, and what a kind of test offers for it."""

from collections.abc import Iterable
from typing import Protocol, runtime_checkable

from msgspec import Struct

from sycl_e2e.model.cases import Test
from sycl_e2e.model.outcomes import Seconds

LEAST_SECONDS = 0.01  # of a build
_HEADERS_OF_QUICKEST = 0.9
_MOST_HEADER_SECONDS = 10.0
_LARGEST_BUILD = 4  # times the headers' time; a unit would spare a larger test too little
_ALWAYS_SMALL = 10.0  # seconds


class NotJoinableError(Exception):
    """Why a test stays alone. Many tests can have one `reason`; the `detail` is the test's own."""

    def __init__(self, reason: str, detail: str = "", *, only_here: bool = False) -> None:
        super().__init__(reason, detail)
        self.only_here = only_here  # whether another machine or config may well join the test
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        if self.detail:
            return f"{self.reason}: {self.detail}"
        return self.reason


class OutputDiffersError(NotJoinableError):
    """A test printed other lines in a unit than alone, which may also be chance."""


class Join(Struct, frozen=True, omit_defaults=True):
    """What `sycl-e2e join` has found out about one version of a test."""

    digest: str  # of the test's files
    group: str = ""  # tests of one group can share a unit; empty if the test stays alone
    seconds: Seconds = 0.0  # of CPU time that the test's own build took
    alone: str = ""  # why the test stays alone


@runtime_checkable
class Joiner(Protocol):
    """What a `Suite` also implements if it joins the tests that `Config.joins` names."""

    def digest(self, test: Test) -> str:
        """Return the digest of the test's files, as a `Join` holds it."""

    def likeness(self, test: Test) -> str:
        """Return a text that is the same for all tests of the test's group. Build nothing.

        Raise `NotJoinableError` if the test's text or RUN lines show that it must stay alone.
        """

    def groups(self, tests: list[Test]) -> list[str]:
        """Return the group of each test. This may run the preprocessor."""

    def compare_joined(self, test: Test, alone: list[str], joined: str) -> None:
        """Raise `NotJoinableError` unless the test did the same when joined as it did alone.

        Each argument is the folder of the `Observation` of one run.
        """


def header_seconds(build_seconds: Iterable[float]) -> float:
    """Estimate the part of each build that goes to headers, from the builds of many tests."""
    # The quickest build is nearly all headers, unless only slow tests have been proved.
    quickest = max(min(build_seconds, default=0), LEAST_SECONDS)
    return min(_HEADERS_OF_QUICKEST * quickest, _MOST_HEADER_SECONDS)


def is_small(build_seconds: float, of_headers: float) -> bool:
    """Return whether the headers take enough of a test's build that joining the test pays."""
    return build_seconds <= max(_LARGEST_BUILD * of_headers, _ALWAYS_SMALL)
