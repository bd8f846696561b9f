"""The pipe into which a sanitizer writes its findings. Each worker has one.

A file would not do, since Oclgrind empties its log file for each OpenCL context.
"""

import os
from functools import cache

from sycl_e2e.process.collected import CollectedPipe

_HANDED_OVER = "SYCL_E2E_SANITIZER_LOG"  # the pipe's descriptors, for a worker that starts afresh


@cache
def own_log() -> CollectedPipe:
    """Return the log for the tools that this process starts or loads."""
    return CollectedPipe(*os.pipe())


def hand_over() -> str:
    """Make a log that outlives an `exec` of this process, and return the path to write to."""
    reading, writing = os.pipe()
    os.set_inheritable(reading, True)
    os.set_inheritable(writing, True)
    os.environ[_HANDED_OVER] = f"{reading} {writing}"
    return f"/proc/self/fd/{writing}"


@cache
def inherited_log() -> CollectedPipe | None:
    """Return the log of the tool under which this process itself runs, if there is one."""
    if descriptors := os.environ.pop(_HANDED_OVER, None):
        return CollectedPipe(*map(int, descriptors.split()))
    return None
