"""Works out a kernel's exact results with numpy, for all work-items in step."""

from collections.abc import Callable
from typing import Any

import numpy as np

import syntax as s
from elements import ELEMENTS
from sycl_e2e.oracle import Array

FIRST_TOTAL = 0x55555555
_UFUNCS: dict[str, Any] = {
    name: ufunc
    for ufunc, *names in (
        (np.add, "+", "add", "plus"),
        (np.subtract, "-"),
        (np.multiply, "*", "multiplies"),
        (np.bitwise_xor, "^", "xor", "bit_xor"),
        (np.bitwise_and, "&", "and", "bit_and", "all"),
        (np.bitwise_or, "|", "or", "bit_or", "any"),
        (np.right_shift, ">>"),
        (np.remainder, "%"),
        (np.less, "<"),
        (np.minimum, "min", "minimum"),
        (np.maximum, "max", "maximum"),
    )
    for name in names
}


class UndefinedError(Exception):
    """The kernel breaks a rule of SYCL, so it has no right result."""


class Model:
    """One launch. Each array has a row for each work-group, and masks say who is running."""

    def __init__(self, body: s.Block, width: int, launch: s.Launch) -> None:
        self._shape = shape = launch.groups, launch.size
        self._widths = {"work_group": launch.size, "sub_group": width}
        group, item = np.indices(shape, np.uint32)
        values = np.array(launch.values, np.uint32).reshape(shape)
        argument = np.full(shape, launch.argument, np.uint32)
        self._variables: dict[str, Array] = dict.fromkeys("ugs", argument) | {"group": group}
        self._variables |= {"id": item, "sub": item // width, "lane": item % width}
        self._variables |= {"a": values, "b": values >> 7, "c": item}
        self._local = np.zeros(shape, np.uint32)
        self._logged = np.zeros(shape, int)
        self._jumped: dict[str, Array] = {"return": np.zeros(shape, bool)}
        self._events: list[tuple[str, tuple[Array, ...]]] = []
        self.log = np.zeros((s.most_logs(body), *shape), np.uint32)
        self.totals = np.full(len(s.ATOMICS), FIRST_TOTAL, np.uint32)
        self._run(body, np.ones(shape, bool))

    def blame(self, log: Array) -> str:
        """What came just before the earliest wrong result."""
        wrong = log != self.log
        blamed = (after for after, places in self._events if wrong[places].any())
        return next(blamed, "a way that the kernel should not take")

    def _run(self, block: s.Block, running: Array) -> Array:
        """Returns who gets to the end."""
        for statement in block:
            if running.any():
                running = self._step(statement, running)
        return running

    def _step(self, statement: s.Statement, running: Array) -> Array:
        match statement:
            case s.Assign(target, value):
                self._set(target, self._value(value), running)
            case s.Log(value, after):
                places = self._logged[running], *np.nonzero(running)
                self.log[places] = self._value(value)[running]
                self._logged += running
                self._events.append((after, places))
            case s.Collective(target, scope, algorithm, op, name, value):
                element = ELEMENTS[name]
                terms = element.enter(self._value(value))
                result = self._each(scope, running, lambda x: _combine(algorithm, op, x), terms)
                self._set(target, element.leave(result), running)
            case s.Vote(target, scope, algorithm, condition):
                votes = self._value(condition) != 0
                result = self._each(
                    scope, running, lambda x: _combine("reduce", algorithm, x), votes
                )
                self._set(target, result, running)
            case s.Fetch(target, scope, algorithm, value, source):
                sources = self._value(source)
                if algorithm == "broadcast":
                    self._agree(scope, sources * running, "broadcast from the same work-item")
                result = self._each(scope, running, _gather, self._value(value), sources)
                self._set(target, result, running)
            case s.Barrier(scope):
                self._agree(scope, running, "reach a barrier")
            case s.Atomic(op, value, None):
                place = np.full(running.sum(), s.ATOMICS.index(op))
                _UFUNCS[op].at(self.totals, place, self._value(value)[running])
            case s.Atomic(op, value, index) if index is not None:
                cells = np.nonzero(running)[0], self._value(index)[running] % self._shape[1]
                _UFUNCS[op].at(self._local, cells, self._value(value)[running])
            case s.Share(value, body, target, source):
                self._agree("work_group", running, "reach a barrier")
                self._local = self._value(value).copy()
                if (self._run(body, running) != running).any():
                    raise UndefinedError("a jump skips the barriers that guard local memory")
                self._set(target, _gather(self._local, self._value(source)), running)
            case s.Jump(word):
                self._jumped[word] = self._jumped[word] | running
                return np.zeros_like(running)
            case s.If(condition, body, otherwise):
                taken = self._value(condition) != 0
                return self._run(body, running & taken) | self._run(otherwise, running & ~taken)
            case s.Loop():
                return self._loop(statement, running)
        return running

    def _loop(self, loop: s.Loop, entering: Array) -> Array:
        running, outer = entering, dict(self._jumped)
        for turn in range(s.MOST_TURNS):
            self._variables[loop.counter] = np.full(self._shape, turn, np.uint32)
            self._jumped["break"] = self._jumped["continue"] = np.zeros_like(running)
            running = running & (turn < self._value(loop.turns) % (s.MOST_TURNS + 1))
            running = self._run(loop.body, running) | self._jumped["continue"]
        self._jumped = outer | {"return": self._jumped["return"]}
        return entering & ~self._jumped["return"]

    def _value(self, expression: s.Expression) -> Array:
        if isinstance(expression, s.Binary):
            sides = self._value(expression.left), self._value(expression.right)
            return np.asarray(_UFUNCS[expression.op](*sides), np.uint32)
        if isinstance(expression, str):
            return self._variables[expression]
        return np.full(self._shape, expression, np.uint32)

    def _set(self, target: str, values: Array, running: Array) -> None:
        self._variables[target] = np.where(running, values, self._variables[target])

    def _each(
        self, scope: s.Scope, running: Array, function: Callable[..., Array], *arrays: Array
    ) -> Array:
        """Applies a collective to each group or sub-group."""
        self._agree(scope, running, "reach a collective")
        pieces = zip(*(self._split(scope, array) for array in arrays), strict=True)
        return np.hstack([function(*piece) for piece in pieces])

    def _agree(self, scope: s.Scope, values: Array, what: str) -> None:
        if any((piece != piece[:, :1]).any() for piece in self._split(scope, values)):
            raise UndefinedError(f"not all of a {scope} {what}")

    def _split(self, scope: s.Scope, values: Array) -> list[Array]:
        width = self._widths[scope]
        return [values[:, start : start + width] for start in range(0, self._shape[1], width)]


def _gather(values: Array, sources: Array) -> Array:
    return np.take_along_axis(values, sources % values.shape[1], 1)


def _combine(algorithm: str, op: str, terms: Array) -> Array:
    scanned: Array = _UFUNCS[op].accumulate(terms, 1, terms.dtype)
    if algorithm == "reduce":
        return scanned[:, -1:].repeat(terms.shape[1], 1)
    if algorithm == "exclusive_scan":
        scanned = np.roll(scanned, 1, 1)
        scanned[:, 0] = _identity(op, terms.dtype)
    return scanned


def _identity(op: str, dtype: np.dtype[Any]) -> Any:
    if op in ("minimum", "maximum"):
        return np.iinfo(dtype).max if op == "minimum" else np.iinfo(dtype).min
    return np.array(_UFUNCS[op].identity).astype(dtype)
