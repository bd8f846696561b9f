"""The devices of a program that chooses its own, unless it is told which."""

import os

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Target
from sycl_e2e.model.config import Config, is_device
from sycl_e2e.model.settings import Settings

_SELECTOR = "ONEAPI_DEVICE_SELECTOR"


def targets(config: Config, settings: Settings) -> list[Target]:
    """Listing devices is slow, so it is left out unless something depends on them."""
    scopes = (*config.known_failures, *config.quarantine)
    if not (settings.devices or settings.pool or config.max_shards) and all(
        scope.device == scope.driver == "*" for scope in scopes
    ):
        return [Target()]
    from sycl_e2e.queues import opening

    if not (settings.devices or settings.pool):
        return [Target("", tuple(opening.list_devices(settings)))]
    if _SELECTOR in os.environ:  # it would renumber the devices
        raise UsageError(f"--device and --pool set {_SELECTOR} for test programs; unset it")
    if settings.pool:
        chosen = [d for d in opening.list_devices(settings) if is_device(settings.pool, d)]
        if not chosen:
            raise opening.no_device(settings.pool, settings)
    else:
        chosen = [opening.open_queue(selector, settings).device for selector in settings.devices]
    return [Target(device.id, (device,)) for device in dict.fromkeys(chosen)]


def variables(target: Target) -> dict[str, str]:
    """Those that leave a program only the target's device."""
    return {_SELECTOR: target.devices[0].selector} if target.id else {}


def flags(target: Target) -> list[str]:
    return [f"--device={target.id}"] if target.id else []
