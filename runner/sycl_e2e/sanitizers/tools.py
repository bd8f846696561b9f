"""How each sanitizer is started."""

import shutil
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.model.features import SELECTOR
from sycl_e2e.model.sanitizer import Tool
from sycl_e2e.sanitizers import findings

# For each value of --sanitize: the sanitizer's name in the compiler, and its layer of the runtime.
_DPCPP = {"address": ("address", "UR_LAYER_ASAN"), "race": ("thread", "UR_LAYER_TSAN")}
_CUDA_OPTIONS = {
    # The CUDA adapter looks for functions that may be missing, which memcheck takes for errors.
    "address": "--tool memcheck --report-api-errors no --padding 1024 "
    "--destroy-on-device-error kernel",
    "race": "--tool racecheck",
}
_CUDA_COMMON_OPTIONS = "--print-limit 0 --require-cuda-init no --show-backtrace device"


def dpcpp_flags(sanitize: str) -> list[str]:
    """Return the compiler flags that instrument kernels. With -g, a report names the line."""
    # Optimised kernels hide races, and Intel's CPU driver needs four times as long to build them.
    return ["-g", "-O0", "-Xarch_device", f"-fsanitize={_DPCPP[sanitize][0]}"]


def dpcpp_variables(sanitize: str) -> dict[str, str]:
    """Return the variables that turn the sanitizer on before any instrumented kernel is loaded."""
    return {"UR_ENABLE_LAYERS": _DPCPP[sanitize][1]}


def oclgrind_variables(sanitize: str, log: str) -> dict[str, str]:
    """Return the variables that steer Oclgrind's library. It always checks addresses."""
    return {"OCLGRIND_LOG": log, "OCLGRIND_DATA_RACES": str(int(sanitize == "race"))}


def oclgrind_library() -> Path:
    """Return the path of Oclgrind's OpenCL library, or raise UsageError."""
    prefix = Path(_program("oclgrind", "Install Oclgrind")).resolve().parent.parent
    for folder in ("lib/oclgrind", "lib", "lib64"):
        if (library := prefix / folder / "liboclgrind-rt.so").exists():
            return library
    raise UsageError(f"Oclgrind has no liboclgrind-rt.so under {prefix}; install it again")


def _under_oclgrind(sanitize: str, log: str) -> list[str]:
    races = ["--data-races"] if sanitize == "race" else []
    # The selector keeps a SYCL program from going to a device that Oclgrind cannot see.
    only_opencl = ["/usr/bin/env", f"{SELECTOR}=opencl:*"]
    return [*only_opencl, _program("oclgrind", "Install Oclgrind"), *races, "--log", log]


def _under_compute_sanitizer(sanitize: str, log: str) -> list[str]:
    program = _program("compute-sanitizer", "Put the CUDA toolkit's bin folder on the PATH")
    options = f"{_CUDA_OPTIONS[sanitize]} {_CUDA_COMMON_OPTIONS}".split()
    return [program, *options, "--log-file", log]


def _program(name: str, cure: str) -> str:
    if path := shutil.which(name):
        return path
    raise UsageError(f"--sanitize needs {name} here, which is not on the PATH. {cure}.")


OCLGRIND = Tool("Oclgrind", _under_oclgrind, findings.of_oclgrind)
COMPUTE_SANITIZER = Tool(
    "compute-sanitizer", _under_compute_sanitizer, findings.of_compute_sanitizer
)
