"""The names that a device's features can have, against which misspellings are found."""

BACKENDS = ("opencl", "level_zero", "cuda", "hip", "native_cpu")
DEVICE_TYPES = ("cpu", "gpu", "accelerator")
ASPECTS = (
    *DEVICE_TYPES,
    *("fp16", "fp64", "atomic64", "image", "queue_profiling", "custom", "emulated"),
    *("online_compiler", "online_linker", "host_debuggable", "is_component", "is_composite"),
    *(f"usm_{kind}_allocations" for kind in ("device", "host", "shared", "system")),
    *(f"usm_atomic_{kind}_allocations" for kind in ("host", "shared")),
)
