"""Verifies a function that gives prefix sums, and finds the term at fault."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator

from sycl_e2e.oracle.arrays import Array, format_of, is_integral
from sycl_e2e.oracle.verify import exact
from sycl_e2e.oracle.verify.exact import SMALL, Types

_ROUNDS = 2
_LARGE_PAIRS = 4


class ScanProbe:
    """Tries a scan of `length` terms. `scan_of` takes all the terms, and returns all slots."""

    def __init__(
        self,
        scan_of: Callable[[Array], Array],
        types: Types,
        length: int,
        rng: Generator,
        exclusive: bool,
    ) -> None:
        self._scan_of = scan_of
        self._types = types
        self._length = length
        self._rng = rng
        self._shift = int(exclusive)  # how many slots later a term first counts
        self._got: Array = np.zeros(0)
        self._expected: Array = np.zeros(0)

    def verify(self) -> None:
        """Raise AssertionError unless every slot is right on every input."""
        windows = self._types.windows(self._length, SMALL, self._length)
        for window in windows:
            for values in self._inputs(window, is_first=window is windows[0]):
                slot = self._first_wrong_slot(window.start, values)
                if slot is not None:
                    seen = f"slot {slot} is {self._got[slot]}, expected {self._expected[slot]}"
                    raise AssertionError(f"{self._diagnose(window, values, slot)} ({seen})")

    def _inputs(self, window: range, *, is_first: bool) -> Iterator[Array]:
        for _ in range(_ROUNDS):
            yield self._small_steps(len(window))
        if not is_first or len(window) < 2:
            return
        types = self._types
        if is_integral(types.accumulator.numpy):
            yield np.full(len(window), min(types.largest_term, types.limit // len(window)))
            return
        large = min(types.limit // (8 * _LARGE_PAIRS), int(format_of(types.numpy).largest) // 8)
        values = self._small_steps(len(window)).astype(np.int64)
        pairs = min(_LARGE_PAIRS, (len(window) - 1) // 2)
        places = np.sort(self._rng.choice(len(window), 2 * pairs, replace=False))
        values[places] = np.array([1, -1] * pairs, np.int64) << max(large.bit_length() - 1, 0)
        yield values

    def _small_steps(self, count: int) -> Array:
        """Return terms that are not 0. If they may be negative, each prefix sum is from 1 to 4."""
        if not self._types.is_signed:
            return exact.nonzero(
                self._rng, count, min(SMALL, self._types.largest_term), signed=False
            )
        prefixes = self._rng.integers(1, 3, count, np.int8)
        prefixes[1::2] += 2
        return np.diff(prefixes, prepend=np.int8(0))

    def _diagnose(self, window: range, values: Array, slot: int) -> str:
        previous = self._got
        if (start := self._first_wrong_slot(0, values[:0])) is not None:
            return exact.blame_start(self._got[start], previous[start])
        if self._first_wrong_slot(window.start, values) != slot:
            return exact.AT_TIMES
        newest = slot - self._shift  # the last term that belongs in the slot
        one = np.ones(1, np.int8)
        for position in (newest, newest - 1, window.start, newest + 1):
            if not 0 <= position < self._length:
                continue
            wrong_slot = self._first_wrong_slot(position, one)
            if wrong_slot is None or wrong_slot > slot:
                continue
            if wrong_slot < position + self._shift:
                return f"term {position} counts in slot {wrong_slot}; is `exclusive` right?"
            fate = exact.fate(float(self._got[wrong_slot]))
            why = f"term {position} is {fate} in slot {wrong_slot}"
            if position < newest:
                return f"the carry into slot {wrong_slot} is at fault: {why}"
            if self._got[wrong_slot : wrong_slot + 2].tolist() == [0, 1]:
                return f"{why}, but not in the next; is `exclusive` right?"
            return why
        if np.abs(values).max() > SMALL or not self._types.is_signed:
            return exact.blame_accumulator(self._types)
        return "the scan is wrong, although the terms near that slot count once"

    def _first_wrong_slot(self, start: int, values: Array) -> int | None:
        """Call the function with these values from `start` on, and with 0 elsewhere."""
        terms = np.zeros(self._length, self._types.numpy)
        terms[start : start + len(values)] = values
        self._got = self._scan_of(terms)
        is_short = self._types.is_signed and values.dtype == np.int8
        expected = np.zeros(self._length + 1, np.int8 if is_short else np.int64)
        if len(values):
            begin = start + self._shift
            np.cumsum(values, dtype=expected.dtype, out=expected[begin : begin + len(values)])
            expected[begin + len(values) :] = expected[begin + len(values) - 1]
        self._expected = expected[: self._length]
        is_wrong = exact.differs(self._got, self._expected)
        if not is_wrong.any():
            return None
        return int(is_wrong.argmax())
