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
# sycl-ls obeys the selector, but then numbers the devices in another way. The other variables
# change from test to test, so a listing that depended on them would never be reused.
_HIDDEN_FROM_SYCL_LS = (
    "ONEAPI_DEVICE_SELECTOR",
    CASE_VARIABLE,
    PROOF_VARIABLE,
    "LIT_CURRENT_TESTCASE",
)
_DEFAULT_AMD_ARCHITECTURE = "gfx1030"  # as in upstream's build-only mode


def visible(compiler: Path, environment: Mapping[str, str]) -> list[Device]:
    """Return every device that the compiler's sycl-ls lists in the tests' environment."""
    kept = {name: value for name, value in environment.items() if name not in _HIDDEN_FROM_SYCL_LS}
    return toolchain.devices(compiler, tuple(kept.items()))


def chosen(found: list[Device], asked: str, narrowed: str | None, pool: str | None) -> list[Device]:
    """Return the devices among `found` that the tests run on. Raise UsageError if one is missing.

    `asked` is lit's parameter `sycl_devices`, and `narrowed` is the user's ONEAPI_DEVICE_SELECTOR.
    `pool` is the pattern of `--pool`, which takes the place of `asked`.
    """
    if asked == "all" and narrowed:
        found = [part for device in found for part in toolchain.selected_parts(device, narrowed)]
    ids = ", ".join(device.id for device in found)
    seen = f"sycl-ls sees {ids or 'none'}"
    if pool:
        pooled = [device for device in found if is_device(pool, device)]
        if not pooled:
            raise UsageError(f"no device matches the pool '{pool}'; {seen}")
        return pooled
    devices = []
    for name in filter(None, asked.split(";")):
        without_adapter = _ADAPTER.sub("", name)
        matching = [device for device in found if _is_named(device, without_adapter)]
        if not matching:
            raise UsageError(f"sycl_devices={name}: no such device; {seen}")
        if name == "all":
            devices += matching
        else:
            devices.append(_with_adapter(matching[0], name))
    return devices


def _is_named(device: Device, name: str) -> bool:
    """Tell whether an entry of `sycl_devices`, such as `opencl:cpu`, fits the device."""
    if name == "all" or is_device(name, device):
        return True
    return all(part in device.features for part in name.split(":"))


def _with_adapter(device: Device, name: str) -> Device:
    """Return the device, with `_v1` or `_v2` in its id if `name` chooses a Level Zero adapter."""
    adapter = _ADAPTER.search(name)
    if not adapter:
        return device
    return replace(device, id=device.id.replace(":", f"{adapter[0]}:", 1))


def features(device: Device) -> set[str]:
    """Return the device's lit features: those that sycl-ls reports, and those that they imply."""
    found = set(device.features) | target_features(target(device))
    for family, architectures in _FAMILIES.items():
        pattern = f"arch-intel_gpu_({architectures})"
        if any(re.fullmatch(pattern, feature) for feature in device.features):
            found.add(family)
    if "gpu" in found:
        words = re.findall("[a-z0-9]+", device.name.lower())
        found.add("gpu-" + "-".join(words))
    if _backend(device) == "hip":
        if "NVIDIA" in device.name:
            found.add("hip_nvidia")
        else:
            found.add("hip_amd")
    if _uses_level_zero_v2(device):
        found.add("level_zero_v2_adapter")
    return found


def _uses_level_zero_v2(device: Device) -> bool:
    """Tell whether tests reach the device through the second version of Level Zero's adapter."""
    if adapter := _ADAPTER.search(device.id):
        return adapter[1] == "2"
    return "Zero V2" in device.platform


def _backend(device: Device) -> str:
    return device.features[0]


def shared_features(devices: list[Device], machine: list[Device]) -> set[str]:
    """Return the lit features that describe a set of devices, such as `any-device-is-gpu`.

    `devices` are those that the tests run on, and `machine` are all that are visible.
    """
    found = set()
    for device in devices:
        for backend_or_type in device.features[:2]:
            found.add(f"any-device-is-{backend_or_type}")
    if any(device.features[:2] == ("opencl", "cpu") for device in machine):
        found.add("opencl-cpu-rt")
    gpus = [device for device in machine if "gpu" in device.features]
    if len(gpus) > 1:
        found.add("two-or-more-gpu-devices")
    return found


def target(device: Device) -> str:
    """Return the build target for the device, such as `spir` or `nvidia`: a key of TRIPLES."""
    return _TARGETS.get(_backend(device), "spir")


def target_features(name: str) -> set[str]:
    """Return the lit features that hold when a test is built for the target of that name."""
    found = {f"target-{name}"}
    if name.startswith("spir"):
        found.add("spir-family")
    return found


def features_of_all(targets: Iterable[str]) -> set[str]:
    """Return the lit features that describe a set of build targets, like `any-target-is-spir`."""
    found = {f"any-target-is-{name}" for name in targets}
    if "any-target-is-spir" in found:
        found.add("jit")
    return found


def build_targets(compiler: Path, asked: str) -> list[str]:
    """Return the targets to build for in build-only mode, where no device decides them.

    `asked` is lit's parameter `sycl_build_targets`. With `all`, the compiler is asked.
    """
    names = [name.removeprefix("target-") for name in asked.split(";")]
    if names == ["all"]:
        supported = toolchain.output((compiler, "--print-targets"), None)
        names = ["spir"]
        if "nvptx64" in supported:
            names.append("nvidia")
        if "amdgcn" in supported:
            names.append("amd")
    if unknown := set(names) - TRIPLES.keys():
        choices = ", ".join([*TRIPLES, "all"])
        raise UsageError(f"sycl_build_targets has '{unknown.pop()}'; choose from {choices}")
    return names


def amd_architecture(devices: list[Device], options: Options) -> str:
    """Return the AMD architecture to build for: the user's choice, a device's, or the default."""
    if options.amd_arch:
        return options.amd_arch
    for device in devices:
        if found := re.search(r"arch-amd_gpu_(\w+)", " ".join(device.features)):
            return found[1]
    return _DEFAULT_AMD_ARCHITECTURE


def variables(device: Device, options: Options) -> list[str]:
    """Return the environment variables, as NAME=VALUE, that upstream sets for such a device."""
    found = []
    if adapter := _ADAPTER.search(device.id):
        use_v2 = int(adapter[1] == "2")
        found.append(f"UR_LOADER_USE_LEVEL_ZERO_V2={use_v2}")
    if "level_zero" in device.features:
        if options.ur_l0_debug:
            found.append(f"UR_L0_DEBUG={options.ur_l0_debug}")
        if options.ur_l0_leaks_debug:
            found.append(f"UR_L0_LEAKS_DEBUG={options.ur_l0_leaks_debug}")
    if "cuda" in device.features:
        found.append("SYCL_UR_CUDA_ENABLE_IMAGE_SUPPORT=1")
    return found
