"""Only compiles kernels and launches each once: `opencl` for the 63 cases, or `sycl`."""

import itertools
import sys
from pathlib import Path

from sycl_e2e.model.spec import Conditions
from sycl_e2e.queues import opening
from sycl_e2e.queues.base import Pointer
from sycl_e2e.queues.sources import translation_unit

KERNELS = Path(__file__).resolve().parents[2] / "e2e/kernels"
queue = opening.open_queue("", Conditions())
if sys.argv[1] == "opencl":
    axes = itertools.product(
        ("int", "uint", "long", "ulong", "half", "float", "double"),
        ("reduce", "scan_inclusive", "scan_exclusive"),
        ("add", "min", "max"),
    )
    wanted = [f"collective T={t} CALL=work_group_{name}_{op} DIMS=1" for t, name, op in axes]
    kind, file, options = "opencl", "group.cl", ["-cl-std=CL3.0"]
else:
    axes = itertools.product(
        ("int", "unsigned", "long", "short", "sycl::half", "float", "double"),
        ("reduce", "inclusive_scan", "exclusive_scan"),
        ("plus", "minimum", "maximum", "multiplies"),
    )
    wanted = [f"work_group<{name}, sycl::{op}<{t}>, 0, 1, {t}>" for t, name, op in axes]
    kind, file, options = "sycl", "group.cpp", []
memory = [Pointer(queue.allocate(2048, "device"), 0) for _ in range(3)]
for kernel in queue.build(kind, *translation_unit(kind, KERNELS / file, wanted), options).values():
    queue.submit(kernel, memory, [256], [64])
queue.wait()
