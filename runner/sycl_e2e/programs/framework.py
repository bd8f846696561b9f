"""What differs between C++ test frameworks."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, Protocol

from sycl_e2e.errors import UsageError
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.process.commands import Command, RunningCommand
from sycl_e2e.process.ending import Ending
from sycl_e2e.text import shell_command, shortened

_LISTING_TIMEOUT = 120.0


class Event(Enum):
    """What a framework can say in a program's output."""

    GROUP = auto()  # the set-up that some cases share begins
    BEGIN = auto()
    END = auto()
    FAILURE = auto()  # of an assertion, in a case or outside
    CRASH = auto()  # the framework has caught a fatal signal
    FINISH = auto()


class Mark(NamedTuple):
    """An event, with as much as the framework says of it."""

    event: Event
    name: str = ""
    verdict: Verdict = Verdict.FAIL
    seconds: float = 0.0


class Framework(Protocol):
    """How to ask a program for some of its cases, and how to read what it prints."""

    marks: re.Pattern[bytes]

    def names(self, program: Command) -> list[str]:
        """All its cases, in the order in which it runs them."""

    def is_disabled(self, name: str) -> bool: ...

    def arguments(self, names: Sequence[str], report: Path) -> list[str]:
        """Those that run just these cases."""

    def mark(self, match: re.Match[bytes]) -> Mark: ...

    def reported(self, report: Path) -> dict[str, tuple[Mark, str]]:
        """The end and the messages of each case, if the program has written a report."""

    def readable(self, output: str) -> str: ...

    def exit_codes(self, verdicts: set[Verdict]) -> Sequence[int]:
        """Those that the verdicts explain."""


def listing(program: Command, *arguments: str) -> tuple[str, Ending]:
    """What the program prints."""
    try:
        process = RunningCommand(program.with_arguments(arguments), _LISTING_TIMEOUT)
    except OSError as error:
        raise UsageError(
            f"cannot run {shell_command(program.words)}: {error.strerror}; name a built program"
        ) from None
    return b"".join(process.output()).decode(errors="replace"), process.ending


def unlisted(program: Command, framework: str, output: str, ending: Ending) -> UsageError:
    return UsageError(
        f"{shell_command(program.words)} listed no cases, and {ending.sentence('it')}. It must be "
        f"a {framework} program that can start here. It printed:\n{shortened(output)[-2000:]}"
    )
