"""Lists devices and opens queues, on the runtime that the settings name."""

import os
import shlex
from functools import cache

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.settings import Settings
from sycl_e2e.queues import bundled, cards, devices, environment
from sycl_e2e.queues.base import Queue, Runtime


def list_devices(settings: Settings) -> list[Device]:
    """The visible devices, the default one first."""
    return [found.device for found in _runtime(settings).found]


def unusable_cards(settings: Settings) -> list[str]:
    """Why each GPU that is present but not listed is not, and the cure."""
    return list(cards.unusable(list_devices(settings), _runtime(settings).libraries))


def open_queue(selector: str, settings: Settings) -> Queue:
    """The one queue of this process on that device. An empty selector means the default."""
    runtime = _runtime(settings)
    found = devices.select(runtime.found, selector) if selector else next(iter(runtime.found), None)
    if not found:
        raise no_device(selector, settings)
    return _open(runtime, runtime.found.index(found))


def no_device(selector: str, settings: Settings) -> UsageError:
    visible = ", ".join(f"{device.id} ({device.name})" for device in list_devices(settings))
    message = f"no device matches '{selector}'" if selector else "no SYCL device was found"
    message += f". Visible devices: {visible or 'none'}."
    if narrowed := os.environ.get("ONEAPI_DEVICE_SELECTOR"):
        message += f" ONEAPI_DEVICE_SELECTOR={narrowed} hides all others; unset it to see them."
    return UsageError(" ".join([message, *unusable_cards(settings)]))


def _runtime(settings: Settings) -> Runtime:
    if not _load.cache_info().currsize:
        environment.configure(settings)
    return _load(settings.compiler, settings.compiler_flags)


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
