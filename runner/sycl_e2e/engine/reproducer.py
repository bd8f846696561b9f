"""Writes the command that repeats a failure."""

import re
from collections.abc import Mapping

from sycl_e2e.model.spec import RunSpec
from sycl_e2e.process.own import users_environment
from sycl_e2e.text import shell_command

# The variables that choose a driver or a device, or change the code that a driver generates.
# Some of GoogleTest's are here too, as they decide whether a case runs, and with which seed.
_DRIVER_VARIABLE = re.compile(
    r"(SYCL_(?!E2E_)|ONEAPI_DEVICE_|UR_|DPCPP_|CL_CONFIG_|OCL_ICD_|POCL_|OCLGRIND_|IGC_|NEO_|ZE_|ZES_"
    r"|CL_(DEVICE_TYPE|DEVICE_INDEX|PLATFORM_INDEX|WIMPY_MODE)"
    r"|GTEST_(ALSO_RUN_|RANDOM_SEED|SHUFFLE|FLAGFILE)"
    r"|HSA_|AMD_|HIP_VISIBLE_|ROCR_|(A|L|M|T|UB)SAN_OPTIONS"
    r"|CUDA_(VISIBLE_|LAUNCH_|FORCE_|DISABLE_|MODULE_|DEVICE_)|NEOReadDebugKeys).*"
)
_SECRET = re.compile("TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY")  # records and logs are published


def driver_variables() -> dict[str, str]:
    """Return the environment variables that the user has set to steer drivers and sanitizers."""
    return {
        name: value
        for name, value in sorted(users_environment().items())
        if _DRIVER_VARIABLE.fullmatch(name) and not _SECRET.search(name)
    }


def reproduce_command(arguments: list[str], spec: RunSpec, variables: Mapping[str, str]) -> str:
    """Return a shell command that runs `sycl-e2e run` with a suite's arguments for one case."""
    words = []
    if variables:
        words = ["env", *(f"{name}={value}" for name, value in variables.items())]
    # What follows `--` is for the suite's own tool.
    end = arguments.index("--") if "--" in arguments else len(arguments)
    words += ["sycl-e2e", "run", "-v", *arguments[:end]]
    if spec.seed and "--seed" not in arguments[:end]:
        words.append(f"--seed={spec.seed}")
    if spec.toolchain.sanitize:
        words.append(f"--sanitize={spec.toolchain.sanitize}")
    if spec.whole:
        words.append("--whole")
    if spec.timeout:
        words.append(f"--timeout={spec.timeout:g}")
    return shell_command([*words, *arguments[end:]])
