"""Verifies reductions and scans whose operator is not a sum."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from sycl_e2e.dtypes import BIT_AND, BIT_XOR, MAXIMUM, MINIMUM, MULTIPLIES, Op
from sycl_e2e.oracle.arrays import Array
from sycl_e2e.oracle.expected import Expected
from sycl_e2e.oracle.reductions import identity
from sycl_e2e.oracle.verdicts import mismatch
from sycl_e2e.oracle.verify import exact
from sycl_e2e.oracle.verify.exact import Types

_DENSE_ROUNDS = 8
_MOST_ELEMENTS = 2**27  # in all the calls that each try one position
_LEAST_POSITIONS = 16
_MOST_POSITIONS = 4096


class OperatorProbe:
    """Tries a function against the oracle. Both `function` and `expect` take all the terms."""

    def __init__(
        self,
        function: Callable[[Array], Array],
        expect: Callable[[Array], Expected],
        op: Op,
        types: Types,
        length: int,
        rng: Generator,
    ) -> None:
        self._function = function
        self._expect = expect
        self._op = op
        self._neutral = np.full(length, identity(op, types.numpy), types.numpy)  # changes nothing
        self._dtype = self._neutral.dtype
        self._rng = rng

    def verify(self) -> None:
        """Raise AssertionError unless the result is right on every input."""
        if error := self._error(self._neutral.copy()):
            raise AssertionError(
                f"the result for terms that are all the identity is wrong:\n{error}"
            )
        # uint16 multiplies as int, and so overflows.
        can_flip = self._op is MULTIPLIES and self._dtype.kind != "b" and self._dtype != np.uint16
        if self._op is BIT_XOR or can_flip:
            self._try_all_positions_at_once()
        else:
            self._try_single_positions()
        if error := self._error(self._neutral.copy()):
            raise AssertionError(f"old output was combined into the result:\n{error}")

    def _try_all_positions_at_once(self) -> None:
        """Use terms each of which changes the result: -1 for a product, and odd numbers for xor."""
        flips = np.full(len(self._neutral), -1, np.int8).astype(self._dtype)
        masks = (self._rng.integers(0, 2, len(flips), bool) for _ in range(_DENSE_ROUNDS))
        for terms in itertools.chain(
            [flips], (np.where(one, flips, self._neutral) for one in masks)
        ):
            if error := self._error(terms.copy()):
                position = self._first_at_fault(terms)
                raise AssertionError(
                    f"term {position} is lost or doubled, or a result is stale:\n{error}"
                )

    def _first_at_fault(self, terms: Array) -> int:
        def is_at_fault(span: range) -> bool:
            some = self._neutral.copy()
            some[span.start : span.stop] = terms[span.start : span.stop]
            return self._error(some) is not None

        return exact.term_at_fault(range(len(terms)), is_at_fault)

    def _try_single_positions(self) -> None:
        """Let one term at a time decide the result, among others that lose or change nothing."""
        for turn, position in enumerate(self._positions()):
            others, winner = self._others_and_winner(turn)
            terms = np.full_like(self._neutral, others)
            terms[position] = winner
            if error := self._error(terms):
                raise AssertionError(
                    f"term {position} alone decides the result, but does not:\n{error}"
                )

    def _others_and_winner(self, turn: int) -> tuple[Any, Any]:
        """Return the value of the other terms, and that of the deciding one."""
        neutral = self._neutral[0]
        if self._dtype.kind == "b":
            return neutral, not neutral
        if self._op in (MINIMUM, MAXIMUM):
            low = 1 + turn % 50
            if self._dtype.kind != "u" and turn % 2:
                low = -low - 1
            if self._op is MINIMUM:
                return low + 1, low
            return low, low + 1
        if self._op is MULTIPLIES:
            return neutral, 3
        shift = np.uint64(turn % (8 * self._dtype.itemsize))
        bit = np.left_shift(np.uint64(1), shift).astype(self._dtype)
        if self._op is BIT_AND:
            return neutral, ~bit
        return neutral, bit

    def _positions(self) -> Iterator[int]:
        """Yield every position. If they are too many, yield edges of tiles and random ones."""
        length = len(self._neutral)
        count = min(max(_MOST_ELEMENTS // length, _LEAST_POSITIONS), _MOST_POSITIONS)
        if length <= count:
            return iter(range(length))
        edges = [length - 1, 0]
        for power in range(1, (length - 1).bit_length()):
            last_tile = (length - 1) >> power << power
            edges += [last_tile, last_tile - 1, (1 << power) - 1, 1 << power]
        anywhere = self._rng.integers(0, length, count).tolist()
        return itertools.islice(dict.fromkeys([*edges, *anywhere]), count)

    def _error(self, terms: Array) -> AssertionError | None:
        expected = self._expect(terms)
        return mismatch(self._function(terms), expected)
