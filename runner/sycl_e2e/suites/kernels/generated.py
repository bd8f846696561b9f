"""Kernels whose source a test composes as it runs."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Protocol, Self

from sycl_e2e.errors import BuildError
from sycl_e2e.queues.base import Kernel, Queue
from sycl_e2e.suites.kernels.definition import Point

# The last build, by queue, test and source: a case may go on after a failure, or be replayed.
_built: dict[tuple[Queue, object, str], tuple[str, Kernel]] = {}


class Generated(Protocol):
    """A kernel that was drawn from a seed, with whatever its test needs to check it."""

    def source(self, name: str) -> str:
        """Defines a kernel of that name. It follows the test's own file."""

    def smaller(self) -> Iterator[Self]:
        """What `shrink` may try in its place, the boldest step first."""


class SharedBuild:
    """Builds many at once. If that fails, each is built when its turn comes, to take the blame."""

    def __init__(self, queue: Queue, point: Point, programs: Mapping[int, Generated]) -> None:
        self._queue, self._test, self._programs = queue, point.definition, programs
        self._options = point.options
        test = id(self._test), self._options
        self._keys = {n: (queue, test, one.source("kernel")) for n, one in programs.items()}
        if len(programs) > 1:
            with contextlib.suppress(BuildError):
                self._build(*programs)

    def kernel(self, number: int) -> tuple[str, Kernel]:
        self._build(number)
        return _built[self._keys[number]]

    def _build(self, *numbers: int) -> None:
        by_key = {self._keys[number]: number for number in numbers}  # some differ only in inputs
        if by_key.keys() <= _built.keys():
            return
        names = {key: f"program{number}" for key, number in by_key.items()}
        texts = (self._programs[by_key[key]].source(name) for key, name in names.items())
        source = "\n".join([f'#include "{self._test.source}"', *texts])
        language, options = self._test.language, list(self._options)
        kernels = self._queue.build(language, source, list(names.values()), options)
        if lacking := set(names.values()) - set(kernels):
            raise BuildError(f"the source has no kernel '{min(lacking)}' that this device can run")
        _built.clear()
        _built.update({key: (name, kernels[name]) for key, name in names.items()})
