"""Records what a failing case did on the device, and gives smaller versions of that record."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sycl_e2e import oracle
from sycl_e2e.oracle import Array, Expected
from sycl_e2e.queues.base import LocalMemory


@dataclass(frozen=True, eq=False)
class Memory:
    """A buffer, as it was before any launch."""

    role: str  # input, inout, output or scratch
    kind: str  # device, shared or host
    values: Array  # flat


@dataclass(frozen=True, eq=False)
class Launch:
    """One launch of a kernel."""

    kernel: str
    args: tuple[Memory | LocalMemory | np.generic, ...]
    items: list[int]  # the global size
    group: list[int]  # the local size

    @property
    def memories(self) -> list[Memory]:
        """Return the arguments that are buffers."""
        return [arg for arg in self.args if isinstance(arg, Memory)]

    @property
    def groups(self) -> int:
        """Return the number of work-groups in the launch."""
        return math.prod(self.items) // math.prod(self.group)


@dataclass(frozen=True, eq=False)
class Check:
    """A failed comparison of adjacent elements of one buffer. They may lie in a guard band."""

    memory: Memory
    start: int  # the index in the buffer of the first checked element
    got: Array
    expected: Expected

    @property
    def stop(self) -> int:
        """Return the index in the buffer that follows the last checked element."""
        return self.start + self.got.size

    @property
    def wrong(self) -> Array:
        """Return a mask that is true for each checked element that is wrong."""
        return oracle.wrong(self.got, self.expected)

    def narrowed(self, most: int) -> "Check":
        """Return a check of at most `most` adjacent elements, which include the first wrong one."""
        first_wrong = int(self.wrong.argmax())
        first = max(min(first_wrong, self.got.size - most), 0)
        part = slice(first, first + most)
        return Check(self.memory, self.start + first, self.got[part], self.expected[part])


@dataclass(frozen=True, eq=False)
class Trace:
    """What one run of a case built, launched and checked, up to its failure."""

    language: str
    path: Path  # of the test's kernels
    options: list[str]
    kernels: list[str]
    libraries: Path  # the folder of the worker's libsycl
    environment: dict[str, str]  # the worker's, which chose the drivers
    generated: str = ""  # the source of generated kernels, which follows the file at `path`
    program: Any = None  # the `Generated` object that wrote that source
    poison: int = 0  # the byte that fills guard bands and unwritten memory
    launches: list[Launch] = field(default_factory=list)
    check: Check | None = None  # None for a crash, a hang or a failed build
    draws: list[Array] = field(default_factory=list)  # from `inputs.draw` and `rng.integers`
    subcases: list[str] = field(default_factory=list)  # the names of this one and its siblings
    refusal: str = ""  # why no program can be written

    @property
    def memories(self) -> list[Memory]:
        """Return each buffer that a launch was given, once, in the order of first use."""
        given = []
        for launch in self.launches:
            given += launch.memories
        return list(dict.fromkeys(given))

    @property
    def elements(self) -> int:
        """Return the total number of elements in the buffers that the launches were given."""
        return sum(memory.values.size for memory in self.memories)

    def without_idle_launches(self) -> "Trace":
        """Return the trace without the launches that cannot affect the checked buffer.

        If the trace has no check, keep the last launch and the launches that can affect it.
        """
        if not self.launches:
            return self
        kept: list[Launch] = []
        earlier = list(self.launches)
        if self.check:
            needed = {self.check.memory}
        else:
            kept.append(earlier.pop())
            needed = set(kept[0].memories)
        for launch in reversed(earlier):
            written = launch.memories  # the failure may be that a kernel changed an input
            if kept:
                written = [memory for memory in written if memory.role != "input"]
            if needed.intersection(written):
                kept.insert(0, launch)
                needed.update(launch.memories)
        kernels = list(dict.fromkeys(launch.kernel for launch in kept))
        return replace(self, launches=kept, kernels=kernels)

    def with_groups(self, first: int, count: int) -> "Trace | None":
        """Return the trace with its one launch reduced to `count` work-groups, from `first` on.

        This guesses that each group uses its own equal share of every buffer, and keeps only those
        shares. Return None if the checked buffer does not divide so, or no checked element is left.
        """
        (launch,) = self.launches
        check = self.check
        if not check or check.memory.values.size % launch.groups:
            return None

        def kept_span(memory: Memory) -> slice:
            """Return the kept groups' share of a buffer, or all of one that does not divide."""
            share, remainder = divmod(memory.values.size, launch.groups)
            if remainder:
                return slice(None)
            return slice(first * share, (first + count) * share)

        smaller = {
            memory: replace(memory, values=memory.values[kept_span(memory)])
            for memory in launch.memories
        }
        kept = kept_span(check.memory)
        start = max(check.start, kept.start)
        stop = min(check.stop, kept.stop)
        if start >= stop:
            return None
        part = slice(start - check.start, stop - check.start)
        smaller_check = Check(
            smaller[check.memory], start - kept.start, check.got[part], check.expected[part]
        )
        args = list(launch.args)
        for position, arg in enumerate(args):
            if isinstance(arg, Memory):
                args[position] = smaller[arg]
        items = [count * launch.group[0], *launch.group[1:]]
        smaller_launch = replace(launch, args=tuple(args), items=items)
        return replace(self, launches=[smaller_launch], check=smaller_check)


@dataclass(frozen=True, eq=False)
class Trial:
    """What a worker must do differently in one run of a case."""

    subcase: str | None
    draws: list[Array] = field(default_factory=list)  # in place of the test's random arrays
    programs: list[Any] = field(default_factory=list)  # in place of the generated kernels
    replay: Trace | None = None  # in place of the test's function
    journal: Path = Path()  # where the worker leaves its `Trace`
    may_die: bool = False  # if so, the journal is written before each build and launch
    unbuilt: bool = False  # the case's kernels do not compile, so the worker only names them
