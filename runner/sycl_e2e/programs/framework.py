"""C++ test frameworks, and how to ask a program for its cases."""

from collections.abc import Sequence
from typing import NamedTuple

from sycl_e2e.errors import UsageError
from sycl_e2e.process.commands import Command, RunningCommand
from sycl_e2e.process.ending import Ending
from sycl_e2e.programs.harness import Follower, Harness
from sycl_e2e.programs.marks import Printer
from sycl_e2e.programs.transcript import Transcript
from sycl_e2e.text import shell_command, shortened

NO_SUCH_CASE = "sycl_e2e_asks_for_no_case"  # a filter that shows whether a program obeys filters
LATE_OUTPUT_SECONDS = 2.0  # how long the children of a program may print after its end
LISTING_TIMEOUT = 120.0


class Framework(Harness, Printer):
    """A harness that marks each event in its output, so that each case is judged at once."""

    def follow(self, command: Command, names: Sequence[str]) -> Follower:
        return Transcript(self, names)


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
