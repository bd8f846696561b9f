"""Launches the Stream-K kernels of kernels/stream_k.hpp, and keeps their workspace."""

import math
from typing import NamedTuple

import numpy as np

from sycl_e2e import Buffer, Context
from sycl_e2e.oracle import Expected

STRATEGIES = ("atomic", "linear", "tree")


class Tile(NamedTuple):
    """The sizes of a kernel's output tile, from which the host lays out the launch."""

    items: int  # in a work-group
    words: int  # of workspace, for one partial tile
    alignment: int  # of the partial tiles, in words


class StreamK:
    """One strategy on a number of groups. Each launch finds the workspace as the last left it."""

    def __init__(self, ctx: Context, strategy: str, groups: int, tile: Tile) -> None:
        self.ctx, self.strategy, self.groups, self.tile = ctx, strategy, groups, tile
        self.flags = math.ceil(groups / tile.alignment) * tile.alignment
        words = np.full(self.flags + groups * tile.words, 0x7B7B7B7B, np.uint32)
        words[: self.flags] = 0
        self.workspace, self.control = ctx.inout(words), ctx.inout(np.zeros(2, np.uint32))
        # Some seconds either way: a GPU takes about a microsecond for each look at a flag.
        self.spins = np.uint64(2**32 if "cpu" in ctx.features else 2**23)

    def multiply(self, a: Buffer, b: Buffer, c: Buffer) -> None:
        (m, k), (_, n) = a.shape, b.shape
        if self.strategy == "atomic":
            self.ctx.launch(c, global_size=m * n, local_size=self.tile.items, kernel=1)
        self.ctx.launch(
            *(a, b, c, *map(np.int32, (m, n, k)), self.workspace, np.int32(self.flags)),
            *(self.control, self.spins),
            global_size=self.groups * self.tile.items,
            local_size=self.tile.items,
        )

    def check(self, c: Buffer, expected: Expected) -> None:
        assert not self.control.read()[1], "a group gave up waiting for an earlier one"
        self.ctx.check(c, expected)

    def check_flags(self) -> None:
        self.ctx.check(self.workspace.read()[: self.flags], np.zeros(self.flags, np.uint32))
