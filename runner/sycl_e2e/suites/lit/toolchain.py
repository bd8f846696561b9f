"""Finds DPC++, and asks it which devices its binaries will see."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device

HOW_TO_GET = (
    "no DPC++ compiler: run tools/install-dpcpp, put icpx on PATH, or pass -D dpcpp_compiler=PATH"
)
_INSTALLED = ".toolchains/dpcpp/bin/icpx"


def find_compiler(named: str | None, near: Iterable[Path]) -> Path | None:
    if named:
        if found := shutil.which(os.path.expanduser(named)):
            return Path(found).absolute()
        raise UsageError(f"dpcpp_compiler: '{named}' is not an executable; give its full path")
    for name in ("icpx", "clang++"):
        found = shutil.which(name)
        if found and (name == "icpx" or _device_lister(Path(found))):  # not every clang is DPC++
            return Path(found).absolute()
    candidates = (folder / _INSTALLED for path in near for folder in (path, *path.parents))
    return next((path for path in candidates if path.is_file()), None)


def library_folder(compiler: Path) -> Path:
    return (_device_lister(compiler) or compiler.resolve()).parent.parent / "lib"


@cache
def devices(compiler: Path, environment: tuple[tuple[str, str], ...]) -> list[Device]:
    """What `sycl-ls` sees with the tests' own environment, and so what their binaries use."""
    lister = _device_lister(compiler) or shutil.which("sycl-ls")
    if not lister:
        raise UsageError(f"there is no sycl-ls beside {compiler} or on PATH; is it DPC++?")
    version = output((compiler, "--version"), environment).partition("\n")[0]
    return parse_devices(output((lister, "--verbose"), environment), version)


def parse_devices(listing: str, compiler: str) -> list[Device]:
    summaries = re.findall(r"(?m)^\[(\w+):(\w+)\]", listing)
    found: list[Device] = []
    for platform in re.split(r"(?m)^Platform \[#\d+\]:", listing)[1:]:
        head, *details = re.split(r"(?m)^\s+Device \[#\d+\]:", platform)
        for text in details[: len(summaries) - len(found)]:
            backend, kind = summaries[len(found)]
            number = sum(other == backend for other, _ in summaries[: len(found)])
            features = (
                backend,
                {"acc": "accelerator", "fpga": "accelerator"}.get(kind, kind),
                *(f"aspect-{aspect}" for aspect in _field(text, "Aspects").split()),
                *(f"sg-{size}" for size in _field(text, "info::device::sub_group_sizes").split()),
                *(f"arch-{name}" for name in re.split(r"[ /]+", _field(text, "Architecture"))),
            )
            name, driver = _field(text, "Name"), _field(text, "Driver")
            device_id = f"{backend}:{kind}:{number}"
            found.append(Device(device_id, name, _field(head, "Name"), driver, features, compiler))
    return found


def is_selected(device: Device, selector: str) -> bool:
    """Whether ONEAPI_DEVICE_SELECTOR keeps the device. It numbers those of each backend."""
    backend, kind, number = device.id.split(":")
    kept: list[bool] = []
    dropped: list[bool] = []
    for term in filter(None, selector.lower().replace(" ", "").split(";")):
        wanted, _, which = term.removeprefix("!").partition(":")
        names = {name.partition(".")[0].replace("fpga", "acc") for name in which.split(",")}
        fits = wanted in ("*", backend) and bool(names & {"*", kind.replace("fpga", "acc"), number})
        (dropped if term.startswith("!") else kept).append(fits)
    return (any(kept) or not kept) and not any(dropped)


def _field(text: str, name: str) -> str:
    match = re.search(rf"(?m)^\s*{name}\s*:(.*)", text)
    return match[1].strip() if match else ""


def _device_lister(compiler: Path) -> Path | None:
    beside = (path.with_name("sycl-ls") for path in (compiler, compiler.resolve()))
    return next((path for path in beside if path.is_file()), None)


@cache
def output(command: tuple[Path | str, ...], environment: tuple[tuple[str, str], ...] | None) -> str:
    variables = None if environment is None else dict(environment)
    return subprocess.run(
        command, env=variables, capture_output=True, text=True, errors="replace"
    ).stdout
