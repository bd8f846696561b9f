"""Random numbers and positions for a block of rows, where each row is one reduction's input."""

from typing import Any

import numpy as np
from numpy.random import Generator

from sycl_e2e.oracle.arrays import Array

TURNS = 4  # row r has the turn r % TURNS, and each turn tests something else


class Rows:
    """Draws random values and positions for `count` rows of `length` values each.

    The order of the draws decides which inputs a seed gives. Changing it changes every case.
    """

    def __init__(self, rng: Generator, count: int, length: int, first_row: int) -> None:
        self.rng = rng
        self.count = count
        self.length = length
        self.shape = (count, length)
        self.first_row = first_row  # the number of the first row, for counting turns

    def with_turn(self, turn: int) -> slice:
        """Return a slice that selects the rows whose number, divided by `TURNS`, leaves `turn`."""
        return slice((turn - self.first_row) % TURNS, None, TURNS)

    def numbers(self) -> Array:
        """Return the number of each row, counting from `first_row`."""
        return self.first_row + np.arange(self.count)

    def integers_below(self, limit: int, *shape: int) -> Array:
        """Return an array of this shape with random integers from 0 to `limit` - 1."""
        # Several times as fast as Generator.integers on the small arrays that most subcases use.
        return (self.rng.random(shape) * limit).astype(np.int64)

    def signs(self, *shape: int) -> Array:
        """Return an array of this shape in which each value is 1.0 or -1.0, at random."""
        return np.copysign(1.0, self.rng.random(shape) - 0.5)

    def decisive_positions(self) -> tuple[Array, Array]:
        """Return a numpy index of one position in each row, for the value that decides its result.

        The position is the last in rows of turn 0, the first in rows of turn 1, and else random.

        A row's turn is its number modulo `TURNS`.
        """
        position = self.integers_below(self.length, self.count)
        position[self.with_turn(0)] = self.length - 1
        position[self.with_turn(1)] = 0
        return np.arange(self.count), position

    def random_positions(self, per_row: int) -> tuple[Array, Array]:
        """Return a numpy index of `per_row` random positions in each row. They may coincide."""
        row = np.arange(self.count)[:, None]
        return row, self.integers_below(self.length, self.count, per_row)

    def any_integers(self, dtype: np.dtype[Any]) -> Array:
        """Return rows of random values from the whole range of an integer or bool type."""
        if dtype.kind == "b":
            return self.rng.random(self.shape) < 0.5
        size = self.count * self.length
        word_count = size * dtype.itemsize // 8 + 1  # a raw word has 8 bytes
        words = np.asarray(self.rng.bit_generator.random_raw(word_count))
        return words.view(dtype)[:size].reshape(self.shape)
