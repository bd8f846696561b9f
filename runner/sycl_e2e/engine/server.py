"""The inside of a worker: it does what it is asked, one request at a time."""

import contextlib
import ctypes
import faulthandler
import os
import pickle
import re
import resource
import sys
import time
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from sycl_e2e.engine.process import REPLIES, REQUESTS, Usage, scratch_file
from sycl_e2e.errors import BuildError, RestartError, UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import Target, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Teardown
from sycl_e2e.model.settings import Settings
from sycl_e2e.model.suite import SUBCASE_DESCRIPTOR, SessionSuite
from sycl_e2e.store import sources
from sycl_e2e.text import shell_command

_libc = ctypes.CDLL(None)


class Server:
    """Passes requests to the suites. It times them itself, as a paused runner could not.

    Requests name cases by id, since the runner may be on another machine.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._tests, self._cases = catalog, catalog.tests, catalog.cases
        self._targets: dict[tuple[str, str], Target] = {}  # by runtime and id
        self._outcomes: Iterator[Outcome] = iter(())
        self._largest_child = 0

    def start(
        self, test: CaseId, settings: Settings
    ) -> tuple[list[Target], float] | UsageError | RestartError:
        (suite, cases), began = self._tests[test], time.perf_counter()
        try:
            targets = suite.start(cases[0].test, settings)
        except (UsageError, RestartError) as error:
            return error
        self._targets |= {(cases[0].test.runtime, target.id): target for target in targets}
        return targets, time.perf_counter() - began

    def open_session(self, name: CaseId, device: str) -> float | UsageError:
        (suite, test, target), began = self._session(name, device), time.perf_counter()
        try:
            suite.open_session(test, target)
        except UsageError as error:
            return error
        return time.perf_counter() - began

    def tear_down(self, name: CaseId, device: str, settings: Settings, wholly: bool) -> Teardown:
        suite, test, target = self._session(name, device)
        return suite.tear_down(test, target, settings, wholly)

    def _session(self, name: CaseId, device: str) -> tuple[SessionSuite, Test, Target]:
        suite, cases = self._tests[name]
        test = cases[0].test
        return cast(SessionSuite, suite), test, self._targets[test.runtime, device]

    def restart(self, first_line: str) -> None:
        """The new process gives the reply."""
        _restart(self._catalog, first_line)

    def obstacles(self, ids: list[CaseId], target: Target) -> dict[CaseId, str]:
        cases = map(self._cases.__getitem__, ids)
        found = ((c.id, self._tests[c.test.name][0].obstacle(c, target)) for c in cases)
        return {case_id: why for case_id, why in found if why}

    def fingerprint(self, ids: list[CaseId]) -> str:
        tests = {self._cases[name].test.name: self._cases[name].test for name in ids}
        return sources.digest(
            self._tests[name][0].fingerprint(tests[name]) for name in sorted(tests)
        )

    def build(
        self, test: CaseId, ids: list[CaseId], device: str, settings: Settings
    ) -> tuple[str | None, float]:
        """The log of a failure, if any, and the seconds."""
        (suite, (first, *_)), began, log = self._tests[test], time.perf_counter(), None
        target = self._targets[first.test.runtime, device]
        try:
            suite.build(first.test, [self._cases[name] for name in ids], target, settings)
        except Exception as error:
            log = str(error) if isinstance(error, BuildError) else traceback.format_exc()
        return log, time.perf_counter() - began

    def run(self, ids: list[CaseId], device: str, settings: Settings) -> Outcome:
        """Begins a batch, and gives its first outcome."""
        cases = [self._cases[name] for name in ids]
        suite, target = (
            self._tests[cases[0].test.name][0],
            self._targets[cases[0].test.runtime, device],
        )
        self._outcomes = suite.run(cases, target, settings)
        return self.next_outcome()

    def next_outcome(self) -> Outcome:
        began = time.perf_counter()
        outcome = next(self._outcomes)
        outcome.seconds = outcome.seconds or time.perf_counter() - began
        return outcome

    def reproducer(
        self, case_id: CaseId, target: Target, settings: Settings, subcase: str | None
    ) -> str:
        case = self._cases[case_id]
        words = self._tests[case.test.name][0].reproducer(case, target, settings, subcase)
        words += [f"--timeout={settings.timeout:g}"] if settings.timeout else []
        return shell_command(["sycl-e2e", "run", "-v", *words])

    def usage(self) -> Usage:
        """CPU time so far, and peak memory since the last measurement."""
        own, children = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        with open("/proc/self/status") as status:
            peak, resident = map(int, re.findall(r"Vm(?:HWM|RSS):\s*(\d+)", status.read()))
        with contextlib.suppress(OSError):
            Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
        if children.ru_maxrss > self._largest_child:  # this one cannot be restarted
            self._largest_child = children.ru_maxrss
            peak = max(peak, children.ru_maxrss)
        cpu = own.ru_utime + own.ru_stime + children.ru_utime + children.ru_stime
        return Usage(cpu, peak / 1024, resident / 1024)


def serve(catalog: Catalog) -> None:
    if "dpctl" in sys.modules:
        _restart(catalog)
    faulthandler.disable()  # pytest's writes to a descriptor that is closed here
    _answer(Server(catalog))


def _answer(server: Server) -> None:
    folder, process = os.getcwd(), os.getpid()
    with open(REQUESTS, "rb") as requests, open(REPLIES, "wb") as replies:
        while requests.peek(1):
            method, arguments = pickle.load(requests)
            reply = method(server, *arguments)
            if os.getpid() != process:  # a test has forked, and its copy has come back here
                os._exit(0)
            os.chdir(folder)  # a case must not move the next one
            sys.stdout.flush()
            _libc.fflush(None)  # a kernel's printf belongs to its own case
            pickle.dump(reply, replies)
            replies.flush()


def _restart(catalog: Catalog, first_line: str = "") -> None:
    """A SYCL runtime does not survive fork, so start afresh and list the same paths again."""
    recipe = scratch_file()
    os.write(recipe, pickle.dumps((sys.path, catalog.project, catalog.options, catalog.added)))
    os.lseek(recipe, 0, os.SEEK_SET)
    for descriptor in (REQUESTS, REPLIES, SUBCASE_DESCRIPTOR, recipe):
        os.set_inheritable(descriptor, True)
    main = f"{first_line}\nfrom {__name__} import _resume; _resume({recipe}, {bool(first_line)})"
    os.execv(sys.executable, [sys.executable, "-P", "-c", main])


def _resume(recipe: int, owes_reply: bool) -> None:
    for descriptor in (REQUESTS, REPLIES, SUBCASE_DESCRIPTOR):
        os.set_inheritable(descriptor, False)
    with open(recipe, "rb") as file:
        sys.path[:], project, options, added = pickle.load(file)
    catalog = Catalog(project, options.params, options.arguments, options.kept)
    for path, only in added:
        catalog.add(path, only)
    if owes_reply:
        os.write(REPLIES, pickle.dumps(None))
    _answer(Server(catalog))
