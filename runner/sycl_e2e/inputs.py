"""Inputs on which a faulty reduction cannot be right by luck. Pure numpy; see docs/oracle.md.

Each row feeds one reduction. Rows take turns: the decisive value is last, first or anywhere, and
sparse rows shift their non-zero positions.
"""

import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.random import Generator

from sycl_e2e import oracle
from sycl_e2e.dtypes import (
    BIT_AND,
    BIT_XOR,
    DOUBLE,
    FLOAT,
    MAXIMUM,
    MINIMUM,
    MULTIPLIES,
    PLUS,
    DType,
    Op,
    float_info,
)
from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle.arrays import Array, Axis, axes_of

__all__ = ["draw", "matrices", "patterns", "rows_needed"]

_TURNS = 4
# For `shrink`, which notes what is drawn and may put simpler values in its place.
WATCHER: ContextVar[Callable[[Array], Array]] = ContextVar("watcher", default=lambda array: array)


def patterns(op: Op, dtype: DType) -> tuple[str, ...]:
    """The kinds of input that suit every reduction with this operator and type."""
    if dtype.numpy.kind == "b":
        return ("exact",)
    extreme = op in (MINIMUM, MAXIMUM)
    if dtype.numpy.kind in "iu":
        return ("exact", "one_sided") if extreme else ("exact",)
    if extreme:
        return ("exact", "one_sided", "special")
    real_sum = op is PLUS and dtype.numpy.kind != "c"
    return ("exact", "full", "special") if real_sum else ("exact", "full")


def rows_needed(op: Op, dtype: DType, length: int) -> int:
    """How many rows it takes for every turn to come up and every position of a sum to count."""
    if op is not PLUS or dtype.numpy.kind in "bu":
        return _TURNS
    return max(_TURNS, math.ceil(length / _exact_limit(dtype.numpy)))


def draw(
    rng: Generator,
    op: Op,
    dtype: DType,
    shape: int | Sequence[int],
    pattern: str = "exact",
    *,
    first_row: int = 0,
    axis: Axis = -1,
) -> Array:
    """An array to reduce along `axis`. `first_row` continues the turns of an earlier draw."""
    known = patterns(op, dtype)
    if op in (MINIMUM, MAXIMUM):
        known += ("ties",) if dtype.numpy.kind in "biu" else ("ties", "nan")
    if pattern not in known:
        raise BrokenTestError(f"{op} on {dtype} has the patterns {known}")
    array = np.empty(shape, dtype.numpy)
    axes = sorted(axes_of(axis, array))
    if not array.size:
        return array
    view = array.transpose(*(n for n in range(array.ndim) if n not in axes), *axes)
    length = math.prod(array.shape[n] for n in axes)
    rows = _Rows(rng, (array.size // length, length), first_row)
    view[...] = _values(rows, op, dtype.numpy, pattern).reshape(view.shape)
    return WATCHER.get()(array)


def matrices(
    rng: Generator, dtype: DType, m: int, n: int, k: int, pattern: str = "exact"
) -> tuple[Array, Array]:
    """`a` of (m, k) and `b` of (k, n), whose product shows any lost term.

    Where `dtype` cannot sum k terms that well, the rows of `a` take turns at having them.
    """
    element = dtype.numpy
    known = ("exact",) if element.kind in "iu" else ("exact", "full")
    if element.kind == "b" or pattern not in known:
        raise BrokenTestError(f"matrices need a number type, and one of the patterns {known}")
    parts = 2 if element.kind == "c" else 1
    if pattern == "full":  # the bound on k terms stays below the least of them
        room = math.isqrt(2 ** float_info(element).nmant // (8 * parts**2))
    else:
        room = (min(_exact_limit(element), 2**62) - 1) // parts
    stride = max(math.ceil(k / room), 1)
    most = max(math.isqrt(room // max(math.ceil(k / stride), 1)), 1)

    def part(shape: tuple[int, int]) -> Array:
        if pattern == "full":
            return 1 + rng.random(shape)
        signs = 1 if element.kind == "u" else rng.choice((-1, 1), shape)
        return rng.integers(1, most + 1, shape) * signs

    a, b = (part(s) + 1j * part(s) if parts == 2 else part(s) for s in ((m, k), (k, n)))
    a *= (np.arange(k)[::-1] - np.arange(m)[:, None]) % stride == 0
    return WATCHER.get()(a.astype(element)), WATCHER.get()(b.astype(element))


def _values(rows: "_Rows", op: Op, element: np.dtype[Any], pattern: str) -> Array:
    if element.kind == "c":
        part = (FLOAT if element.itemsize == 8 else DOUBLE).numpy
        values = _values(rows, op, part, pattern)
        if op is PLUS:
            return values + 1j * _values(rows, op, part, pattern)
        turned = np.exp(1j * rows.rng.random(rows.shape) * (np.abs(values) != 1))
        values = values * np.where(rows.below(2, *rows.shape), 1j, 1)
        values *= turned if pattern == "full" else 1
    elif pattern == "ties":
        values = _values(rows, op, element, "exact")
        values[rows.anywhere(3)] = op.numpy.reduce(values, -1, keepdims=True)
    elif pattern == "nan":
        values = _values(rows, op, element, "exact")
        row, position = rows.decisive()
        values[row, position] = np.where((rows.first_row + row) % _TURNS == 3, 1, np.nan)
        values[rows.turn(2), -1] = np.nan
    elif op is BIT_XOR or (op is PLUS and element.kind == "u"):
        values = rows.any_integers(element)
    elif element.kind == "b":
        values = rows.flags() ^ oracle.identity(op, element)
    elif op is PLUS:
        values = rows.addends(element, pattern)
    elif op is MULTIPLIES:
        values = rows.factors(element, pattern)
    elif op in (MINIMUM, MAXIMUM):
        values = rows.extremes(element, pattern, op is MINIMUM)
    else:
        values = ~rows.bits(element) if op is BIT_AND else rows.bits(element)
    return values.astype(element, copy=False)


def _exact_limit(dtype: np.dtype[Any]) -> int:
    if dtype.kind in "iu":
        return int(np.iinfo(dtype).max)
    precision = float_info(dtype).nmant + 1
    return int(2**precision - (precision == 53))


class _Rows:
    def __init__(self, rng: Generator, shape: tuple[int, int], first_row: int) -> None:
        self.rng, self.shape = rng, shape
        self.count, self.length = shape
        self.first_row = first_row

    def turn(self, turn: int) -> slice:
        return slice((turn - self.first_row) % _TURNS, None, _TURNS)

    def below(self, limit: int, *shape: int) -> Array:
        # Several times as fast as Generator.integers on the small arrays that most subcases use.
        return (self.rng.random(shape) * limit).astype(np.int64)

    def signs(self, *shape: int) -> Array:
        return np.copysign(1.0, self.rng.random(shape) - 0.5)

    def decisive(self) -> tuple[Array, Array]:
        position = self.below(self.length, self.count)
        position[self.turn(0)], position[self.turn(1)] = self.length - 1, 0
        return np.arange(self.count), position

    def anywhere(self, per_row: int) -> tuple[Array, Array]:
        return np.arange(self.count)[:, None], self.below(self.length, self.count, per_row)

    def any_integers(self, dtype: np.dtype[Any]) -> Array:
        if dtype.kind == "b":
            return self.rng.random(self.shape) < 0.5
        words = self.rng.bit_generator.random_raw(
            self.count * self.length * dtype.itemsize // 8 + 1
        )
        return np.asarray(words).view(dtype)[: self.count * self.length].reshape(self.shape)

    def flags(self) -> Array:
        flags = np.zeros(self.shape, bool)
        flags[self.anywhere(1)] = True  # a second flag tells `or` from `xor`
        flags[self.turn(0)] = flags[self.turn(1)] = False
        flags[self.decisive()] = True
        flags[self.turn(3)] = False
        return flags

    def bits(self, dtype: np.dtype[Any]) -> Array:
        """A quarter of the bits are noise, half are set at one position, the rest stay clear."""
        width, unsigned = dtype.itemsize * 8, np.dtype(f"u{dtype.itemsize}")
        order = (self.below(width, self.count, 1) + np.arange(width)) % width
        bits = (np.uint64(1) << order.astype(np.uint64)).astype(unsigned)
        noise = np.bitwise_or.reduce(bits[:, -(width // 4) :], axis=1, keepdims=True)
        values = self.any_integers(unsigned) & noise
        values[self.anywhere(width // 2 - 1)] |= bits[:, 1 : width // 2]
        values[self.decisive()] |= bits[:, 0]
        return np.asarray(values.view(dtype))

    def addends(self, dtype: np.dtype[Any], pattern: str) -> Array:
        # More full-precision terms than this would make the error bound useless.
        most = {2: 16, 4: 4096}.get(dtype.itemsize, 2**24) if pattern == "full" else None
        stride = math.ceil(self.length / (most or _exact_limit(dtype)))
        dense = (self.count, math.ceil(self.length / stride))
        values: Array
        if pattern == "full":
            values = (1 + self.rng.random(dense)) * self.signs(self.count, 1)
        else:
            values = 1 + self.below(min(_exact_limit(dtype), 2**62) // dense[1], *dense)
            for turn in (0, 2):
                mixed = values[self.turn(turn)]
                mixed *= self.below(2, *mixed.shape) * 2 - 1
            values[self.turn(3)] *= -1
            if dtype.kind != "i":
                values = np.ldexp(values, self.below(7, self.count, 1) - 3)
        if stride > 1:
            sparse = np.zeros((*dense, stride), values.dtype)
            index = np.arange(self.count)
            sparse[index, :, (self.first_row + index) % stride] = values
            values = sparse.reshape(self.count, -1)[:, self.length - 1 :: -1].copy()
        if pattern == "special":
            values[self.turn(2), 0] = -np.inf
            specials = np.array([np.nan, np.inf, np.inf, -np.inf])
            values[self.decisive()] = specials[(self.first_row + np.arange(self.count)) % _TURNS]
        return values

    def factors(self, dtype: np.dtype[Any], pattern: str) -> Array:
        if dtype.kind == "u" and dtype != np.uint16:
            return self.any_integers(dtype) | 1  # even factors would soon wrap to 0
        values = np.ones(self.shape) if dtype.kind == "u" else self.signs(*self.shape)
        if dtype.kind in "iu":
            few = int(math.log(2**31 if dtype.kind == "u" else np.iinfo(dtype).max, 5)) - 1
            values[self.anywhere(few)] = 3 + 2 * self.below(2, self.count, few)
            values[self.decisive()] = 3
        elif pattern == "full":
            values[self.anywhere(7)] = 0.75 + self.rng.random((self.count, 7))
            values[self.decisive()] = 1.25 + self.rng.random(self.count) / 2
        else:
            values[self.anywhere(6)] = 2 ** self.signs(self.count, 6)
            values[self.decisive()] = 4 ** self.signs(self.count)
        return values

    def extremes(self, dtype: np.dtype[Any], pattern: str, minimum: bool) -> Array:
        # Drawn as ranks in [0, 1): the highest rank wins, whichever operator it is.
        ranks = self.rng.random(self.shape) * 0.875
        ranks[self.turn(0)].sort()  # every slot of a scan changes
        ranks[self.decisive()] = 0.89 + self.rng.random(self.count) * 0.1
        if pattern == "one_sided":  # wholly on the losing side of 0, to expose a start from 0
            ranks *= 0.49
        if minimum:
            ranks = 0.999 - ranks
        if dtype.kind in "iu":
            info = np.iinfo(dtype)
            values = (ranks * 2.0**info.bits + info.min).astype(dtype)
            return values ^ (self.any_integers(dtype) & 0xFFF) if info.bits == 64 else values
        values = (ranks - 0.5) * 2000
        values += np.copysign(1, values)  # away from zeros and denormals
        if pattern == "special":
            winner = -np.inf if minimum else np.inf
            values[self.turn(0), -1] = winner
            values[self.turn(1)] = -winner
            values[self.turn(2), : self.length // 2] = -winner
        return values
