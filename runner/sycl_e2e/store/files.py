"""Reads files up to a size limit, and writes files so that a kill cannot leave them half done."""

import contextlib
import fcntl
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.log_text import inert
from sycl_e2e.streams import write_line

STATE = Path(".sycl-e2e")
MEGABYTE = 1 << 20


def jit_cache() -> str:
    """Return the folder in which the SYCL runtime may keep compiled kernels."""
    return os.environ.get("SYCL_CACHE_DIR") or str((STATE / "jit-cache").absolute())


def read_text(path: Path, megabytes: int) -> str:
    """Read a UTF-8 file. Raise a UsageError if it is unreadable or larger than `megabytes`."""
    try:
        if path.stat().st_size > megabytes * MEGABYTE or path.is_char_device():
            raise UsageError(f"{path} is larger than the limit of {megabytes} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except MemoryError:
        raise UsageError(f"there is not enough memory to read {path}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None


def is_stream(path: Path) -> bool:
    """Return whether a path is a pipe, a device or an open descriptor, such as /dev/stdout.

    Such a path must be appended to, and never replaced.
    """
    if not os.path.exists(path):
        return False
    if str(path.absolute()).startswith(("/dev/fd/", "/proc/")):
        return True
    return not path.is_file() or _own_stream(path) is not None


def _own_stream(path: Path) -> int | None:
    """Return 1 or 2 if the path is this process's standard output or error, or else None."""
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None


def check_writable(path: Path) -> None:
    """Make the folder of a file, and raise a UsageError if no file can be written there."""
    target = Path(os.path.realpath(path))
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        _partial(target).touch()
        _partial(target).unlink()
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


def for_each(steps: Iterable[Callable[[], None]]) -> None:
    """Call every step, even if some raise a UsageError. Then raise those errors as one."""
    errors = []
    for step in steps:
        try:
            step()
        except UsageError as error:
            errors.append(str(error))
    if errors:
        raise UsageError("; ".join(errors))


def _partial(target: Path) -> Path:
    """Return the temporary path at which this process writes a file before renaming it."""
    return target.with_name(f".{target.name}.{os.getpid()}.partial")


def write(path: Path, data: bytes) -> None:
    """Replace a file in one step, keeping its mode and any link to it. Append to a stream."""
    try:
        if is_stream(path):
            own = _own_stream(path)
            with open(own or path, "ab", closefd=not own) as stream:
                stream.write(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = _partial(target)
        try:
            partial.write_bytes(data)
            if target.exists():
                partial.chmod(target.stat().st_mode)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock on a file or folder, after waiting for other processes to release theirs."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def warn(message: str) -> None:
    """Print a warning on standard error, unless this process has printed it already."""
    note(f"warning: {message}")


@functools.cache
def note(message: str) -> None:
    """Print a message on standard error, unless this process has printed it already."""
    write_line(f"sycl-e2e: {inert(message)}", sys.stderr)
