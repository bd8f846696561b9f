"""Describes the devices of a SYCL runtime, and picks one by a filter string."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sycl_e2e.model.cases import Device
from sycl_e2e.queues.native import Native

# Of the devices that match a filter, the one that comes first in these is taken.
_BACKENDS = ("level_zero", "cuda", "hip", "opencl")
_TYPES = ("gpu", "cpu", "accelerator")


@dataclass(frozen=True)
class Found:
    """A device, with what only a queue needs to know of it."""

    device: Device
    place: int  # in the runtime's list
    backend: str
    architecture: str  # such as sm_90 or gfx90a, where code is compiled for one
    sub_group_sizes: list[int]
    max_work_group_size: int
    max_sizes: list[int]


def describe(native: Native, handles: Sequence[int], compiler: str, runtime: str) -> list[Found]:
    """`handles` are the addresses of `sycl::device` objects."""
    found: list[Found] = []
    numbers: Counter[str] = Counter()
    described = [native.lines("describe", handle) for handle in handles]
    alike = Counter(":".join(lines[:2]) for lines in described)
    for lines in described:
        backend, kind, name, platform, driver, version, limits, sizes, aspects, opencl = lines
        # PoCL claims every width from 0 to its largest work-group.
        widths = sorted(w for w in map(int, sizes.split()) if w.bit_count() == 1 and w <= 128)
        architecture = _architecture(backend, version)
        features = (
            backend,
            *[f"arch-{architecture}"] * bool(architecture),
            *aspects.split(),
            *(f"sg-{width}" for width in widths),
            *sorted(set(opencl.split())),
        )
        family = f"{backend}:{kind}"
        device_id = f"{family}:{numbers[family]}"
        # A type is safer than a number, as another program's runtime may have another order.
        only = family if alike[family] == 1 and kind != "accelerator" else None
        selector = only or f"{backend}:{numbers[backend]}"
        numbers.update((family, backend))
        device = Device(device_id, name, platform, driver, features, compiler, runtime, selector)
        most, *extents = map(int, limits.split())
        found.append(Found(device, len(found), backend, architecture, widths, most, extents))
    return found


def select(found: Sequence[Found], selector: str) -> Found | None:
    """As SYCL's filter selector does: `backend:type:number`, each optional, or a list of those."""
    matching: list[Found] = []
    for alternative in selector.split(","):
        parts = alternative.strip().split(":")
        words = {part for part in parts if not part.isdecimal()}
        fitting = [one for one in found if words <= set(one.device.id.split(":")[:2])]
        for number in (int(part) for part in parts if part.isdecimal()):
            fitting = fitting[number : number + 1]
        matching += fitting
    return min(matching, key=_rank, default=None)


def _rank(found: Found) -> tuple[int, int]:
    backends = (*_BACKENDS, found.backend)
    return _TYPES.index(found.device.id.split(":")[1]), backends.index(found.backend)


def _architecture(backend: str, version: str) -> str:
    """A CUDA device's version is its compute capability, and a HIP device's begins with gfx."""
    if backend == "cuda":
        return f"sm_{version.replace('.', '')}"
    name = re.match(r"gfx\w+", version)
    return name[0] if backend == "hip" and name else ""
