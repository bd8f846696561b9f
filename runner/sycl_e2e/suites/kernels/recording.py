"""A `Context` for `shrink`: it follows a `Trial`, and leaves a `Trace` of what the case did."""

import itertools
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sycl_e2e import inputs
from sycl_e2e.oracle import Array, Expected
from sycl_e2e.oracle.expected import Tied
from sycl_e2e.oracle.verdicts import WrongResultError
from sycl_e2e.queues import releases
from sycl_e2e.queues.base import Argument, LocalMemory
from sycl_e2e.shrinking.trace import Check, Launch, Memory, Trace, Trial
from sycl_e2e.suites.kernels import places
from sycl_e2e.suites.kernels.buffers import Buffer
from sycl_e2e.suites.kernels.context import (
    AnyGenerated,
    Context,
    Element,
    Shape,
    SubmittedLaunch,
    subcase_name,
)

_GENERATED = "generated"  # the name of a generated kernel in the reproducer


class _WatchedIntegers(np.random.Generator):
    """A random generator whose arrays of integers `shrink` can replace with simpler values."""

    def integers(self, low: Any, high: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Draw random integers as numpy does, but let `shrink` replace an array by simpler values.

        The replacement is clipped to the range of the values that were drawn.
        """
        values = super().integers(low, high, *args, **kwargs)
        if np.size(values) < 2 or np.ndim(low) or np.ndim(high):
            return values
        return inputs.WATCHER.get()(values).clip(values.min(), values.max())


class Recording(Context):
    """A `Context` that records what the case does, and writes that to the trial's journal."""

    trial: Trial
    _wrong: Check | None = None
    _refusal = ""  # why no reproducer can be written

    def subcases(self, **axes: Iterable[Any]) -> Iterator[Any]:
        """Yield the subcases as `Context` does, and record the names of all of them."""
        lists = {axis: list(values) for axis, values in axes.items()}
        for values in itertools.product(*lists.values()):
            self._subcase_names.append(subcase_name(lists, values))
        for values in super().subcases(**lists):
            self._before_risk()
            yield values

    def generated(
        self, count: int, draw: Callable[[np.random.Generator], AnyGenerated]
    ) -> Iterator[AnyGenerated]:
        """Yield the kernels that `shrink` wants to try, if any, or else draw as `Context` does."""
        given = iter(self.trial.programs)
        if self.trial.programs:
            return super().generated(len(self.trial.programs), lambda _: next(given))
        return super().generated(count, draw)

    def launch(self, *args: object, global_size: Shape, local_size: Shape, kernel: int = 0) -> None:
        """Start a kernel as `Context` does. If the process may crash, also wait for the kernel."""
        super().launch(*args, global_size=global_size, local_size=local_size, kernel=kernel)
        if self.trial.may_die:
            self._queue.wait()  # so that the last launch in the journal is the fatal one

    def check(self, got: Buffer | ArrayLike, expected: Expected | Array, *, note: str = "") -> None:
        """Check as `Context` does. On a failure, record which elements of a buffer were wrong."""
        try:
            super().check(got, expected, note=note)
        except WrongResultError as error:
            if isinstance(got, Buffer):
                got = got.read()
            origin = getattr(got, "origin", None)
            self._wrong = None
            if origin:
                self._wrong = places.failed_check(origin, error)
                del self._started[origin.launches :]  # launches after the read had no part in it
            if not self._refusal:
                self._refusal = _why_not_writable(self._wrong, expected)
            raise

    def _run(self) -> None:
        """Run the test or replay the trial's trace. Save a new trace, even after a failure."""
        self._memories: dict[Buffer, Memory] = {}
        self._draws: list[Array] = []
        self._subcase_names: list[str] = []
        if self._point.definition.language not in ("sycl", "opencl"):
            self._refusal = "it calls a host function or a Python library, and launches no kernel"
        watching = inputs.WATCHER.set(self._drawn)
        try:
            if self.trial.replay:
                self._replay(self.trial.replay)
            elif not self.trial.unbuilt:
                super()._run()
        except AssertionError:
            self._find_damage()
            raise
        finally:
            inputs.WATCHER.reset(watching)
            self._save()

    def _replay(self, trace: Trace) -> None:
        """Repeat the buffers, the launches and the check of a trace, without the test's code."""
        self._poison = trace.poison
        buffers = {}
        for memory in trace.memories:
            values = memory.values
            buffers[memory] = self._buffer(
                memory.role, values.size, values.dtype, memory.kind, values
            )
        kernel_names = [name for name, _ in self._kernels]
        for launch in trace.launches:
            args: list[object] = []
            for arg in launch.args:
                if isinstance(arg, Memory):
                    args.append(buffers[arg])
                else:
                    args.append(arg)
            kernel = kernel_names.index(launch.kernel)
            self.launch(*args, global_size=launch.items, local_size=launch.group, kernel=kernel)
        # Reading every buffer also checks every guard band.
        results = {memory: buffer.read() for memory, buffer in buffers.items()}
        if check := trace.check:
            self.check(results[check.memory][check.start : check.stop], check.expected)

    def _reseed(self, subcase: str) -> None:
        """Reseed for a subcase as `Context` does, with an `rng` whose draws are recorded."""
        super()._reseed(subcase)
        self.rng = _WatchedIntegers(self.rng.bit_generator)

    def _drawn(self, values: Array) -> Array:
        """Record an array of random values.

        Return it, or the simpler one that `shrink` wants to try.
        """
        number = len(self._draws)
        if number < len(self.trial.draws):
            replacement = self.trial.draws[number]
            if replacement.shape == values.shape and replacement.dtype == values.dtype:
                values = replacement.copy()
        self._draws.append(values.copy())
        return values

    def _buffer(
        self, role: str, shape: Shape, dtype: Element, memory: str, values: Array | None
    ) -> Buffer:
        """Allocate a buffer as `Context` does, record its contents, and track reads from it."""
        buffer = super()._buffer(role, shape, dtype, memory, values)
        recorded = Memory(role, memory, buffer.initial.ravel())
        self._memories[buffer] = recorded

        def read() -> Array:
            """Read the buffer, and return an array that knows where each value came from."""
            values = Buffer.read(buffer).view(places.TrackedArray)
            indices = np.arange(values.size).reshape(values.shape)
            contents = np.array(values).ravel()
            values.origin = places.Origin(recorded, len(self._started), contents, indices)
            return values

        buffer.read = read  # type: ignore[method-assign]
        return buffer

    def _before_risk(self) -> None:
        """Save the trace now, if the next build or launch may kill the process."""
        if self.trial.may_die:
            self._save()

    def _find_damage(self) -> None:
        """Look for a changed input or padding of a buffer, if no failed check explains a failure.

        Record the first damaged element, or else the reason why no reproducer can be written.
        """
        if self._wrong or self._refusal:
            return
        for _, buffer in self._buffers:
            self._wrong = places.damaged_element(buffer, self._memories[buffer])
            if self._wrong:
                self._refusal = _why_not_writable(self._wrong, None)
                return
        self._refusal = "what fails is an `assert` or a launch, and not a `ctx.check`"

    def _save(self) -> None:
        """Write the case's buffers, launches and failed check so far to a file, for `shrink`."""
        program = self._programs.get(self._subcase or "")
        if not program and len(self._programs) == 1:
            (program,) = self._programs.values()
        if program:
            generated = {_GENERATED: program}
        else:
            generated = {f"{_GENERATED}{n}": one for n, one in enumerate(self._programs.values())}

        launches = [self._traced_launch(launch) for launch in self._started]
        if generated and not any(launch.kernel == _GENERATED for launch in launches):
            launches = []  # it is the build that fails
        if launches:
            kernels = [launch.kernel for launch in launches]
        else:
            kernels = list(generated) or self._point.kernels
        if self._wrong and not self._refusal:
            was_launched = any(self._wrong.memory in launch.memories for launch in launches)
            if not was_launched:
                self._refusal = "no kernel was given the buffer that is wrong"

        definition = self._point.definition
        trace = Trace(
            language=definition.language,
            path=definition.source or Path(),
            options=list(self._point.options),
            kernels=list(dict.fromkeys(kernels)),
            libraries=releases.loaded_libsycl().parent,
            environment=dict(os.environ),
            generated="\n".join(one.source(name) for name, one in generated.items()),
            program=program,
            poison=self._poison,
            launches=launches,
            check=self._wrong,
            draws=self._draws,
            subcases=self._subcase_names or list(self._programs),
            refusal=self._refusal,
        )
        self.trial.journal.write_bytes(pickle.dumps(trace))

    def _traced_launch(self, launch: SubmittedLaunch) -> Launch:
        """Convert a launch to the form that a `Trace` stores, which holds no device objects."""
        name = launch.kernel
        if name not in self._point.kernels:
            name = _GENERATED
        args = tuple(
            self._traced_argument(arg, sent)
            for arg, sent in zip(launch.args, launch.sent, strict=True)
        )
        return Launch(name, args, launch.items, launch.group)

    def _traced_argument(self, arg: object, sent: Argument) -> Memory | LocalMemory | np.generic:
        """Convert a kernel's argument to the form that a `Trace` stores.

        `arg` is the argument as the test gave it, and `sent` is what the runtime received.
        """
        if isinstance(arg, Buffer):
            return self._memories[arg]
        if isinstance(arg, LocalMemory | np.generic):
            return arg
        assert isinstance(sent, bytes)  # a Python number, in the size of the kernel's parameter
        kind = "i"
        if isinstance(arg, float):
            kind = "f"
        number: np.generic = np.frombuffer(sent, f"{kind}{len(sent)}")[0]
        return number


def _why_not_writable(check: Check | None, expected: Expected | Array | None) -> str:
    """Return why a C++ reproducer cannot repeat a failed check, or "" if a reproducer can."""
    if not check:
        return "the test checks something that it has worked out, and not elements of a buffer"
    if isinstance(expected, places.TrackedArray):
        return "the test compares two results of the device, so neither is known to be right"
    if isinstance(expected, Tied):
        right_positions = expected.winners[expected.rows].sum(-1)
        if (right_positions > 1).any():
            return "several positions would be right, and a written program can expect only one"
    if check.got.dtype.kind == "c" or check.got.dtype.fields:
        return "its results are complex numbers or structs"
    return ""
