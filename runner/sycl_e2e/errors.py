"""Every way to fail that is not a wrong result."""

from collections.abc import Sequence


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

    That process must load `library` before any other, or be started by the program `launcher`.
    """

    def __init__(self, library: str = "", launcher: Sequence[str] = ()) -> None:
        super().__init__(library, launcher)
        self.launcher = launcher
        self.first_line = f"import ctypes; ctypes.CDLL({library or None!r})"  # of its program
