"""A suite lists the tests of one kind, and opens the sessions that run them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.model.building import Builder
from sycl_e2e.model.cases import Case, Device, Target, Test
from sycl_e2e.model.changes import Dependencies
from sycl_e2e.model.config import Config
from sycl_e2e.model.sanitizer import Tool
from sycl_e2e.model.session import Session, SessionEnded
from sycl_e2e.model.spec import Conditions, RunSpec
from sycl_e2e.process.commands import Command

Preparation = Callable[[Conditions], None]  # what a worker can do before the tests are listed
StartWorkers = Callable[[Preparation], None]


class SuiteSetup(NamedTuple):
    """What a suite is told before it lists anything."""

    root: Path  # what ids are relative to
    config: Config
    spec: RunSpec
    paths: Sequence[Path]  # the command's paths that are in no suite with a root of its own
    enclosing: Callable[[Path], Path | None]  # finds the root of a suite that owns all files below
    # A worker that starts afresh gets a copy of this, so a suite need not list everything again.
    listings: dict[str, Any]
    module_of: Callable[[Path], ModuleType | None]  # asks every suite; see `Suite.module_of`
    start_workers: StartWorkers | None = None  # None if the run may not need all its workers


class Found(NamedTuple):
    """What a suite found under a path."""

    tests: list[list[Case]]
    rest: Path | None = None  # where other kinds of test may be
    deselected: Collection[str] = ()  # cases that the arguments of the kind's own tool leave out
    watches: bool = False  # whether this suite is also to be offered the paths inside `rest`


class Conclusion(NamedTuple):
    """What a suite's own tool says of the whole run."""

    problems: Sequence[str] = ()  # any of these makes the run red
    report: str = ""  # for the terminal, such as a table of coverage


class Suite(ABC):
    """The tests of one kind. A suite lists in the runner, and does all the rest in a worker."""

    def __init__(self, setup: SuiteSetup) -> None:
        self._setup = setup

    @abstractmethod
    def discover(self, path: Path, *, named: bool) -> Found | None:
        """List the tests under a path, with no device. Return None if the path is not for us.

        `named` says that the user gave this very path.
        """

    def module_of(self, file: Path) -> ModuleType | None:
        """Return the module that this suite imports from a Python file, if there is one."""
        return None

    def labels(self, case: Case) -> Iterable[str]:
        """Return the words by which -L and -LE select the case."""
        return case.tags

    def switched_off(self, case: Case) -> str | None:
        """Return the words that may keep the case from running or passing, with any tracker.

        The spec's `runs_disabled` makes the suite overlook them.
        """
        return None

    def advice(self, case: Case) -> str | None:
        """Return a sentence on how the user could divide a case that takes too long, if any."""
        return None

    @abstractmethod
    def fingerprint(self, test: Test) -> Iterable[Path | str]:
        """Return the files and texts that decide what the test does. `merge` compares them."""

    def optional_files(self, test: Test) -> Mapping[str, Path]:
        """Return, by name, files that `merge` compares only between the machines that have them."""
        return {}

    def source_folder(self, test: Test) -> Path:
        """Return a folder in the checkout that holds the test's sources."""
        return Path(test.path).parent

    def dependencies(self, test: Test) -> Dependencies:
        """Return the files that the test reads, for --changed-since."""
        return Dependencies(unknown="we cannot tell which sources its program is made of")

    def builder(self) -> Builder | None:
        """Return what builds the listed tests' programs, if the spec asks for that and we can."""
        return None

    @abstractmethod
    def targets(self, test: Test, conditions: Conditions) -> list[Target]:
        """Start the runtime that the test needs, and return where the test's cases will run."""

    def obstacle(self, case: Case, target: Target) -> str | None:
        """Return why the case is UNSUPPORTED on the target, if that is quick to tell.

        Raise `UsageError` if the case would run on another device than the target's.
        """
        return None

    def sanitizer(self, test: Test, target: Target) -> Tool | None:
        """Return the tool under which the test's programs must run, for --sanitize.

        Return None if the suite's own session sees to the tool. Raise `UsageError` if none fits.
        """
        raise UsageError(f"--sanitize cannot watch {test.name}; leave it out with --filter-out")

    def check_program(self, test: Test, device: Device) -> Command | None:
        """Build and return a program that runs a small kernel on a device, as the tests see it.

        Return None if the runner's own SYCL runtime has listed the device, and so can check it.
        Raise `BuildError` if there can be no such program.
        """
        return None

    @abstractmethod
    def open_session(self, test: Test, target: Target, conditions: Conditions) -> Session:
        """Return a new session that runs the test's cases on the target.

        The engine also gives that session the cases of other tests with the same `runtime`.
        """

    @abstractmethod
    def reproducer(
        self, case: Case, target: Target, conditions: Conditions, subcase: str | None
    ) -> list[str]:
        """Return the arguments with which `sycl-e2e run` repeats the case on the same inputs."""

    def conclude(
        self, test: Test, endings: Sequence[SessionEnded], conditions: Conditions
    ) -> Conclusion:
        """Judge the whole run, from the ends of all the sessions of this test's runtime.

        Called once, after the last session, if any ending has `native` data.
        """
        return Conclusion()
