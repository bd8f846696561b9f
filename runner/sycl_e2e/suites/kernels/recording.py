"""A `Context` for `shrink`: it follows a `Trial`, and leaves a `Trace` of what the case did."""

import itertools
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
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
from sycl_e2e.suites.kernels.context import Context, Element, Program, Shape, Started
from sycl_e2e.suites.kernels.definition import label

_GENERATED = "generated"  # the name of such a kernel in the written program


class _WatchedIntegers(np.random.Generator):
    """Lets simpler values stand for an array of `integers`, within the range that was drawn."""

    def integers(self, low: Any, high: Any = None, *args: Any, **kwargs: Any) -> Any:
        values = super().integers(low, high, *args, **kwargs)
        if np.size(values) < 2 or np.ndim(low) or np.ndim(high):
            return values
        return inputs.WATCHER.get()(values).clip(values.min(), values.max())


class Recording(Context):
    trial: Trial
    _wrong: Check | None = None
    _refusal = ""

    def subcases(self, **axes: Iterable[Any]) -> Iterator[Any]:
        lists = {axis: list(values) for axis, values in axes.items()}
        self._names += (",".join(map(label, lists, v)) for v in itertools.product(*lists.values()))
        for values in super().subcases(**lists):
            self._before_risk()
            yield values

    def generated(
        self, count: int, draw: Callable[[np.random.Generator], Program]
    ) -> Iterator[Program]:
        given = iter(self.trial.programs)
        if self.trial.programs:
            return super().generated(len(self.trial.programs), lambda _: next(given))
        return super().generated(count, draw)

    def launch(self, *args: object, global_size: Shape, local_size: Shape, kernel: int = 0) -> None:
        super().launch(*args, global_size=global_size, local_size=local_size, kernel=kernel)
        if self.trial.may_die:
            self._queue.wait()  # so that the last launch in the journal is the fatal one

    def check(self, got: Buffer | ArrayLike, expected: Expected | Array, *, note: str = "") -> None:
        try:
            super().check(got, expected, note=note)
        except WrongResultError as error:
            origin = getattr(got.read() if isinstance(got, Buffer) else got, "origin", None)
            self._wrong = origin and places.checked(origin, error)
            self._refusal = self._refusal or _objection(self._wrong, expected)
            if origin:  # what was launched after the read had no part in it
                del self._started[origin.launches :]
            raise

    def _run(self) -> None:
        self._memories: dict[Buffer, Memory] = {}
        self._draws: list[Array] = []
        self._names: list[str] = []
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
        self._poison, buffers = trace.poison, {}
        for memory in trace.memories:
            values = memory.values
            buffers[memory] = self._buffer(
                memory.role, values.size, values.dtype, memory.kind, values
            )
        for launch in trace.launches:
            args = (buffers[arg] if isinstance(arg, Memory) else arg for arg in launch.args)
            kernel = [name for name, _ in self._kernels].index(launch.kernel)
            self.launch(*args, global_size=launch.items, local_size=launch.group, kernel=kernel)
        results = {memory: buffer.read() for memory, buffer in buffers.items()}  # and their guards
        if check := trace.check:
            self.check(results[check.memory][check.start : check.stop], check.expected)

    def _reseed(self, subcase: str) -> None:
        super()._reseed(subcase)
        self.rng = _WatchedIntegers(self.rng.bit_generator)

    def _drawn(self, values: Array) -> Array:
        given = self.trial.draws[len(self._draws) :]
        if given and (given[0].shape, given[0].dtype) == (values.shape, values.dtype):
            values = given[0].copy()
        self._draws.append(values.copy())
        return values

    def _buffer(
        self, role: str, shape: Shape, dtype: Element, memory: str, values: Array | None
    ) -> Buffer:
        buffer = super()._buffer(role, shape, dtype, memory, values)
        self._memories[buffer] = recorded = Memory(role, memory, buffer.initial.ravel())

        def read() -> Array:
            values = Buffer.read(buffer).view(places.Read)
            where = np.arange(values.size).reshape(values.shape)
            contents = np.array(values).ravel()
            values.origin = places.Origin(recorded, len(self._started), contents, where)
            return values

        buffer.read = read  # type: ignore[method-assign]
        return buffer

    def _before_risk(self) -> None:
        if self.trial.may_die:
            self._save()

    def _find_damage(self) -> None:
        if self._wrong or self._refusal:
            return
        found = (places.damaged(buffer, self._memories[buffer]) for _, buffer in self._buffers)
        self._wrong = next(filter(None, found), None)
        self._refusal = _objection(self._wrong, None)
        if not self._wrong:
            self._refusal = "what fails is an `assert` or a launch, and not a `ctx.check`"

    def _save(self) -> None:
        definition, launches = self._point.definition, list(map(self._launch, self._started))
        program = self._programs.get(self._subcase or "")
        if program or len(self._programs) == 1:
            program = program or next(iter(self._programs.values()))
        named = {f"{_GENERATED}{n}": one for n, one in enumerate(self._programs.values())}
        named = {_GENERATED: program} if program else named
        if named and not any(launch.kernel == _GENERATED for launch in launches):
            launches = []  # it is the build that fails
        kernels = [launch.kernel for launch in launches] or list(named) or self._point.kernels
        if self._wrong and not any(self._wrong.memory in one.memories for one in launches):
            self._refusal = self._refusal or "no kernel was given the buffer that is wrong"
        trace = Trace(
            definition.language,
            definition.source or Path(),
            list(self._point.options),
            list(dict.fromkeys(kernels)),
            releases.loaded_libsycl().parent,
            dict(os.environ),
            generated="\n".join(one.source(name) for name, one in named.items()),
            program=program,
            poison=self._poison,
            launches=launches,
            check=self._wrong,
            draws=self._draws,
            subcases=self._names or list(self._programs),
            refusal=self._refusal,
        )
        self.trial.journal.write_bytes(pickle.dumps(trace))

    def _launch(self, started: Started) -> Launch:
        name = started.kernel if started.kernel in self._point.kernels else _GENERATED
        args = tuple(self._argument(*pair) for pair in zip(started.args, started.sent, strict=True))
        return Launch(name, args, started.items, started.group)

    def _argument(self, arg: object, sent: Argument) -> Memory | LocalMemory | np.generic:
        if isinstance(arg, Buffer):
            return self._memories[arg]
        if isinstance(arg, LocalMemory | np.generic):
            return arg
        assert isinstance(sent, bytes)  # a Python number, in the size of the kernel's parameter
        number: np.generic = np.frombuffer(sent, f"{'if'[isinstance(arg, float)]}{len(sent)}")[0]
        return number


def _objection(check: Check | None, expected: Expected | Sequence[Any] | Array | None) -> str:
    if not check:
        return "the test checks something that it has worked out, and not elements of a buffer"
    if isinstance(expected, places.Read):
        return "the test compares two results of the device, so neither is known to be right"
    if isinstance(expected, Tied) and (expected.winners[expected.rows].sum(-1) > 1).any():
        return "several positions would be right, and a written program can expect only one"
    return "its results are complex numbers or structs" * (
        check.got.dtype.kind == "c" or bool(check.got.dtype.fields)
    )
