"""Watches the processes that lit's shell starts: bounds their output, and says why one failed."""

import contextlib
import hashlib
import io
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Iterator, Mapping
from typing import IO, Any, Self

import lit.TestRunner

from sycl_e2e.model.outcomes import Reason
from sycl_e2e.suites.lit.observation import Observer
from sycl_e2e.suites.lit.phases import is_compiler
from sycl_e2e.text import OUTPUT_LIMIT, Capture

_GRACE = 0.5  # seconds in which a command's children may still finish its output


@contextlib.contextmanager
def standing_in(module: Any, name: str, value: Any) -> Iterator[None]:
    own = vars(module)
    before = {name: own[name]} if name in own else {}
    own[name] = value
    try:
        yield
    finally:
        del own[name]
        own.update(before)


class Commands(contextlib.ExitStack):
    """While it is entered, every new process is started through it."""

    def __init__(
        self,
        environment: Mapping[str, str],
        base: str,
        jit_cache: str | None,
        observer: Observer | None,
    ) -> None:
        super().__init__()
        self._observer = observer
        self._environment, self._base, self._jit_cache = environment, base, jit_cache
        self._pipeline: list[_Process] = []  # the latest
        self.leaked = False

    def __enter__(self) -> Self:
        self.enter_context(standing_in(subprocess, "Popen", self._start))
        self.enter_context(standing_in(lit.TestRunner, "open", _open_bounded))
        self.callback(self._end_pipeline)
        return self

    def reason(self) -> Reason:
        """Why the last pipeline failed."""
        failed = [p for p in self._pipeline if p.returncode not in (0, None, -signal.SIGPIPE)]
        if failed and is_compiler(failed[-1].words):
            return Reason.BUILD_ERROR
        return Reason.CRASH if any(p.returncode < 0 for p in failed) else Reason.WRONG_RESULT

    def _start(self, words: list[str], **options: Any) -> "_Process":
        if self._pipeline and self._pipeline[-1].returncode is not None:
            self._end_pipeline()
            self._pipeline = []
        if options.get("env"):
            options["env"] = self._with_own_cache(words, options["env"])
            if self._observer:
                options["env"] = options["env"] | self._observer.environment()
        self._pipeline.append(_Process(words, **options))
        return self._pipeline[-1]

    def _end_pipeline(self) -> None:
        self.leaked |= any(process.leaked for process in self._pipeline)
        for process in self._pipeline:
            if self._observer and not is_compiler(process.words):
                self._observer.printed(process.printed)

    def _with_own_cache(self, words: list[str], environment: dict[str, str]) -> dict[str, str]:
        """Commands that differ in any way get different JIT caches, as the driver may not care.

        Only the test's own programs get one: a shell could run several in different ways.
        """
        changed = environment.items() - self._environment.items()
        asked = environment.get("SYCL_CACHE_PERSISTENT") == "1" and environment.get(
            "SYCL_CACHE_DIR"
        )
        if not (asked or self._jit_cache) or any(n.startswith("SYCL_CACHE_") for n, _ in changed):
            return environment
        if not words[0].startswith(self._base):
            return environment | {"SYCL_CACHE_PERSISTENT": "0"}
        key = hashlib.sha256(repr((sorted(changed), words[1:])).encode()).hexdigest()[:16]
        folder = os.path.join(asked or self._jit_cache or "", key)
        return environment | {"SYCL_CACHE_PERSISTENT": "1", "SYCL_CACHE_DIR": folder}


def _open_bounded(path: str, mode: str = "r", *arguments: Any, **options: Any) -> IO[Any]:
    """lit reads all of a file that a failed command wrote to, only to show its start."""
    if mode != "rb":
        return open(path, mode, *arguments, **options)
    with open(path, mode) as file:
        return io.BytesIO(file.read(OUTPUT_LIMIT))


class _Pipe:
    """Stands in for a child's stdout or stderr."""

    def __init__(self, process: "_Process", stream: IO[Any], text: bool) -> None:
        self._process = process
        self.fileno, self.close, self.text = stream.fileno, stream.close, text

    def read(self) -> str | bytes:
        return _drain(self._process, self)[0] or ""


def _drain(process: "_Process", *pipes: _Pipe | None) -> list[str | bytes | None]:
    """Reads until the pipes close, or until only something that the process left holds them."""
    captures = {pipe: Capture() for pipe in pipes if pipe}
    with selectors.PollSelector() as selector:
        for pipe in captures:
            selector.register(pipe.fileno(), selectors.EVENT_READ, pipe)
        deadline = None
        while selector.get_map():
            if deadline and time.monotonic() > deadline:
                process.leaked = True
                break
            ready = selector.select(_GRACE / 5)
            if not deadline and process.poll() is not None:
                deadline = time.monotonic() + _GRACE
            for key, _ in ready:
                if chunk := os.read(key.fd, 1 << 16):
                    captures[key.data].add(chunk)
                else:
                    selector.unregister(key.fd)
    texts = {pipe: capture.text() for pipe, capture in captures.items()}
    process.printed += "".join(f"{text}\n" for text in texts.values())
    return [None if p is None else texts[p] if p.text else texts[p].encode() for p in pipes]


class _Process(subprocess.Popen[Any]):
    """Cuts endless output instead of buffering it."""

    def __init__(self, words: list[str], **kwargs: Any) -> None:
        super().__init__(words, **kwargs)
        self.words, self.leaked, self.printed = words, False, ""
        text = bool(kwargs.get("universal_newlines") or kwargs.get("text"))
        for name in ("stdout", "stderr"):
            if stream := getattr(self, name):
                setattr(self, name, _Pipe(self, stream, text))

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        if self.stdin:
            self.stdin.close()
        output, errors = _drain(self, self.stdout, self.stderr)  # type: ignore[arg-type]
        self.wait()
        return output, errors
