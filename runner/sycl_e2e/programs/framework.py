"""What differs between C++ test frameworks."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.process.commands import Command, RunningCommand
from sycl_e2e.process.ending import Ending
from sycl_e2e.programs.harness import Follower, Harness, ReportedCase
from sycl_e2e.text import shell_command, shortened

NO_SUCH_CASE = "sycl_e2e_asks_for_no_case"  # a filter that shows whether a program obeys filters
LATE_OUTPUT_SECONDS = 2.0  # how long the children of a program may print after its end
LISTING_TIMEOUT = 120.0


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


class Framework(Harness):
    """A harness that marks each event in its output, so that each case is judged at once."""

    marks: re.Pattern[bytes]
    # If False, a `SEED` or an `END` means that the next case, in the listing's order, begins.
    announces_cases = True

    def follow(self, command: Command, names: Sequence[str]) -> Follower:
        from sycl_e2e.programs.transcript import Transcript  # which imports this module

        return Transcript(self, names)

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
        process = RunningCommand(command, LISTING_TIMEOUT, LATE_OUTPUT_SECONDS)
    except OSError as error:
        raise cannot_run(program, error) from None
    output = b"".join(process.output()).decode(errors="replace")
    return Listing(output, process.ending)


def cannot_run(program: Command, error: OSError) -> UsageError:
    """Return the error for a program that could not be started."""
    command = shell_command(program.words)
    return UsageError(f"cannot run {command}: {error.strerror}; name a built program")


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
