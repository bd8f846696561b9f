"""Explains a GPU that is in the machine, but that the SYCL runtime does not list."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sycl_e2e.model.cases import Device

PCI = Path("/sys/bus/pci/devices")
DEV = Path("/dev")
_GPU_CLASSES = ("0x03", "0x12")  # PCI's display controllers and accelerators


@dataclass(frozen=True)
class _Vendor:
    """A maker of GPUs, and what a machine needs in order to use them."""

    name: str
    pci_id: str
    backend: str
    device_file: str  # made by the kernel driver; a pattern under /dev
    driver_library: str  # the user-mode driver
    package: str  # what to install to get that library
    hiding_variables: tuple[str, ...]  # environment variables that can hide a card


_VENDORS = (
    _Vendor(
        name="NVIDIA",
        pci_id="0x10de",
        backend="cuda",
        device_file="nvidiactl",
        driver_library="libcuda.so.1",
        package="NVIDIA's driver",
        hiding_variables=("CUDA_VISIBLE_DEVICES",),
    ),
    _Vendor(
        name="AMD",
        pci_id="0x1002",
        backend="hip",
        device_file="kfd",
        driver_library="libhsa-runtime64.so.1",
        package="ROCm",
        hiding_variables=("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
    ),
    _Vendor(
        name="Intel",
        pci_id="0x8086",
        backend="level_zero",
        device_file="dri/renderD*",
        driver_library="libze_intel_gpu.so.1",
        package="Intel's compute runtime and the Level Zero loader",
        hiding_variables=("ZE_AFFINITY_MASK",),
    ),
)


def unusable(devices: Sequence[Device], libraries: str) -> Iterator[str]:
    """Yield a reason and a cure for each vendor whose GPU is present but is not in `devices`.

    `libraries` is the folder of the SYCL runtime that listed the devices.
    """
    on_bus = _pci_ids_of_gpu_vendors()
    for vendor in _VENDORS:
        # A container may show the device file and hide the bus. A pattern fits any vendor's file.
        has_own_file = "*" not in vendor.device_file and bool(_device_files(vendor))
        is_present = vendor.pci_id in on_bus or has_own_file
        if is_present and not any(_is_gpu_of(vendor, device) for device in devices):
            yield f"An {vendor.name} GPU is present, but {_obstacle(vendor, Path(libraries))}"


def _is_gpu_of(vendor: _Vendor, device: Device) -> bool:
    if "gpu" not in device.features:
        return False
    return vendor.backend in device.features or vendor.name in device.name


def _obstacle(vendor: _Vendor, libraries: Path) -> str:
    """Return why the SYCL runtime in the folder `libraries` lists no GPU of this vendor.

    The text names the first cause that is found, and what the user can do about it.
    """
    files = _device_files(vendor)
    if not files:
        return (
            f"there is no /dev/{vendor.device_file}. "
            "Load its kernel driver, or pass it to the container."
        )
    if not any(os.access(file, os.R_OK | os.W_OK) for file in files):
        return f"you may not open {files[0]}. Join the group that owns it."
    if error := load_error(vendor.driver_library):
        return f"its driver does not load ({error}). Install {vendor.package}."
    if problem := _adapter_problem(vendor, libraries):
        return problem
    for name in ("ONEAPI_DEVICE_SELECTOR", *vendor.hiding_variables):
        if name in os.environ:
            return f"{name}={os.environ[name]} may hide it. Unset that."
    return (
        "its adapter lists no device. Check that the adapter is of this runtime's release and that "
        "the driver works; UR_LOG_LOADER='level:info' tells more."
    )


def _adapter_problem(vendor: _Vendor, libraries: Path) -> str:
    """Return why the runtime's adapter for the vendor's backend does not load, or "" if it does."""
    adapter = libraries / f"libur_adapter_{vendor.backend}.so.0"
    if adapter.exists():
        if error := load_error(str(adapter)):
            return f"its adapter does not load ({error}). Use one from this runtime's release."
        return ""
    if not load_error(adapter.name):  # it is elsewhere on the loader's search path
        return ""
    if vendor.backend == "hip":
        return "this SYCL runtime has no HIP adapter. Pass --compiler with a DPC++ built for HIP."
    return (
        f"this SYCL runtime has no adapter for it. Copy {adapter.name} from a DPC++ build of "
        f"the same release into {libraries}, or pass --compiler with that build."
    )


def _pci_ids_of_gpu_vendors() -> set[str]:
    """Return the vendor id of each GPU on this machine's PCI bus."""
    ids = set()
    for class_file in PCI.glob("*/class"):
        if class_file.read_text().startswith(_GPU_CLASSES):
            ids.add(class_file.with_name("vendor").read_text().strip())
    return ids


def _device_files(vendor: _Vendor) -> list[Path]:
    """Return the files under /dev through which programs reach the vendor's GPUs."""
    return sorted(DEV.glob(vendor.device_file))


def load_error(library: str) -> str:
    """Try to load a shared library. Return the loader's error, or "" if the library loads."""
    try:
        ctypes.CDLL(library)
    except OSError as error:
        return str(error)
    return ""
