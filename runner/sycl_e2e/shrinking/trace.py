"""What a failing case did on the device, and the ways to do less of it."""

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
    kernel: str
    args: tuple[Memory | LocalMemory | np.generic, ...]
    items: list[int]
    group: list[int]

    @property
    def memories(self) -> list[Memory]:
        return [arg for arg in self.args if isinstance(arg, Memory)]

    @property
    def groups(self) -> int:
        return math.prod(self.items) // math.prod(self.group)


@dataclass(frozen=True, eq=False)
class Check:
    """Adjacent elements, of which some were wrong. They may lie in a guard band."""

    memory: Memory
    start: int
    got: Array
    expected: Expected

    @property
    def stop(self) -> int:
        return self.start + self.got.size

    @property
    def wrong(self) -> Array:
        return oracle.wrong(self.got, self.expected)

    def narrowed(self, most: int) -> "Check":
        """At most so many elements, which include the first wrong one."""
        first = max(min(int(self.wrong.argmax()), self.got.size - most), 0)
        part = slice(first, first + most)
        return Check(self.memory, self.start + first, self.got[part], self.expected[part])


@dataclass(frozen=True, eq=False)
class Trace:
    """One run, up to its failure."""

    language: str
    path: Path  # of the test's kernels
    options: list[str]
    kernels: list[str]
    libraries: Path  # the folder of the worker's libsycl
    environment: dict[str, str]  # the worker's, which chose the drivers
    generated: str = ""  # the source that follows the file
    program: Any = None  # what that was written from
    poison: int = 0
    launches: list[Launch] = field(default_factory=list)
    check: Check | None = None  # None for a crash, a hang or a failed build
    draws: list[Array] = field(default_factory=list)  # from `inputs.draw` and `rng.integers`
    subcases: list[str] = field(default_factory=list)  # the names of this one and its siblings
    refusal: str = ""  # why no program can be written

    @property
    def memories(self) -> list[Memory]:
        return list(dict.fromkeys(one for launch in self.launches for one in launch.memories))

    @property
    def elements(self) -> int:
        return sum(memory.values.size for memory in self.memories)

    def without_idle_launches(self) -> "Trace":
        """Only the launches whose results can reach the check, or else the last launch."""
        if not self.launches:
            return self
        needed = {self.check.memory} if self.check else set(self.launches[-1].memories)
        kept: list[Launch] = []
        for launch in reversed(self.launches):
            written = (memory for memory in launch.memories if memory.role != "input")
            if needed & set(written if kept else launch.memories) or not (kept or self.check):
                kept.insert(0, launch)
                needed.update(launch.memories)
        return replace(self, launches=kept, kernels=list(dict.fromkeys(k.kernel for k in kept)))

    def with_groups(self, first: int, count: int) -> "Trace | None":
        """As if each group of the one launch had its own share of every buffer. That is a guess."""
        (launch,), check = self.launches, self.check
        if not check or check.memory.values.size % launch.groups:
            return None

        def span(memory: Memory) -> slice:
            share, rest = divmod(memory.values.size, launch.groups)
            return slice(None) if rest else slice(first * share, (first + count) * share)

        cut = {one: replace(one, values=one.values[span(one)]) for one in launch.memories}
        kept = span(check.memory)
        start, stop = max(check.start, kept.start), min(check.stop, kept.stop)
        if start >= stop:
            return None
        part = slice(start - check.start, stop - check.start)
        check = Check(cut[check.memory], start - kept.start, check.got[part], check.expected[part])
        args = tuple(cut[arg] if isinstance(arg, Memory) else arg for arg in launch.args)
        items = [count * launch.group[0], *launch.group[1:]]
        return replace(self, launches=[replace(launch, args=args, items=items)], check=check)


@dataclass(frozen=True, eq=False)
class Trial:
    """What a worker is to do differently in one run of a case."""

    subcase: str | None
    draws: list[Array] = field(default_factory=list)  # in place of the trace's
    programs: list[Any] = field(default_factory=list)  # in place of the generated ones
    replay: Trace | None = None  # in place of the test's function
    journal: Path = Path()  # where the worker leaves its `Trace`
    may_die: bool = False  # so the journal is written before each build and launch
    unbuilt: bool = False  # the case's kernels do not compile, so it only names them
