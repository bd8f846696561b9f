"""Checks for the bundled runtime: dpctl and Intel's wheels, which only `sycl-e2e` installs."""

from importlib.util import find_spec

from sycl_e2e.errors import UsageError

_MISSING = (
    "this needs a SYCL runtime, and none is bundled with sycl-e2e-runner. Kernel tests need one, "
    "and so does whatever names a device: --device, --pool, and `max_shards`, `device` or `driver` "
    "in the config. Pass --compiler with a DPC++ compiler, such as icpx, to use its runtime. "
    "Or get the bundled runtime (2 GB): in a new environment, run `pip install .` at the root of "
    "the sycl-e2e repository."
)


def require() -> None:
    """Raise UsageError unless the bundled runtime is installed. Import no part of the runtime."""
    # dpctl alone proves nothing: it may be the user's own, of any version. Only the full
    # distribution has the bridge, which is compiled against the dpctl that it pins.
    for module in ("sycl_e2e.queues._bridge", "dpctl"):
        if find_spec(module) is None:
            raise UsageError(_MISSING)
