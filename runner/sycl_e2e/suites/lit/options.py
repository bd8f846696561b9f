"""The `-D` parameters of intel/llvm's dialect, and the defaults that its CMake build gives them."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from sycl_e2e.errors import UsageError

# Each value of `test-mode`, and the features that it turns on.
MODES = {
    "full": {"build-mode", "run-mode", "build-and-run-mode"},
    "build-only": {"build-mode"},
    "run-only": {"run-mode"},
}
# A parameter that turns a feature on, and that feature.
SWITCHES = {
    **{name: name for name in ("spirv-backend", "enable-perf-tests", "igc-dev", "ze_debug")},
    **{name: name for name in ("dump_ir", "matrix", "matrix-xmx8")},
    **{
        f"gpu-intel-{name}": f"gpu-intel-{name}"
        for name in ("gen9", "gen11", "gen12", "dg1", "dg2", "pvc", "pvc-vg")
    },
    "test-preview-mode": "preview-mode",
    "enable_new_offload_model": "new-offload-model",
}


@dataclass(frozen=True)
class Options:
    """The dialect's settings.

    Each string with a default comes from the `-D` parameter of its name, or else from the lit
    config's attribute of that name.
    """

    mode: str
    features: frozenset[str]
    ccache: bool
    compatibility_testing: bool
    verbose_print: bool
    sycl_devices: str = "all"
    sycl_build_targets: str = "spir"
    cxx_flags: str = ""
    run_launcher: str = ""
    extra_environment: str = ""
    extra_system_environment: str = ""
    amd_arch: str = ""
    gpu_aot_target_opts: str = '"-device *"'
    ur_l0_debug: str = ""
    ur_l0_leaks_debug: str = ""
    level_zero_include: str = ""
    level_zero_libs_dir: str = ""
    cuda_include: str = ""
    cuda_libs_dir: str = ""
    hip_include: str = ""
    hip_libs_dir: str = ""
    opencl_libs_dir: str = ""
    vulkan_include_dir: str = ""
    vulkan_lib: str = ""

    @classmethod
    def read(cls, params: Mapping[str, str], config: Any) -> Self:
        """Make the options from lit's `-D` parameters and config. Raise UsageError if invalid."""
        mode = params.get("test-mode", "full")
        if mode not in MODES:
            raise UsageError(f"test-mode is '{mode}'; choose from {', '.join(MODES)}")
        if "ccache" in params and not shutil.which("ccache"):
            raise UsageError("-D ccache needs ccache on PATH; install it, or leave the flag out")
        texts = {}
        for field in fields(cls):
            if not isinstance(field.default, str):
                continue
            value = params.get(field.name, getattr(config, field.name, ""))
            if not value:
                continue
            if not isinstance(value, str):  # a config may give a list
                value = ";".join(value)
            texts[field.name] = value
        features = {feature for name, feature in SWITCHES.items() if is_on(params, name)}
        if "ze_debug" in features:
            features.add(f"ze_debug{params['ze_debug']}")
        return cls(
            mode=mode,
            features=frozenset(features | MODES[mode]),
            ccache="ccache" in params,
            compatibility_testing=is_on(params, "compatibility_testing"),
            verbose_print=is_on(params, "verbose-print"),
            **texts,
        )


def is_on(params: Mapping[str, str], name: str) -> bool:
    """Return whether the `-D` parameter is given, with any value but false, off or 0."""
    return params.get(name, "false").lower() not in ("false", "off", "0")
