"""Gives a lit config intel/llvm's dialect, and the attributes that its local configs use."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from sycl_e2e.errors import UsageError
from sycl_e2e.model.features import BACKENDS, DEVICE_TYPES
from sycl_e2e.model.spec import Toolchain
from sycl_e2e.queues.environment import cache_variables
from sycl_e2e.suites.lit import devices, toolchain
from sycl_e2e.suites.lit.dialect import SyclTest
from sycl_e2e.suites.lit.installation import Installation
from sycl_e2e.suites.lit.options import Options, is_on

_UPSTREAM_SUITE = "SYCL"  # the name of intel/llvm's own suite
_EXPANSION_LIMIT = 10  # how deeply substitutions may nest, unless the config says
# Tests inherit the environment variables whose names start with these.
_PASSED_ON = (
    *("OCL_ICD_", "ONEAPI_", "SYCL_", "UR_", "ZE_", "ZES_", "NEO_", "IGC_", "POCL_", "CUDA_"),
    *("ROCR_", "HIP_", "HSA_", "GPU_DEVICE_ORDINAL", "CCACHE_", "XDG_CACHE_", "ROCM_PATH"),
    *("CL_CONFIG_DEVICES", "VK_ADD_LAYER_PATH"),
)


def configure(config: Any, lit_config: Any, compiler: Path | None) -> None:
    """Set up a lit config for intel/llvm's dialect: its environment, features and test format."""
    params = lit_config.params
    options = Options.read(params, config)
    _set_environment(config.environment, options, params, compiler)
    config.test_mode = options.mode
    config.cxx_flags = options.cxx_flags
    config.run_launcher = options.run_launcher
    config.external_tests = getattr(config, "external_tests", "")
    config.suffixes = set(config.suffixes) or {".c", ".cpp"}
    config.excludes = {*config.excludes, "Inputs"}
    config.recursiveExpansionLimit = config.recursiveExpansionLimit or _EXPANSION_LIMIT
    for name in ("required_features", "unsupported_features", "xfail_features"):
        setattr(config, name, list(getattr(config, name, ())))
    config.available_features |= {"linux", "system-linux", *options.features}
    if options.mode != "build-only":
        named = set(options.sycl_devices.replace(";", ":").split(":"))
        for name in named.intersection([*BACKENDS, *DEVICE_TYPES]):
            config.available_features.add(f"any-device-is-{name}")
    installation = None
    clangxx = ""
    if compiler:
        installation = Installation(compiler, options, config.environment.get("PATH", ""))
        # Other suites were written with no -Werror, and keep their verdicts.
        clangxx = installation.clangxx(werror=config.name == _UPSTREAM_SUITE)
        config.dpcpp_compiler = str(compiler)
        config.environment["PATH"] = installation.path()
        config.available_features |= installation.features()
        devices.build_targets(compiler, options.sycl_build_targets)  # to refuse a wrong name now
    config.substitutions.append(("%clangxx", clangxx))  # local configs add to it
    config.test_format = SyclTest(installation, options, clangxx)
    config.sycl_devices = config.sycl_dev_features = _DeviceFeatures(config)
    if is_on(params, "print_features"):
        lit_config.note(f"Global features: {' '.join(sorted(config.available_features))}")
        for name, own in config.sycl_dev_features.items():
            lit_config.note(f"{name}: {' '.join(sorted(own - config.available_features))}")


def _set_environment(
    environment: dict[str, str], options: Options, params: Mapping[str, str], compiler: Path | None
) -> None:
    """Add to the tests' environment the driver variables, cache settings and library path."""
    named = options.extra_system_environment.split(",")
    for name, value in os.environ.items():
        if name.startswith(_PASSED_ON) or name in named:
            environment[name] = value
    environment |= cache_variables(Toolchain(jit_cache=params.get("jit_cache")))
    if "jit_cache" in params:  # with no folder, the runtime chooses one
        environment["SYCL_CACHE_PERSISTENT"] = "1"
    environment["UR_LOG_CALLBACK"] = "disabled"  # it would add to the output that tests check
    if compiler:
        libraries = [str(toolchain.library_folder(compiler)), environment.get("LD_LIBRARY_PATH")]
        environment["LD_LIBRARY_PATH"] = ":".join(filter(None, libraries))
    for setting in filter(None, options.extra_environment.split(",")):
        name, _, value = setting.partition("=")
        environment[name.strip()] = value


class _DeviceFeatures(Mapping[str, set[str]]):
    """The features of each chosen device, by a name such as `opencl:cpu`.

    sycl-ls is run only when a config looks into this mapping, because listing needs no device.
    """

    def __init__(self, config: Any) -> None:
        self._config = config
        self._format = config.test_format

    def _found(self) -> dict[str, set[str]]:
        """Return the features of each chosen device by `backend:type`, or {} if choosing fails."""
        try:
            chosen = self._format.sycl_devices(self._config)
        except UsageError:  # a run will report the error
            return {}
        host = self._format.host_features(self._config, chosen)
        by_name = {}
        for device in reversed(chosen):  # so that the first device of each name wins
            name, _, _ = device.id.rpartition(":")
            by_name[name] = host | devices.features(device)
        return by_name

    def __getitem__(self, name: str) -> set[str]:
        return self._found()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._found())

    def __len__(self) -> int:
        return len(self._found())
