"""Says which tests the config's `joins` still hold for."""

from collections.abc import Mapping
from pathlib import Path

from sycl_e2e.model.cases import Joined
from sycl_e2e.model.joins import LEAST_SECONDS, Join, header_seconds
from sycl_e2e.store import sources
from sycl_e2e.store.files import warn
from sycl_e2e.suites.lit import includes
from sycl_e2e.text import counted


def digest(source: str) -> str:
    """Return the digest of a test and its own headers. Configs store it, so it must not change."""
    return sources.digest([includes.files_of(Path(source))])


class StoredJoins:
    """The config's findings."""

    def __init__(self, joins: Mapping[str, Join]) -> None:
        self._joins = joins
        self._edited: list[str] = []
        self._header_seconds = header_seconds(j.seconds for j in joins.values() if j.group)

    def of(self, name: str, source: str) -> Joined | None:
        """Return how a test is joined, or None if it has no proof for its present text."""
        join = self._joins.get(name)
        if not join or not join.group:
            return None
        if digest(source) != join.digest:
            self._edited.append(name)
            return None
        return Joined(join.group, max(join.seconds, LEAST_SECONDS), self._header_seconds)

    def warn_of_edited_tests(self) -> None:
        """Say once how many of the tests that were asked for have been edited."""
        if self._edited:
            warn(
                f"{counted(len(self._edited), 'edited test')}, such as {self._edited[0]}, "
                "will be built alone until `sycl-e2e join` has made a new proof"
            )
        self._edited = []
