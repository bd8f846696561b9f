"""Cutting one slow test into cases: what is stored, and what a kind of test offers for it."""

from typing import Protocol, runtime_checkable

from msgspec import Struct

from sycl_e2e.model.cases import Case, Test


class UnsafeSplitError(Exception):
    """Why a test cannot be split."""


class Cut(Struct, frozen=True):
    """Where a test is divided."""

    function: str
    digest: str  # of the code that the cut was proved on


@runtime_checkable
class Splitter(Protocol):
    """What a `Suite` also implements if it lists a test by its entry in `Config.cuts`."""

    def cuts(self, test: Test) -> list[Cut]:
        """At least one cut, the most promising first, or else an `UnsafeSplitError`."""

    def compare(self, cases: list[Case], folder: str) -> str:
        """The evidence that the cases do what the whole does, or else an `UnsafeSplitError`.

        They and the whole have run with the folder as `Settings.observe`.
        """
