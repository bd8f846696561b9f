"""Lists devices and opens queues, on the runtime that the spec names."""

import os
from functools import cache
from pathlib import Path

from sycl_e2e.errors import NoDeviceError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.config import is_device
from sycl_e2e.model.spec import Conditions, RunSpec
from sycl_e2e.queues import bundled, cards, devices, environment, opencl_drivers
from sycl_e2e.queues.base import Queue, Runtime


def list_devices(conditions: Conditions) -> list[Device]:
    """Return the visible devices, the default one first."""
    return [found.device for found in _runtime(conditions).found]


def devices_of_pool(pattern: str, conditions: Conditions) -> list[Device]:
    """Return the visible devices that fit a pattern, or raise a `UsageError` if none does."""
    matching = [device for device in list_devices(conditions) if is_device(pattern, device)]
    if not matching:
        raise no_device(pattern, conditions)
    return matching


def explanations(conditions: Conditions) -> list[str]:
    """Return the reason and the cure for each GPU or driver that is present but cannot be used."""
    listed = list_devices(conditions)
    libraries = _runtime(conditions).libraries
    return [*cards.unusable(listed, libraries), *opencl_drivers.unusable(listed, libraries)]


def device_for(selector: str, conditions: Conditions) -> Device:
    """Return the device that a filter string selects, without opening it."""
    return _select(selector, conditions).device


def open_queue(selector: str, conditions: Conditions) -> Queue:
    """Return this process's queue on the selected device. An empty selector means the default."""
    runtime = _runtime(conditions)
    queue = _open(runtime, runtime.found.index(_select(selector, conditions)))
    queue.is_sanitized = bool(conditions.spec.toolchain.sanitize)
    queue.opencl_flags = conditions.spec.toolchain.opencl_flags
    return queue


def _select(selector: str, conditions: Conditions) -> devices.ListedDevice:
    runtime = _runtime(conditions)
    found = next(iter(runtime.found), None)
    if selector:
        found = devices.select(runtime.found, selector)
    if not found:
        raise no_device(selector, conditions)
    return found


def no_device(selector: str, conditions: Conditions) -> NoDeviceError:
    """Return the error for a selector that matches nothing. It lists the visible devices."""
    visible = ", ".join(f"{device.id} ({device.name})" for device in list_devices(conditions))
    message = f"no device matches '{selector}'" if selector else "no SYCL device was found"
    message += f". Visible devices: {visible or 'none'}."
    if narrowed := os.environ.get("ONEAPI_DEVICE_SELECTOR"):
        message += f" ONEAPI_DEVICE_SELECTOR={narrowed} hides all others; unset it to see them."
    return NoDeviceError(" ".join([message, *explanations(conditions)]))


def drivers_of_devices(conditions: Conditions) -> dict[Device, Path]:
    """Return the driver's library for each OpenCL device, in the runtime's own order."""
    in_order = sorted(_runtime(conditions).found, key=lambda found: found.index)
    return opencl_drivers.libraries_of([found.device for found in in_order])


def _runtime(conditions: Conditions) -> Runtime:
    if _is_on_oclgrind(conditions.spec):
        return _load_oclgrind(conditions.spec.toolchain.sanitize)
    if not _load.cache_info().currsize:
        environment.configure(conditions)
    toolchain = conditions.spec.toolchain
    return _load(toolchain.compiler, toolchain.sycl_flags, toolchain.sanitize)


def _is_on_oclgrind(spec: RunSpec) -> bool:
    """Return whether the run is sanitized, and names no compiler and no other device."""
    if not spec.toolchain.sanitize or spec.toolchain.compiler is not None or spec.pool:
        return False
    return all(selector.startswith("oclgrind") for selector in spec.devices)


@cache
def _load_oclgrind(sanitize: str) -> Runtime:
    from sycl_e2e.queues.oclgrind import OclgrindRuntime

    return OclgrindRuntime(sanitize)


@cache
def _load(compiler: str | None, words: tuple[str, ...], sanitize: str) -> Runtime:
    # Imported late: dpctl brings its own libsycl, which must not meet the compiler's.
    if compiler is not None:  # an empty name is a mistake, and must not select the default
        from sycl_e2e.queues.compiler_queue import CompilerRuntime

        return CompilerRuntime(compiler, list(words), sanitize)
    bundled.require()
    from sycl_e2e.queues.dpctl_queue import DpctlRuntime

    return DpctlRuntime(list(words))


@cache
def _open(runtime: Runtime, index: int) -> Queue:
    return runtime.open(runtime.found[index])
