"""A Popen for lit's shell that cuts endless output instead of buffering it."""

import os
import selectors
import subprocess
from typing import IO, Any

from sycl_e2e.text import Capture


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


class BoundedPopen(subprocess.Popen[Any]):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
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
