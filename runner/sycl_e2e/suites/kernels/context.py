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
AnyGenerated = TypeVar("AnyGenerated", bound=Generated)
_LAUNCHES_SHOWN = 4
_SEED_BYTES = 16


class SubmittedLaunch(NamedTuple):
    """A launch as the test made it, kept for the evidence and for `shrink`."""

    kernel: str
    args: tuple[object, ...]  # as the test gave them
    sent: list[Argument]  # as the runtime got them
    items: list[int]  # the global size
    group: list[int]  # the local size


class Context:
    """One run of one case. Its public names are listed in docs/reference/writing-tests.md."""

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
        """Prepare the `ctx` of one case, whose compiled kernels or host functions are in `code`.

        Run all subcases, or `only` one, or the ones after `resume_after`. `announce` is called with
        each subcase's name as that subcase begins.
        """
        self._queue = queue
        self._seed = seed
        self._announce = announce  # is told each subcase's name, in case the process dies in it
        self._kernels = [(name, one) for name, one in code if isinstance(one, Kernel)]
        self._functions = [(name, one) for name, one in code if isinstance(one, HostFunction)]
        self._programs: dict[str, Generated] = {}  # by subcase

        self._subcase: str | None = None
        self._only = only
        self._found_only = only is None
        self._resumed = bool(resume_after)
        self._skip_through = list(resume_after)  # subcases are skipped until these have gone by

        self._buffers: list[tuple[str, Buffer]] = []  # each with its role
        self._launched_buffers: set[Buffer] = set()  # the buffers that a kernel has been given
        self._started: list[SubmittedLaunch] = []  # in this subcase, or outside any subcase
        # Descriptions of the launches that the next check is about.
        self._recent: deque[str] = deque(maxlen=_LAUNCHES_SHOWN)
        self._checked_since_launch = False
        self._elements_checked = 0
        self._launch_count = 0

        self.features = queue.device.features
        kernel_limits = [kernel.max_work_group_size for _, kernel in self._kernels]
        self.max_work_group_size = min([queue.max_work_group_size, *kernel_limits])
        self._reseed("")

    @property
    def queue(self) -> Any:
        """Return the `dpctl.SyclQueue` of the selected device, for use with Python libraries."""
        return self._queue.for_dpctl()

    def subcases(self, **axes: Iterable[Any]) -> Iterator[Any]:
        """Yield each combination of the axes' values as a subcase, which has its own `rng`.

        A combination is a tuple if there are several axes, and otherwise the value itself.
        """
        if self._subcase is not None:
            raise BrokenTestError("subcases do not nest; give one call all the axes")
        work_before = (self._elements_checked, self._launch_count)
        for values in itertools.product(*axes.values()):
            name = subcase_name(axes, values)
            if self._skip_through:
                if name == self._skip_through[0]:
                    del self._skip_through[0]
                continue
            if self._only not in (None, name):
                continue
            self._subcase = name
            self._found_only = True
            outer_buffers = len(self._buffers)
            outer_launches = len(self._started)
            self._reseed(name)
            if len(values) > 1:
                yield values
            else:
                yield values[0]
            self._release_buffers(outer_buffers)
            del self._started[outer_launches:]
            self._subcase = None
            self._announce("")
        runs_all_subcases = self._only is None and not self._resumed
        if runs_all_subcases and work_before == (self._elements_checked, self._launch_count):
            raise BrokenTestError(f"the loop over {', '.join(axes)} ran no subcase")

    def generated(
        self, count: int, draw: Callable[[np.random.Generator], AnyGenerated]
    ) -> Iterator[AnyGenerated]:
        """Draw `count` random kernels, build them together, and yield each one as a subcase.

        During its subcase, the yielded kernel is the one that `launch` starts.
        """
        names = [label("program", number) for number in range(count)]
        first = 0
        for number, name in enumerate(names):
            if name in self._skip_through:
                first = number + 1
        programs = {}
        for number in range(first, count):
            if self._only in (None, names[number]):
                rng, _ = self._rng_and_poison(f"draw {number}")
                programs[number] = draw(rng)
        self._programs = {names[number]: program for number, program in programs.items()}
        self._before_risk()
        build = SharedBuild(self._queue, self._point, programs)
        own_kernels = self._kernels
        for number in self.subcases(program=range(count)):
            self._kernels = [build.kernel(number)]
            yield programs[number]
        self._kernels = own_kernels
        self._programs = {}

    def input(self, values: Array, memory: str = "device") -> Buffer:
        """Return a buffer with a copy of `values`, which kernels must leave unchanged."""
        return self._buffer("input", values.shape, values.dtype, memory, values)

    def inout(self, values: Array, memory: str = "device") -> Buffer:
        """Return a buffer with a copy of `values`, which kernels may change."""
        return self._buffer("inout", values.shape, values.dtype, memory, values)

    def output(self, shape: Shape, dtype: Element, memory: str = "device") -> Buffer:
        """Return a buffer for results, which the test must check or read.

        The buffer starts full of poison: a marker byte that shows which elements were never
        written.
        """
        return self._buffer("output", shape, dtype, memory, None)

    def scratch(self, shape: Shape, dtype: Element, memory: str = "device") -> Buffer:
        """Return a buffer for the kernels' own use, which the test need not check.

        The buffer starts full of poison: a marker byte that shows which elements were never
        written.
        """
        return self._buffer("scratch", shape, dtype, memory, None)

    def local(self, count: int, dtype: Element) -> object:
        """Return work-group memory, for a `work_group_memory<T[]>` or a `local T *` parameter."""
        return LocalMemory(count * _numpy(dtype).itemsize)

    def launch(self, *args: object, global_size: Shape, local_size: Shape, kernel: int = 0) -> None:
        """Start a kernel with these arguments, and do not wait. Reading a buffer waits for it.

        `kernel` is an index into the test's list of kernels.
        """
        if not 0 <= kernel < len(self._kernels):
            raise BrokenTestError(f"kernel={kernel}, but the test names {len(self._kernels)}")
        name, compiled = self._kernels[kernel]
        items, group = arguments.ranges(self._queue, compiled, global_size, local_size)
        marshalled = arguments.marshal(name, compiled, args)
        self._note_launch(args, f"launch:        {name}, global size {items}, local size {group}")
        self._started.append(SubmittedLaunch(name, args, marshalled, items, group))
        self._before_risk()
        self._queue.submit(compiled, marshalled, items, group)

    def call(self, *args: object, function: int = 0) -> None:
        """Run one of the case's host functions, which gets the queue and then `args`."""
        if not 0 <= function < len(self._functions):
            count = len(self._functions)
            raise BrokenTestError(f"function={function}, but the test's `host` names {count}")
        name, compiled = self._functions[function]
        marshalled = arguments.marshal_call(name, compiled, args)
        self._note_launch(args, f"call:          {name}({arguments.described(args)})")
        self._queue.call(compiled, marshalled)

    def check(self, got: Buffer | ArrayLike, expected: Expected | Array, *, note: str = "") -> None:
        """Fail the case unless every element of `got` is as expected.

        A plain array is expected exactly. The failure's message ends with `note`, by which
        reports tell causes apart.
        """
        compares_with_itself = got is expected
        if isinstance(got, Buffer):
            if got.is_echoed_by(getattr(expected, "value", expected)):
                compares_with_itself = True
            values = got.read()
        else:
            values = numbers(got, "the result")
        if not isinstance(expected, Expected):
            expected = Expected(expected)
        error = mismatch(values, expected, self._poison)
        self._checked_since_launch = True
        if self._is_device_result(got, values, expected) and not compares_with_itself:
            self._elements_checked += values.size
        if error:
            error.args = (f"{error}\n{note}".rstrip(),)
            raise error

    def unsupported(self, reason: str) -> NoReturn:
        """End the case at once with the verdict UNSUPPORTED, for the given reason."""
        raise UnsupportedError(reason)

    def _run(self) -> None:
        """Call the test's function with the case's axis values, and then make the last checks."""
        self._point.definition.function(self, **vars(self._point.values))
        self._finish()

    def _before_risk(self) -> None:
        """Prepare for a build or a launch that may kill the process. Subclasses override this."""

    def _note_launch(self, args: Sequence[object], description: str) -> None:
        """Record that a kernel or a host function is about to work on these arguments."""
        for _, buffer in self._buffers:
            buffer.verified = False
            buffer.last_read = None
        for arg in args:
            if isinstance(arg, Buffer) and arg not in self._launched_buffers:
                arg.was_read = False  # what was read before now was no result
                self._launched_buffers.add(arg)
        if self._checked_since_launch:
            self._recent.clear()
        self._recent.append(description)
        self._launch_count += 1
        self._checked_since_launch = False

    def _is_device_result(self, got: object, values: Array, expected: Expected) -> bool:
        """Return whether the value that a test checks can be a result from the device.

        A host array may have been worked out in any way, so it counts once a result has been read.
        """
        results = [
            buffer
            for role, buffer in self._buffers
            if role != "input" and (buffer in self._launched_buffers or buffer.lent)
        ]
        if isinstance(got, Buffer):
            return got in results
        if device := getattr(got, "sycl_device", None):
            if device != self.queue.sycl_device:
                raise BrokenTestError(
                    f"the result is on {device.filter_string}, not on {self._queue.device.id}; "
                    "make its inputs with sycl_queue=ctx.queue"
                )
            return True
        if not any(buffer.was_read for buffer in results):
            return False
        return not np.may_share_memory(values, expected.value)

    def _reseed(self, subcase: str) -> None:
        """Announce that a subcase begins.

        Give it its own `rng`, and its own byte to fill outputs with.
        """
        self._announce(subcase)
        self._checked_since_launch = True
        self.rng, self._poison = self._rng_and_poison(subcase)

    def _rng_and_poison(self, name: str) -> tuple[np.random.Generator, int]:
        """Return a random generator, and the poison byte that fills memory which has no values yet.

        Both depend only on the seed and `name`.
        """
        text = f"{self._seed}\0{name}"
        digest = hashlib.blake2b(text.encode(), digest_size=_SEED_BYTES + 1).digest()
        rng = np.random.Generator(np.random.SFC64(np.frombuffer(digest[:_SEED_BYTES], np.uint32)))
        poison = POISONS[digest[_SEED_BYTES] % len(POISONS)]
        return rng, poison

    def _buffer(
        self, role: str, shape: Shape, dtype: Element, memory: str, values: Array | None
    ) -> Buffer:
        """Allocate a buffer that holds `values`, or else a marker byte, and keep it for checking.

        `role` is "input", "inout", "output" or "scratch". `memory` is "device", "shared" or "host".
        """
        name = f"buffer {len(self._buffers) + 1} ({role})"
        buffer = Buffer(
            self._queue, name, _as_tuple(shape), _numpy(dtype), memory, self._poison, values
        )
        self._buffers.append((role, buffer))
        return buffer

    def _release_buffers(self, kept: int) -> None:
        """Check and then forget all buffers but the first `kept`.

        Fail if a kernel changed an input or a guard band, or if the test never read an output.
        """
        for role, buffer in self._buffers[kept:]:
            never_read = role == "output" and not buffer.was_read and buffer.initial.size > 0
            if role == "input" and buffer.read().tobytes() != buffer.initial.tobytes():
                raise AssertionError(f"a kernel changed {buffer.name}")
            if buffer.lent or not buffer.verified:
                buffer.read()  # which checks the guard bands
            # A resumed run may have skipped the subcases that read an outer buffer.
            if never_read and (self._subcase or not self._resumed):
                raise BrokenTestError(f"{buffer.name} was never checked")
            self._launched_buffers.discard(buffer)
        del self._buffers[kept:]

    def _finish(self) -> None:
        """Make the last checks after the test's function has returned.

        Check the remaining buffers. Raise BrokenTestError if a subcase that was asked for never
        came, or if the test checked no result from the device.
        """
        if not self._found_only:
            raise BrokenTestError(f"this case has no subcase '{self._only}'")
        self._release_buffers(0)
        if self._skip_through:
            missing = self._skip_through[0]
            raise BrokenTestError(f"subcase '{missing}' did not come again, to go on from")
        if self._elements_checked or self._resumed:
            return
        if self._kernels or self._functions:
            raise BrokenTestError("a case must launch a kernel and then check what it wrote")
        raise BrokenTestError("a case must check an array that is on the device, not a copy")

    def _inputs(self) -> list[Array]:
        """Return the initial contents of the input and inout buffers."""
        return [buffer.initial for role, buffer in self._buffers if role in ("input", "inout")]


def subcase_name(axes: Iterable[str], values: Iterable[object]) -> str:
    """Return the name of the subcase that has these values of the axes, such as `n=8,k=2`."""
    return ",".join(map(label, axes, values))


def _as_tuple(shape: Shape) -> tuple[int, ...]:
    """Return a shape, which is one extent or several, as a tuple."""
    if isinstance(shape, Sequence):
        return tuple(shape)
    return (int(shape),)


def _numpy(dtype: Element) -> np.dtype[Any]:
    """Return the numpy dtype for any of the ways in which a test may name an element type."""
    if isinstance(dtype, DType):
        return dtype.numpy
    return np.dtype(dtype)
