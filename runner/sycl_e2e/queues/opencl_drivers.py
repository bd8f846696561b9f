"""Asks the OpenCL loader which driver offers each device, and explains drivers that go unused."""

import ctypes
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sycl_e2e.model.cases import Device
from sycl_e2e.process.own import mapped_files
from sycl_e2e.queues.cards import load_error

_LOADER = "libOpenCL.so.1"
_USUAL_VENDORS = "/etc/OpenCL/vendors"
_MOST = 256  # platforms, or devices of a platform
_LONGEST_TEXT = 4096
# From CL/cl.h.
_PLATFORM_NAME = 0x902
_DEVICE_NAME = 0x102B
_DRIVER_VERSION = 0x102D
_DEVICE_VERSION = 0x102F
_ALL_TYPES = 0xFFFFFFFF
_GET_DEVICE_INFO = 3  # the function's place in a driver's table, in CL/cl_icd.h


class _Offer(NamedTuple):
    """A device that the OpenCL loader lists."""

    library: Path
    platform: str
    name: str
    driver: str
    version: str  # such as "OpenCL 1.2"


def named_in(environment: Mapping[str, str]) -> list[str]:
    """Return the drivers that Khronos's OpenCL loader would load in an environment."""
    libraries = environment.get("OCL_ICD_FILENAMES", "").split(":")
    vendors = Path(environment.get("OCL_ICD_VENDORS") or _USUAL_VENDORS)
    for file in sorted(vendors.glob("*.icd")):
        if os.access(file, os.R_OK):
            libraries.append(os.fsdecode(file.read_bytes()).strip())
    return list(filter(None, libraries))


def libraries_of(devices: Sequence[Device]) -> dict[Device, Path]:
    """Return the driver's library for each OpenCL device among those that a runtime has listed."""
    return {device: offer.library for offer, device in _paired(devices) if device}


def unusable(devices: Sequence[Device], libraries: str) -> Iterator[str]:
    """Yield a reason and a cure for each OpenCL driver on which kernel tests cannot run.

    `libraries` is the folder of the SYCL runtime that listed the `devices`.
    """
    pairs = _paired(devices)
    for offer, device in pairs:
        subject = f"The OpenCL driver {offer.library} offers '{offer.name}'"
        if device and "usm_device_allocations" not in device.features:
            yield (
                f"{subject}, which has no unified shared memory. Kernel tests are UNSUPPORTED on "
                f"{device.id}; test programs can run there."
            )
        elif not device and "ONEAPI_DEVICE_SELECTOR" not in os.environ:
            yield (
                f"{subject} ({offer.version}), which this SYCL runtime does not accept. "
                "Test programs that use OpenCL itself can run there, without --device."
            )
    if "ONEAPI_DEVICE_SELECTOR" in os.environ and not pairs:  # OpenCL may not have been loaded
        return
    offering = {offer.library for offer, _ in pairs}
    for library in dict.fromkeys(named_in(os.environ)):
        if error := load_error(library):
            yield f"The OpenCL driver {library} does not load ({error}). Install it again."
        elif _file_of_library(library) not in offering:
            yield f"The OpenCL driver {library} offers no device. {_why_not(Path(libraries))}"


def _why_not(libraries: Path) -> str:
    """Return why a driver that loads may offer nothing. `libraries` is the runtime's folder."""
    load_error(_LOADER)  # a runtime unloads a loader that has no platform
    loader = _file_of_library(_LOADER)
    own = libraries / _LOADER
    if loader and own.exists() and not own.samefile(loader):
        return (
            f"The loader is {loader}, not the runtime's own, and may ignore OCL_ICD_FILENAMES. "
            f"Take {loader.parent} out of LD_LIBRARY_PATH."
        )
    return "Its hardware may be missing, or a variable may hide it."


def _paired(devices: Sequence[Device]) -> list[tuple[_Offer, Device | None]]:
    """Return each device of the OpenCL loader, with the same device in a SYCL runtime's list."""
    unpaired = [device for device in devices if "opencl" in device.features]
    pairs = []
    for offer in _offers():
        key = offer.platform, offer.name, offer.driver
        same = next((one for one in unpaired if (one.platform, one.name, one.driver) == key), None)
        if same:
            unpaired.remove(same)
        pairs.append((offer, same))
    return pairs


def _offers() -> Iterator[_Offer]:
    """Yield the devices of the OpenCL loader that the SYCL runtime has loaded, if there is one."""
    try:
        loader = ctypes.CDLL(_LOADER, os.RTLD_NOLOAD)
    except OSError:
        return
    for platform in _handles(loader.clGetPlatformIDs):
        for device in _handles(loader.clGetDeviceIDs, platform, ctypes.c_uint64(_ALL_TYPES)):
            # A handle begins with a pointer to its driver's table of functions.
            table = ctypes.cast(device, ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p)))[0]
            if library := _file_at(table[_GET_DEVICE_INFO]):
                yield _Offer(
                    library,
                    _text(loader.clGetPlatformInfo, platform, _PLATFORM_NAME),
                    _text(loader.clGetDeviceInfo, device, _DEVICE_NAME),
                    _text(loader.clGetDeviceInfo, device, _DRIVER_VERSION),
                    _text(loader.clGetDeviceInfo, device, _DEVICE_VERSION),
                )


def _handles(function: Any, *arguments: object) -> list[ctypes.c_void_p]:
    found = (ctypes.c_void_p * _MOST)()
    function(*arguments, _MOST, found, None)
    return [ctypes.c_void_p(address) for address in found if address]


def _text(function: Any, handle: ctypes.c_void_p, key: int) -> str:
    buffer = ctypes.create_string_buffer(_LONGEST_TEXT)
    function(handle, key, ctypes.c_size_t(_LONGEST_TEXT), buffer, None)
    return buffer.value.decode(errors="replace").strip()


def _file_of_library(name: str) -> Path | None:
    """Return the file of a driver or a loader that is in this process."""
    try:
        function = ctypes.CDLL(name, os.RTLD_NOLOAD).clGetExtensionFunctionAddress
    except (OSError, AttributeError):
        return None
    return _file_at(ctypes.cast(function, ctypes.c_void_p).value or 0)


def _file_at(address: int) -> Path | None:
    return next((part.path for part in mapped_files() if part.start <= address < part.end), None)


def is_named_in(library: Path, environment: Mapping[str, str]) -> bool:
    """Return whether an environment names a driver that is in this process."""
    return library in map(_file_of_library, named_in(environment))
