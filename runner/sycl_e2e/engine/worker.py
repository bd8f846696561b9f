"""One slot of parallelism: a warm child process, replaced whenever it is lost."""

import time
from typing import Any

from sycl_e2e.engine import server
from sycl_e2e.engine.process import Child, ChildLostError, Stop
from sycl_e2e.errors import BuildError, UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import DPCTL, Case, Device, Kind, Outcome, Settings, Verdict

_KERNEL_TIMEOUT, _SCRIPT_TIMEOUT = 120.0, 1200.0
_START_TIMEOUT, _BUILD_TIMEOUT = 120.0, 600.0
_GRACE_FOR_LITS_TIMER = 1.0


class Worker:
    def __init__(self, catalog: Catalog, settings: Settings, stop: Stop | None = None) -> None:
        self.catalog, self.settings, self.stop = catalog, settings, stop
        self.built: list[Case] | None = None
        self.cases_run = 0  # in the present process
        self.startup_seconds = 0.0
        self._child: Child | None = None
        self._devices: dict[tuple[str, str], list[Device]] = {}
        self._measured = 0.0  # the CPU time of the present process that is accounted for
        self._usage = server.Usage()

    def start(self, case: Case) -> list[Device]:
        """Bring up what the case runs on, and say which devices that is."""
        key = case.test.runtime, case.device
        began = time.perf_counter()
        for last_try in (False, True):
            if key in self._devices:
                break
            try:
                reply, _ = self._call(server.Start(case, self.settings), _START_TIMEOUT)
            except ChildLostError as error:
                if last_try:
                    raise UsageError(f"a worker could not start: {error}") from None
                continue
            if isinstance(reply, UsageError):
                raise reply
            self._devices[key] = reply
            self.startup_seconds += time.perf_counter() - began
        return self._devices[key]

    def build(self, cases: list[Case]) -> None:
        """A build that fails leaves the one before it usable."""
        limit = self._timeout(cases[0], self.settings)
        if limit:  # --timeout is for one case, and a short one must not fail a sound compilation
            limit = (
                limit * len(cases)
                if cases[0].test.kind is Kind.SPLIT
                else max(limit, _BUILD_TIMEOUT)
            )
        failure, output = self._call(server.Compile(cases, self.settings), limit)
        if failure:
            raise BuildError(output + failure[0], shared=failure[1])
        self.built = cases

    def run(self, case: Case, settings: Settings) -> tuple[Outcome, bool]:
        """The outcome, and whether the process was lost to it."""
        self.cases_run += 1
        limit = self._timeout(case, settings)
        if settings.timeout and case.test.runtime != DPCTL:
            limit += _GRACE_FOR_LITS_TIMER
        try:
            outcome, output = self._call(server.Run(case, settings), limit)
        except ChildLostError as error:
            verdict = Verdict.TIMEOUT if error.timed_out else Verdict.FAIL
            subcase = error.subcase if case.test.runtime == DPCTL else None
            return Outcome(verdict, str(error), subcase or None), True
        outcome.output = output + outcome.output
        if outcome.verdict is Verdict.TIMEOUT:
            self.close()  # lit's timer misses processes that have left their parent
        return outcome, False

    def measure(self) -> server.Usage:
        """What has been used since the last measurement."""
        try:
            if self._child:
                now, _ = self._call(server.Measure(), _START_TIMEOUT)
                self._account(now.cpu_seconds, now.peak_mb)
                self._usage.resident_mb = now.resident_mb
        except ChildLostError:
            pass
        usage, self._usage = self._usage, server.Usage()
        return usage

    def close(self) -> None:
        if child := self._child:
            child.close()
            if child.usage:
                self._account(
                    child.usage.ru_utime + child.usage.ru_stime, child.usage.ru_maxrss / 1024
                )
        self._child, self._devices, self.built = None, {}, None
        self._measured = self.cases_run = 0

    def _account(self, cpu_seconds: float, peak_mb: float) -> None:
        self._usage.cpu_seconds += max(cpu_seconds - self._measured, 0)
        self._usage.peak_mb = max(self._usage.peak_mb, peak_mb)
        self._measured = cpu_seconds

    def _timeout(self, case: Case, settings: Settings) -> float:
        default = _KERNEL_TIMEOUT if case.test.runtime == DPCTL else _SCRIPT_TIMEOUT
        limits = (settings.timeout, self.catalog.project.config.timeout, default)
        return next(limit for limit in limits if limit is not None)

    def _call(self, request: object, timeout: float) -> tuple[Any, str]:
        child = self._child = self._child or Child(lambda: server.serve(self.catalog), self.stop)
        try:
            return child.call(request, timeout), child.take_output()
        except ChildLostError as error:
            self.close()
            reason = str(error) if error.timed_out else f"the worker crashed: {error}"
            raise ChildLostError(
                child.take_output() + reason, timed_out=error.timed_out, subcase=child.last_subcase
            ) from None
        except BaseException:
            self.close()  # its reply would be taken for that of the next request
            raise
