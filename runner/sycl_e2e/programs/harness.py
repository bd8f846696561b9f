"""Base classes for a test program's harness: asking for cases, and reading their results."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.process.commands import Command
from sycl_e2e.process.ending import Ending

LONGEST_ARGUMENT = 100_000  # bytes; Linux allows 128 KB


class ReportedCase(NamedTuple):
    """One case's verdict, time and output, as read from a program's report file."""

    verdict: Verdict
    seconds: float = 0.0
    output: str = ""
    line: int | None = None  # where the case is declared


class Report(NamedTuple):
    """The file that a program writes after its last case."""

    cases: Mapping[str, ReportedCase]
    failures_outside: str = ""
    properties: tuple[tuple[str, str], ...] = ()  # names and values that each case is given


class Follower(ABC):
    """Follows one process, and gives outcomes to the cases that the process was asked to run.

    A case that gets no outcome, and is not in `suspects`, has not run and needs another process.
    """

    def __init__(self) -> None:
        self.first_began: float | None = None
        self.refusal = ""  # why the process must be stopped
        self.strangers: list[str] = []  # cases that ran twice, or without being asked for
        self.suspects: list[str] = []  # the process died in one of these, and did not say which
        self.has_died = False  # whether the process ended before the end of its cases
        self.last_words = ""  # what the process printed last, and how it ended
        self._outcomes: dict[str, Outcome] = {}

    @abstractmethod
    def read(self, chunk: bytes) -> bool:
        """Read more of the test program's output. Return whether a case began or ended in it."""

    @abstractmethod
    def close(self, ending: Ending, report: Report | None) -> bool:
        """Judge the remaining cases of a program that has ended. Return whether it ended well."""

    def take_outcomes(self) -> dict[str, Outcome]:
        """Return the outcomes of the cases that were judged since the last call, by name."""
        outcomes = self._outcomes
        self._outcomes = {}
        return outcomes


class Harness(ABC):
    """How to ask a program for some of its cases, and how to learn their results."""

    runs_many = True  # whether one process can be asked for several cases
    longest_filter: float = LONGEST_ARGUMENT  # bytes, of the patterns for one process
    report_name = "results.json"  # some harnesses choose the format by the suffix

    @abstractmethod
    def pattern(self, name: str) -> str:
        """Return the part of a command line that selects the named case and no other."""

    @abstractmethod
    def command(self, program: Command, names: Sequence[str], report: Path, seed: int) -> Command:
        """Return the command that runs only the named cases, and writes its results to `report`.

        `seed` is the value of `--seed`.
        """

    @abstractmethod
    def follow(self, command: Command, names: Sequence[str]) -> Follower:
        """Return what reads the output of a command that runs the named cases."""

    def read_report(self, path: Path) -> Report | None:
        """Return the report that the program has written, or None if there is no valid one."""
        return None

    def labels(self, program: Command, name: str) -> Sequence[str]:
        """Return the labels that the program gives a case, such as Catch2's tags."""
        return ()


def reason_of_death(ending: Ending) -> Reason:
    """Return why a case did not pass, given how its process died."""
    if ending.timed_out:
        return Reason.TIMEOUT
    return Reason.CRASH
