"""The only module that imports dpctl. Loaded in worker processes alone."""

import ctypes
import os
from dataclasses import dataclass
from functools import cache
from importlib import import_module, metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import dpctl
import dpctl.memory

from sycl_e2e.errors import BuildError, UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.settings import Settings

_MEMORY = {
    "device": dpctl.memory.MemoryUSMDevice,
    "shared": dpctl.memory.MemoryUSMShared,
    "host": dpctl.memory.MemoryUSMHost,
}


def configure(settings: Settings) -> None:
    """Set what the drivers read from the environment. Call before the first device query."""
    bundled = str(_library("libintelocl.so"))
    others = os.environ.get("OCL_ICD_FILENAMES", "").split(":")
    # A second copy of the same driver would be listed as a second device.
    others = [path for path in others if path and os.path.realpath(path) != bundled]
    os.environ["OCL_ICD_FILENAMES"] = ":".join([bundled, *others])
    os.environ["DPCPP_CPU_NUM_CUS"] = str(settings.device_threads)
    os.environ["POCL_CPU_MAX_CU_COUNT"] = str(settings.device_threads)
    # A cache hit skips the compiler under test, so no cache is on unless asked for.
    os.environ["SYCL_CACHE_PERSISTENT"] = "1" if settings.jit_cache else "0"
    os.environ["POCL_KERNEL_CACHE"] = os.environ["SYCL_CACHE_PERSISTENT"]
    if settings.jit_cache:
        os.environ["SYCL_CACHE_DIR"] = os.environ["POCL_CACHE_DIR"] = settings.jit_cache


def all_devices() -> list[Device]:
    """The visible devices, the default one first."""
    found = [_describe(device) for device in dpctl.get_devices()]
    return sorted(found, key=lambda device: not _is_bundled(device))


@cache
def open_queue(selector: str) -> "Queue":
    devices = all_devices()
    try:
        if devices:
            return Queue(dpctl.SyclDevice(selector or devices[0].id))
    except (dpctl.SyclDeviceCreationError, ValueError):
        pass
    visible = ", ".join(f"{device.id} ({device.name})" for device in devices) or "none"
    message = f"no device matches '{selector}'" if selector else "no SYCL device was found"
    message += f". Visible devices: {visible}."
    if narrowed := os.environ.get("ONEAPI_DEVICE_SELECTOR"):
        message += f" ONEAPI_DEVICE_SELECTOR={narrowed} hides all others; unset it to see them."
    raise UsageError(message)


@dataclass(frozen=True)
class Kernel:
    handle: Any
    signature: str
    arity: int
    max_work_group_size: int


class Queue:
    def __init__(self, device: Any) -> None:
        self.device = _describe(device)
        self.max_sizes: tuple[int, ...] = device.max_work_item_sizes3d
        self.max_work_group_size: int = device.max_work_group_size
        self._queue = dpctl.SyclQueue(device, property="in_order")

    def build(
        self, language: str, source: str, names: list[str], options: list[str]
    ) -> dict[str, Kernel]:
        """The kernels that the source has of those named."""
        bridge = _bridge()
        build = bridge.build_sycl if language == "sycl" else bridge.build_opencl
        try:
            kernels = build(self._queue, source, names, options)
        except RuntimeError as error:
            raise BuildError(str(error)) from None
        return {
            name: Kernel(kernel, bridge.signature(kernel), kernel.num_args, kernel.work_group_size)
            for name, kernel in kernels.items()
        }

    def allocate(self, size: int, memory: str) -> Any:
        return _MEMORY[memory](size, alignment=64, queue=self._queue)

    def view(self, allocation: Any, offset: int) -> Any:
        """A kernel argument that points `offset` bytes into an allocation."""
        interface = allocation.__sycl_usm_array_interface__
        interface.update(data=(interface["data"][0] + offset, True), shape=(1,))
        return type(allocation)(SimpleNamespace(__sycl_usm_array_interface__=interface))

    def scalar(self, data: bytes) -> Any:
        return dpctl.RawKernelArg(data)

    def local_memory(self, size: int) -> Any:
        return dpctl.WorkGroupMemory(size)

    def submit(self, kernel: Kernel, args: list[Any], items: list[int], group: list[int]) -> None:
        try:
            self._queue.submit(kernel.handle, args, items, group)
        except dpctl.SyclKernelSubmitError as error:
            raise AssertionError(f"the device refused the launch: {error}") from None


def _describe(device: Any) -> Device:
    aspects = [name for name in dir(device) if name.startswith("has_aspect_")]
    features = [name.removeprefix("has_aspect_") for name in aspects if getattr(device, name)]
    # PoCL claims every width from 0 to its largest work-group.
    widths = [w for w in device.sub_group_sizes if w.bit_count() == 1 and w <= 128]
    return Device(
        device.filter_string,
        device.name.strip(),
        device.sycl_platform.name,
        device.driver_version,
        (
            *features,
            *(f"sg-{width}" for width in widths),
            *sorted(_bridge().extensions(device).split()),
        ),
    )


def _is_bundled(device: Device) -> bool:
    libraries = _library("libintelocl.so").parent.glob("libintelocl.so.*")
    versions = tuple(library.name.removeprefix("libintelocl.so.") for library in libraries)
    return "cpu" in device.features and device.driver.startswith(versions)


@cache
def _library(name: str) -> Path:
    # The wheel's own .icd files hold a placeholder path.
    for file in metadata.files("intel-opencl-rt") or ():
        if file.name == name:
            return Path(file.locate()).resolve()
    raise UsageError(f"{name} is missing: pip install --force-reinstall intel-opencl-rt")


@cache
def _bridge() -> Any:
    # By its short name if a driver adapter has loaded it, so that there is only one loader.
    try:
        ctypes.CDLL("libOpenCL.so.1", os.RTLD_GLOBAL | os.RTLD_NOLOAD)
    except OSError:
        ctypes.CDLL(str(_library("libOpenCL.so.1")), os.RTLD_GLOBAL)
    return import_module("sycl_e2e.queues._bridge")
