"""The devices of a program that chooses its own, unless it is told which."""

import os

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Target
from sycl_e2e.model.config import Config
from sycl_e2e.model.spec import Conditions

_SELECTOR = "ONEAPI_DEVICE_SELECTOR"


def targets(config: Config, conditions: Conditions) -> list[Target]:
    """Return where a test program runs. Listing devices is slow, so do so only if it matters."""
    spec = conditions.spec
    is_told = bool(spec.devices or spec.pool)
    excuses = (*config.known_failures, *config.quarantine)
    has_scoped_excuse = any((excuse.device, excuse.driver) != ("*", "*") for excuse in excuses)
    if not (is_told or config.max_shards or has_scoped_excuse):
        return [Target()]
    from sycl_e2e.queues import opening

    if not is_told:
        return [Target("", tuple(opening.list_devices(conditions)))]
    if _SELECTOR in os.environ:  # it would renumber the devices
        raise UsageError(f"--device and --pool set {_SELECTOR} for test programs; unset it")
    if spec.pool:
        chosen = opening.devices_of_pool(spec.pool, conditions)
    else:
        chosen = [opening.open_queue(selector, conditions).device for selector in spec.devices]
    return [Target(device.id, (device,)) for device in dict.fromkeys(chosen)]


def variables(target: Target) -> dict[str, str]:
    """Return the environment variables that hide all but the target's device from a program."""
    if not target.id:
        return {}
    return {_SELECTOR: target.devices[0].selector}


def flags(target: Target) -> list[str]:
    """Return the flags of `sycl-e2e run` that choose the target again."""
    if not target.id:
        return []
    return [f"--device={target.id}"]
