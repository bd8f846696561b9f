"""The one protocol that a kind of test implements."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.config import PROGRAM_KEYS, Config
from sycl_e2e.model.outcomes import Outcome, Teardown
from sycl_e2e.model.settings import Settings

SUBCASE_DESCRIPTOR = 5  # where a worker may note the subcase in flight, in case it dies in it


class SuiteOptions(NamedTuple):
    """What a suite is told before it lists anything."""

    root: Path  # what ids are relative to
    config: Config
    params: Mapping[str, Any]  # from -D
    arguments: Sequence[str]  # the command line of the kind's own tool, if that is the front end
    paths: Sequence[Path]  # those of the command that are in no suite with a root of its own
    enclosing: Callable[[Path], Path | None]  # the root of a suite that owns all files below it
    kept: dict[str, Any]  # what a suite leaves here, it finds again in a worker that starts afresh


def named_programs(params: Mapping[str, Any]) -> list[tuple[str, Path]]:
    """Each key and path. As params they are in the record, so `rebalance` can list them again."""
    paths = ((key, path) for key in PROGRAM_KEYS for path in params.get(key, "").split("\n"))
    return [(key, Path(path)) for key, path in paths if path]


class Found(NamedTuple):
    """What a suite found under a path."""

    tests: list[list[Case]]
    rest: Path | None = None  # where other kinds of test may be
    deselected: Collection[str] = ()  # cases that the arguments of the kind's own tool leave out
    watches: bool = False  # whether it is still to be offered what is inside `rest`


class Suite(Protocol):
    """One kind of test. It is made and lists in the runner; the rest happens in a worker."""

    def __init__(self, options: SuiteOptions) -> None: ...

    @staticmethod
    def root(path: Path) -> Path | None:
        """The folder of the suite of this kind that holds the path, if there is one."""

    def discover(self, path: Path, *, named: bool) -> Found | None:
        """The tests under a path, or None if it is not for this kind. It needs no device.

        `named` says that the user gave this very path.
        """

    def advice(self, case: Case) -> str | None:
        """How the user could divide a case that is too long."""

    def fingerprint(self, test: Test) -> Iterable[Path | str]:
        """The files and settings that decide what the test does. `merge` compares their content."""

    def start(self, test: Test, settings: Settings) -> list[Target]:
        """Bring up the test's runtime, and say where its cases will run."""

    def obstacle(self, case: Case, target: Target) -> str | None:
        """Why the case is UNSUPPORTED on the target, as far as is quick to tell."""

    def build(self, test: Test, cases: list[Case], target: Target, settings: Settings) -> None:
        """Compile what the cases share, or with no cases what any build would hold.

        A `BuildError` must leave the build before it usable.
        """

    def run(self, cases: list[Case], target: Target, settings: Settings) -> Iterator[Outcome]:
        """An outcome for each case, in order.

        A case begins only when its outcome is asked for, unless the test `runs_ahead`.
        """

    def reproducer(
        self, case: Case, target: Target, settings: Settings, subcase: str | None
    ) -> list[str]:
        """The arguments with which `sycl-e2e run` repeats the case on the same inputs."""


class SessionSuite(Protocol):
    """A kind whose cases run in a process that outlives their batch, and share fixtures there."""

    def open_session(self, test: Test, target: Target) -> None:
        """Start that process. A worker asks once for each runtime and target."""

    def tear_down(self, test: Test, target: Target, settings: Settings, wholly: bool) -> Teardown:
        """Release what the latest batch set up. If `wholly`, end the session too."""
