"""Types for --changed-since: a test's dependencies, the revision, and the config's rules."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from sycl_e2e.text import counted

_Pattern = Annotated[str, Meta(min_length=1)]


class Dependencies(NamedTuple):
    """The real paths of the files that a test is known to read."""

    files: Collection[Path] = ()
    unknown: str = ""  # why the test may read any other file too, if it may
    is_exact: bool = False  # a build tool has named the files, and not a search of their text


class Since(Struct, frozen=True):
    """The revision of --changed-since, and the number of tests that it has left out."""

    revision: str  # as the user wrote it
    commit: str
    unaffected_tests: int

    def sentence(self, *, is_all: bool) -> str:
        """Return how many tests are left out. `is_all` says that no test is selected."""
        changes = f"the changes since {self.revision} ({self.commit[:12]})"
        left_out = counted(self.unaffected_tests, "test")
        if is_all:
            return f"Nothing is affected by {changes}. Left out: {left_out}."
        return f"Left out: {left_out} that {changes} cannot affect."


class ChangeRule(Struct, frozen=True):
    """Says which tests some files affect, besides those that are known to depend on them."""

    paths: list[_Pattern]  # from the config's folder
    affect: list[_Pattern] = []  # patterns for the names of tests
