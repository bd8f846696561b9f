"""The default queue: dpctl, on the runtime and the run-time compiler of Intel's wheels."""

import contextlib
import ctypes
import os
from collections.abc import Sequence
from importlib import import_module, metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from weakref import WeakKeyDictionary

import dpctl
import dpctl.memory

from sycl_e2e.errors import NoDeviceError, UsageError
from sycl_e2e.process.own import set_for_ourselves
from sycl_e2e.queues import bundled, cuda, releases
from sycl_e2e.queues.base import Allocation, Argument, Kernel, LocalMemory, Queue, Runtime
from sycl_e2e.queues.devices import ListedDevice, describe
from sycl_e2e.queues.native import Native, NativeError
from sycl_e2e.queues.sycl_queue import SyclQueue

_MEMORY = {
    "device": dpctl.memory.MemoryUSMDevice,
    "shared": dpctl.memory.MemoryUSMShared,
    "host": dpctl.memory.MemoryUSMHost,
}
_bridge: Any = import_module("sycl_e2e.queues._bridge")


class DpctlRuntime(Runtime):
    """The bundled runtime, from the pinned wheels. Their CPU driver is the default device."""

    def __init__(self, flags: list[str]) -> None:
        self._flags = flags
        libsycl = releases.loaded_libsycl()
        self.libraries = str(libsycl.parent)
        releases.refuse_other_jit(libsycl)
        _offer_cpu_driver()
        self._native = Native(_bridge.__file__)
        self._devices = dpctl.get_devices()
        releases.refuse_mixture(libsycl)
        handles = [device.addressof_ref() for device in self._devices]
        compiler = f"DPC++ {metadata.version('intel-sycl-rt')} run-time compiler"
        found = describe(self._native, handles, compiler, releases.identify(libsycl))
        self.found = sorted(found, key=lambda one: not _is_bundled_cpu(one))

    def open(self, found: ListedDevice) -> Queue:
        if found.backend not in ("opencl", "level_zero", "cuda"):
            raise UsageError(
                f"the bundled compiler cannot build for {found.device.id}; "
                "pass --compiler with a DPC++ that can"
            )
        options = []
        if found.backend == "cuda":
            options = cuda.prepare_jit(self._native, Path(self.libraries, "libsycl-jit.so"))
        return DpctlQueue(found, self._native, self._devices[found.index], options + self._flags)


class DpctlQueue(SyclQueue):
    """A queue that allocates and launches through dpctl."""

    def __init__(
        self, found: ListedDevice, native: Native, device: Any, options: list[str]
    ) -> None:
        try:
            # Not the platform's shared context: kernels are built for this device alone.
            self._queue = dpctl.SyclQueue(dpctl.SyclContext(device), device, property="in_order")
        except (dpctl.SyclContextCreationError, dpctl.SyclQueueCreationError) as error:
            raise NoDeviceError(f"{found.device.id} cannot be opened: {error}") from None
        super().__init__(found, native, self._queue.addressof_ref())
        self._options = options
        self._wrapped: WeakKeyDictionary[Kernel, Any] = WeakKeyDictionary()

    def for_dpctl(self) -> Any:
        return self._queue

    def _build_sycl(self, source: str, names: list[str], options: list[str]) -> list[int]:
        if self._found.backend == "cuda":
            cuda.set_jit_target(self._found.architecture)
        options = [*self._options, *options]
        return self._native.kernels(
            "build_sycl", self.address, source, options, len(options), names=names
        )

    def _allocate(self, size: int, memory: str) -> Allocation | None:
        try:
            owner = _MEMORY[memory](size, alignment=64, queue=self._queue)
        except dpctl.memory.USMAllocationError:
            return None
        return Allocation(owner._pointer, size, memory, owner)

    def _launch(
        self, kernel: Kernel, args: Sequence[Argument], items: list[int], group: list[int]
    ) -> None:
        if kernel not in self._wrapped:
            self._wrapped[kernel] = _bridge.wrap_kernel(kernel.address)
        converted = [_dpctl_argument(arg) for arg in args]
        try:
            self._queue.submit_async(self._wrapped[kernel], converted, items, group)
        except dpctl.SyclKernelSubmitError as error:
            raise NativeError(str(error)) from None


def _dpctl_argument(arg: Argument) -> Any:
    """Convert a kernel argument to the object that dpctl's `submit_async` takes for it."""
    if isinstance(arg, bytes):
        return dpctl.RawKernelArg(arg)
    if isinstance(arg, LocalMemory):
        return dpctl.WorkGroupMemory(arg.size)
    # dpctl takes no bare address, so make a one-byte view of the memory at that address.
    owner: Any = arg.allocation.owner
    interface = owner.__sycl_usm_array_interface__
    interface.update(data=(arg.address, True), shape=(1,))
    return type(owner)(SimpleNamespace(__sycl_usm_array_interface__=interface))


def _offer_cpu_driver() -> None:
    """Make the OpenCL loader find the bundled CPU driver, ahead of any other drivers."""
    set_for_ourselves(bundled.driver_variables(os.environ))
    # The wheel's OpenCL loader needs these, and has no search path to find them by.
    for name in ("libintlc.so.5", "libimf.so", "libsvml.so", "libirng.so"):
        with contextlib.suppress(OSError):
            ctypes.CDLL(str(bundled.cpu_driver().with_name(name)))


def _is_bundled_cpu(found: ListedDevice) -> bool:
    """Tell whether a device is the CPU as the bundled OpenCL driver presents it."""
    libraries = bundled.cpu_driver().parent.glob("libintelocl.so.*")
    versions = tuple(library.name.removeprefix("libintelocl.so.") for library in libraries)
    return "cpu" in found.device.features and found.device.driver.startswith(versions)
