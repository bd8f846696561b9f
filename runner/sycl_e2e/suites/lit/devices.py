"""Chooses the devices that the dialect's tests run on, and says what to build for each."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.config import is_device
from sycl_e2e.suites.lit import toolchain
from sycl_e2e.suites.lit.options import Options
from sycl_e2e.suites.lit.pieces import CASE_VARIABLE, PROOF_VARIABLE

TRIPLES = {
    "spir": "spir64",
    "spir_gen": "spir64_gen",
    "spir_x86_64": "spir64_x86_64",
    "nvidia": "nvptx64-nvidia-cuda",
    "amd": "amdgcn-amd-amdhsa",
    "native_cpu": "native_cpu",
}
_TARGETS = {"cuda": "nvidia", "hip": "amd", "native_cpu": "native_cpu"}
_FAMILIES = {
    "gpu-intel-gen9": "skl|kbl|cfl|apl|bxt|glk|whl|aml|cml",
    "gpu-intel-gen11": "icl(lp)?",
    "gpu-intel-gen12": "tgl(lp)?|rkl|adl_[spn]|rpl_s|mtl_h",
    "gpu-intel-dg1": "dg1",
    "gpu-intel-dg2": "(acm|dg2)_g1[012]",
    "gpu-intel-pvc": "pvc",
    "gpu-intel-pvc-vg": "pvc_vg",
}
_ADAPTER = re.compile(r"(?<=^level_zero)_v([12])")  # upstream's names for the two adapters
_V2 = "level_zero_v2_adapter"


def visible(compiler: Path, environment: Mapping[str, str]) -> list[Device]:
    # sycl-ls obeys the selector, but then numbers the devices otherwise. The others vary, so
    # the listing would never be reused.
    hidden = ("ONEAPI_DEVICE_SELECTOR", CASE_VARIABLE, PROOF_VARIABLE, "LIT_CURRENT_TESTCASE")
    return toolchain.devices(compiler, tuple(v for v in environment.items() if v[0] not in hidden))


def chosen(found: list[Device], asked: str, narrowed: str | None, pool: str | None) -> list[Device]:
    """`asked` is `sycl_devices`, and `narrowed` the user's ONEAPI_DEVICE_SELECTOR."""
    if asked == "all" and narrowed:
        found = [device for device in found if toolchain.is_selected(device, narrowed)]
    seen = f"sycl-ls sees {', '.join(device.id for device in found) or 'none'}"
    if pool:
        if not (found := [device for device in found if is_device(pool, device)]):
            raise UsageError(f"no device matches the pool '{pool}'; {seen}")
        return found
    devices = []
    for name in filter(None, asked.split(";")):
        matching = [d for d in found if _is_named(d, _ADAPTER.sub("", name))]
        if not matching:
            raise UsageError(f"sycl_devices={name}: no such device; {seen}")
        devices += matching if name == "all" else [_with_adapter(matching[0], name)]
    return devices


def _is_named(device: Device, name: str) -> bool:
    return name == "all" or is_device(name, device) or set(name.split(":")) <= {*device.features}


def _with_adapter(device: Device, name: str) -> Device:
    if not (adapter := _ADAPTER.search(name)):
        return device
    return replace(device, id=device.id.replace(":", f"{adapter[0]}:", 1))


def features(device: Device) -> set[str]:
    """With those that follow from what sycl-ls says."""
    own, backend = set(device.features), device.features[0]
    own |= target_features(target(device))
    for family, names in _FAMILIES.items():
        if any(re.fullmatch(f"arch-intel_gpu_({names})", name) for name in device.features):
            own.add(family)
    if "gpu" in own:
        own.add("gpu-" + "-".join(re.findall("[a-z0-9]+", device.name.lower())))
    if backend == "hip":
        own.add("hip_nvidia" if "NVIDIA" in device.name else "hip_amd")
    adapter = _ADAPTER.search(device.id)
    return own | {_V2} if (adapter[1] == "2" if adapter else "Zero V2" in device.platform) else own


def shared_features(devices: list[Device], machine: list[Device]) -> set[str]:
    """Those that are true on each device because of them all."""
    found = {f"any-device-is-{name}" for device in devices for name in device.features[:2]}
    if any(device.features[:2] == ("opencl", "cpu") for device in machine):
        found.add("opencl-cpu-rt")
    if sum("gpu" in device.features for device in machine) > 1:
        found.add("two-or-more-gpu-devices")
    return found


def target(device: Device) -> str:
    return _TARGETS.get(device.features[0], "spir")


def target_features(name: str) -> set[str]:
    return {f"target-{name}", "spir-family"} if name.startswith("spir") else {f"target-{name}"}


def features_of_all(targets: Iterable[str]) -> set[str]:
    found = {f"any-target-is-{name}" for name in targets}
    return found | {"jit"} if "any-target-is-spir" in found else found


def build_targets(compiler: Path, asked: str) -> list[str]:
    """For build-only mode, which has no device to go by."""
    names = [name.removeprefix("target-") for name in asked.split(";")]
    if names == ["all"]:
        known = toolchain.output((compiler, "--print-targets"), None)
        return ["spir", *["nvidia"] * ("nvptx64" in known), *["amd"] * ("amdgcn" in known)]
    if unknown := set(names) - TRIPLES.keys():
        choices = ", ".join([*TRIPLES, "all"])
        raise UsageError(f"sycl_build_targets has '{unknown.pop()}'; choose from {choices}")
    return names


def amd_architecture(devices: list[Device], options: Options) -> str:
    found = re.search(r"arch-amd_gpu_(\w+)", " ".join(f for d in devices for f in d.features))
    return options.amd_arch or (found[1] if found else "gfx1030")  # as upstream's build-only


def selector(device: Device) -> str:
    return f"{device.features[0]}:{device.id.rpartition(':')[2]}"


def variables(device: Device, options: Options) -> list[str]:
    """What upstream sets for a test's program on such a device."""
    found = []
    if adapter := _ADAPTER.search(device.id):
        found.append(f"UR_LOADER_USE_LEVEL_ZERO_V2={int(adapter[1]) - 1}")
    if "level_zero" in device.features:
        debug = {"UR_L0_DEBUG": options.ur_l0_debug, "UR_L0_LEAKS_DEBUG": options.ur_l0_leaks_debug}
        found += [f"{name}={value}" for name, value in debug.items() if value]
    return found + ["SYCL_UR_CUDA_ENABLE_IMAGE_SUPPORT=1"] * ("cuda" in device.features)
