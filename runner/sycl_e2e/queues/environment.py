"""Sets what drivers read from the environment when they are loaded."""

import os

from sycl_e2e.model.spec import Conditions, Toolchain
from sycl_e2e.process.own import set_for_ourselves
from sycl_e2e.sanitizers import tools

# For each JIT cache: the variable that turns it off, the value that does, and that of its folder.
_CACHES = (
    ("SYCL_CACHE_PERSISTENT", "0", "SYCL_CACHE_DIR"),
    ("POCL_KERNEL_CACHE", "0", "POCL_CACHE_DIR"),
    ("NEO_CACHE_PERSISTENT", "0", "NEO_CACHE_DIR"),
    ("AMD_COMGR_CACHE", "0", "AMD_COMGR_CACHE_DIR"),
    ("CUDA_CACHE_DISABLE", "1", "CUDA_CACHE_PATH"),
)


def cache_variables(toolchain: Toolchain) -> dict[str, str]:
    """Return the variables that switch every JIT cache off, or on for --jit-cache.

    A cache hit skips the compiler under test, so no cache is on unless the user asks for it.
    """
    if not toolchain.jit_cache:
        return {switch: off for switch, off, _ in _CACHES}
    os.makedirs(toolchain.jit_cache, exist_ok=True)  # Intel's GPU driver does not make it
    variables = {}
    for switch, off, folder in _CACHES:
        variables[switch] = str(1 - int(off))
        variables[folder] = toolchain.jit_cache
    return variables


def configure(conditions: Conditions) -> None:
    """Set the drivers' variables in this process. Call this before the first device query."""
    threads = str(conditions.device_threads)
    variables = {"DPCPP_CPU_NUM_CUS": threads, "POCL_CPU_MAX_CU_COUNT": threads}
    # A worker has one stream. CUDA's eight channels would make opening much slower.
    variables["CUDA_DEVICE_MAX_CONNECTIONS"] = os.getenv("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    toolchain = conditions.spec.toolchain
    is_on_cuda = any(
        "cuda" in name for name in (*conditions.spec.devices, conditions.spec.pool or "")
    )
    if toolchain.sanitize and toolchain.compiler and not is_on_cuda:
        variables |= tools.dpcpp_variables(toolchain.sanitize)
    set_for_ourselves(variables | cache_variables(toolchain))
