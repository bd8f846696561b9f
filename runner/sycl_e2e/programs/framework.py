"""What differs between C++ test frameworks."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.process.commands import Command, RunningCommand
from sycl_e2e.process.ending import Ending
from sycl_e2e.text import shell_command, shortened

NO_SUCH_CASE = "sycl_e2e_asks_for_no_case"  # a filter that shows whether a program obeys filters
LATE_OUTPUT_SECONDS = 2.0  # how long the children of a program may print after its end
_LISTING_TIMEOUT = 120.0


class Event(Enum):
    """What a framework can say in a program's output."""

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


class ReportedCase(NamedTuple):
    """What a program's report file says of one case."""

    verdict: Verdict
    seconds: float
    output: str
    line: int | None  # where the case is declared


class Report(NamedTuple):
    """The file that a program writes after its last case."""

    cases: Mapping[str, ReportedCase]
    failures_outside: str


class Framework(ABC):
    """How to ask a program for some of its cases, and how to read what the program prints."""

    marks: re.Pattern[bytes]
    # If False, a `SEED` or an `END` means that the next case, in the listing's order, begins.
    announces_cases = True

    @abstractmethod
    def pattern(self, name: str) -> str:
        """Return the part of a filter that selects the named case and no other."""

    @abstractmethod
    def command(self, program: Command, names: Sequence[str], report: Path, seed: int) -> Command:
        """Return the command that runs only the named cases, and writes its results to `report`.

        `seed` is the value of `--seed`.
        """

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

    def skipped_itself(self, output: str, reported: ReportedCase | None) -> bool:
        """Return whether a skipped case's output proves that the case began and chose to skip."""
        return True

    def read_report(self, path: Path) -> Report | None:
        """Return the report that the program has written, or None if there is no valid one."""
        return None

    def without_summary(self, output: str) -> str:
        """Return what a program printed after its last case, less the framework's own totals."""
        return output


class Listing(NamedTuple):
    """What a program printed when it was asked for its cases."""

    output: str
    ending: Ending


def ask(program: Command, *arguments: str) -> Listing:
    """Run a program with arguments that make it list its cases."""
    command = program.with_arguments(arguments)
    try:
        process = RunningCommand(command, _LISTING_TIMEOUT, LATE_OUTPUT_SECONDS)
    except OSError as error:
        raise UsageError(
            f"cannot run {shell_command(program.words)}: {error.strerror}; name a built program"
        ) from None
    output = b"".join(process.output()).decode(errors="replace")
    return Listing(output, process.ending)


def not_listed(program: Command, framework: str, listing: Listing) -> UsageError:
    """Return the error for a program that failed when it was asked for its cases."""
    return UsageError(
        f"{shell_command(program.words)} did not list its cases, and "
        f"{listing.ending.sentence('it')}. It must be a {framework} program that can start here. "
        f"It printed:\n{shortened(listing.output)[-2000:]}"
    )


def inseparable(program: Command, name: str, other: str) -> UsageError:
    """Return the error for two cases of which no filter can select just one."""
    return UsageError(
        f"{shell_command(program.words)} has the cases '{name}' and '{other}', and no filter can "
        "tell them apart; rename one of them"
    )


def ignores_filters(program: Command, cure: str) -> UsageError:
    """Return the error for a program that selects cases although its filter matches none."""
    return UsageError(
        f"{shell_command(program.words)} does not keep to the filter on its command line, so its "
        f"cases cannot be divided; {cure}"
    )
