"""How a process ended, in one wording for every kind of child."""

import signal
from typing import NamedTuple


class Ending(NamedTuple):
    """The exit code of a process, or the signal or time limit that ended the process."""

    code: int  # a negative code is the number of a signal
    timeout: float | None = None  # the limit in seconds, if the process was killed for passing it

    @property
    def timed_out(self) -> bool:
        return self.timeout is not None

    @property
    def signalled(self) -> bool:
        return self.code < 0

    @property
    def succeeded(self) -> bool:
        return self.code == 0 and not self.timed_out

    @property
    def by_broken_pipe(self) -> bool:
        """Return whether the process died because the reader of its output had ended."""
        return self.code == -signal.SIGPIPE

    def __str__(self) -> str:
        if self.timeout is not None:
            return f"timed out after {self.timeout:g} s"
        if self.signalled:
            return f"killed by {signal_name(-self.code)} ({signal.strsignal(-self.code)})"
        return f"exited with code {self.code}"

    def sentence(self, subject: str) -> str:
        """Return words such as "pytest was killed by SIGSEGV", where `subject` is "pytest"."""
        if self.signalled and not self.timed_out:
            return f"{subject} was {self}"
        return f"{subject} {self}"


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:  # real-time signals have no names
        return f"signal {number}"
