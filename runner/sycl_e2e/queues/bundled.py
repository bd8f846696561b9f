"""Checks for the bundled runtime: dpctl and Intel's wheels, which only `sycl-e2e` installs."""

import os
from collections.abc import Mapping
from fnmatch import fnmatch
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.store.cache import folder, made_once

# The wheels' OpenCL loader needs libraries that only the Level Zero adapter can find, and
# ONEAPI_DEVICE_SELECTOR=opencl:cpu would keep that adapter from being loaded.
LOAD_EVERY_ADAPTER = {"UR_LOADER_PRELOAD_FILTER": "0"}
_ONLY_DRIVER = "SYCL_E2E_ONLY_DRIVER"
_MISSING = """\
this needs a SYCL runtime, and the bundled one is not installed.
Kernel tests need a runtime. So does all that names a device: --device, --pool, and `max_shards`, \
`device` or `driver` in the config. Do one of these:
- Pass --compiler with a DPC++ compiler, such as icpx, to use its runtime.
- Get the bundled runtime (2 GB): in a new environment, run `pip install .` at the root of the \
sycl-e2e repository."""


@cache
def is_installed() -> bool:
    """Return whether the bundled runtime is installed. Import no part of the runtime."""
    # A dpctl alone proves nothing: it may be the user's own, of any version.
    return find_spec("sycl_e2e.queues._bridge") is not None and _has_pinned_dpctl()


def require() -> None:
    """Raise UsageError unless the bundled runtime is installed."""
    if not is_installed():
        raise UsageError(_MISSING)


@cache
def cpu_driver() -> Path:
    """Return the path of the bundled OpenCL driver for CPUs, libintelocl.so."""
    # The wheel's own .icd files hold a placeholder path.
    for file in metadata.files("intel-opencl-rt") or ():
        if file.name == "libintelocl.so":
            return Path(file.locate()).resolve()
    raise UsageError("libintelocl.so is missing: pip install --force-reinstall intel-opencl-rt")


def driver_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return what to add to an environment so that the bundled CPU driver is found first."""
    if _ONLY_DRIVER in environment:
        return {}
    bundled = str(cpu_driver())
    others = environment.get("OCL_ICD_FILENAMES", "").split(":")
    # A second copy of the same driver would be listed as a second device.
    others = [path for path in others if path and os.path.realpath(path) != bundled]
    return {"OCL_ICD_FILENAMES": ":".join([bundled, *others])}


def hiding_other_drivers(library: Path) -> dict[str, str]:
    """Return the variables that leave any OpenCL loader only one driver."""
    # Debian's and conda's loaders obey only OCL_ICD_VENDORS. Khronos's adds both.
    vendors = folder(library)
    made_once(vendors / "driver.icd", lambda file: file.write_bytes(os.fsencode(library)))
    return {
        "OCL_ICD_FILENAMES": str(library),
        "OCL_ICD_VENDORS": str(vendors),
        **LOAD_EVERY_ADAPTER,
    }


def only_driver(library: Path) -> dict[str, str]:
    """Return the variables under which a run has one OpenCL driver, and not the bundled one."""
    return hiding_other_drivers(library) | {_ONLY_DRIVER: "1"}


def _has_pinned_dpctl() -> bool:
    """Tell whether the installed dpctl is of the release that the bridge was compiled against."""
    try:
        installed = f"dpctl=={metadata.version('dpctl')}"
        requirements = metadata.requires("sycl-e2e") or []
    except metadata.PackageNotFoundError:
        return False
    return any(fnmatch(installed, requirement) for requirement in requirements)
