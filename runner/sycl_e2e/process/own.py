"""What this process can find out about itself, and do to itself."""

import contextlib
import gc
import json
import os
import re
import resource
import signal
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

_USERS_VALUES = "SYCL_E2E_USERS_VALUES"  # as JSON, of the variables that we have set for ourselves
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


class Usage(NamedTuple):
    """What a process and its descendants have used."""

    cpu_seconds: float = 0.0
    peak_mb: float = 0.0
    resident_mb: float = 0.0


class UsageMeter:
    """Measures this process, with the children that it has reaped."""

    def __init__(self) -> None:
        self._largest_child = 0  # kilobytes

    def read(self) -> Usage:
        """Return the CPU time so far, and the peak of memory since the last call."""
        own = resource.getrusage(resource.RUSAGE_SELF)
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        with open("/proc/self/status") as status:
            peak, resident = map(int, re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status.read()))
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
        if children.ru_maxrss > self._largest_child:  # the children's peak cannot be restarted
            self._largest_child = children.ru_maxrss
            peak = max(peak, children.ru_maxrss)
        cpu = own.ru_utime + own.ru_stime + children.ru_utime + children.ru_stime
        return Usage(cpu, peak / 1024, resident / 1024)


class MappedFile(NamedTuple):
    """A part of a file, such as a shared library, that is in this process's memory."""

    path: Path
    start: int
    end: int
    readable: bool


def mapped_files() -> list[MappedFile]:
    """Return every part of a file that is mapped into this process's memory."""
    found = []
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        for line in maps:
            if "/" not in line:
                continue
            span, mode = line.split()[:2]
            start, end = span.split("-")
            path = Path(line[line.index("/") :].rstrip("\n"))
            found.append(MappedFile(path, int(start, 16), int(end, 16), "r" in mode))
    return found


@contextlib.contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Keep the garbage collector away from the lasting objects that the `with` block makes."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextlib.contextmanager
def filtered_output(edit: Callable[[str], str]) -> Iterator[None]:
    """Hold back what the `with` block writes to descriptor 2, and print `edit` of it at the end."""
    original = os.dup(2)
    with tempfile.TemporaryFile("w+", errors="backslashreplace") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
            file.seek(0)
            print(edit(file.read()), end="", file=sys.stderr, flush=True)


def use_one_blas_thread() -> None:
    """Keep numpy from starting threads, which gain the oracle nothing and are unsafe to fork."""
    if _BLAS_THREADS not in os.environ:
        set_for_ourselves({_BLAS_THREADS: "1"})


def set_for_ourselves(variables: Mapping[str, str]) -> None:
    """Set environment variables in this process, but not in `users_environment`."""
    values = {name: os.environ.get(name) for name in variables} | users_values()
    os.environ.update(variables)
    os.environ[_USERS_VALUES] = json.dumps(values)


def users_values() -> dict[str, str | None]:
    """Return the user's value of each variable that the runner has changed. None means unset."""
    values: dict[str, str | None] = json.loads(os.environ.get(_USERS_VALUES, "{}"))
    return values | {_USERS_VALUES: None}


def users_environment() -> dict[str, str]:
    """Return the environment for a test's process: ours, less what the runner set for itself."""
    environment = {**os.environ, **users_values()}
    return {name: value for name, value in environment.items() if value is not None}


def become_python(
    program: str, arguments: Sequence[str] = (), launcher: Sequence[str] = ()
) -> NoReturn:
    """Replace this process by a new Python interpreter that runs the source text `program`."""
    words = [*launcher, sys.executable, "-P", "-c", program, *arguments]
    os.execv(words[0], words)


def die_of_signal() -> None:
    """End this process by a signal, which lit's `not` does not turn into a success."""
    os.kill(os.getpid(), signal.SIGUSR1)


def kill_own_group() -> None:
    """Kill this process, and every other process in its process group."""
    os.killpg(0, signal.SIGKILL)
