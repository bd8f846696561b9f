"""Sets what drivers read from the environment when they are loaded."""

import os

from sycl_e2e.model.spec import Conditions

# For each JIT cache: the variable that turns it off, the value that does, and that of its folder.
_CACHES = (
    ("SYCL_CACHE_PERSISTENT", "0", "SYCL_CACHE_DIR"),
    ("POCL_KERNEL_CACHE", "0", "POCL_CACHE_DIR"),
    ("NEO_CACHE_PERSISTENT", "0", "NEO_CACHE_DIR"),
    ("AMD_COMGR_CACHE", "0", "AMD_COMGR_CACHE_DIR"),
    ("CUDA_CACHE_DISABLE", "1", "CUDA_CACHE_PATH"),
)


def driver_variables(conditions: Conditions) -> dict[str, str]:
    threads = str(conditions.device_threads)
    variables = {"DPCPP_CPU_NUM_CUS": threads, "POCL_CPU_MAX_CU_COUNT": threads}
    # A worker has one stream. CUDA's eight channels would double the time that opening takes.
    variables["CUDA_DEVICE_MAX_CONNECTIONS"] = os.getenv("CUDA_DEVICE_MAX_CONNECTIONS", "1")
    # A cache hit skips the compiler under test, so no cache is on unless asked for.
    for switch, off, folder in _CACHES:
        variables[switch] = str(1 - int(off)) if conditions.spec.toolchain.jit_cache else off
        if conditions.spec.toolchain.jit_cache:
            variables[folder] = conditions.spec.toolchain.jit_cache
    return variables


def configure(conditions: Conditions) -> None:
    """Set the drivers' variables in this process. Call this before the first device query."""
    os.environ.update(driver_variables(conditions))
    if conditions.spec.toolchain.jit_cache:
        os.makedirs(
            conditions.spec.toolchain.jit_cache, exist_ok=True
        )  # Intel's GPU driver does not make it
