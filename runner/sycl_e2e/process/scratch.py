"""A temporary folder for tests, which goes when the process that listed them ends.

A worker cannot own the folder, because a worker is killed and never cleans up.
"""

import atexit
import functools
import os
import shutil
import tempfile

_owners: dict[str, int] = {}  # the id of the process that made each folder


@functools.cache
def folder() -> str:
    """Return the path of the temporary folder for the run's tests. The first call creates it."""
    path = tempfile.mkdtemp(prefix="sycl-e2e-")
    _owners[path] = os.getpid()
    atexit.register(remove)
    return path


def remove() -> None:
    """Delete the tests' temporary folder with all that it holds, if this process has made it."""
    for path, owner in _owners.items():
        if owner == os.getpid():
            shutil.rmtree(path, ignore_errors=True)
