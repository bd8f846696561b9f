"""Watches the processes that lit's shell starts: bounds their output, and says why one failed."""

import contextlib
import hashlib
import io
import os
from collections.abc import Iterator, Mapping
from typing import IO, Any, Self

import lit.TestRunner

from sycl_e2e.model.outcomes import Reason
from sycl_e2e.process.bounded import BoundedProcess, starting_processes_with
from sycl_e2e.sanitizers.programs import launcher
from sycl_e2e.suites.lit.observation import Observer
from sycl_e2e.suites.lit.phases import is_compiler
from sycl_e2e.text import OUTPUT_LIMIT, headline


@contextlib.contextmanager
def standing_in(module: Any, name: str, value: Any) -> Iterator[None]:
    """Give an attribute of a module or an object another value, until the `with` block ends."""
    attributes = vars(module)
    before = {name: attributes[name]} if name in attributes else {}
    attributes[name] = value
    try:
        yield
    finally:
        del attributes[name]
        attributes.update(before)


class Commands(contextlib.ExitStack):
    """A context in which this object starts every new process, and remembers the last pipeline."""

    def __init__(
        self,
        environment: Mapping[str, str],
        base: str,
        jit_cache: str | None,
        observer: Observer | None,
    ) -> None:
        super().__init__()
        self._environment = environment
        self._base = base
        self._jit_cache = jit_cache
        self._observer = observer
        self._pipeline: list[BoundedProcess] = []  # the latest
        self.leaked = False

    def __enter__(self) -> Self:
        self.enter_context(starting_processes_with(self._start))
        self.enter_context(standing_in(lit.TestRunner, "open", _open_bounded))
        self.callback(self._end_pipeline)
        return self

    def reason(self) -> Reason:
        """Return whether the last pipeline failed in a compiler, by a crash, or otherwise."""
        failed = self._failed_processes()
        if failed and is_compiler(failed[-1].words):
            return Reason.BUILD_ERROR
        if any(process.ending and process.ending.signalled for process in failed):
            return Reason.CRASH
        return Reason.WRONG_RESULT

    def message(self) -> str:
        """Return the most telling line that the failed command printed, or else how it ended."""
        failed = self._failed_processes()
        if not failed:
            return ""
        return headline(failed[-1].printed) or str(failed[-1].ending)

    def _failed_processes(self) -> list[BoundedProcess]:
        return [
            process
            for process in self._pipeline
            if process.ending and not (process.ending.succeeded or process.ending.by_broken_pipe)
        ]

    def _start(self, words: list[str], **options: Any) -> BoundedProcess:
        if self._pipeline and self._pipeline[-1].ending:
            self._end_pipeline()
            self._pipeline = []
        if options.get("env"):
            options["env"] = self._with_own_cache(words, options["env"])
            if self._observer:
                options["env"] = options["env"] | self._observer.environment()
        started = words
        if not is_compiler(words) and (sanitizer := launcher()):
            started = [*sanitizer, options.pop("executable", None) or words[0], *words[1:]]
        process = BoundedProcess(started, **options)
        process.words = words
        self._pipeline.append(process)
        return process

    def _end_pipeline(self) -> None:
        self.leaked |= any(process.leaked for process in self._pipeline)
        for process in self._pipeline:
            if self._observer and not is_compiler(process.words):
                self._observer.printed(process.printed)

    def _with_own_cache(self, words: list[str], environment: dict[str, str]) -> dict[str, str]:
        """Return the environment with a JIT cache that no different command shares.

        A driver may not notice that two commands differ. Only the test's own programs get a cache,
        since a shell could run several programs in different ways.
        """
        changed = environment.items() - self._environment.items()
        caches = self._jit_cache
        if environment.get("SYCL_CACHE_PERSISTENT") == "1":
            caches = environment.get("SYCL_CACHE_DIR") or caches
        if not caches or any(name.startswith("SYCL_CACHE_") for name, _ in changed):
            return environment
        if not words[0].startswith(self._base):
            return environment | {"SYCL_CACHE_PERSISTENT": "0"}
        key = hashlib.sha256(repr((sorted(changed), words[1:])).encode()).hexdigest()[:16]
        folder = os.path.join(caches, key)
        return environment | {"SYCL_CACHE_PERSISTENT": "1", "SYCL_CACHE_DIR": folder}


def _open_bounded(path: str, mode: str = "r", *arguments: Any, **options: Any) -> IO[Any]:
    """Open a file, but give only its start in mode "rb", in which lit reads a command's output."""
    if mode != "rb":
        return open(path, mode, *arguments, **options)
    with open(path, mode) as file:
        return io.BytesIO(file.read(OUTPUT_LIMIT))
