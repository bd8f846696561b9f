"""Finds which elements of a buffer a failure is about."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from sycl_e2e import oracle
from sycl_e2e.oracle import Array, Expected
from sycl_e2e.oracle.verdicts import WrongResultError
from sycl_e2e.shrinking.trace import Check, Memory
from sycl_e2e.suites.kernels.buffers import GUARD, Buffer


class Origin(NamedTuple):
    """Where values were read from, and when."""

    memory: Memory
    launches: int  # so far
    contents: Array  # all of the buffer, flat
    places: Array  # in that, of each value


def _following(name: str) -> Callable[..., Any]:
    def method(self: "Read", *args: Any, **kwargs: Any) -> Any:
        result = getattr(np.ndarray, name)(self, *args, **kwargs)
        if self.origin and isinstance(result, Read):
            places = getattr(self.origin.places, name)(*args, **kwargs)
            result.origin = self.origin._replace(places=places)
        return result

    return method


class Read(np.ndarray[Any, Any]):
    """A buffer's values, which keep their origin while a test only selects and arranges them."""

    origin: Origin | None = None
    __getitem__, copy, flatten, ravel, reshape, squeeze, transpose = map(
        _following, ("__getitem__", "copy", "flatten", "ravel", "reshape", "squeeze", "transpose")
    )
    T = property(transpose)


def checked(origin: Origin, error: WrongResultError) -> Check | None:
    """The adjacent elements that were checked around the first wrong one, if they are as read."""
    got, expected, places = error.got, error.expected, origin.places.ravel()
    if origin.contents[places].tobytes() != got.tobytes():
        return None
    first = places[oracle.wrong(got, expected).argmax()]
    order = np.argsort(places, kind="stable")
    runs = np.split(order, np.flatnonzero(np.diff(places[order]) != 1) + 1)
    run = next(r for r in runs if first in places[r] and oracle.wrong(got, expected).flat[r].any())
    sides = (expected.value, expected.allowed)
    flat = (side if side is None else np.broadcast_to(side, got.shape).flat[run] for side in sides)
    return Check(origin.memory, int(places[run[0]]), got.flat[run], Expected._of(*flat))


def damaged(buffer: Buffer, memory: Memory) -> Check | None:
    """The first element of its guard bands, or of an input, that a kernel has changed."""
    dtype = np.dtype(np.uint8) if buffer.dtype.kind == "b" else buffer.dtype
    if GUARD % dtype.itemsize:
        return None
    now, before = buffer._region.read(), buffer._region.image
    changed = now != before
    changed[GUARD:-GUARD] &= memory.role == "input"
    if not changed.any():
        return None
    place = int(changed.argmax()) // dtype.itemsize
    got, expected = (image.view(dtype)[place : place + 1] for image in (now, before))
    return Check(memory, place - GUARD // dtype.itemsize, got, Expected._of(expected))
