"""Builds the default check of a device with a lit suite's own compiler, for its own runtime."""

import re
import shlex
from pathlib import Path
from typing import Any

from sycl_e2e.errors import BuildError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.features import SELECTOR
from sycl_e2e.process.commands import Command, run_tool
from sycl_e2e.queues.compiler import target_flags
from sycl_e2e.store import cache
from sycl_e2e.suites.lit import own_devices

_SOURCE = Path(__file__).with_suffix(".cpp")


def program(config: Any, device: Device) -> Command:
    """Return the command that runs a small kernel on the device, in the tests' environment."""
    compiler = own_devices.compiler_of(config)
    if not compiler:
        raise BuildError(f"the config of {config.name} names no dpcpp_compiler")
    flags = shlex.split(getattr(config, "cxx_flags", ""))
    architecture = re.search(r"arch-amd_gpu_(\w+)", " ".join(device.features))
    flags += target_flags(device.features[0], architecture[1] if architecture else "", flags)

    def build(file: Path) -> None:
        words: list[str | Path] = [compiler, "-fsycl", *flags, "-w", _SOURCE, "-o", file]
        done = run_tool(words, environment=config.environment, errors_in_output=True)
        if not (done.ending.succeeded and file.exists()):
            raise BuildError(done.text or done.ending.sentence(compiler.name))

    key = compiler, compiler.stat().st_mtime_ns, device.compiler, flags, _SOURCE.read_bytes()
    built = cache.made_once(cache.folder(key) / "device-check", build)
    launcher = shlex.split(getattr(config, "run_launcher", ""))
    environment = config.environment | {SELECTOR: device.selector}
    return Command([*launcher, str(built)], environment)
