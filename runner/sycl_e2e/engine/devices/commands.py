"""Checks and resets a device, in a new worker process on the device's own host."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from sycl_e2e.engine.server import Server
from sycl_e2e.engine.worker import Connection, Worker
from sycl_e2e.errors import BrokenTestError, BuildError, DeviceLostError, NoDeviceError, UsageError
from sycl_e2e.model.cases import Device, Target, Test
from sycl_e2e.model.features import SELECTOR
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.commands import Command, run_to_end
from sycl_e2e.process.ending import Ending
from sycl_e2e.process.forked import ChildLostError
from sycl_e2e.process.own import users_environment
from sycl_e2e.text import headline

_SECONDS_TO_BUILD = 300.0
_SHELL_CANNOT_RUN = (126, 127)


class CannotCheckError(Exception):
    """The check itself is at fault, and so says nothing about the device."""


class Access(NamedTuple):
    """All that it takes to reach a target's devices as a test does."""

    connect: Callable[[], Connection]
    test: Test
    target: Target
    conditions: Conditions


class UsersCommand(NamedTuple):
    """A shell command from a flag or from the config."""

    text: str
    is_from_config: bool  # it then runs in the config's folder


def run_users_command(access: Access, command: UsersCommand, timeout: float) -> str:
    """Run a command once for each device of the target. Return how it failed, or else ""."""
    with contextlib.closing(Worker(access.connect)) as worker:
        for device in access.target.devices or [None]:
            variables = _variables_for(device, access.target)
            try:
                (ending, output), _ = worker.ask(None, _run_shell, command, variables, timeout)
            except ChildLostError as error:
                return str(error)
            failure = _describe(f"`{command.text}`", ending, output)
            if ending.code in _SHELL_CANNOT_RUN:
                raise CannotCheckError(failure)
            if failure:
                return failure
    return ""


def run_small_kernel(access: Access, timeout: float) -> str:
    """Run a small kernel on each device of the target. Return how that failed, or else ""."""
    for device in access.target.devices:
        with contextlib.closing(Worker(access.connect)) as worker:
            if failure := _run_small_kernel_on(device, worker, access, timeout):
                return failure
    return ""


def _run_small_kernel_on(device: Device, worker: Worker, access: Access, timeout: float) -> str:
    name = access.test.name
    try:
        program, _ = worker.ask(_SECONDS_TO_BUILD, _build_program, name, device)
    except ChildLostError as error:
        raise CannotCheckError(error) from None
    if isinstance(program, BuildError):
        raise CannotCheckError(headline(str(program)))
    try:
        if program:
            (ending, output), _ = worker.ask(None, _run_program, program, timeout)
            return _describe("a small kernel", ending, output)
        conditions = access.conditions
        if access.target.id:  # another device's hang must not fail this check
            conditions = conditions.with_spec(devices=(device.id,), pool=None)
        worker.start(access.test, conditions, timeout)
        failure, _ = worker.ask(timeout, _run_in_own_runtime, device, conditions)
    except (ChildLostError, UsageError) as error:
        return f"a small kernel did not run: {headline(str(error))}"
    if isinstance(failure, CannotCheckError):
        raise failure
    return failure


def _variables_for(device: Device | None, target: Target) -> dict[str, str]:
    """Return the environment variables that tell a user's command which device it is about."""
    if not device:
        return {"SYCL_E2E_DEVICE": "", "SYCL_E2E_DEVICE_NAME": ""}
    variables = {"SYCL_E2E_DEVICE": device.id, "SYCL_E2E_DEVICE_NAME": device.name}
    return variables | {SELECTOR: device.selector} | dict(target.variables)


def _describe(subject: str, ending: Ending, output: str) -> str:
    if ending.succeeded:
        return ""
    return ": ".join(filter(None, (ending.sentence(subject), headline(output))))


# The functions below run in the worker's process.


def _run_shell(
    server: Server, command: UsersCommand, variables: dict[str, str], timeout: float
) -> tuple[Ending, str]:
    folder = str(server.catalog.project.folder) if command.is_from_config else None
    words = ["/bin/sh", "-c", command.text]
    return run_to_end(Command(words, users_environment() | variables, folder), timeout)


def _build_program(server: Server, name: CaseId, device: Device) -> Command | BuildError | None:
    try:
        return server.catalog.suite_of(name).check_program(server.catalog.test(name), device)
    except (BuildError, UsageError, OSError) as error:
        return BuildError(str(error))


def _run_program(server: Server, program: Command, timeout: float) -> tuple[Ending, str]:
    return run_to_end(program, timeout)


def _run_in_own_runtime(
    server: Server, device: Device, conditions: Conditions
) -> str | CannotCheckError:
    from sycl_e2e.queues import opening, probe

    if "usm_device_allocations" not in device.features:
        return CannotCheckError("it has no unified shared memory")
    language = "opencl" if "opencl" in device.features else "sycl"  # OpenCL C builds sooner
    if conditions.spec.toolchain.sanitize and conditions.spec.toolchain.compiler:
        language = "sycl"  # DPC++'s sanitizers crash on a kernel that they have not instrumented
    try:
        probe.run_kernel(opening.open_queue(device.id, conditions), language)
    except (AssertionError, BrokenTestError, DeviceLostError, NoDeviceError) as error:
        return f"a small kernel failed: {headline(str(error))}"
    except (BuildError, UsageError) as error:
        return CannotCheckError(headline(str(error)))
    return ""
