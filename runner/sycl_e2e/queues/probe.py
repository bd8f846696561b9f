"""Runs the smallest kernel, to see whether a compiler and a device work at all."""

import numpy as np

from sycl_e2e.errors import BuildError
from sycl_e2e.queues.base import PROBE, Pointer, Queue

_SOURCES = {"sycl": PROBE, "opencl": PROBE.with_suffix(".cl")}
_BYTES = 64


def run_kernel(queue: Queue, language: str) -> None:
    """Build and run a kernel that sets one byte. Raise AssertionError if the byte is not set."""
    kernels = queue.build(language, f'#include "{_SOURCES[language]}"\n', ["probe"], [])
    if not kernels:
        raise BuildError("the library holds no code for this device")
    memory = queue.allocate(_BYTES, "device")
    queue.write(memory, np.zeros(_BYTES, np.uint8))
    queue.submit(kernels["probe"], [Pointer(memory, 0)], [1], [1])
    if queue.read(memory, _BYTES)[0] != 1:
        raise AssertionError("a kernel that sets one byte did not set it")
