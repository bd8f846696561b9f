"""The inside of a worker: it does what it is asked, one request at a time."""

import contextlib
import ctypes
import faulthandler
import os
import pickle
import re
import resource
import sys
import traceback
from dataclasses import dataclass
from pathlib import Path

from sycl_e2e.engine.process import REPLIES, REQUESTS
from sycl_e2e.errors import BuildError, UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import SUBCASE_DESCRIPTOR, Case, Device, Outcome, Settings

_libc = ctypes.CDLL(None)


@dataclass
class Start:
    case: Case
    settings: Settings

    def __call__(self, catalog: Catalog) -> list[Device] | UsageError:
        try:
            return catalog.executors[self.case.test.name].start(self.case.device, self.settings)
        except UsageError as error:
            return error


@dataclass
class Compile:
    cases: list[Case]
    settings: Settings

    def __call__(self, catalog: Catalog) -> tuple[str, bool] | None:
        """Nothing, or the log of a failure and whether it is shared."""
        try:
            catalog.executors[self.cases[0].test.name].build(self.cases, self.settings)
        except BuildError as error:
            return str(error), error.shared
        except Exception:
            return traceback.format_exc(), False
        return None


@dataclass
class Run:
    case: Case
    settings: Settings

    def __call__(self, catalog: Catalog) -> Outcome:
        return catalog.executors[self.case.test.name].run(self.case, self.settings)


@dataclass
class Usage:
    cpu_seconds: float = 0.0
    peak_mb: float = 0.0
    resident_mb: float = 0.0


class Measure:
    """CPU time so far, and peak memory since the last measurement."""

    largest_child = 0

    def __call__(self, catalog: Catalog) -> Usage:
        own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        with open("/proc/self/status") as status:
            peak, resident = map(int, re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status.read()))
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
        if children.ru_maxrss > Measure.largest_child:  # this one cannot be restarted
            Measure.largest_child = children.ru_maxrss
            peak = max(peak, children.ru_maxrss)
        cpu = own.ru_utime + own.ru_stime + children.ru_utime + children.ru_stime
        return Usage(cpu, peak / 1024, resident / 1024)


def serve(catalog: Catalog) -> None:
    if "dpctl" in sys.modules:
        _restart(catalog)
    faulthandler.disable()  # pytest's writes to a descriptor that is closed here
    _answer(catalog)


def _answer(catalog: Catalog) -> None:
    with open(REQUESTS, "rb") as requests, open(REPLIES, "wb") as replies:
        while requests.peek(1):
            reply = pickle.load(requests)(catalog)
            sys.stdout.flush()
            _libc.fflush(None)  # a kernel's printf belongs to its own case
            pickle.dump(reply, replies)
            replies.flush()


def _restart(catalog: Catalog) -> None:
    """A SYCL runtime does not survive fork, so start afresh and list the same paths again."""
    recipe = os.memfd_create("catalog", 0)
    os.write(recipe, pickle.dumps((sys.path, catalog.project, catalog.params, catalog.paths)))
    os.lseek(recipe, 0, os.SEEK_SET)
    for descriptor in (REQUESTS, REPLIES, SUBCASE_DESCRIPTOR):
        os.set_inheritable(descriptor, True)
    main = f"from {__name__} import _resume; _resume({recipe})"
    os.execv(sys.executable, [sys.executable, "-P", "-c", main])


def _resume(recipe: int) -> None:
    for descriptor in (REQUESTS, REPLIES, SUBCASE_DESCRIPTOR):
        os.set_inheritable(descriptor, False)
    with open(recipe, "rb") as file:
        sys.path[:], project, params, paths = pickle.load(file)
    catalog = Catalog(project, params)
    for path in paths:
        catalog.add(path)
    _answer(catalog)
