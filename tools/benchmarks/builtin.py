"""The whole built-in suite, through each front end and beside plain pytest."""

import os
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

from benchmarks.measure import ROOT, Options, ratios, show, timed
from sycl_e2e.process import machine
from sycl_e2e.reports.analysis import analyse
from sycl_e2e.store import records

RUN = ("sycl-e2e", "run", "-q")


def plain_pytest(group: str, workers: int) -> tuple[object, ...]:
    """Return the baseline's command, with one build for each `test` or for each `source`."""
    flags = "-pno:sycl_e2e", "--rootdir=.", "--dist=loadgroup", f"-n{workers}"
    file = Path(__file__).with_name("plain_pytest.py")
    return "env", f"BENCH_GROUP={group}", "pytest", *flags, file


def whole_suite(options: Options) -> None:
    """The default tier on two workers, after one rebalance."""
    shutil.copytree(ROOT / "e2e", "e2e")
    shutil.copy(ROOT / "shard_config.yaml", ".")
    timed(*RUN, "-j2")
    timed("sycl-e2e", "rebalance", "--workers=2")
    timed(*RUN, "-j2", "--jit-cache")
    one_core = ("taskset", "-c", min(os.sched_getaffinity(0)))
    commands = {
        "sycl-e2e -j2, cold": (*RUN, "-j2", "--record=cold.json"),
        "sycl-e2e -j2, JIT cache warm": (*RUN, "-j2", "--jit-cache"),
        "lit -j2": ("lit", "-j2", "e2e"),
        "pytest -n2": ("pytest", "-n2", "e2e"),
        "plain pytest -n2, by test": plain_pytest("test", 2),
        "plain pytest -n2, by source": plain_pytest("source", 2),
        "sycl-e2e -j1 on one core": (*one_core, *RUN, "-j1"),
    }
    walls, of_cold = defaultdict(list), defaultdict(list)
    for repeat in range(options.repeats):
        for name, command in commands.items():
            shutil.rmtree(records.HISTORY, ignore_errors=True)  # plan from the committed files
            walls[name].append(timed(*command).wall)
        record = records.load(Path("cold.json"))
        analysis, shards = analyse(record, [], lambda _: None), record.shards
        of_cold["bound"].append(analysis.wall / analysis.lower_bound)
        of_cold["prediction"].append(abs(analysis.wall / record.predicted_seconds - 1))
        of_cold["compiling"].append(sum(s.compile_seconds for s in shards) / analysis.work)
        of_cold["memory"].append(max(shard.peak_memory_mb for shard in shards))
        of_cold["machine"].append(_two_cores_over_one())
        if options.keep:
            shutil.copy("cold.json", options.keep / f"cold-{repeat}.json")
    for name, seconds in walls.items():
        show(name, seconds, "s")
    cold, warm, lit, pytest, by_test, by_source, serial = walls.values()
    plain = list(map(min, by_test, by_source))
    show("wall-clock / lower bound", of_cold["bound"], at_most=1.1)
    show("error of the prediction", of_cold["prediction"], at_most=0.1)
    show("share of worker time in the compiler", of_cold["compiling"], at_least=0.75)
    show("peak memory of a worker", of_cold["memory"], "MB", at_most=1000)
    show("one core / two workers", ratios(serial, cold), at_least=1.8)
    show("  the same for two bare compilations: the machine's limit", of_cold["machine"])
    show("cold / warm", ratios(cold, warm), at_least=3)
    show("lit / sycl-e2e", ratios(lit, cold), at_most=1.15)
    show("pytest / sycl-e2e", ratios(pytest, cold), at_most=1.15)
    show("the better plain pytest / sycl-e2e", ratios(plain, cold), at_least=1)


def cores(options: Options) -> None:
    """The default tier on --device with no history, on more and more workers."""
    shutil.copytree(ROOT / "e2e", "e2e")
    for file in ROOT.glob("shard_co*"):
        shutil.copy(file, ".")
    os.environ["BENCH_DEVICE"] = options.device
    device = [f"--device={options.device}"] if options.device else []
    most = machine.cores()

    def ours(workers: int, repeat: int = 0) -> float:
        shutil.rmtree(records.HISTORY, ignore_errors=True)
        wall = timed(*RUN, *device, f"-j{workers}", "--record=run.json").wall
        if options.keep:
            shutil.copy("run.json", options.keep / f"j{workers}-{repeat}.json")
        return wall

    on_all, by_test, by_source = [], [], []
    for repeat in range(options.repeats):
        on_all.append(ours(most, repeat))
        by_test.append(timed(*plain_pytest("test", most)).wall)
        by_source.append(timed(*plain_pytest("source", most)).wall)
    show(f"{most} workers", on_all, "s")
    show(f"plain pytest -n{most}, by test", by_test, "s")
    show(f"plain pytest -n{most}, by source", by_source, "s")
    plain = list(map(min, by_test, by_source))
    goal = 2.5 if most > 2 else 1
    show(f"the better plain pytest / {most} workers", ratios(plain, on_all), at_least=goal)
    on_one = ours(1)  # only once, as few workers take long
    show("one worker", [on_one], "s")
    show(f"one worker / {most}", [on_one / wall for wall in on_all], at_least=most / 2)
    for workers in (4, 8):
        if workers < most:
            show(f"{workers} workers", [ours(workers)], "s")


def _two_cores_over_one() -> float:
    """Hardware threads that share a core give much less than 2."""
    command = [sys.executable, str(Path(__file__).with_name("bare_script.py")), "sycl"]
    alone, began = timed(*command).wall, time.perf_counter()
    for process in [subprocess.Popen(command) for _ in range(2)]:
        process.wait()
    return 2 * alone / (time.perf_counter() - began)
