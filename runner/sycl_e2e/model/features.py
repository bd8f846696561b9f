"""The names that a device's features can have, and the variables that choose a device."""

BACKENDS = ("opencl", "level_zero", "cuda", "hip", "native_cpu")
DEVICE_TYPES = ("cpu", "gpu", "accelerator")
ASPECTS = (
    *DEVICE_TYPES,
    *("fp16", "fp64", "atomic64", "image", "queue_profiling", "custom", "emulated"),
    *("online_compiler", "online_linker", "host_debuggable", "is_component", "is_composite"),
    *(f"usm_{kind}_allocations" for kind in ("device", "host", "shared", "system")),
    *(f"usm_atomic_{kind}_allocations" for kind in ("host", "shared")),
)

SELECTOR = "ONEAPI_DEVICE_SELECTOR"
# The environment variables that decide which devices a process sees, or how they are numbered.
CHOOSING_VARIABLES = (
    *(SELECTOR, "SYCL_DEVICE_FILTER", "SYCL_DEVICE_ALLOWLIST"),
    *("OCL_ICD_FILENAMES", "OCL_ICD_VENDORS", "CL_CONFIG_DEVICES", "POCL_DEVICES"),
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"),
    *("ZE_AFFINITY_MASK", "ZE_FLAT_DEVICE_HIERARCHY", "RUSTICL_ENABLE"),
)
