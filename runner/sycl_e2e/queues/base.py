"""The interface of a queue, and the part of it that is the same for every runtime."""

import re
import struct
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sycl_e2e.errors import BrokenTestError, DeviceLostError, UnsupportedError
from sycl_e2e.queues.devices import ListedDevice
from sycl_e2e.queues.native import NativeError

Bytes = NDArray[np.uint8]
NEEDS_COMPILER = "host functions need a compiler: pass --compiler icpx, or another DPC++"
NEEDS_DPCTL = "Python libraries run on dpctl's SYCL runtime, so not with --compiler"
PROBE = Path(__file__).with_name("probe.cpp")
_MOST_IN_FLIGHT = 256
# `read` puts these bytes in its buffer first, to tell whether the copy took place.
_NOT_COPIED = np.frombuffer(b"not copied yet\xa5\x5a", np.uint8)


@dataclass(frozen=True, eq=False)
class Kernel:
    """A compiled kernel. `signature` ends in its parameter list, or is empty."""

    address: int  # of its sycl::kernel
    signature: str
    arity: int | None  # the number of parameters, if the driver tells
    max_work_group_size: int


@dataclass(frozen=True, eq=False)
class HostFunction:
    """A compiled C++ function. `signature` ends in its parameters after the queue."""

    signature: str
    sizes: list[int]  # of those parameters
    call: Callable[[int, Sequence[bytes]], None]  # with the address of the queue


@dataclass(frozen=True, eq=False)
class Allocation:
    """Unified shared memory, which is freed along with this object."""

    address: int
    size: int
    memory: str  # device, shared or host
    owner: object = None  # dpctl's object, if dpctl allocated the memory


@dataclass(frozen=True)
class Pointer:
    """A kernel argument that points into an allocation."""

    allocation: Allocation
    offset: int

    @property
    def address(self) -> int:
        return self.allocation.address + self.offset


@dataclass(frozen=True)
class LocalMemory:
    """A kernel argument that gives each work-group `size` bytes."""

    size: int


Argument = Pointer | LocalMemory | bytes


class Queue(ABC):
    """An in-order queue on one device. Only `read`, `call` and `wait` block.

    On a GPU that several workers share, each wait costs a turn among their contexts. Any method
    raises DeviceLostError once the device, or its context, is beyond use.
    """

    def __init__(self, found: ListedDevice, address: int) -> None:
        self.device = found.device
        self.max_work_group_size = found.max_work_group_size
        self.max_sizes = found.max_sizes
        self.address = address  # of the runtime's own queue
        self.launches = 0
        self.is_sanitized = False  # each buffer then has an allocation of exactly its size
        self.allocated: list[range] = []  # under a sanitizer, the addresses of the case's buffers
        self.opencl_flags: Sequence[str] = ()  # the user's, for each build of OpenCL C
        self._in_flight: list[object] = []  # what unfinished commands use, and must outlive them

    @abstractmethod
    def _allocate(self, size: int, memory: str) -> Allocation | None:
        """Allocate `size` bytes of device, shared or host memory. Return None on failure."""

    @abstractmethod
    def _launch(
        self, kernel: Kernel, args: Sequence[Argument], items: list[int], group: list[int]
    ) -> None:
        """Hand one launch of a kernel to the runtime. Raise NativeError if the runtime refuses."""

    @abstractmethod
    def _copy_to(self, target: Allocation, data: Bytes) -> None:
        """Start a copy of `data` to the start of `target`."""

    @abstractmethod
    def _copy_from(self, source: Allocation, data: Bytes) -> None:
        """Start a copy that fills `data` from the start of `source`."""

    @abstractmethod
    def _finish(self) -> None:
        """Wait for all commands. Raise DeviceLostError if that fails."""

    @abstractmethod
    def build(
        self, language: str, source: str, names: list[str], options: list[str]
    ) -> dict[str, Kernel]:
        """Compile SYCL or OpenCL C source, and return the kernels with these `names`, by name.

        Leave out a name that the source lacks. Raise BuildError if the source does not compile.
        """

    def build_host(
        self, source: str, names: list[str], options: list[str]
    ) -> dict[str, HostFunction]:
        """Compile C++ source, and return the host functions with these `names`, by name.

        Raise UnsupportedError unless the queue is that of `--compiler`.
        """
        raise UnsupportedError(NEEDS_COMPILER)

    def for_dpctl(self) -> Any:
        """Return this queue as a `dpctl.SyclQueue`. Raise UnsupportedError under `--compiler`."""
        raise UnsupportedError(NEEDS_DPCTL)

    def allocate(self, size: int, memory: str) -> Allocation:
        """Allocate `size` bytes of device, shared or host memory, or raise BrokenTestError."""
        if allocation := self._allocate(size, memory):
            if self.is_sanitized:
                self.allocated.append(range(allocation.address, allocation.address + size))
            return allocation
        self.wait()  # a lost device has no memory either
        raise BrokenTestError(f"the device cannot allocate {size:,} bytes of {memory} memory")

    def write(self, target: Allocation, data: Bytes) -> None:
        """Copy `data`, which must not change until the next wait, to the start of `target`."""
        self._in_flight.append((target, data))
        self._copy_to(target, data)

    def read(self, source: Allocation, size: int) -> Bytes:
        """Wait for every command to finish, and return the first `size` bytes of `source`."""
        data = np.empty(size, np.uint8)
        start = data[: _NOT_COPIED.size]
        start[:] = _NOT_COPIED[:size]
        self._in_flight.append(data)
        self._copy_from(source, data)
        self.wait()
        # OpenCL drops the commands after a failed one, and need not say so in a wait.
        if start.tobytes() == _NOT_COPIED.tobytes():
            raise DeviceLostError(f"{self.device.id} did not carry out a copy")
        return data

    def submit(
        self, kernel: Kernel, args: Sequence[Argument], items: list[int], group: list[int]
    ) -> None:
        """Start a kernel on the global range `items`, in work-groups of `group`."""
        if len(self._in_flight) > _MOST_IN_FLIGHT:
            self.wait()
        self._in_flight.append((kernel, args))
        self.launches += 1
        try:
            self._launch(kernel, args, items, group)
        except NativeError as error:
            self.wait()  # a lost device refuses every launch
            raise AssertionError(f"the device refused the launch: {error}") from None

    def call(self, function: HostFunction, args: Sequence[Pointer | bytes]) -> None:
        """Run a host function, and wait for all the commands that the function submits."""
        values = [_as_bytes(arg) for arg in args]
        self.wait()  # the function may touch its buffers from the host, or through another queue
        self._in_flight.append(args)
        self.launches += 1
        function.call(self.address, values)
        self.wait()

    def wait(self) -> None:
        """Block until every command in the queue has finished."""
        self._finish()
        self._in_flight.clear()


class Runtime(ABC):
    """A SYCL runtime with its compiler. A process loads only one."""

    found: list[ListedDevice]  # its devices, the default one first
    libraries: str  # the folder of its libsycl

    @abstractmethod
    def open(self, found: ListedDevice) -> Queue:
        """Make a queue on a device. Raise UsageError if kernels cannot be built for the device."""


def opencl_options(options: Sequence[str]) -> str:
    """Return build options as the one string that a driver takes, with quotes around a folder."""
    return " ".join(re.sub(r"^-I(.* .*)", r'-I "\1"', option) for option in options)


def _as_bytes(arg: Pointer | bytes) -> bytes:
    """Return the bytes that a host function receives for an argument."""
    if isinstance(arg, Pointer):
        return struct.pack("P", arg.address)
    return arg
