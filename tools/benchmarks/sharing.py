"""What a process pays for sharing the machine and the device with others."""

import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import median
from threading import Barrier
from typing import NamedTuple

from benchmarks.measure import ROOT, Options, show
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process import machine
from sycl_e2e.queues import opening
from sycl_e2e.queues.base import Pointer
from sycl_e2e.queues.sources import translation_unit

_SOURCE = ROOT / "examples/first_test/sum.cpp"
_WAITS = 1000
_CHANNELS = "CUDA_DEVICE_MAX_CONNECTIONS"
_SECONDS_AT_A_BARRIER = 120


class _Steps(NamedTuple):
    opening_seconds: float
    building_cpu_seconds: float
    waiting_microseconds: float


def device(options: Options) -> None:
    """Opens --device, builds one kernel and waits for it: alone, and then on each core."""
    _show_steps("alone", 1, options)
    _show_steps("on each core", machine.cores(), options)
    if "cuda" in options.device:
        os.environ[_CHANNELS] = "8"
        _show_steps("on each core, with CUDA's eight channels", machine.cores(), options)


def _show_steps(title: str, processes: int, options: Options) -> None:
    rounds = [_typical_steps(processes, options.device) for _ in range(options.repeats)]
    print(f"  {title}:")
    show("  opening the device", [steps.opening_seconds for steps in rounds], "s")
    show("  CPU time of the build", [steps.building_cpu_seconds for steps in rounds], "s")
    show("  a launch and its wait", [steps.waiting_microseconds for steps in rounds], "µs")


def _typical_steps(processes: int, device_filter: str) -> _Steps:
    """Return the median of each step over new processes, which start each step together."""
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(processes, context) as pool:
        barrier = manager.Barrier(processes, timeout=_SECONDS_AT_A_BARRIER)
        jobs = [pool.submit(_time_steps, device_filter, barrier) for _ in range(processes)]
        results = [job.result() for job in jobs]
    return _Steps(*map(median, zip(*results, strict=True)))


def _time_steps(device_filter: str, barrier: Barrier) -> _Steps:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # the JIT prints many notes
    barrier.wait()
    began = time.perf_counter()
    queue = opening.open_queue(device_filter, Conditions())
    memory = [Pointer(queue.allocate(256, "device"), 0) for _ in range(2)]
    opening_seconds = time.perf_counter() - began

    barrier.wait()
    began = time.process_time()
    source = translation_unit("sycl", _SOURCE, ["group_sum<int>"])
    (kernel,) = queue.build("sycl", *source, []).values()
    queue.submit(kernel, memory, [64], [64])  # a driver may end the build at the first launch
    queue.wait()
    building_seconds = time.process_time() - began

    barrier.wait()
    began = time.perf_counter()
    for _ in range(_WAITS):
        queue.submit(kernel, memory, [64], [64])
        queue.wait()
    waiting_seconds = (time.perf_counter() - began) / _WAITS
    return _Steps(opening_seconds, building_seconds, waiting_seconds * 1e6)
