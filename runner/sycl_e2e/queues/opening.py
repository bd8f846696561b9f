"""Lists devices and opens queues, on the runtime that the spec names."""

import os
import shlex
from functools import cache

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.config import is_device
from sycl_e2e.model.spec import Conditions
from sycl_e2e.queues import bundled, cards, devices, environment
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


def unusable_cards(conditions: Conditions) -> list[str]:
    """Return, for each GPU that is present but not listed, the reason and the cure."""
    return list(cards.unusable(list_devices(conditions), _runtime(conditions).libraries))


def open_queue(selector: str, conditions: Conditions) -> Queue:
    """Return this process's queue on the selected device. An empty selector means the default."""
    runtime = _runtime(conditions)
    found = next(iter(runtime.found), None)
    if selector:
        found = devices.select(runtime.found, selector)
    if not found:
        raise no_device(selector, conditions)
    return _open(runtime, runtime.found.index(found))


def no_device(selector: str, conditions: Conditions) -> UsageError:
    """Return the error for a selector that matches nothing. It lists the visible devices."""
    visible = ", ".join(f"{device.id} ({device.name})" for device in list_devices(conditions))
    message = f"no device matches '{selector}'" if selector else "no SYCL device was found"
    message += f". Visible devices: {visible or 'none'}."
    if narrowed := os.environ.get("ONEAPI_DEVICE_SELECTOR"):
        message += f" ONEAPI_DEVICE_SELECTOR={narrowed} hides all others; unset it to see them."
    return UsageError(" ".join([message, *unusable_cards(conditions)]))


def _runtime(conditions: Conditions) -> Runtime:
    if not _load.cache_info().currsize:
        environment.configure(conditions)
    return _load(conditions.spec.toolchain.compiler, conditions.spec.toolchain.compiler_flags)


@cache
def _load(compiler: str | None, flags: str) -> Runtime:
    try:
        words = shlex.split(flags)
    except ValueError as error:
        raise UsageError(f"--compiler-flags: {str(error).lower()}") from None
    # Imported late: dpctl brings its own libsycl, which must not meet the compiler's.
    if compiler is not None:  # an empty name is a mistake, and must not select the default
        from sycl_e2e.queues.compiler_queue import CompilerRuntime

        return CompilerRuntime(compiler, words)
    bundled.require()
    from sycl_e2e.queues.dpctl_queue import DpctlRuntime

    return DpctlRuntime(words)


@cache
def _open(runtime: Runtime, index: int) -> Queue:
    return runtime.open(runtime.found[index])
