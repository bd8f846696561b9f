"""Checks for the bundled runtime: dpctl and Intel's wheels, which only `sycl-e2e` installs."""

from fnmatch import fnmatch
from importlib import metadata
from importlib.util import find_spec

from sycl_e2e.errors import UsageError

_MISSING = """\
this needs a SYCL runtime, and the bundled one is not installed.
Kernel tests need a runtime. So does all that names a device: --device, --pool, and `max_shards`, \
`device` or `driver` in the config. Do one of these:
- Pass --compiler with a DPC++ compiler, such as icpx, to use its runtime.
- Get the bundled runtime (2 GB): in a new environment, run `pip install .` at the root of the \
sycl-e2e repository."""


def require() -> None:
    """Raise UsageError unless the bundled runtime is installed. Import no part of the runtime."""
    # A dpctl alone proves nothing: it may be the user's own, of any version.
    if find_spec("sycl_e2e.queues._bridge") is None or not _has_pinned_dpctl():
        raise UsageError(_MISSING)


def _has_pinned_dpctl() -> bool:
    """Tell whether the installed dpctl is of the release that the bridge was compiled against."""
    try:
        installed = f"dpctl=={metadata.version('dpctl')}"
        requirements = metadata.requires("sycl-e2e") or []
    except metadata.PackageNotFoundError:
        return False
    return any(fnmatch(installed, requirement) for requirement in requirements)
