"""Latency, overhead, stress and scale."""

import contextlib
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.measure import ROOT, Options, contest, ratios, show, timed

SUITE = ROOT / "e2e"
MANY_CASES = """
import numpy as np
from sycl_e2e import test

@test("faults.cl", "sum FAULT=0", axes={{"a": range({count} // 100), "b": range(100)}})
def many(ctx, a, b):
    values, out = np.full(4, a + b, np.int32), ctx.output(4, np.int32)
    ctx.launch(ctx.input(values), out, 0, global_size=4, local_size=4)
    ctx.check(out, values.sum())
"""


def latency(options: Options) -> None:
    """How soon the command line answers."""
    case = f"{SUITE}/test_group.py::work_group/reduce/plus/float/init/dims=1"
    commands: dict[str, list[object]] = {
        "help": ["--help"],
        "list": ["list", SUITE],
        "rerun": ["run", case],
    }
    walls = contest(3 * options.repeats, **{k: ["sycl-e2e", *v] for k, v in commands.items()})
    for (name, seconds), goal in zip(walls.items(), (0.3, 0.5, 2), strict=True):
        show(name, seconds, "s", at_most=goal)


def opencl(options: Options) -> None:
    """The 63 OpenCL C work-group cases, beside a script that only compiles and launches them."""
    walls = contest(
        3 * options.repeats,
        ours=["sycl-e2e", "run", f"{SUITE}/test_opencl.py::work_group"],
        bare=[sys.executable, Path(__file__).with_name("bare_script.py"), "opencl"],
    )
    show("sycl-e2e", walls["ours"], "s")
    show("bare script", walls["bare"], "s")
    show("sycl-e2e / bare script", ratios(walls["ours"], walls["bare"]), at_most=2)


def stress(options: Options) -> None:
    """A small Stream-K subcase; each run makes two checked launches."""
    case = (
        f"{SUITE}/test_stream_k.py::gemm/linear/float/tiles=4x1",
        "--subcase=groups=7,k=30,exact",
    )
    few, many = (
        [watched("stress", *case, f"--count={n}") for _ in range(options.repeats)]
        for n in (3000, 30_000)
    )
    rerun = [timed("sycl-e2e", "run", *case).wall for _ in many]
    show("30,000 runs", [wall for wall, _, _ in many], "s")
    show("  for each 30,000 launches", [wall / 2 for wall, _, _ in many], "s", at_most=60)
    show(
        "rate / that of a shell loop",
        [30_000 / w * once for (w, _, _), once in zip(many, rerun, strict=True)],
        at_least=100,
    )
    show(
        "all memory at 30,000 runs / at 3,000",
        ratios([m[2] for m in many], [f[2] for f in few]),
        at_most=1.1,
    )


def scale(options: Options) -> None:
    """Real launches of 10,000 and 100,000 tiny cases."""
    shutil.copy(ROOT / "tests/data/faults/faults.cl", ".")
    results = []
    for count in (10_000, 100_000):
        Path("test_many.py").write_text(MANY_CASES.format(count=count))
        results.append([watched("run", "-q", ".") for _ in range(options.repeats)])
    small, large = results
    show("100,000 cases", [wall for wall, _, _ in large], "s")
    show("time, 100,000 / 10,000", ratios([r[0] for r in large], [r[0] for r in small]), at_most=10)
    show(
        "memory, 100,000 / 10,000", ratios([r[1] for r in large], [r[1] for r in small]), at_most=10
    )
    show("controller's peak memory at 100,000", [r[1] for r in large], "MB", at_most=300)


def watched(*args: str) -> tuple[float, float, float]:
    """Wall-clock, and peak megabytes of the controller and of all its processes."""
    began, peaks = time.perf_counter(), {}
    process = subprocess.Popen(
        ["sycl-e2e", *args], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    while process.poll() is None:
        family = [process.pid]
        for pid in family:
            with contextlib.suppress(OSError, IndexError):
                peaks[pid] = int(
                    re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]
                )
                for children in Path(f"/proc/{pid}/task").glob("*/children"):
                    family += map(int, children.read_text().split())
        time.sleep(0.1)
    if process.returncode:
        sys.exit(f"sycl-e2e {args} failed")
    return time.perf_counter() - began, peaks[process.pid] / 1024, sum(peaks.values()) / 1024
