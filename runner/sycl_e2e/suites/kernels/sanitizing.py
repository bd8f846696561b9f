"""Finds the sanitizer for kernel tests on a device, and reads its reports after each case."""

import contextlib
import functools
import time
from collections.abc import Iterator
from pathlib import Path

from sycl_e2e.errors import DeviceLostError, RestartError, UsageError
from sycl_e2e.model.cases import Device
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.model.spec import Toolchain
from sycl_e2e.process import own
from sycl_e2e.process.watching import Deadline
from sycl_e2e.queues.base import PROBE, LocalMemory, Pointer, Queue
from sycl_e2e.sanitizers import findings, log
from sycl_e2e.sanitizers.tools import COMPUTE_SANITIZER, OCLGRIND
from sycl_e2e.suites.kernels.definition import Definition

_CANARY = "sycl_e2e_canary"
_CANARY_SOURCE: Path = PROBE.with_name("canary.cpp")
_CANARY_BYTES = 64
_CANARY_ITEMS = {"address": 1, "race": 64}
_SECONDS_FOR_THE_CANARY = 30
_END_OF_A_REPORT = "========="
_LANGUAGES = {"sycl": "SYCL C++", "host": "SYCL C++", "opencl": "OpenCL C", "python": "Python"}


def refuse_without_tool(test: str, definition: Definition, device: Device, ours: Toolchain) -> None:
    """Raise UsageError if no sanitizer can watch the test's kernels on the device."""
    language = _LANGUAGES[definition.language]
    if "oclgrind" in device.features:
        is_watched = language == "OpenCL C"
    elif "cuda" in device.features:
        is_watched = True  # the cases in OpenCL C are UNSUPPORTED there
    else:
        is_dpcpp_target = bool({"opencl", "level_zero"} & set(device.features))
        is_watched = is_dpcpp_target and bool(ours.compiler) and language != "OpenCL C"
    if not is_watched:
        raise UsageError(
            f"--sanitize has no tool for {test}, which is in {language}, on {device.id}. SYCL C++ "
            "needs --compiler or --device cuda:gpu. OpenCL C needs neither, as it runs on "
            "Oclgrind. Leave out the tests of the other language with --filter-out"
        )


def restart_under_tool(device: Device, sanitize: str) -> None:
    """Raise RestartError if the device's tool must start this worker, and has not done so."""
    if "cuda" in device.features and not log.inherited_log():
        COMPUTE_SANITIZER.launcher(sanitize, "")  # which fails if the tool is not installed
        raise RestartError(launcher=functools.partial(_launcher_of_a_worker, sanitize))


def _launcher_of_a_worker(sanitize: str) -> list[str]:
    return COMPUTE_SANITIZER.launcher(sanitize, log.hand_over())


class Reader:
    """Adds the reports of a tool's log to outcomes. DPC++'s tools print theirs, and need none."""

    def __init__(self, queue: Queue, sanitize: str) -> None:
        self._queue = queue
        self._canary = _Canary(queue, sanitize) if "cuda" in queue.device.features else None
        self._has_false_races = sanitize == "race" and not self._canary

    @contextlib.contextmanager
    def watching(self, definition: Definition) -> Iterator[None]:
        """Keep false reports out of what a case prints in the `with` block.

        That must happen here, since so many of them would get the output cut, true reports and all.
        A host function may allocate memory that we do not know, so it keeps every report.
        """
        self._queue.allocated.clear()
        if not self._has_false_races or definition.language != "sycl":
            yield
            return
        with own.filtered_output(
            lambda text: findings.without_false_races(text, self._queue.allocated)
        ):
            yield

    def judge(self, outcome: Outcome) -> None:
        """Fail the outcome of the case that has just run, if the tool has found anything."""
        if self._canary:
            tool, reports = COMPUTE_SANITIZER, self._canary.reports_before_it()
        else:
            tool, reports = OCLGRIND, OCLGRIND.reports(log.own_log().take())
        if reports:
            findings.fail_with_reports(outcome, tool.name, reports)
            outcome.spoils_worker = True  # a tool may stop reporting after many findings


class _Canary:
    """A faulty kernel that runs after each case.

    compute-sanitizer reports from another process, and some time later. Once it has reported the
    canary, it has also reported all of the case, and has shown that it still works.
    """

    def __init__(self, queue: Queue, sanitize: str) -> None:
        name = f"{_CANARY}_{sanitize}"
        self._queue = queue
        self._kernel = queue.build("sycl", f'#include "{_CANARY_SOURCE}"\n', [name], [])[name]
        self._memory = queue.allocate(_CANARY_BYTES, "device")
        self._items = [_CANARY_ITEMS[sanitize]]

    def reports_before_it(self) -> list[str]:
        """Run the canary, and return the other reports that the tool has made since the last."""
        tools_log = log.inherited_log()
        assert tools_log
        deadline = Deadline(_SECONDS_FOR_THE_CANARY if self._launch() else 1)
        text = ""
        while not deadline.passed and not _ends_with_canary(text):
            time.sleep(0.002)
            text += tools_log.take()
        reports = [one for one in COMPUTE_SANITIZER.reports(text) if _CANARY not in one]
        if not reports and not _ends_with_canary(text):
            return ["the tool has missed a fault that was planted after this case"]
        return reports

    def _launch(self) -> bool:
        """Run the canary, and return False if the case has left the device unusable."""
        arguments = Pointer(self._memory, 0), LocalMemory(4)
        try:
            self._queue.submit(self._kernel, arguments, self._items, self._items)
            self._queue.wait()
        except (AssertionError, DeviceLostError):
            return False
        return True


def _ends_with_canary(text: str) -> bool:
    """Return whether a log has the canary's report, up to that report's last line."""
    return _CANARY in text and text.rstrip().endswith(_END_OF_A_REPORT)
