"""Watches the processes that lit's shell starts: bounds their output, and says why one failed."""

import contextlib
import os
import selectors
import signal
import subprocess
from collections.abc import Iterator
from typing import IO, Any, Self

from sycl_e2e.model.outcomes import Reason
from sycl_e2e.suites.lit.phases import is_compiler
from sycl_e2e.text import Capture


@contextlib.contextmanager
def standing_in(module: Any, name: str, value: Any) -> Iterator[None]:
    original = getattr(module, name)
    setattr(module, name, value)
    try:
        yield
    finally:
        setattr(module, name, original)


class Commands(contextlib.ExitStack):
    """While it is entered, every new process is started through it."""

    def __enter__(self) -> Self:
        self._pipeline: list[_Process] = []  # the latest
        self.enter_context(standing_in(subprocess, "Popen", self._start))
        return self

    def reason(self) -> Reason:
        """Why the last pipeline failed."""
        failed = [p for p in self._pipeline if p.returncode not in (0, None, -signal.SIGPIPE)]
        if failed and is_compiler(failed[-1].words):
            return Reason.BUILD_ERROR
        return Reason.CRASH if any(p.returncode < 0 for p in failed) else Reason.WRONG_RESULT

    def _start(self, words: list[str], **options: Any) -> "_Process":
        if self._pipeline and self._pipeline[-1].returncode is not None:
            self._pipeline = []
        self._pipeline.append(_Process(words, **options))
        return self._pipeline[-1]


class _Pipe:
    """Stands in for a child's stdout or stderr."""

    def __init__(self, stream: IO[Any], text: bool) -> None:
        self.fileno, self.close, self.text = stream.fileno, stream.close, text

    def read(self) -> str | bytes:
        return _drain(self)[0] or ""


def _drain(*pipes: _Pipe | None) -> list[str | bytes | None]:
    captures = {pipe: Capture() for pipe in pipes if pipe}
    with selectors.PollSelector() as selector:
        for pipe in captures:
            selector.register(pipe.fileno(), selectors.EVENT_READ, pipe)
        while selector.get_map():
            for key, _ in selector.select():
                if chunk := os.read(key.fd, 1 << 16):
                    captures[key.data].add(chunk)
                else:
                    selector.unregister(key.fd)
    texts = {pipe: capture.text() for pipe, capture in captures.items()}
    return [None if p is None else texts[p] if p.text else texts[p].encode() for p in pipes]


class _Process(subprocess.Popen[Any]):
    """Cuts endless output instead of buffering it."""

    def __init__(self, words: list[str], **kwargs: Any) -> None:
        super().__init__(words, **kwargs)
        self.words = words
        text = bool(kwargs.get("universal_newlines") or kwargs.get("text"))
        for name in ("stdout", "stderr"):
            if stream := getattr(self, name):
                setattr(self, name, _Pipe(stream, text))

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        if self.stdin:
            self.stdin.close()
        output, errors = _drain(self.stdout, self.stderr)  # type: ignore[arg-type]
        self.wait()
        return output, errors
