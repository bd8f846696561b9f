"""Describes the devices of a SYCL runtime, and picks one by a filter string."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sycl_e2e.model.cases import Device
from sycl_e2e.queues.native import Native

# When several devices match a filter, the order of the types decides, then that of the backends.
_TYPES = ("gpu", "cpu", "accelerator")
_BACKENDS = ("level_zero", "cuda", "hip", "opencl")
_LARGEST_SUB_GROUP = 128


@dataclass(frozen=True)
class ListedDevice:
    """A device that a runtime has listed, with the details that only a queue needs."""

    device: Device
    index: int  # in the runtime's own list of devices
    backend: str
    architecture: str  # such as sm_90 or gfx90a; empty if code is not compiled for one
    sub_group_sizes: list[int]
    max_work_group_size: int
    max_sizes: list[int]  # of a work-group, in each dimension


class _Description(NamedTuple):
    """The lines that `describe` in native.cpp gives for a device. Spaces separate a list."""

    backend: str
    type: str
    name: str
    platform: str
    driver: str
    version: str
    limits: str
    sub_group_sizes: str
    aspects: str
    opencl_features: str

    @property
    def family(self) -> str:
        """Return the backend and the type of the device, such as `opencl:cpu`."""
        return f"{self.backend}:{self.type}"


def describe(
    native: Native, handles: Sequence[int], compiler: str, runtime: str
) -> list[ListedDevice]:
    """Ask the runtime about each device, and give the device its id, selector and features.

    `handles` are the addresses of `sycl::device` objects. `compiler` and `runtime` are the
    versions to record with each device.
    """
    descriptions = [_Description(*native.lines("describe", handle)) for handle in handles]
    family_sizes = Counter(description.family for description in descriptions)
    seen_in_family: Counter[str] = Counter()
    seen_in_backend: Counter[str] = Counter()
    found = []
    for index, description in enumerate(descriptions):
        family = description.family
        backend = description.backend
        # A type is safer than a number, as another program's runtime may have another order.
        if family_sizes[family] == 1 and description.type != "accelerator":
            selector = family
        else:
            selector = f"{backend}:{seen_in_backend[backend]}"
        device = Device(
            f"{family}:{seen_in_family[family]}",
            description.name,
            description.platform,
            description.driver,
            _features(description),
            compiler,
            runtime,
            selector,
        )
        seen_in_family[family] += 1
        seen_in_backend[backend] += 1
        max_work_group_size, *max_sizes = map(int, description.limits.split())
        found.append(
            ListedDevice(
                device=device,
                index=index,
                backend=backend,
                architecture=_architecture(description),
                sub_group_sizes=_sub_group_sizes(description),
                max_work_group_size=max_work_group_size,
                max_sizes=max_sizes,
            )
        )
    return found


def select(found: Sequence[ListedDevice], selector: str) -> ListedDevice | None:
    """Return the best device that matches a SYCL filter string, or None if no device matches.

    A filter is `backend:type:number`, and each part is optional. Commas separate alternatives.
    """
    matching: list[ListedDevice] = []
    for alternative in selector.split(","):
        matching += _matching(found, alternative)
    return min(matching, key=_rank, default=None)


def _matching(found: Sequence[ListedDevice], device_filter: str) -> list[ListedDevice]:
    """Return the devices that match one filter. Its number counts among those that fit the rest."""
    parts = device_filter.strip().split(":")
    words = {part for part in parts if not part.isdecimal()}
    numbers = [int(part) for part in parts if part.isdecimal()]
    matching = [one for one in found if words <= {one.backend, _type(one)}]
    for number in numbers:
        matching = matching[number : number + 1]
    return matching


def _rank(found: ListedDevice) -> tuple[int, int]:
    """Return a sort key that puts the preferred device first."""
    backends = (*_BACKENDS, found.backend)  # an unknown backend comes last
    return _TYPES.index(_type(found)), backends.index(found.backend)


def _type(found: ListedDevice) -> str:
    """Return `gpu`, `cpu` or `accelerator`."""
    return found.device.id.split(":")[1]


def _features(description: _Description) -> tuple[str, ...]:
    """Return the names that a test can require of the device. The backend comes first."""
    features = [description.backend]
    if architecture := _architecture(description):
        features.append(f"arch-{architecture}")
    features += description.aspects.split()
    features += [f"sg-{size}" for size in _sub_group_sizes(description)]
    features += sorted(set(description.opencl_features.split()))
    return tuple(features)


def _sub_group_sizes(description: _Description) -> list[int]:
    """Return the device's sub-group sizes that are small powers of two, in rising order."""
    # PoCL claims every size from 0 to its largest work-group.
    claimed = map(int, description.sub_group_sizes.split())
    return sorted(size for size in claimed if size.bit_count() == 1 and size <= _LARGEST_SUB_GROUP)


def _architecture(description: _Description) -> str:
    """Return the architecture of a CUDA or HIP device, such as sm_90, and "" for other devices."""
    if description.backend == "cuda":  # the version is the compute capability
        return "sm_" + description.version.replace(".", "")
    if description.backend == "hip" and (name := re.match(r"gfx\w+", description.version)):
        return name[0]
    return ""
