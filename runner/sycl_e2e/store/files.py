"""Bounded reads, and writes that a kill cannot leave half done."""

import contextlib
import fcntl
import functools
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.text import printable

STATE = Path(".sycl-e2e")
MEGABYTE = 1 << 20


def jit_cache() -> str:
    return os.environ.get("SYCL_CACHE_DIR") or str((STATE / "jit-cache").absolute())


def read_text(path: Path, megabytes: int) -> str:
    try:
        if path.stat().st_size > megabytes * MEGABYTE or path.is_char_device():
            raise UsageError(f"{path} is larger than the limit of {megabytes} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None


def write(path: Path, data: bytes) -> None:
    """Replace a file in one step, keeping its mode and any link to it."""
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout
            path.write_bytes(data)
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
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
def locked(path: Path, *, shared: bool = False) -> Iterator[None]:
    """Keeps other runs out of a read-modify-write in this folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def warn(message: str) -> None:
    note(f"warning: {message}")


@functools.cache  # each message once
def note(message: str) -> None:
    with contextlib.suppress(OSError):
        print(f"sycl-e2e: {printable(message)}", file=sys.stderr, flush=True)
