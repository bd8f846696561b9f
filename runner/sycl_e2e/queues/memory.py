"""Packs the small buffers of a launch into one allocation, to copy them all at once."""

from collections import defaultdict
from functools import cache

import numpy as np

from sycl_e2e.queues.base import Allocation, Bytes, Pointer, Queue

_ALIGNMENT = 64
# More, or larger, regions in a block would slow every read of any of them.
_LARGEST_PACKED = 2**17
_MOST_PACKED = 128
_LARGEST_REUSED = 2**22


class Region:
    """Device memory that starts as a copy of `image`.

    A region gets its memory when it is first used. Small regions that are waiting at that time
    share one block. `memory` is device, shared or host.
    """

    def __init__(self, queue: Queue, image: Bytes, memory: str) -> None:
        self.image = image
        self.memory = memory
        self.block: _Block | None = None
        self.offset = 0  # in the block
        self._pool = _pool_of(queue)
        self._is_packed = image.size <= _LARGEST_PACKED and not queue.is_sanitized
        if self._is_packed:
            self._pool.waiting[memory].append(self)
            if len(self._pool.waiting[memory]) == _MOST_PACKED:
                self._ensure_block()

    def pointer(self, offset: int) -> Pointer:
        """Return a kernel argument that points `offset` bytes into this region."""
        block = self._ensure_block()  # this sets self.offset
        return Pointer(block.allocation, self.offset + offset)

    def lend(self) -> None:
        """Prepare this device memory for a library such as dpnp, which may change it at any time.

        Mark the memory as lent, and wait for the commands in the queue.
        """
        self._ensure_block().lent = True
        self._pool.queue.wait()  # dpnp's matmul on a CPU can overtake our copy

    def read(self) -> Bytes:
        """Return a copy of the bytes that this region now holds on the device."""
        contents = self._ensure_block().read()
        return contents[self.offset : self.offset + self.image.size].copy()

    def _ensure_block(self) -> "_Block":
        """Return the device allocation that holds this region, and make it if there is none yet.

        Small regions that are waiting for memory of the same kind share one allocation.
        """
        if self.block:
            return self.block
        regions = []
        if self._is_packed:
            regions = self._pool.waiting.pop(self.memory, [])
        if self not in regions:
            regions.append(self)
        return _Block(self._pool, regions, self.memory)


class _Pool:
    """A queue's regions that wait for a block, and its allocations that are free to use again."""

    def __init__(self, queue: Queue) -> None:
        self.queue = queue
        self.waiting: dict[str, list[Region]] = defaultdict(list)  # by kind of memory
        self._free: dict[tuple[int, str], list[Allocation]] = defaultdict(list)
        # Without this reference, an allocation could be collected in a cycle with its block. The
        # collector would free the memory, and the block would then give it back for reuse.
        self._in_use: set[Allocation] = set()

    def take(self, size: int, memory: str) -> Allocation:
        """Return an allocation of at least `size` bytes. Reuse a free one if there is one."""
        allocation = self._free_or_new(size, memory)
        self._in_use.add(allocation)
        return allocation

    def _free_or_new(self, size: int, memory: str) -> Allocation:
        if size <= _LARGEST_REUSED and not self.queue.is_sanitized:
            size = 1 << (size - 1).bit_length()  # round up to a power of two
            if free := self._free[size, memory]:
                return free.pop()
        return self.queue.allocate(size, memory)

    def give_back(self, allocation: Allocation) -> None:
        """Keep an allocation that is no longer used for a later `take`, unless it is large."""
        self._in_use.remove(allocation)
        # The queue is in order, so the allocation's next user cannot overtake the last one.
        if allocation.size <= _LARGEST_REUSED and not self.queue.is_sanitized:
            self._free[allocation.size, allocation.memory].append(allocation)


@cache
def _pool_of(queue: Queue) -> _Pool:
    """Return the one pool of memory that belongs to a queue."""
    return _Pool(queue)


class _Block:
    """One allocation that holds some regions. It lives as long as any of those regions."""

    def __init__(self, pool: _Pool, regions: list[Region], memory: str) -> None:
        self.lent = False
        self._pool = pool
        self._size = 0
        for region in regions:
            padding = -self._size % _ALIGNMENT
            region.offset = self._size + padding
            self._size = region.offset + region.image.size
        self._size = max(self._size, 1)  # an empty buffer needs an address too
        image = np.zeros(self._size, np.uint8)
        for region in regions:
            image[region.offset : region.offset + region.image.size] = region.image
        self.allocation = pool.take(self._size, memory)
        pool.queue.write(self.allocation, image)
        self._contents = image
        self._launches_at_last_read = -1
        for region in regions:
            region.block = self

    def read(self) -> Bytes:
        """Return the block's bytes. Copy them from the device only if they may have changed."""
        queue = self._pool.queue
        if self.lent or self._launches_at_last_read != queue.launches:
            self._contents = queue.read(self.allocation, self._size)
            self._launches_at_last_read = queue.launches
        return self._contents

    def __del__(self) -> None:
        # There is no allocation if the constructor raised.
        if allocation := getattr(self, "allocation", None):
            self._pool.give_back(allocation)
