"""The events that a C++ test framework prints."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.programs.harness import ReportedCase


class Event(Enum):
    """A kind of line that GoogleTest or Catch2 prints, such as the start of a case."""

    REFUSAL = auto()  # an option is on whose meaning we cannot keep; the mark's name says why
    SEED = auto()  # the mark's name is the line that gives the random seed
    COUNT = auto()  # the mark's name is the number of cases that will run
    SET_UP = auto()  # the set-up that all cases share begins
    GROUP = auto()  # the set-up that some cases share begins; their names start with the mark's
    BEGIN = auto()
    TIMED = auto()  # a case, or a part of a case, has taken the mark's seconds
    END = auto()
    FAILURE = auto()  # of an assertion, in a case or outside
    CRASH = auto()  # the framework has caught a fatal signal
    FINISH = auto()


class Mark(NamedTuple):
    """An event, with as much as the framework says of the event."""

    event: Event
    name: str = ""
    verdict: Verdict = Verdict.FAIL
    seconds: float = 0.0
    is_shown: bool = False  # whether the mark's text is also a part of the output
    hidden_line: str = ""  # of an `END` that is not shown, in case it was the case's own output


class Printer(ABC):
    """How a framework marks each event in a program's output."""

    marks: re.Pattern[bytes]
    # If False, a `SEED` or an `END` means that the next case, in the listing's order, begins.
    announces_cases = True

    @abstractmethod
    def mark(self, match: re.Match[bytes]) -> Mark:
        """Return the event, such as the start or the end of a case, that a piece of output reports.

        `match` is a match of the regular expression `marks` in the program's output.
        """

    @abstractmethod
    def readable(self, output: str) -> str:
        """Return a part of a program's output in the form that the user is shown."""

    @abstractmethod
    def failure_codes(self) -> Sequence[int]:
        """Return the exit codes with which a program normally reports that a case has failed."""

    def printed_name(self, name: str) -> str:
        """Return the name that the program prints for a case.

        Several cases may print the same one.
        """
        return name

    def is_disabled(self, name: str) -> bool:
        """Return whether the named case is disabled, so that the program skips it by default."""
        return False

    def begins_with_a_skip(self, output: str) -> bool:
        """Return whether a failed case was skipped before anything else happened in it."""
        return False

    def skipped_itself(self, output: str, reported: ReportedCase | None) -> bool:
        """Return whether a skipped case's output proves that the case began and chose to skip."""
        return True

    def without_summary(self, output: str) -> str:
        """Return what a program printed after its last case, less the framework's own totals."""
        return output
