"""Waits for a child process and for its pipes at once."""

import contextlib
import os
import threading


def end_of(child: int) -> int:
    """A descriptor that is readable once the child has ended. The caller closes it and reaps."""
    readable, writable = os.pipe()

    def wait() -> None:
        with contextlib.suppress(OSError):  # the caller has given up waiting
            os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
        os.close(writable)

    threading.Thread(target=wait, daemon=True).start()
    return readable
