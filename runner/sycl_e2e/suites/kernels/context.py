"""What a test function is given: inputs, buffers, launches and checks."""

import hashlib
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e.dtypes import DType
from sycl_e2e.errors import BrokenTestError, UnsupportedError
from sycl_e2e.oracle import Array, Expected
from sycl_e2e.oracle.arrays import numbers
from sycl_e2e.oracle.verdicts import mismatch
from sycl_e2e.queues.base import Argument, HostFunction, Kernel, LocalMemory, Queue
from sycl_e2e.suites.kernels import arguments
from sycl_e2e.suites.kernels.buffers import POISONS, Buffer
from sycl_e2e.suites.kernels.definition import Point, label
from sycl_e2e.suites.kernels.generated import Generated, SharedBuild

Shape = int | Sequence[int]
Element = DType | np.dtype[Any] | type[np.generic]
Program = TypeVar("Program", bound=Generated)
_LAUNCHES_SHOWN = 4


class Started(NamedTuple):
    """A launch, for the evidence and for `shrink`."""

    kernel: str
    args: tuple[object, ...]
    sent: list[Argument]
    items: list[int]
    group: list[int]


class Context:
    """One run of one case. Its public names are listed in docs/writing-tests.md."""

    _point: Point

    def __init__(
        self,
        queue: Queue,
        code: Sequence[tuple[str, Kernel | HostFunction]],
        seed: str,
        only: str | None,
        announce: Callable[[str], object],
        resume_after: Sequence[str] = (),
    ) -> None:
        self._announce = announce  # told of each subcase, in case the process dies in it
        self._queue, self._seed, self._only = queue, seed, only
        self._kernels = kernels = [(name, c) for name, c in code if isinstance(c, Kernel)]
        self._functions = [(name, c) for name, c in code if isinstance(c, HostFunction)]
        self._recent: deque[str] = deque(maxlen=_LAUNCHES_SHOWN)  # that the next check is about
        self._checked = False  # since the last launch
        self._started: list[Started] = []  # in this subcase, or outside any
        self._programs: dict[str, Generated] = {}  # by subcase
        self._subcase: str | None = None
        self._buffers: list[tuple[str, Buffer]] = []
        self._launched: set[Buffer] = set()  # those that a kernel has been given
        self._checks = self._launches = 0
        self._resumed, self._passed = bool(resume_after), list(resume_after)
        self._found = only is None
        self.features = queue.device.features
        self.max_work_group_size = min(
            [queue.max_work_group_size, *(kernel.max_work_group_size for _, kernel in kernels)]
        )
        self._reseed("")

    @property
    def queue(self) -> Any:
        """The `dpctl.SyclQueue` of the selected device, for Python libraries."""
        return self._queue.for_dpctl()

    def subcases(self, **axes: Iterable[Any]) -> Iterator[Any]:
        """Every combination, as a tuple if there are several axes. Each has its own `rng`."""
        if self._subcase is not None:
            raise BrokenTestError("subcases do not nest; give one call all the axes")
        before, whole = (self._checks, self._launches), self._only is None and not self._resumed
        for values in itertools.product(*axes.values()):
            name = ",".join(map(label, axes, values))
            if self._passed:
                del self._passed[: name == self._passed[0]]
            elif self._only in (None, name):
                self._subcase, self._found, kept = name, True, len(self._buffers)
                self._reseed(name)
                started = len(self._started)
                yield values if len(values) > 1 else values[0]
                self._release(kept)
                del self._started[started:]
                self._subcase = None
                self._announce("")
        if whole and before == (self._checks, self._launches):
            raise BrokenTestError(f"the loop over {', '.join(axes)} ran no subcase")

    def generated(
        self, count: int, draw: Callable[[np.random.Generator], Program]
    ) -> Iterator[Program]:
        """Draws programs and builds them together. Each is a subcase, in which it is kernel 0."""
        names = {label("program", number): number for number in range(count)}
        first = max((names.get(name, -1) for name in self._passed), default=-1) + 1
        wanted = (n for name, n in names.items() if n >= first and self._only in (None, name))
        programs = {number: draw(self._seeded(f"draw {number}")[0]) for number in wanted}
        self._programs = {label("program", number): one for number, one in programs.items()}
        self._before_risk()
        build, own = SharedBuild(self._queue, self._point, programs), self._kernels
        for number in self.subcases(program=range(count)):
            self._kernels = [build.kernel(number)]
            yield programs[number]
        self._kernels, self._programs = own, {}

    def input(self, values: Array, memory: str = "device") -> Buffer:
        """A copy of `values` that kernels must leave unchanged."""
        return self._buffer("input", values.shape, values.dtype, memory, values)

    def inout(self, values: Array, memory: str = "device") -> Buffer:
        """A copy of `values` that kernels may change."""
        return self._buffer("inout", values.shape, values.dtype, memory, values)

    def output(self, shape: Shape, dtype: Element, memory: str = "device") -> Buffer:
        """Poisoned memory, which the test must check or read."""
        return self._buffer("output", shape, dtype, memory, None)

    def scratch(self, shape: Shape, dtype: Element, memory: str = "device") -> Buffer:
        """Poisoned memory for kernels' own use."""
        return self._buffer("scratch", shape, dtype, memory, None)

    def local(self, count: int, dtype: Element) -> object:
        """Work-group memory, for a `work_group_memory<T[]>` or a `local T *` parameter."""
        return LocalMemory(count * _numpy(dtype).itemsize)

    def launch(self, *args: object, global_size: Shape, local_size: Shape, kernel: int = 0) -> None:
        """Start one of the case's kernels, by its place in the test's list. A read waits for it."""
        if not 0 <= kernel < len(self._kernels):
            raise BrokenTestError(f"kernel={kernel}, but the test names {len(self._kernels)}")
        name, compiled = self._kernels[kernel]
        items, group = arguments.ranges(self._queue, compiled, global_size, local_size)
        marshalled = arguments.marshal(name, compiled, args)
        self._begin(args, f"launch:        {name}, global size {items}, local size {group}")
        self._started.append(Started(name, args, marshalled, items, group))
        self._before_risk()
        self._queue.submit(compiled, marshalled, items, group)

    def call(self, *args: object, function: int = 0) -> None:
        """Run one of the case's host functions, which gets the queue and then `args`."""
        if not 0 <= function < len(self._functions):
            count = len(self._functions)
            raise BrokenTestError(f"function={function}, but the test's `host` names {count}")
        name, compiled = self._functions[function]
        marshalled = arguments.marshal_call(name, compiled, args)
        self._begin(args, f"call:          {name}({arguments.described(args)})")
        self._queue.call(compiled, marshalled)

    def check(self, got: Buffer | ArrayLike, expected: Expected | Array, *, note: str = "") -> None:
        """Fail unless every element is right. A plain array is expected exactly.

        A failure ends in `note`, and reports tell causes apart by it.
        """
        echoed = isinstance(got, Buffer) and got.is_echoed_by(getattr(expected, "value", expected))
        echoed |= got is expected
        values = got.read() if isinstance(got, Buffer) else numbers(got, "the result")
        if not isinstance(expected, Expected):
            expected = Expected(expected)
        error, self._checked = mismatch(values, expected, self._poison), True
        self._checks += values.size * (self._is_evidence(got, values, expected) and not echoed)
        if error:
            error.args = (f"{error}\n{note}".rstrip(),)
            raise error

    def unsupported(self, reason: str) -> NoReturn:
        raise UnsupportedError(reason)

    def _run(self) -> None:
        self._point.definition.function(self, **vars(self._point.values))
        self._finish()

    def _before_risk(self) -> None:
        """The process may not survive the next step."""

    def _begin(self, args: Sequence[object], description: str) -> None:
        """Notes that the device is about to work on these arguments."""
        for _, buffer in self._buffers:
            buffer.verified, buffer.last_read = False, None
        for arg in args:
            if isinstance(arg, Buffer) and arg not in self._launched:
                arg.was_read = False  # what was read before then was no result
                self._launched.add(arg)
        if self._checked:
            self._recent.clear()
        self._recent.append(description)
        self._launches, self._checked = self._launches + 1, False

    def _is_evidence(self, got: object, values: Array, expected: Expected) -> bool:
        """Whether a check compares something from the device with something else.

        An array may have been worked out in any way, so it counts once a result has been read.
        """
        used = (b for role, b in self._buffers if role != "input")
        results = [buffer for buffer in used if buffer in self._launched or buffer.lent]
        if isinstance(got, Buffer):
            return got in results
        if device := getattr(got, "sycl_device", None):
            if device != self.queue.sycl_device:
                raise BrokenTestError(
                    f"the result is on {device.filter_string}, not on {self._queue.device.id}; "
                    "make its inputs with sycl_queue=ctx.queue"
                )
            return True
        return any(b.was_read for b in results) and not np.may_share_memory(values, expected.value)

    def _reseed(self, subcase: str) -> None:
        self._announce(subcase)
        self._checked = True
        self.rng, self._poison = self._seeded(subcase)

    def _seeded(self, name: str) -> tuple[np.random.Generator, int]:
        digest = hashlib.blake2b(f"{self._seed}\0{name}".encode(), digest_size=17).digest()
        rng = np.random.Generator(np.random.SFC64(np.frombuffer(digest[:16], np.uint32)))
        return rng, POISONS[digest[16] % len(POISONS)]

    def _buffer(
        self, role: str, shape: Shape, dtype: Element, memory: str, values: Array | None
    ) -> Buffer:
        extents = tuple(shape) if isinstance(shape, Sequence) else (int(shape),)
        name = f"buffer {len(self._buffers) + 1} ({role})"
        buffer = Buffer(self._queue, name, extents, _numpy(dtype), memory, self._poison, values)
        self._buffers.append((role, buffer))
        return buffer

    def _release(self, kept: int) -> None:
        for role, buffer in self._buffers[kept:]:
            unread = role == "output" and not buffer.was_read and buffer.initial.size
            if role == "input" and buffer.read().tobytes() != buffer.initial.tobytes():
                raise AssertionError(f"a kernel changed {buffer.name}")
            if buffer.lent or not buffer.verified:
                buffer.read()
            if unread and (self._subcase or not self._resumed):
                raise BrokenTestError(f"{buffer.name} was never checked")
            self._launched.discard(buffer)
        del self._buffers[kept:]

    def _finish(self) -> None:
        if not self._found:
            raise BrokenTestError(f"this case has no subcase '{self._only}'")
        self._release(0)
        if self._passed:
            raise BrokenTestError(f"subcase '{self._passed[0]}' did not come again, to go on from")
        if not (self._checks or self._resumed):
            if self._kernels or self._functions:
                raise BrokenTestError("a case must launch a kernel and then check what it wrote")
            raise BrokenTestError("a case must check an array that is on the device, not a copy")

    def _inputs(self) -> list[Array]:
        return [buffer.initial for role, buffer in self._buffers if role in ("input", "inout")]


def _numpy(dtype: Element) -> np.dtype[Any]:
    return dtype.numpy if isinstance(dtype, DType) else np.dtype(dtype)
