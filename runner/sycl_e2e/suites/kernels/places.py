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
    """Where an array's values were read from, and when."""

    memory: Memory
    launches: int  # how many launches came before the read
    contents: Array  # all of the buffer, flat
    indices: Array  # of each value in `contents`


def _keeping_origin(name: str) -> Callable[..., Any]:
    """Return a version of the named ndarray method that tracks where each value came from.

    The result of the method knows each value's index in the device buffer that it was read from.
    """

    def method(self: "TrackedArray", *args: Any, **kwargs: Any) -> Any:
        """Apply the ndarray method to the values, and likewise to their indices in the buffer."""
        result = getattr(np.ndarray, name)(self, *args, **kwargs)
        if self.origin and isinstance(result, TrackedArray):
            indices = getattr(self.origin.indices, name)(*args, **kwargs)
            result.origin = self.origin._replace(indices=indices)
        return result

    return method


class TrackedArray(np.ndarray[Any, Any]):
    """A buffer's values, which keep their origin while a test only selects and arranges them."""

    origin: Origin | None = None
    __getitem__ = _keeping_origin("__getitem__")
    copy = _keeping_origin("copy")
    flatten = _keeping_origin("flatten")
    ravel = _keeping_origin("ravel")
    reshape = _keeping_origin("reshape")
    squeeze = _keeping_origin("squeeze")
    transpose = _keeping_origin("transpose")
    T = property(transpose)


def failed_check(origin: Origin, error: WrongResultError) -> Check | None:
    """Return a `Check` of the adjacent buffer elements around the first wrong one in `error`.

    `origin` says from which buffer, and which indices, the checked values were read. Return None if
    the test changed the values after it read them.
    """
    got = error.got
    expected = error.expected
    indices = origin.indices.ravel()
    if origin.contents[indices].tobytes() != got.tobytes():
        return None
    wrong = oracle.wrong(got, expected)
    first_wrong = indices[wrong.argmax()]

    # A run holds the positions in `got` of values that are neighbours in the buffer.
    order = np.argsort(indices, kind="stable")
    after_gaps = np.flatnonzero(np.diff(indices[order]) != 1) + 1
    runs = np.split(order, after_gaps)
    # The test may have selected an element twice, so the run must be one in which it is wrong.
    run = next(run for run in runs if first_wrong in indices[run] and wrong.flat[run].any())

    value = np.broadcast_to(expected.value, got.shape).flat[run]
    allowed = None
    if expected.allowed is not None:
        allowed = np.broadcast_to(expected.allowed, got.shape).flat[run]
    return Check(origin.memory, int(indices[run[0]]), got.flat[run], Expected._of(value, allowed))


def damaged_element(buffer: Buffer, memory: Memory) -> Check | None:
    """Find the first element of a buffer that a kernel changed though it must not.

    Such an element lies in the padding around the buffer, or anywhere in an input buffer. Return it
    as a failed `Check` of `memory`, the buffer's form in a trace, or else None.
    """
    dtype = buffer.dtype
    if dtype.kind == "b":  # a poisoned bool is neither true nor false
        dtype = np.dtype(np.uint8)
    if GUARD % dtype.itemsize:
        return None
    now = buffer._region.read()
    before = buffer._region.image
    changed = now != before
    if memory.role != "input":
        changed[GUARD:-GUARD] = False
    if not changed.any():
        return None
    index = int(changed.argmax()) // dtype.itemsize
    got = now.view(dtype)[index : index + 1]
    expected = before.view(dtype)[index : index + 1]
    return Check(memory, index - GUARD // dtype.itemsize, got, Expected._of(expected))
