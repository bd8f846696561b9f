"""Small files that are made once for a compiler or a driver. No kernel of a test is kept here."""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.store.files import locked


def folder(key: object) -> Path:
    """Create and return the folder for the files that depend only on `key`."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    path = Path(home, "sycl-e2e", digest(key))
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(
            f"cannot make {path}: {error.strerror}. Set XDG_CACHE_HOME to a folder of yours."
        ) from None
    return path


def made_once(path: Path, make: Callable[[Path], object]) -> Path:
    """Return the path of a file in the cache. If the file is missing, call `make` to write it.

    One process makes the file while the others wait.
    """
    with locked(path.parent):
        if not path.exists():
            unfinished = path.with_suffix(".new")
            unfinished.unlink(missing_ok=True)
            make(unfinished)
            unfinished.rename(path)
    return path


def digest(value: object) -> str:
    """Return a short hash of the value's `repr`, to use in a file name."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
