"""`shrink` on the drivers' wrong results."""

import os
import re
import shutil
from pathlib import Path

from benchmarks.measure import ROOT, Options, show, timed_output

_ICPX = f"--compiler={ROOT}/.toolchains/dpcpp/bin/icpx"
_POCL = "--device=opencl:cpu:1"
_BUGS = "examples/driver_bugs/test_bugs.py"
_GENERATED = "e2e/generated/test_generated.py"
# Each from a case of the built-in suite, or else from its reproducer.
_FAILURES = {
    "intel_partial_multiplies": [
        "e2e/test_group.py::sub_group/reduce/multiplies/uint32/plain/near=4"
    ],
    "intel_wide_broadcast": [f"{_GENERATED}::opencl/whole", "--seed=2", "--subcase=program=6"],
    "intel_divergent_loop": [f"{_GENERATED}::opencl/whole", "--seed=2", "--subcase=program=14"],
    "intel_width_ignored": [f"{_BUGS}::intel_width_ignored"],
    "icpx_second_property": [f"{_BUGS}::icpx_second_property", _ICPX],
    "pocl_partial_sub_group": ["e2e/test_opencl.py::sub_group/reduce/minimum/int32/width=4", _POCL],
    "pocl_divergent_break": [
        f"{_GENERATED}::opencl/whole",
        "--seed=1001",
        "--subcase=program=0",
        _POCL,
    ],
    "pocl_sub_group_branch": [f"{_BUGS}::opencl/pocl_sub_group_branch", _POCL],
    "pocl_static_local_memory": [f"{_BUGS}::pocl_static_local_memory", _POCL],
}


def driver_bugs(options: Options) -> None:
    """Each wrong result of driver-bugs.md; needs the toolchains that .ci/run installs."""
    os.environ["OCL_ICD_FILENAMES"] = f"{ROOT}/.toolchains/pocl/lib/libpocl.so"
    os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"
    for name, (case, *flags) in _FAILURES.items():
        shutil.rmtree(".sycl-e2e", ignore_errors=True)
        stress = "sycl-e2e", "stress", f"{ROOT}/{case}", "-j1", "--count=200", "--until-fail"
        timed_output(*stress, *flags, codes=[1])
        cost, said = timed_output("sycl-e2e", "shrink", "-o", "bug.cpp")
        elements = re.findall(r"([\d,]+) element", said)
        before, after = (int(count.replace(",", "")) for count in elements[:2])
        show(f"{name}: lines", [len(Path("bug.cpp").read_text().splitlines())], at_most=60)
        show(f"  elements in all buffers, from {before:,}", [after], at_most=64)
        show("  wall-clock", [cost.wall], "s", at_most=120)
        show("  CPU time", [cost.cpu], "s")
    show("load average of the last 5 minutes", [os.getloadavg()[1]])
