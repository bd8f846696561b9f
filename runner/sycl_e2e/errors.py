"""Every way to fail that is not a wrong result."""

from collections.abc import Callable, Sequence


class UsageError(Exception):
    """Bad flags, files or set-up. The message names the cure; the exit code is 2."""


class NothingSelectedError(UsageError):
    """The filters leave no case."""


class NoDeviceError(UsageError):
    """The runtime does not list the device, or cannot open it."""


class BrokenTestError(Exception):
    """The test is at fault, not the device. Its case is UNRESOLVED."""


class UnsupportedError(Exception):
    """The device cannot run this case."""


class BuildError(Exception):
    """Compilation failed. The message is the compiler's log."""


class DeviceLostError(Exception):
    """The device no longer answers in this process."""


class HostLostError(Exception):
    """A host of a cluster no longer answers. What the host was doing has no outcome."""

    in_flight: Sequence[str] = ()  # the ids of the cases that were being built or run there


class RestartError(Exception):
    """Only a new process can do what was asked.

    That process must load `library` before any other, or be started by another program. `launcher`
    is called just before the start, and returns that program's words.
    """

    def __init__(
        self, library: str | None = None, launcher: Callable[[], Sequence[str]] | None = None
    ) -> None:
        super().__init__(library, launcher)
        self.library = library
        self.launcher = launcher

    @property
    def first_line(self) -> str:
        """Return the line with which the new process's Python program must begin."""
        return f"import ctypes; ctypes.CDLL({self.library!r})"

    def with_earlier(self, earlier: "RestartError") -> "RestartError":
        """Return what a new process needs, if an earlier one needed something else."""
        return RestartError(self.library or earlier.library, self.launcher or earlier.launcher)
