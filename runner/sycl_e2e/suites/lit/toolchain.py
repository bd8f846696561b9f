"""Finds DPC++, and asks it which devices its binaries will see."""

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.process.commands import run_tool

HOW_TO_GET = (
    "no DPC++ compiler: put icpx on PATH, pass -D dpcpp_compiler=PATH, or in a clone of "
    "sycl-e2e run tools/install-dpcpp"
)
_INSTALLED = ".toolchains/dpcpp/bin/icpx"  # by tools/install-dpcpp
_TYPE_FEATURES = {"acc": "accelerator", "fpga": "accelerator"}  # other types keep their names


def find_compiler(named: str | None, near: Iterable[Path]) -> Path | None:
    """Return the DPC++ compiler to use, or None if there is none.

    Take the named one, or else one on PATH, or else one that tools/install-dpcpp has put in or
    above a folder of `near`.
    """
    if named:
        if found := shutil.which(os.path.expanduser(named)):
            return Path(found).absolute()
        raise UsageError(f"dpcpp_compiler: '{named}' is not an executable; give its full path")
    if found := shutil.which("icpx"):
        return Path(found).absolute()
    found = shutil.which("clang++")
    if found and _sycl_ls_beside(Path(found)):  # not every clang is DPC++
        return Path(found).absolute()
    for path in near:
        for folder in (path, *path.parents):
            if (folder / _INSTALLED).is_file():
                return folder / _INSTALLED
    return None


def library_folder(compiler: Path) -> Path:
    """Return the `lib` folder of the DPC++ installation that the compiler belongs to."""
    program = _sycl_ls_beside(compiler) or compiler.resolve()
    return program.parent.parent / "lib"


@cache
def devices(compiler: Path, environment: tuple[tuple[str, str], ...]) -> list[Device]:
    """Return the devices that the compiler's `sycl-ls` lists in this environment."""
    lister = find_sycl_ls(compiler)
    if not lister:
        raise UsageError(f"there is no sycl-ls beside {compiler} or on PATH; is it DPC++?")
    return parse_devices(output((lister, "--verbose"), environment), version(compiler, environment))


def find_sycl_ls(compiler: Path) -> Path | str | None:
    return _sycl_ls_beside(compiler) or shutil.which("sycl-ls")


def version(compiler: Path, environment: tuple[tuple[str, str], ...]) -> str:
    return output((compiler, "--version"), environment).partition("\n")[0]


def parse_devices(listing: str, compiler: str) -> list[Device]:
    """Return the devices in the output of `sycl-ls --verbose`.

    `compiler` is the compiler's version line, which each device records.
    """
    # The listing starts with a line such as `[opencl:cpu] ...` for each device. The details
    # follow in the same order, grouped by platform.
    summaries = re.findall(r"(?m)^\[(\w+):(\w+)\]", listing)
    found = []
    numbers = Counter[str]()  # the next device's number, by backend
    for (backend, kind), (platform, text) in zip(summaries, _details(listing), strict=False):
        device_id = f"{backend}:{kind}:{numbers[backend]}"
        selector = f"{backend}:{numbers[backend]}"
        numbers[backend] += 1
        aspects = _field(text, "Aspects").split()
        sub_group_sizes = _field(text, "info::device::sub_group_sizes").split()
        architectures = re.split(r"[ /]+", _field(text, "Architecture"))
        features = (
            backend,
            _TYPE_FEATURES.get(kind, kind),
            *(f"aspect-{aspect}" for aspect in aspects),
            *(f"sg-{size}" for size in sub_group_sizes),
            *(f"arch-{name}" for name in architectures),
        )
        name = _field(text, "Name")
        driver = _field(text, "Driver")
        found.append(
            Device(device_id, name, platform, driver, features, compiler, selector=selector)
        )
    return found


def _details(listing: str) -> Iterator[tuple[str, str]]:
    """Yield, for each device in `sycl-ls --verbose`, its platform's name and its own section."""
    for platform in re.split(r"(?m)^Platform \[#\d+\]:", listing)[1:]:
        head, *sections = re.split(r"(?m)^\s+Device \[#\d+\]:", platform)
        for section in sections:
            yield _field(head, "Name"), section


def selected_parts(device: Device, selector: str) -> list[Device]:
    """Return what a ONEAPI_DEVICE_SELECTOR shows of a device: itself, tiles, or nothing."""
    terms = [term for term in selector.lower().replace(" ", "").split(";") if term]
    accepting = [term for term in terms if not term.startswith("!")] or ["*:*"]
    discarding = [term.removeprefix("!") for term in terms if term.startswith("!")]
    discarded = _suffixes(discarding, device)
    return [
        replace(device, id=device.id + suffix, selector=device.selector + suffix)
        for suffix in _suffixes(accepting, device)
        if suffix not in discarded and "" not in discarded
    ]


def _suffixes(terms: list[str], device: Device) -> list[str]:
    """Return "" if a term, such as `*:0,1`, names the device, and ".1" for its tile 1."""
    backend, kind, number = device.id.split(":")
    suffixes = []
    for term in terms:
        wanted_backend, _, wanted_devices = term.partition(":")
        if wanted_backend not in ("*", backend):
            continue
        for wanted in wanted_devices.split(","):
            root_device, dot, tile = wanted.partition(".")
            if root_device.replace("fpga", "acc") in ("*", kind.replace("fpga", "acc"), number):
                suffixes.append(dot + tile)
    return list(dict.fromkeys(suffixes))


def _field(text: str, name: str) -> str:
    """Return the value of the first `name : value` line in the text, or "" if there is none."""
    match = re.search(rf"(?m)^\s*{name}\s*:(.*)", text)
    if not match:
        return ""
    return match[1].strip()


def _sycl_ls_beside(compiler: Path) -> Path | None:
    """Return the `sycl-ls` in the folder of the compiler, or of the file that it links to."""
    for path in (compiler, compiler.resolve()):
        if path.with_name("sycl-ls").is_file():
            return path.with_name("sycl-ls")
    return None


@cache
def output(command: tuple[Path | str, ...], environment: tuple[tuple[str, str], ...] | None) -> str:
    """Run a command and return its standard output. Reuse the output if asked the same again."""
    variables = None
    if environment is not None:
        variables = dict(environment)
    return run_tool(command, environment=variables).text
