"""Makes another process see just one of the devices that our own runtime lists."""

from collections.abc import Mapping

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.features import CHOOSING_VARIABLES, SELECTOR
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.own import users_environment
from sycl_e2e.queues import bundled, opening


def variables(device: Device, conditions: Conditions) -> tuple[tuple[str, str], ...]:
    """Return the environment variables that leave a process only this device and its driver."""
    users = users_environment()
    chosen = {name: users[name] for name in CHOOSING_VARIABLES if name in users}
    chosen[SELECTOR] = device.selector
    if device.id.startswith("opencl:"):
        chosen |= _only_its_driver(device, conditions)
    return tuple(chosen.items())


def _only_its_driver(device: Device, conditions: Conditions) -> Mapping[str, str]:
    """Return variables that hide all other OpenCL drivers, and select the device in its own.

    A number alone is not enough, as another runtime may accept other drivers, in another order.
    """
    libraries = opening.drivers_of_devices(conditions)
    if device not in libraries:
        raise UsageError(
            f"cannot tell which OpenCL driver offers {device.id}, so no program can be held to it. "
            f"Choose with {SELECTOR} in place of --device and --pool"
        )
    library = libraries[device]
    siblings = [other for other in libraries if libraries[other] == library]
    family = device.id.rpartition(":")[0]
    selector = f"opencl:{siblings.index(device)}"
    if len(siblings) == 1 and "accelerator" not in family:
        selector = family
    return {SELECTOR: selector, **bundled.hiding_other_drivers(library)}
