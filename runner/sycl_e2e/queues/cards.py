"""Explains a GPU that is in the machine, but that the SYCL runtime does not list."""

import ctypes
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sycl_e2e.model.cases import Device

PCI, DEV = Path("/sys/bus/pci/devices"), Path("/dev")


@dataclass(frozen=True)
class _Vendor:
    name: str
    pci: str
    backend: str
    node: str  # the device file that its kernel driver makes, as a pattern under /dev
    driver: str  # the library of its user-mode driver
    package: str
    masks: tuple[str, ...]  # the variables that hide its cards


_VENDORS = (
    _Vendor(
        *("NVIDIA", "0x10de", "cuda", "nvidiactl", "libcuda.so.1", "NVIDIA's driver"),
        masks=("CUDA_VISIBLE_DEVICES",),
    ),
    _Vendor(
        *("AMD", "0x1002", "hip", "kfd", "libhsa-runtime64.so.1", "ROCm"),
        masks=("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
    ),
    _Vendor(
        *("Intel", "0x8086", "level_zero", "dri/renderD*", "libze_intel_gpu.so.1"),
        package="Intel's compute runtime and the Level Zero loader",
        masks=("ZE_AFFINITY_MASK",),
    ),
)


def unusable(devices: Sequence[Device], libraries: str) -> Iterator[str]:
    """A sentence or two for each vendor whose card is not among `devices`, with the cure."""
    cards = _pci_vendors()
    for vendor in _VENDORS:
        # A container may show the device file and hide the bus.
        present = vendor.pci in cards or ("*" not in vendor.node and _nodes(vendor))
        listed = (d for d in devices if "gpu" in d.features)
        if present and not any(
            vendor.backend in d.features or vendor.name in d.name for d in listed
        ):
            yield f"An {vendor.name} GPU is present, but {_obstacle(vendor, Path(libraries))}"


def _obstacle(vendor: _Vendor, libraries: Path) -> str:
    nodes = _nodes(vendor)
    if not nodes:
        return (
            f"there is no /dev/{vendor.node}. Load its kernel driver, or pass it to the container."
        )
    if not any(os.access(node, os.R_OK | os.W_OK) for node in nodes):
        return f"you may not open {nodes[0]}. Join the group that owns it."
    if error := _load_error(vendor.driver):
        return f"its driver does not load ({error}). Install {vendor.package}."
    adapter = libraries / f"libur_adapter_{vendor.backend}.so.0"
    if not adapter.exists() and _load_error(adapter.name):
        if vendor.backend == "hip":
            return (
                "this SYCL runtime has no HIP adapter. Pass --compiler with a DPC++ built for HIP."
            )
        return (
            f"this SYCL runtime has no adapter for it. Copy {adapter.name} from a DPC++ build of "
            f"the same release into {libraries}, or pass --compiler with that build."
        )
    if adapter.exists() and (error := _load_error(str(adapter))):
        return f"its adapter does not load ({error}). Use one from this runtime's release."
    for name in ("ONEAPI_DEVICE_SELECTOR", *vendor.masks):
        if name in os.environ:
            return f"{name}={os.environ[name]} may hide it. Unset that."
    return (
        "its adapter lists no device. Check that the adapter is of this runtime's release and that "
        "the driver works; UR_LOG_LOADER='level:info' tells more."
    )


def _pci_vendors() -> set[str]:
    """Those of the display controllers and accelerators on the bus."""
    return {
        file.with_name("vendor").read_text().strip()
        for file in PCI.glob("*/class")
        if file.read_text().startswith(("0x03", "0x12"))
    }


def _nodes(vendor: _Vendor) -> list[Path]:
    return sorted(DEV.glob(vendor.node))


def _load_error(library: str) -> str:
    try:
        ctypes.CDLL(library)
    except OSError as error:
        return str(error)
    return ""
