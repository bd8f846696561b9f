"""The `-D` parameters of intel/llvm's dialect, and the defaults that its CMake build gives them."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from sycl_e2e.errors import UsageError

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
    """Each text is the parameter of its name, or else the config's attribute."""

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
        mode = params.get("test-mode", "full")
        if mode not in MODES:
            raise UsageError(f"test-mode is '{mode}'; choose from {', '.join(MODES)}")
        if "ccache" in params and not shutil.which("ccache"):
            raise UsageError("-D ccache needs ccache on PATH; install it, or leave the flag out")
        texts = {}
        for name in (field.name for field in fields(cls) if isinstance(field.default, str)):
            if value := params.get(name, getattr(config, name, "")):
                texts[name] = value if isinstance(value, str) else ";".join(value)
        features = {feature for name, feature in SWITCHES.items() if is_on(params, name)}
        features |= {f"ze_debug{params.get('ze_debug')}"} if "ze_debug" in features else set()
        return cls(
            mode,
            frozenset(features | MODES[mode]),
            "ccache" in params,
            is_on(params, "compatibility_testing"),
            is_on(params, "verbose-print"),
            **texts,
        )


def is_on(params: Mapping[str, str], name: str) -> bool:
    return params.get(name, "false").lower() not in ("false", "off", "0")
