"""The devices of a program that chooses its own, unless it is told which."""

from collections.abc import Mapping

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device, Target
from sycl_e2e.model.config import Config
from sycl_e2e.model.features import CHOOSING_VARIABLES, SELECTOR
from sycl_e2e.model.spec import Conditions, DeviceCommands
from sycl_e2e.process.own import users_environment


def targets(config: Config, conditions: Conditions, environment: Mapping[str, str]) -> list[Target]:
    """Return where a test program runs, which inherits the `environment`.

    Listing devices is slow, so do so only if it matters.
    """
    spec = conditions.spec
    if spec.devices or spec.pool:
        return _named_targets(conditions)
    excuses = (*config.known_failures, *config.quarantine)
    has_scoped_excuse = any((excuse.device, excuse.driver) != ("*", "*") for excuse in excuses)
    if config.max_shards or has_scoped_excuse or needs_default_check(config, conditions):
        return [Target("", _visible_devices(conditions, environment))]
    return [Target()]


def needs_default_check(config: Config, conditions: Conditions) -> bool:
    """Return whether the user has a command to reset a device, and none to check it."""
    commands = DeviceCommands.of(conditions.spec, config)
    return bool(commands.reset) and not commands.check


def refuse_own_choice(test: str, environment: Mapping[str, str], target: Target) -> None:
    """Raise `UsageError` if a test's own `environment` chooses another device than the run."""
    if not target.variables:
        return
    users = users_environment()
    family = target.id.rpartition(":")[0]
    backend = family.partition(":")[0]
    for name in CHOOSING_VARIABLES:
        agreeing = [None, users.get(name), dict(target.variables).get(name)]
        if name == SELECTOR:
            agreeing += [family, f"{backend}:*"]
        if environment.get(name) not in agreeing:
            raise UsageError(
                f"{test} sets {name}={environment[name]} itself, so it cannot be held to "
                f"{target.id}. Leave it out with --filter-out, or give no --device or --pool"
            )


def flags(target: Target) -> list[str]:
    """Return the flags of `sycl-e2e run` that choose the target again."""
    if not target.id:
        return []
    return [f"--device={target.id}"]


def _named_targets(conditions: Conditions) -> list[Target]:
    from sycl_e2e.queues import opening, pinning

    spec = conditions.spec
    if SELECTOR in users_environment():  # it would renumber the devices
        raise UsageError(f"--device and --pool set {SELECTOR} for test programs; unset it")
    if spec.pool:
        chosen = opening.devices_of_pool(spec.pool, conditions)
    else:
        chosen = [opening.device_for(selector, conditions) for selector in spec.devices]
    return [
        Target(
            device.id, (_as_recorded(device, conditions),), pinning.variables(device, conditions)
        )
        for device in dict.fromkeys(chosen)
    ]


def _visible_devices(conditions: Conditions, environment: Mapping[str, str]) -> tuple[Device, ...]:
    """Return the devices from which a program in this environment can choose."""
    from sycl_e2e.queues import bundled, opencl_drivers, opening

    devices = opening.list_devices(conditions)
    if conditions.spec.toolchain.compiler is None:
        driver = bundled.cpu_driver()
        if not opencl_drivers.is_named_in(driver, environment):
            drivers = opening.drivers_of_devices(conditions)
            others = [device for device in devices if drivers.get(device) != driver]
            # With no other device, the program can only reach this CPU, through its own driver.
            devices = others or [replace(device, platform="", driver="") for device in devices]
    return tuple(_as_recorded(device, conditions) for device in devices)


def _as_recorded(device: Device, conditions: Conditions) -> Device:
    """Return the device without the bundled compiler and libsycl, since a program has its own."""
    if conditions.spec.toolchain.compiler:
        return device
    return replace(device, compiler="", runtime="")
