"""Runs on a real Dask scheduler and workers, each on a loopback address of its own."""

import contextlib
import json
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.measure import Options, ratios, show, timed, timing_series
from benchmarks.scripts import RUN, SHELL, forget, lit_suite
from sycl_e2e.results.record import Record
from sycl_e2e.store import records

_HOSTS, _SLOTS = 8, 4
_BOUND = 40.0  # seconds, to which the timings are scaled
_CLUSTER = "--cluster=scheduler.json"
# The format sleeps by itself, or 32 workers' shells would compete for a small machine's cores.
_SLEEPING = """
import os, time, lit.formats, lit.Test
class Sleeping(lit.formats.FileBasedTest):
    def execute(self, test, lit_config):
        with open(test.getSourcePath()) as file:
            time.sleep(float(file.read()) * float(os.environ["SLOWNESS"]))
        return lit.Test.Result(lit.Test.PASS)
config.suffixes, config.test_format = {".test"}, Sleeping()
"""


@contextlib.contextmanager
def _dask(slownesses: Sequence[float], slots: int) -> Iterator[None]:
    common = "--scheduler-file=scheduler.json", "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    Path("scheduler.json").unlink(missing_ok=True)
    with contextlib.ExitStack() as stack:

        def start(ready: str, *words: str, **variables: str) -> None:
            with open("dask.log", "w") as log:
                environment = os.environ | variables
                process = subprocess.Popen(["dask", *words, *common], env=environment, stderr=log)
            stack.callback(process.wait)
            stack.callback(process.kill)
            while ready not in Path("dask.log").read_text() and process.poll() is None:
                time.sleep(0.1)

        start("Scheduler at", "scheduler", "--host=127.0.0.1", "--port=0")
        for number, slowness in enumerate(slownesses, 2):
            flags = f"--host=127.0.0.{number}", f"--nthreads={slots}", "--no-nanny"
            start("Registered to", "worker", *flags, SLOWNESS=str(slowness))
        yield


def _span(record: Record) -> float:
    """From the first shard's start to the last one's end. Start-up does not scale with sleeps."""
    shards = record.shards
    return max(s.start + s.wall_seconds for s in shards) - min(s.start for s in shards)


def stale(options: Options) -> None:
    """--timings as scaled sleeps on 8 Dask workers of 4 slots, one of them half as fast."""
    for name, (oldest, *later) in timing_series(options).items():
        if later:
            Path(name).mkdir()
            with contextlib.chdir(name):
                old, new = (json.loads(path.read_text()) for path in (oldest, later[-1]))
                _replay(name, old, new, options.repeats)


def _replay(name: str, old: dict[str, float], new: dict[str, float], repeats: int) -> None:
    scale = _BOUND / max(*new.values(), sum(new.values()) / (_SLOTS * (_HOSTS - 0.5)))
    files = {test: f"{number}.test" for number, test in enumerate(new)}
    lit_suite(_SLEEPING, {files[test]: str(seconds * scale) for test, seconds in new.items()})
    stale = "".join(f"{old[test] * scale} {files[test]}\n" for test in new if test in old)
    Path("s/.lit_test_times.txt").write_text(stale)
    timed("sycl-e2e", "rebalance", "s/.lit_test_times.txt", "--suite=s")
    shared, startup, fixed = [], [], []
    for repeat in range(repeats):
        slow = (_HOSTS - 1) * (repeat + 1) // repeats  # which one is slow matters
        slownesses = [1 + (host == slow) for host in range(_HOSTS)]
        forget()
        with _dask(slownesses, _SLOTS):
            wall = timed(*RUN, _CLUSTER, "--record=all.json").wall
        shared.append(_span(records.load(Path("all.json"))))
        startup.append(wall - shared[-1])
        forget()
        fixed.append(max(map(_span, _partitions(slownesses))))
    show(f"{name}: the cluster / lower bound", [s / _BOUND for s in shared], at_most=1.1)
    show("  fixed partitions / lower bound", [s / _BOUND for s in fixed])
    show("  the cluster / fixed partitions", ratios(shared, fixed), at_most=1)
    show("  the cluster's start and end, besides", startup, "s")


def _partitions(slownesses: Sequence[float]) -> list[Record]:
    runs = [
        subprocess.Popen(
            [*RUN, f"-j{_SLOTS}", f"--partition={number}/{_HOSTS}", f"--record={number}.json"],
            env=os.environ | {"SLOWNESS": str(slowness)},
            stdout=subprocess.DEVNULL,
        )
        for number, slowness in enumerate(slownesses, 1)
    ]
    paths = [Path(f"{number}.json") for number, run in enumerate(runs, 1) if not run.wait()]
    timed("sycl-e2e", "merge", *paths)
    return list(map(records.load, paths))


def overhead(options: Options) -> None:
    """500 tests of `RUN: true`, each a shard of its own, on one Dask worker and without it."""
    lit_suite(SHELL, {f"{number}.test": "RUN: true\n" for number in range(500)})
    Path("s/shard_config.yaml").write_text("tests: [{match: '*', alone: true}]")
    extra = []
    with _dask([1], 1):
        for _ in range(options.repeats):
            timed(*RUN, _CLUSTER, "--record=far.json")
            timed(*RUN, "-j1", "--record=near.json")
            far, near = map(records.load, map(Path, ("far.json", "near.json")))
            extra.append((_span(far) - _span(near)) / len(far.shards) * 1000)
    show("the cluster's cost for each shard", extra, "ms", at_most=10)
