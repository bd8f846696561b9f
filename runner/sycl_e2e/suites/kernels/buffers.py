"""Device memory between two guard bands."""

from typing import Any

import numpy as np

from sycl_e2e.errors import BrokenTestError
from sycl_e2e.oracle import Array
from sycl_e2e.queues.base import Pointer, Queue
from sycl_e2e.queues.memory import Region

GUARD = 1024  # bytes on each side
# Repeated, these bytes make very high and very low values of every type, so that a read past the
# end changes a minimum or a maximum as well as a sum.
POISONS = (0xFB, 0x7B, 0x84, 0x04)


class Buffer:
    """An array on the device. Get one from a `Context`."""

    def __init__(
        self,
        queue: Queue,
        name: str,
        shape: tuple[int, ...],
        dtype: np.dtype[Any],
        memory: str,
        poison: int,
        values: Array | None,
    ) -> None:
        if memory not in ("device", "shared", "host"):
            raise BrokenTestError(f"memory must be 'device', 'shared' or 'host', not {memory!r}")
        self.shape = shape
        self.dtype = dtype
        self.name = name
        self.poison = poison  # the byte that fills the guard bands and unwritten elements
        self.was_read = False  # whether the test has read the buffer since the device first got it
        self.verified = False  # whether the guard bands were checked after the last launch
        self.lent = False  # whether a library such as dpnp has been given the memory
        self.last_read: Array | None = None  # None if there has been a launch since
        size = dtype.itemsize
        for extent in shape:
            size *= extent
        # A sanitizer would take the guard bands for a part of the buffer.
        self._guard = 0 if queue.is_sanitized else GUARD
        image = np.empty(size + 2 * self._guard, np.uint8)
        image.fill(poison)
        self.initial = self._interior(image)
        if values is not None:
            self.initial[...] = values
        self._queue = queue
        self._region = Region(queue, image, memory)

    @property
    def pointer(self) -> Pointer:
        """Return the device pointer to the buffer's first element."""
        return self._region.pointer(self._guard)

    @property
    def __sycl_usm_array_interface__(self) -> dict[str, Any]:
        """Describe the buffer's memory to a library such as dpnp, and mark the buffer as lent."""
        if not self.lent:
            self.was_read = False  # what was read before now was no result
        self.lent = True
        self._region.lend()
        return {
            "version": 1,
            "data": (self.pointer.address, False),  # not read-only
            "shape": self.shape,
            "typestr": self.dtype.str,
            "syclobj": self._queue.for_dpctl(),
        }

    def read(self) -> Array:
        """Return the buffer's current contents. Fail the case if a kernel wrote out of bounds."""
        image = self._region.read()
        self._check_guard_band(image[: self._guard][::-1], "before the start")
        self._check_guard_band(image[image.size - self._guard :], "past the end")
        self.was_read = True
        self.verified = True
        self.last_read = self._interior(image)
        return self.last_read

    def is_echoed_by(self, values: Any) -> bool:
        """Return whether `values` shares memory with the array that `read` last returned.

        Comparing the buffer with such values proves nothing.
        """
        return self.last_read is not None and np.may_share_memory(self.last_read, values)

    def _check_guard_band(self, band: Array, side: str) -> None:
        """Raise AssertionError if a kernel has changed the padding on one `side` of the buffer.

        `band` has the padding's present bytes, in order from the buffer outwards.
        """
        if band.tobytes() == bytes([self.poison]) * band.size:
            return
        first_changed_byte = np.flatnonzero(band != self.poison)[0]
        distance = first_changed_byte // self.dtype.itemsize + 1
        raise AssertionError(
            f"out of bounds: a kernel wrote to the guard band of {self.name}, "
            f"{distance} element(s) {side}"
        )

    def _interior(self, image: Array) -> Array:
        """Return the buffer's elements in its type and shape, from its padded bytes `image`."""
        interior = image[self._guard : image.size - self._guard]
        return interior.view(self.dtype).reshape(self.shape)
