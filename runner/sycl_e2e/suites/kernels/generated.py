"""Kernels whose source a test composes as it runs."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Protocol, Self

from sycl_e2e.errors import BuildError
from sycl_e2e.queues.base import Kernel, Queue
from sycl_e2e.suites.kernels.definition import Point

_Key = tuple[Queue, object, str]  # the queue, the test with its options, and a kernel's source
# The kernels of the last build, with their names. A case may go on after a failure, or be replayed.
_last_build: dict[_Key, tuple[str, Kernel]] = {}


class Generated(Protocol):
    """A kernel that was drawn from a seed, with whatever its test needs to check it."""

    def source(self, name: str) -> str:
        """Return source code that defines the kernel under this name.

        The code is compiled after the test's own source file.
        """

    def smaller(self) -> Iterator[Self]:
        """Yield smaller versions of the kernel for `shrink` to try, the biggest reduction first."""


class SharedBuild:
    """Builds many generated kernels at once.

    If that build fails, each kernel is built alone in its turn, so that only the faulty one fails.
    """

    def __init__(self, queue: Queue, point: Point, programs: Mapping[int, Generated]) -> None:
        self._queue = queue
        self._test = point.definition
        self._programs = programs
        self._options = point.options
        test = (id(self._test), self._options)
        self._keys: dict[int, _Key] = {
            number: (queue, test, program.source("kernel")) for number, program in programs.items()
        }
        if len(programs) > 1:
            with contextlib.suppress(BuildError):
                self._build(*programs)

    def kernel(self, number: int) -> tuple[str, Kernel]:
        """Return the name and the compiled form of one generated kernel. Build it if need be."""
        self._build(number)
        return _last_build[self._keys[number]]

    def _build(self, *numbers: int) -> None:
        """Compile these generated kernels in one source, unless the last build holds them all."""
        # Some programs differ only in their inputs, and so share a key and a kernel.
        by_key = {self._keys[number]: number for number in numbers}
        if all(key in _last_build for key in by_key):
            return
        names = {}
        texts = [f'#include "{self._test.source}"']
        for key, number in by_key.items():
            names[key] = f"program{number}"
            texts.append(self._programs[number].source(names[key]))
        kernels = self._queue.build(
            self._test.language, "\n".join(texts), list(names.values()), list(self._options)
        )
        if lacking := set(names.values()) - set(kernels):
            raise BuildError(f"the source has no kernel '{min(lacking)}' that this device can run")
        _last_build.clear()
        for key, name in names.items():
            _last_build[key] = (name, kernels[name])
