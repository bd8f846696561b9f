"""Splitting one slow test into cases: what is stored, and what a kind of test offers for it."""

from typing import Protocol, runtime_checkable

from msgspec import Struct

from sycl_e2e.model.cases import Case, Test


class UnsafeSplitError(Exception):
    """Why a test cannot be split."""


class Cut(Struct, frozen=True):
    """Where a test is split into cases."""

    function: str
    digest: str  # of the code that the cut was proved on


class Observation(Struct, frozen=True):
    """A member of `RunSpec.options` that makes tests note what they do, for a proof."""

    folder: str
    by_test: bool = False  # the proof is of joins, so it is of many tests at once


@runtime_checkable
class Splitter(Protocol):
    """What a `Suite` also implements if it lists a test by its entry in `Config.cuts`."""

    def cuts(self, test: Test) -> list[Cut]:
        """Return where the test may be split, best first, or raise `UnsafeSplitError`."""

    def compare(self, cases: list[Case], folder: str) -> str:
        """Check that a split test's cases together do what the whole test does.

        Both have already run, and have noted in `folder` what they did, such as launching kernels.
        Return a phrase that says what matched, or raise `UnsafeSplitError` if they differ.
        """
