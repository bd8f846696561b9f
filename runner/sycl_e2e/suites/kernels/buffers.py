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
        self.shape, self.dtype = shape, dtype
        self.name, self.poison = name, poison
        self.was_read = self.verified = self.lent = False
        self.last_read: Array | None = None  # since the last launch
        size = dtype.itemsize
        for extent in shape:
            size *= extent
        image = np.empty(size + 2 * GUARD, np.uint8)
        image.fill(poison)
        self.initial = self._interior(image)
        if values is not None:
            self.initial[...] = values
        self._queue, self._region = queue, Region(queue, image, memory)

    @property
    def pointer(self) -> Pointer:
        return self._region.pointer(GUARD)

    @property
    def __sycl_usm_array_interface__(self) -> dict[str, Any]:
        """Lends the memory to a library such as dpnp."""
        self.lent, self.was_read = True, self.was_read and self.lent
        self._region.lend()
        return {
            "version": 1,
            "data": (self.pointer.address, False),  # not read-only
            "shape": self.shape,
            "typestr": self.dtype.str,
            "syclobj": self._queue.for_dpctl(),
        }

    def read(self) -> Array:
        """The contents now. Fails the case if a kernel wrote outside them."""
        image = self._region.read()
        intact = bytes([self.poison]) * GUARD
        for band, side in (
            (image[GUARD - 1 :: -1], "before the start"),
            (image[-GUARD:], "past the end"),
        ):
            if band.tobytes() != intact:
                distance = np.flatnonzero(band != self.poison)[0] // self.dtype.itemsize + 1
                raise AssertionError(
                    f"out of bounds: a kernel wrote to the guard band of {self.name}, "
                    f"{distance} element(s) {side}"
                )
        self.was_read = self.verified = True
        self.last_read = self._interior(image)
        return self.last_read

    def is_echoed_by(self, values: Any) -> bool:
        """Whether the values are only the buffer's own, as just read."""
        return self.last_read is not None and np.may_share_memory(self.last_read, values)

    def _interior(self, image: Array) -> Array:
        return image[GUARD:-GUARD].view(self.dtype).reshape(self.shape)
