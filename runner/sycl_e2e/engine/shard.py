"""Runs a shard on a worker, so that each fault costs only the case that has it."""

import contextlib
import math
import time
from collections.abc import Iterator

from msgspec.structs import replace

from sycl_e2e.engine.lanes import Lane
from sycl_e2e.engine.stopping import StoppedError
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import DeviceLostError, HostLostError, UsageError
from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.results.record import Build, ShardResult
from sycl_e2e.scheduling.scheduler import Shard
from sycl_e2e.text import gist

_RETIRE_ABOVE_MB = 600
_SAMPLES = 6
_SAVED_BY_THE_RUNNER = (Reason.BUILD_ERROR, Reason.CRASH, Reason.TIMEOUT)  # the worker may be dead
_UNTRIED = "not built: each case of its batch that was tried alone failed to build in one way"


class ShardRun:
    """Builds the shard's batches and attempts their cases, and accounts for the time."""

    def __init__(self, lane: Lane, shard: Shard, settings: Settings, result: ShardResult) -> None:
        self.lane, self.settings, self.result = lane, settings, result
        self.worker, self._device = lane.worker, shard.backlog.place.target.id
        if settings.pool and self._device:  # so that only this one is opened
            self.settings = replace(settings, pool=self._device)
        self._began, self._startup_before = time.perf_counter(), self.worker.startup_seconds
        self._batch: list[Case] = []
        self._failure: Outcome | None = None  # of the batch's build
        self._room = 0  # for other cases, in a build after a crash
        self._untried: set[CaseId] = set()  # cases that were left out of a hopeless search
        self._retire = False
        self.problems: list[str] = []  # of fixtures
        self._test = shard.cases[0].test
        self.target, self.suspect = shard.backlog.place.target, shard.backlog.suspect
        self.in_flight: list[Case] = []  # what may have killed the host, if that is lost now

    @property
    def has_company(self) -> bool:
        """Whether other cases can have affected the next one."""
        return self._test.traits.in_worker and bool(self._batch[1:] or self.worker.cases_run)

    def batches(self) -> Iterator[list[Case]]:
        """Each batch once it is built, or has failed to build and cannot be divided."""
        if self.suspect:  # a host that is already dead must show that before the case begins
            self._replace_process()
        self._start(self.worker)
        while batch := self.lane.next_batch():
            self._batch, self._test, self._room = batch, batch[0].test, len(batch)
            self._failure = self._build(self.worker, batch)
            if self._failure and batch[1:] and not self._fails_throughout(self._failure):
                self.lane.halve()
                continue
            if self._failure:
                self._failure.seconds /= len(batch)
            yield batch
            self._end_batch()

    def attempt(self, case: Case, settings: Settings) -> Outcome:
        """Run a case of the batch once. After a crash, that takes a new process and a new build."""
        failure, traits = self._failure, self._test.traits
        if not failure and traits.compile_guess and case.id not in self.worker.built:
            # More crashes must not each recompile it all. A binary on disk is still there.
            smaller = traits.in_worker and settings.copy is None
            cases = [case, *self.lane.upcoming()[: self._room]] if smaller else self._batch
            failure = self._build(self.worker, cases)
        if case.id in self._untried:
            return Outcome(Verdict.SKIPPED, Reason.BUILD_ERROR, _UNTRIED)
        outcome = replace(failure) if failure else self._run(self.worker, case, settings)
        self._room //= 2 if outcome.spoils_worker else 1
        if traits.in_worker and settings.evidence and outcome.reason in _SAVED_BY_THE_RUNNER:
            from sycl_e2e.store import evidence  # which needs numpy

            about = evidence.of(case, self.target.devices[0], settings, outcome)
            evidence.attach(outcome, about, {})
        return outcome

    def attempt_afresh(self, case: Case, settings: Settings) -> Outcome:
        """Run a case again, untouched by whatever ran before it."""
        traits = self._test.traits
        if not (traits.in_worker or traits.runs_ahead or self._failure):  # it is fresh anyway
            return self.attempt(case, settings)
        fresh = Worker(self.worker.connect)
        try:
            return self._build(fresh, [case]) or self._run(fresh, case, settings)
        finally:
            fresh.close()
            self.result.startup_seconds += fresh.startup_seconds
            self.result.cpu_seconds += fresh.measure().cpu_seconds

    def reproducer(self, case: Case, settings: Settings, subcase: str | None) -> str:
        return self.worker.reproducer(case, self.target, settings, subcase)

    def finish(self) -> ShardResult:
        usage, result = self.worker.measure(), self.result
        result.wall_seconds = time.perf_counter() - self._began
        result.startup_seconds += self.worker.startup_seconds - self._startup_before
        result.cpu_seconds += usage.cpu_seconds
        result.peak_memory_mb = round(usage.peak_mb, 1)
        result.device_model = self.target.devices[0].model if self.target.devices else ""
        if self._retire or (self._test.traits.in_worker and usage.resident_mb > _RETIRE_ABOVE_MB):
            with contextlib.suppress(HostLostError, StoppedError):
                self._replace_process()
            self.worker.measure()
        return result

    def _replace_process(self) -> None:
        """It is sound, so other tests' fixtures in it must still be torn down."""
        self.problems += self.worker.end_sessions(self.settings)
        self.worker.close()

    def _end_batch(self) -> None:
        done, test = self.worker.end_batch(self._test, self._device, self.settings), self._test
        self.problems += done.problems
        self.result.startup_seconds += done.batch_seconds + done.session_seconds
        if done.batch_seconds:  # learned as a build of no cases
            self.result.builds.append(Build(test.name, test.traits.name, [], done.batch_seconds))

    def _fails_throughout(self, failure: Outcome) -> bool:
        """Whether a search for the cases at fault would only find the same failure everywhere."""
        batch, searched = self._batch, self.lane.searched
        if len(batch) < 3 or self._test.name in searched:
            return False
        if self._build(self.worker, []):  # the file itself is broken
            return True
        samples = batch[:: math.ceil(len(batch) / _SAMPLES)] if len(batch) > 2 * _SAMPLES else []
        alone = (self._build(self.worker, [case]) for case in samples)
        if samples and all(other and gist(other.output) == gist(failure.output) for other in alone):
            self._untried = {case.id for case in batch} - {case.id for case in samples}
            return True
        searched.add(self._test.name)
        return False

    def _start(self, worker: Worker) -> None:
        """Finds the target as this worker sees it, which may be from another machine."""
        try:
            targets = {target.id: target for target in worker.start(self._test, self.settings)}
        except UsageError as error:
            raise (DeviceLostError(error) if self._device else error) from None
        if self._device not in targets:
            raise DeviceLostError("it is no longer listed")
        self.target = targets[self._device]
        worker.open_session(self._test, self._device)

    def _blame_device(self, worker: Worker, outcome: Outcome) -> None:
        """In a pool, a failure is not the case's if a new process cannot open the device."""
        unsure = outcome.spoils_worker or not self._test.traits.in_worker
        if self.settings.pool and self._device and outcome.verdict.failed and unsure:
            traits = self._test.traits
            if traits.runs_ahead or traits.whole or traits.has_session:  # its batch must go on
                with contextlib.closing(Worker(worker.connect)) as spare:
                    self._start(spare)
            else:
                self._replace_process() if worker is self.worker else worker.close()
                self._start(worker)

    def _build(self, worker: Worker, cases: list[Case]) -> Outcome | None:
        """The failure, if there is one."""
        test, traits = self._test, self._test.traits
        if not traits.compile_guess:
            return None
        self._start(worker)
        self.in_flight = cases
        outcome = worker.build(test, cases, self._device, self.settings)
        self.in_flight = []
        self.result.compile_seconds += outcome.seconds
        if outcome.spoils_worker and self.settings.jit_cache:
            # The cache itself may be at fault: DPC++ 2026.2's crashes on bfloat16 kernels.
            self.settings, self._retire = replace(self.settings, jit_cache=None), True
            return self._build(worker, cases)
        if outcome.reason:
            self._blame_device(worker, outcome)
            return outcome
        if variants := [case.variant for case in cases]:
            measured = test.name, traits.name, variants, outcome.seconds
            self.result.builds.append(Build(*measured, traits.compile_guess, traits.ordered))
        return None

    def _run(self, worker: Worker, case: Case, settings: Settings) -> Outcome:
        self._start(worker)
        traits = case.test.traits
        one_by_one = settings.copy is not None or (self.suspect and not traits.whole)
        following = self.lane.upcoming if worker is self.worker and not one_by_one else list
        self.in_flight = [case]
        try:
            outcome = worker.run(case, following, self._device, settings)
        except HostLostError:
            self.in_flight += following() if traits.runs_ahead else []
            raise
        self.in_flight = []
        self.result.compile_seconds += outcome.compile_seconds
        self.result.run_seconds += max(outcome.seconds - outcome.compile_seconds, 0)
        if launch := outcome.launch_seconds:  # learned as a build of no cases
            self.result.startup_seconds += launch
            self.result.builds.append(Build(case.test.name, traits.name, [], launch))
        # A kernel that went wrong may have damaged more than its buffers.
        self._retire |= traits.in_worker and outcome.reason is Reason.WRONG_RESULT
        self._blame_device(worker, outcome)
        return outcome
