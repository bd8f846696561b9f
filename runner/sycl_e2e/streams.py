"""Prints to a stream that may be a closed pipe, or have any encoding."""

import errno
import os
from typing import TextIO


def write_line(line: str, stream: TextIO) -> None:
    """Print a line as it is, and raise no error if it cannot be written.

    A run goes on when its reader has gone. Any other error, such as a full disk, closes the
    stream, which makes the command fail at its end.
    """
    if stream.closed:
        return
    encoding = stream.encoding or "utf-8"  # a stream in memory has none
    encodable = line.encode(encoding, "backslashreplace").decode(encoding)
    try:
        print(encodable, file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if error.errno not in (errno.EPIPE, errno.EIO):
            stream.close()
