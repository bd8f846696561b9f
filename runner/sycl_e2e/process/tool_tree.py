"""A tool, such as a build tool, that runs below a keeper and so leaves no process behind."""

import contextlib
import math
import os
import signal
from collections.abc import Iterator

import psutil  # not later: a worker that is forked during an import inherits its lock

from sycl_e2e.process import keeper
from sycl_e2e.process.commands import Command
from sycl_e2e.process.watching import Watch, wait_for

_PIPE_SIZE = 1 << 16
_SECONDS_TO_CLEAN_UP = 5.0


class ToolTree:
    """Runs a command whose processes can write to descriptor 3, and read from descriptor 4.

    The tool lives no longer than the thread that started it.
    """

    def __init__(self, command: Command) -> None:
        self._output, tools_output = os.pipe()
        self._messages, tools_messages = os.pipe()
        tools_input, self._input = os.pipe()

        def become_the_tool() -> None:
            os.set_inheritable(3, True)
            os.set_inheritable(4, True)
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.chdir(command.folder or ".")
            os.execvpe(command.words[0], list(command.words), command.environment)

        given = (tools_output, tools_output, tools_messages, tools_input)
        self._keeper = keeper.fork_keeper(become_the_tool, given)
        for descriptor in set(given):
            os.close(descriptor)

    def read(self, stop_descriptor: int) -> Iterator[tuple[bool, bytes]]:
        """Yield whether each chunk is from descriptor 3, and the chunk, until the tool ends."""
        open_pipes = [self._output, self._messages]
        while open_pipes:
            ready = wait_for([*open_pipes, stop_descriptor], math.inf)
            if stop_descriptor in ready:
                return
            for pipe in [pipe for pipe in open_pipes if pipe in ready]:
                if chunk := os.read(pipe, _PIPE_SIZE):
                    yield pipe == self._messages, chunk
                else:
                    open_pipes.remove(pipe)

    def write(self, data: bytes) -> None:
        """Give the tool's processes something to read from descriptor 4."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self._input, data)

    def close(self) -> None:
        """Interrupt the tool, so that it removes half-written files, and then kill what is left."""
        with contextlib.closing(Watch(self._keeper)) as watch:
            if not watch.ends_within(0):
                with contextlib.suppress(psutil.Error):
                    for process in psutil.Process(self._keeper).children(recursive=True):
                        process.terminate()
            if not watch.ends_within(_SECONDS_TO_CLEAN_UP):
                os.kill(self._keeper, signal.SIGTERM)
        os.waitpid(self._keeper, 0)
        for descriptor in (self._output, self._messages, self._input):
            os.close(descriptor)
