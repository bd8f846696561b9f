"""Reads the devices that a suite's own config has found, as intel/llvm's lit.cfg.py does."""

import re
import shlex
import shutil
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.config import is_device
from sycl_e2e.model.features import SELECTOR
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.suites.lit import devices, toolchain

_ADAPTER = re.compile(r"(?<=^level_zero)_v[12]")


def are_named(config: Any) -> bool:
    """Return whether a config has a list of devices, such as ["opencl:cpu", "level_zero:0"]."""
    return isinstance(getattr(config, "sycl_devices", None), list | tuple | set)


def compiler_of(config: Any) -> Path | None:
    """Return the compiler that a config names, if that is a program on this machine."""
    named = str(getattr(config, "dpcpp_compiler", ""))
    for name in (named, *shlex.split(named)[:1]):
        if found := shutil.which(name, path=config.environment.get("PATH")):
            return Path(found).absolute()
    return None


def chosen(config: Any, spec: RunSpec) -> list[Device]:
    """Return the devices that the config's tests run on, or those of the pool.

    Raise `UsageError` if the config has not taken the devices or the compiler that the spec names.
    """
    _refuse_other_compiler(config, spec)
    by_name = _devices_by_name(config)
    found = [device for devices_of_name in by_name.values() for device in devices_of_name]
    if not found:  # as in build-only mode
        return []
    has = f"the config of {config.name} has sycl_devices={';'.join(by_name)}"
    if spec.devices and "sycl_devices" not in spec.params:
        asked = [name.replace("_v1", "").replace("_v2", "") for name in spec.devices]
        fitting = [[one for one in found if _fits(one, name)] for name in asked]
        if not all(fitting) or set(found) != set().union(*fitting):
            raise UsageError(f"--device {' '.join(spec.devices)} was not obeyed: {has}")
    if not spec.pool:
        return found
    # A pool gives a test one device, even if a name such as `level_zero:gpu` fits several.
    pooled = [
        _with_own_selector(device, by_name) for device in found if is_device(spec.pool, device)
    ]
    if not pooled:
        raise UsageError(f"no device matches the pool '{spec.pool}'; {has}")
    return list({device.id: device for device in pooled}.values())


def narrow(test: Any, kept: list[Device], *, is_pool: bool) -> None:
    """Make a copy of lit's test, which has its own config, run only on the `kept` devices."""
    ids = {device.id for device in kept}
    by_name = _devices_by_name(test.suite.config)
    names = [name for name, found in by_name.items() if ids & {device.id for device in found}]
    config = test.config
    config.sycl_devices = [name for name in config.sycl_devices if name in names]
    if not is_pool:
        return
    (device,) = kept
    config.sycl_devices = config.sycl_devices[:1]
    config.environment = config.environment | {SELECTOR: device.selector}
    test.sycl_e2e_selectors = _ADAPTER.sub("", names[0]), device.selector
    still_true = {f"any-device-is-{feature}" for feature in device.features}
    untrue = {name for name in config.available_features if name.startswith("any-device-is-")}
    untrue -= still_true
    config.available_features = set(config.available_features) - untrue
    features = getattr(config, "sycl_dev_features", {})
    config.sycl_dev_features = {name: set(own) - untrue for name, own in features.items()}


def with_own_selector(test: Any, lines: list[str]) -> list[str]:
    """Return a test's RUN lines, in which a pool's one device replaces the config's name for it.

    The format must see that name, since conditions such as `%if gpu` are read from it.
    """
    if not hasattr(test, "sycl_e2e_selectors"):
        return lines
    name, selector = test.sycl_e2e_selectors
    # Upstream's %{run} is `env ONEAPI_DEVICE_SELECTOR=name`.
    setting = re.compile(rf"{SELECTOR}={re.escape(name)}(?!\S)")
    return [setting.sub(f"{SELECTOR}={selector}", line) for line in lines]


def _devices_by_name(config: Any) -> dict[str, list[Device]]:
    """Return, for each name in the config's `sycl_devices`, the devices that the name selects."""
    compiler = compiler_of(config)
    listed = []
    version = ""
    if compiler:
        version = toolchain.version(compiler, tuple(config.environment.items()))
        # A launcher may run the tests on another machine, or in a simulator.
        if toolchain.find_sycl_ls(compiler) and not getattr(config, "run_launcher", ""):
            listed = devices.visible(compiler, config.environment)
    by_name = {}
    for name in config.sycl_devices:
        selector = _ADAPTER.sub("", name)
        found = [part for one in listed for part in toolchain.selected_parts(one, selector)]
        by_name[name] = [
            _as_configured(device, name, config)
            for device in found or [_unlisted(name, version, config)]
        ]
    return by_name


def _unlisted(name: str, compiler: str, config: Any) -> Device:
    """Return a device of which we know only what the config does."""
    backend, _, kind = _ADAPTER.sub("", name).partition(":")
    features = getattr(config, "sycl_dev_features", {}).get(name, ())
    number = "0"
    if kind not in ("cpu", "gpu", "fpga", "acc"):
        number = kind
        kind = "cpu" if "cpu" in features else "gpu"
    versions = getattr(config, "intel_driver_ver", {}).get(name, {})
    driver = " ".join(map(_dotted, versions.values()))
    return Device(f"{backend}:{kind}:{number}", name, "", driver, (backend, kind), compiler)


def _dotted(version: object) -> str:
    if isinstance(version, tuple):
        return ".".join(map(str, version))
    return str(version)


def _as_configured(device: Device, name: str, config: Any) -> Device:
    """Return the device with the features and the selector that the config gives it by `name`."""
    own = set(getattr(config, "sycl_dev_features", {}).get(name, ())) - config.available_features
    backend_and_type = device.features[:2]
    _, _, type_and_number = device.id.partition(":")
    return replace(
        device,
        id=f"{name.partition(':')[0]}:{type_and_number}",
        features=(*backend_and_type, *sorted(own - set(backend_and_type))),
        selector=_ADAPTER.sub("", name),
    )


def _with_own_selector(device: Device, by_name: dict[str, list[Device]]) -> Device:
    """Return the device with a selector that selects no other device."""
    if [device] in by_name.values():
        return device
    return replace(device, selector=f"{device.features[0]}:{device.id.rpartition(':')[2]}")


def _fits(device: Device, name: str) -> bool:
    """Return whether a value of --device, such as `level_zero:gpu`, fits the device."""
    known = {*device.features, *device.id.split(":"), "*"}
    return name == "all" or set(name.split(":")) <= known


def _refuse_other_compiler(config: Any, spec: RunSpec) -> None:
    asked = shutil.which(str(Path(spec.toolchain.compiler or "").expanduser()))
    used = compiler_of(config)
    if asked and used and "dpcpp_compiler" not in spec.params and not used.samefile(asked):
        raise UsageError(f"--compiler was not obeyed: the config of {config.name} uses {used}")
