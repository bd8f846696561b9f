"""Runs a shard on a worker, so that each fault costs only the case that has it."""

import os
import shlex
import time
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from sycl_e2e.engine.process import ChildLostError
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import BuildError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import BUILD_FAILED, DPCTL, Case, Device, Kind, Outcome, Settings, Verdict
from sycl_e2e.results.excuses import judge, known_failures
from sycl_e2e.results.record import Attempt, Build, CaseResult, ShardResult
from sycl_e2e.scheduling.planner import Shard
from sycl_e2e.text import printable, shortened

_RETIRE_ABOVE_MB = 600


class ShardRun:
    """Call `run` for each case of the shard, then `finish`."""

    def __init__(self, worker: Worker, shard: Shard, result: ShardResult) -> None:
        self._worker, self.result = worker, result
        self.devices: list[Device] = []
        self._began, self._startup_before = time.perf_counter(), worker.startup_seconds
        self._settings, self._tainted = worker.settings, False
        self._cases = shard.cases
        self._batches: dict[str, list[Case]] = {}  # the cases that share each one's compilation
        self._unbuildable: dict[str, tuple[Outcome, bool, float]] = {}

    def run(self, case: Case) -> CaseResult:
        worker, config = self._worker, self._worker.catalog.project.config
        self._start(case)
        settings = worker.settings
        if known_failures(config, case.id, self.devices):
            settings = replace(settings, evidence=None, retries=0)
        in_company = worker.cases_run > 0 or len(self._batches[case.id]) > 1
        outcome, crashed, seconds = self.attempt(case, settings)
        earlier: list[Attempt] = []
        while len(earlier) < _retries(case, outcome, settings):
            earlier.append(Attempt(outcome.verdict, seconds, describe(outcome)))
            outcome, crashed, seconds = self._retry(case, settings)
        del self._batches[case.id]
        verdict, output = outcome.verdict, describe(outcome)
        if earlier and verdict is Verdict.PASS:
            verdict = Verdict.FLAKYPASS
            if in_company and case.test.runtime == DPCTL:
                output += "It failed beside other cases and passed alone, in a fresh process."
        verdict, output = judge(config, case.id, self.devices, verdict, output)
        unclean = verdict not in (Verdict.PASS, Verdict.UNSUPPORTED)
        return CaseResult(
            case.id,
            case.test.name,
            verdict,
            round(seconds, 5),
            case.device,
            self.result.index,
            printable(output),
            reproducer(worker.catalog, case, settings, outcome.subcase) if unclean else "",
            crashed,
            tuple(earlier),
        )

    def attempt(self, case: Case, settings: Settings) -> tuple[Outcome, bool, float]:
        """Build if need be and run once: the outcome, whether it crashed, and its seconds."""
        if failure := self._ensure_built(case):
            return failure
        began = time.perf_counter()
        outcome, crashed = self._worker.run(case, settings)
        seconds = time.perf_counter() - began
        self.result.compile_seconds += outcome.compile_seconds
        self.result.run_seconds += max(seconds - outcome.compile_seconds, 0)
        self._tainted |= outcome.verdict is Verdict.FAIL and case.test.runtime == DPCTL
        if crashed and case.test.runtime == DPCTL:
            self._halve(self._batches[case.id])  # more crashes must not each recompile it all
        return outcome, crashed, seconds

    def finish(self) -> ShardResult:
        usage, result = self._worker.measure(), self.result
        result.wall_seconds = time.perf_counter() - self._began
        result.startup_seconds += self._worker.startup_seconds - self._startup_before
        result.cpu_seconds += usage.cpu_seconds
        result.peak_memory_mb = max(result.peak_memory_mb, round(usage.peak_mb, 1))
        result.device_model = self.devices[0].model if self.devices else ""
        # A kernel that went wrong may have damaged more than its buffers, or put the cache off.
        if self._tainted or (self.devices and usage.resident_mb > _RETIRE_ABOVE_MB):
            self._worker.close()
            self._worker.measure()
        self._worker.settings = self._settings
        return result

    def _retry(self, case: Case, settings: Settings) -> tuple[Outcome, bool, float]:
        if case.test.runtime != DPCTL:  # its commands are fresh processes anyway
            return self.attempt(case, settings)
        fresh = Worker(self._worker.catalog, self._worker.settings, self._worker.stop)
        try:
            return ShardRun(fresh, Shard("", [case], 0), self.result).attempt(case, settings)
        finally:
            fresh.close()
            self.result.startup_seconds += fresh.startup_seconds
            self.result.cpu_seconds += fresh.measure().cpu_seconds

    def _start(self, case: Case) -> None:
        self.devices = self._worker.start(case)
        config = self._worker.catalog.project.config
        by_test: dict[str, list[Case]] = defaultdict(list)
        if self._cases:  # only now is it known which known failures apply
            for other in self._cases:
                known = known_failures(config, other.id, self.devices)
                apart = any(not entry.compiles for entry in known)
                self._batches[other.id] = [] if apart else by_test[other.test.name]
                self._batches[other.id].append(other)
            self._cases = []

    def _ensure_built(self, case: Case) -> tuple[Outcome, bool, float] | None:
        """Compile the case's batch, halving it for as long as that fails."""
        while case.id not in self._unbuildable:
            self._start(case)
            if case.test.kind is Kind.SCRIPT or case in (self._worker.built or ()):
                return None
            batch = self._batches[case.id]
            if case.test.kind is not Kind.SPLIT:  # a piece's binary is still there after a crash
                batch = [other for other in batch if other.id in self._batches]
            self._build(batch)
        _, crashed, _ = self._unbuildable[case.id]
        # A compiler's error would only come again, but its crash may not.
        return self._unbuildable.pop(case.id) if crashed else self._unbuildable[case.id]

    def _build(self, batch: list[Case]) -> None:
        began, failure = time.perf_counter(), None
        try:
            self._worker.build(batch)
        except (BuildError, ChildLostError) as error:
            failure = error
        seconds = time.perf_counter() - began
        self.result.compile_seconds += seconds
        if failure is None:
            test, variants = batch[0].test, [case.variant for case in batch]
            self.result.builds.append(Build(test.name, test.kind, variants, seconds))
        elif isinstance(failure, ChildLostError) and self._worker.settings.jit_cache:
            # The cache itself may be at fault: DPC++ 2026.2's crashes on bfloat16 kernels.
            self._worker.settings = replace(self._worker.settings, jit_cache=None)
            self._tainted = True
        elif len(batch) > 1 and not (isinstance(failure, BuildError) and failure.shared):
            self._halve(batch)
        else:
            lost = failure if isinstance(failure, ChildLostError) else None
            verdict = Verdict.TIMEOUT if lost and lost.timed_out else Verdict.FAIL
            outcome = Outcome(verdict, f"{BUILD_FAILED}\n{failure}", retries=None if lost else 0)
            for case in batch:
                self._unbuildable[case.id] = outcome, bool(lost), seconds / len(batch)

    def _halve(self, batch: Sequence[Case]) -> None:
        left = [case for case in batch if case.id in self._batches]
        for half in (left[: len(left) // 2], left[len(left) // 2 :]):
            self._batches.update({case.id: half for case in half})


def _retries(case: Case, outcome: Outcome, settings: Settings) -> int:
    hung_kernel = outcome.verdict is Verdict.TIMEOUT and case.test.runtime == DPCTL
    if outcome.verdict is not Verdict.FAIL and not hung_kernel:  # lit retries no timeout
        return 0
    return settings.retries if outcome.retries is None else outcome.retries


def describe(outcome: Outcome) -> str:
    subcase = f"subcase:       {outcome.subcase}\n" if outcome.subcase else ""
    return printable(shortened(subcase + outcome.output))


def reproducer(catalog: Catalog, case: Case, settings: Settings, subcase: str | None) -> str:
    """A command that runs only this case, with the same inputs, from the working directory."""
    test = case.test
    if test.runtime == DPCTL:
        words = [f"{os.path.relpath(test.path)}::{case.id.partition('::')[2]}"]
        words += ["--seed", str(settings.seed), "--device", case.device]
        words += ["--subcase", subcase] if subcase else []
    else:
        words = [os.path.relpath(catalog.origins[test.name]), case.id]
        words += [f"-D{name}={value}" for name, value in catalog.params.items()]
    words += [f"--timeout={settings.timeout:g}"] if settings.timeout else []
    return printable(shlex.join(["sycl-e2e", "run", "-v", *words]))
