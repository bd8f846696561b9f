"""A `Popen` for code that is not ours, such as lit's shell. It cuts endless output."""

import contextlib
import subprocess
from collections.abc import Callable, Iterator
from typing import IO, Any

from sycl_e2e.process.ending import Ending
from sycl_e2e.process.watching import Deadline, Drain, Watch, early_chunks
from sycl_e2e.text import Capture

_LINGER = 0.5  # seconds in which a command's own children may still finish its output
_QUICK = 0.05  # a command that ends within these seconds is spared the thread of a `Watch`


class _Pipe:
    """Stands in for a child's stdout or stderr."""

    def __init__(self, process: "BoundedProcess", stream: IO[Any], is_text: bool) -> None:
        self._process = process
        self.fileno = stream.fileno
        self.close = stream.close
        self.is_text = is_text

    def read(self) -> str | bytes:
        return self._process.read_all([self])[self]


class BoundedProcess(subprocess.Popen[Any]):
    """Keeps only the start and the end of what it prints, and does not wait for strays."""

    def __init__(self, words: list[str], **options: Any) -> None:
        super().__init__(words, **options)
        self.words = words
        self.leaked = False  # whether it left a process behind that held its output open
        self.printed = ""
        is_text = bool(options.get("universal_newlines") or options.get("text"))
        for name in ("stdout", "stderr"):
            if stream := getattr(self, name):
                setattr(self, name, _Pipe(self, stream, is_text))

    @property
    def ending(self) -> Ending | None:
        if self.returncode is None:
            return None
        return Ending(self.returncode)

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        if self.stdin:
            self.stdin.close()
        pipes: list[Any] = [self.stdout, self.stderr]
        contents = self.read_all([pipe for pipe in pipes if pipe])
        self.wait()
        return contents.get(pipes[0]), contents.get(pipes[1])

    def read_all(self, pipes: list[_Pipe]) -> dict[_Pipe, str | bytes]:
        """Read the pipes to their end, and return the content of each."""
        if not pipes:
            return {}
        captures = {pipe.fileno(): Capture() for pipe in pipes}
        for descriptor, chunk in self._chunks(set(captures)):
            captures[descriptor].add(chunk)
        contents: dict[_Pipe, str | bytes] = {}
        for pipe in pipes:
            text = captures[pipe.fileno()].text()
            self.printed += f"{text}\n"
            contents[pipe] = text if pipe.is_text else text.encode()
        return contents

    def _chunks(self, open_pipes: set[int]) -> Iterator[tuple[int, bytes]]:
        yield from early_chunks(open_pipes, _QUICK)
        if not open_pipes:
            return
        with contextlib.closing(Watch(self.pid)) as watch:
            drain = Drain(watch, open_pipes, Deadline(None), _LINGER)
            yield from drain.chunks(until_exit=False)
        self.leaked |= bool(drain.open_pipes)


@contextlib.contextmanager
def starting_processes_with(start: Callable[..., BoundedProcess]) -> Iterator[None]:
    """Replace `subprocess.Popen` by `start`, for as long as the `with` block lasts."""
    original = subprocess.Popen
    vars(subprocess)["Popen"] = start
    try:
        yield
    finally:
        vars(subprocess)["Popen"] = original
