"""Verifies a function that gives one sum, and finds the terms at fault."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from sycl_e2e.oracle.arrays import Array, format_of, is_integral
from sycl_e2e.oracle.verify import exact
from sycl_e2e.oracle.verify.exact import SMALL, Types

_MISS = 1e-6  # the chance that several lost or doubled terms cancel in every input
_LARGE_PAIRS = 4
_FEW = 40  # so many small terms sum exactly in any type


class SumProbe:
    """Tries one sum of `length` terms. `sum_of` takes all the terms, and returns the result."""

    def __init__(
        self, sum_of: Callable[[Array], Array], types: Types, length: int, rng: Generator
    ) -> None:
        self._sum_of = sum_of
        self._types = types
        self._length = length
        self._rng = rng
        self.latest: Any = 0  # the latest result

    def verify(self) -> None:
        """Raise AssertionError unless the sum is right on every input."""
        windows = self._types.windows(self._length, SMALL, self._length)
        for window in windows:
            for values in self._inputs(window, is_first=window is windows[0]):
                if self._is_wrong(window, values):
                    seen = f"got {self.latest}, expected {values.sum(dtype=np.int64)}"
                    raise AssertionError(f"{self._diagnose(window, values)} ({seen})")

    def blame_start(self) -> str | None:
        """Return what is wrong if the sum of zeros is not 0."""
        for _ in range(2):  # the old output may have been 0 at first
            previous = self.latest
            if self._is_wrong(range(0), np.zeros(0, np.int8)):
                return exact.blame_start(self.latest, previous)
            self._weight(0)
        return None

    def blame_terms(self, span: range, *, noun: str = "term") -> str | None:
        """Return which terms within `span` do not count once, or None if none is found."""
        first = exact.term_at_fault(span, self._is_at_fault)
        weight = self._weight(first)
        if weight == 1:
            return None
        last = exact.term_at_fault(range(first, span.stop), self._is_at_fault, last=True)
        if last == first or self._weight(last) == 1:
            return f"{noun} {first} is {exact.fate(weight)}"
        between = range(first, last + 1)
        values = self._draw(between)
        self._is_wrong(between, values)
        if not exact.differs(np.asarray(self.latest), int(values.sum(dtype=np.int64)) * weight):
            return f"every {noun} from {first} to {last} is {exact.fate(weight)}"
        fates = exact.fate(weight), exact.fate(self._weight(last))
        return f"{noun} {first} is {fates[0]}, {noun} {last} is {fates[1]}, and some between may be"

    def _diagnose(self, window: range, values: Array) -> str:
        if why := self.blame_start():
            return why
        if not self._is_wrong(window, values):
            return exact.AT_TIMES
        if why := self.blame_terms(window):
            return self._beyond(window, why)
        if not self._is_at_fault(window[:_FEW], largest=1):
            return exact.blame_accumulator(self._types)
        return "the sum is wrong, although single terms count once"

    def _beyond(self, window: range, why: str) -> str:
        if window.stop < self._length:
            return f"{why}; terms from {window.stop} on were not tried"
        return why

    def _inputs(self, window: range, *, is_first: bool) -> Iterator[Array]:
        """Yield terms for the window. Each is not 0, so one lost or doubled term always shows."""
        choices = max(2 * self._largest(window), 2)
        for _ in range(max(math.ceil(math.log(_MISS, 1 / choices)), 2)):
            yield self._draw(window)
        if is_first and len(window) > 1:
            yield from self._with_large_partial_sums(window)

    def _with_large_partial_sums(self, window: range) -> Iterator[Array]:
        types = self._types
        if is_integral(types.accumulator.numpy):  # a narrow integer wraps, and comes back with -
            yield np.full(len(window), max(min(types.largest_term, types.limit // len(window)), 0))
            return
        large = min(types.limit // (8 * _LARGE_PAIRS), int(format_of(types.numpy).largest) // 2)
        large = 1 << max(large.bit_length() - 1, 0)
        pairs = min(_LARGE_PAIRS, (len(window) - 1) // 2)
        for _ in range(2):
            values = exact.with_small_total(
                self._rng, exact.nonzero(self._rng, len(window), 1, signed=True)
            )
            values = values.astype(np.int64)
            places = self._rng.choice(len(window), 2 * pairs, replace=False)
            values[places] = [large, -large] * pairs
            yield values

    def _largest(self, span: range) -> int:
        """Return the largest magnitude that all the terms of a span can have, and sum exactly."""
        room = self._types.limit * (3 if self._types.is_signed else 2) // (2 * len(span))
        return max(min(room, self._types.largest_term, self._types.limit // 2), 1)

    def _draw(self, span: range, largest: int | None = None) -> Array:
        signed = self._types.is_signed
        values = exact.nonzero(self._rng, len(span), largest or self._largest(span), signed=signed)
        if signed:
            return exact.with_small_total(self._rng, values)
        return values

    def _is_at_fault(self, span: range, largest: int = _FEW) -> bool:
        """Return whether terms in the span are at fault. Small terms spare a narrow accumulator."""
        largest = min(largest, self._largest(span))
        tries = 1 if largest == _FEW and len(span) > _FEW else 2
        return any(self._is_wrong(span, self._draw(span, largest)) for _ in range(tries))

    def _weight(self, position: int) -> float:
        """Return how many times one term counts."""
        self._is_wrong(range(position, position + 1), np.ones(1, np.int8))
        return float(self.latest)

    def _is_wrong(self, span: range, values: Array) -> bool:
        """Call the function with these values in the span, and with 0 elsewhere."""
        terms = np.zeros(self._length, self._types.numpy)
        terms[span.start : span.stop] = values
        got = self._sum_of(terms)
        self.latest = got[()]
        return bool(exact.differs(got, values.sum(dtype=np.int64)))
