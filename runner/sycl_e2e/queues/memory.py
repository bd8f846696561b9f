"""Packs the small buffers of a launch into one allocation, to copy them all at once."""

from collections import defaultdict
from functools import cache

import numpy as np

from sycl_e2e.queues.base import Allocation, Bytes, Pointer, Queue

_ALIGNMENT = 64
# More, or larger, regions in a block would slow every read of any of them.
_LARGEST_PACKED, _MOST_PACKED = 2**17, 128
_LARGEST_KEPT = 2**22


class Region:
    """Device memory that starts as a copy of `image`. It is placed when it is first used."""

    def __init__(self, queue: Queue, image: Bytes, memory: str) -> None:
        self.image, self.memory = image, memory
        self.block: _Block | None = None
        self.offset = 0
        self._pool = _pool(queue)
        if image.size <= _LARGEST_PACKED:
            self._pool.unplaced[memory].append(self)
            if len(self._pool.unplaced[memory]) == _MOST_PACKED:
                self._placed()

    def pointer(self, offset: int) -> Pointer:
        return Pointer(self._placed().allocation, self.offset + offset)

    def lend(self) -> None:
        """Say that a library may change it at any time, with no launch of ours."""
        self._placed().lent = True
        self._pool.queue.wait()  # dpnp's matmul on a CPU can overtake our copy

    def read(self) -> Bytes:
        return self._placed().read()[self.offset : self.offset + self.image.size].copy()

    def _placed(self) -> "_Block":
        if self.block:
            return self.block
        packed = self.image.size <= _LARGEST_PACKED
        others = self._pool.unplaced.pop(self.memory, []) if packed else []
        return _Block(self._pool, list(dict.fromkeys([*others, self])), self.memory)


class _Pool:
    """The regions that have no place yet, and the allocations that are free to use again."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.unplaced: dict[str, list[Region]] = defaultdict(list)
        self._free: dict[tuple[int, str], list[Allocation]] = defaultdict(list)

    def take(self, size: int, memory: str) -> Allocation:
        if size <= _LARGEST_KEPT:
            size = 1 << (size - 1).bit_length()
            if free := self._free[size, memory]:
                return free.pop()
        return self.queue.allocate(size, memory)

    def give_back(self, allocation: Allocation) -> None:
        # The queue is in order, so its next user cannot overtake the last one.
        if allocation.size <= _LARGEST_KEPT:
            self._free[allocation.size, allocation.memory].append(allocation)


_pool = cache(_Pool)


class _Block:
    """One allocation, for as long as any of the regions in it lives."""

    def __init__(self, pool: _Pool, regions: list[Region], memory: str) -> None:
        self._pool, self._size, self.lent = pool, 0, False
        for region in regions:
            region.offset = self._size
            self._size += -(-region.image.size // _ALIGNMENT) * _ALIGNMENT
        image = np.zeros(self._size, np.uint8)
        for region in regions:
            image[region.offset : region.offset + region.image.size] = region.image
        self.allocation = pool.take(self._size, memory)
        pool.queue.write(self.allocation, image)
        self._contents, self._read_after = image, -1
        for region in regions:
            region.block = self

    def read(self) -> Bytes:
        queue = self._pool.queue
        if self.lent or self._read_after != queue.launches:
            self._contents = queue.read(self.allocation, self._size)
            self._read_after = queue.launches
        return self._contents

    def __del__(self) -> None:
        if allocation := getattr(self, "allocation", None):
            self._pool.give_back(allocation)
