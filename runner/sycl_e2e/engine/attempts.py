"""Attempts the cases of a shard, each in the process that it should have."""

import contextlib
import functools
from collections.abc import Iterator

from msgspec.structs import replace

from sycl_e2e.engine.builds import Builder
from sycl_e2e.engine.devices.guard import Guard
from sycl_e2e.engine.devices.health import Health
from sycl_e2e.engine.dispatcher import WorkerThread
from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.placement import Placement
from sycl_e2e.engine.server import Server
from sycl_e2e.engine.sessions import Following, Sessions
from sycl_e2e.engine.shard_times import ShardTimes
from sycl_e2e.engine.turns import Turns
from sycl_e2e.engine.worker import Worker
from sycl_e2e.errors import HostLostError
from sycl_e2e.model.cases import Case, CaseProcess, Target
from sycl_e2e.model.config import Config
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.model.spec import Conditions, Isolation
from sycl_e2e.process.stopping import StoppedError
from sycl_e2e.results.record import ShardResult
from sycl_e2e.scheduling.scheduler import Shard

_RETIRE_ABOVE_MB = 600
_SAVED_BY_THE_RUNNER = (Reason.BUILD_ERROR, Reason.CRASH, Reason.TIMEOUT)  # the worker may be dead
_UNTRIED = "not built: each case of its batch that was tried alone failed to build in one way"


class Attempts:
    """Runs one shard on one worker, so that each fault costs only the case that has the fault."""

    def __init__(
        self,
        thread: WorkerThread,
        shard: Shard,
        conditions: Conditions,
        config: Config,
        journal: RunJournal,
        result: ShardResult,
        health: Health,
    ) -> None:
        self.thread = thread
        self.result = result
        self.conditions = conditions  # of the present batch
        self.suspect = shard.backlog.suspect  # its cases were running when a host was lost
        self.places = shard.backlog.work.places
        self._config = config
        self._journal = journal
        self._times = ShardTimes(result, thread.worker)
        self._sessions = Sessions(thread.worker, journal, self._times)
        self._placement = Placement(shard.backlog.place.target)
        self._builder = Builder(self._placement, self._times, thread.partly_broken)
        if conditions.spec.pool and self._placement.device:  # so that only this device is opened
            self.conditions = conditions.with_spec(pool=self._placement.device)
        self.guard = Guard(health, self._sessions, self._placement)
        self._test = shard.cases[0].test
        self.batch: list[Case] = []
        self._build_failure: Outcome | None = None  # of the present batch
        self._is_worth_halving = False  # the batch, after that failure
        self._rebuild_size = 0  # how many later cases join a build after a crash
        self._prerequisites: list[Case] = []  # the passed cases of a batch of dependent cases
        self._process_is_damaged = False
        self._isolates_cases = False  # of the present batch
        self._turns = Turns(thread.reserve)

    @property
    def target(self) -> Target:
        return self._placement.target

    @property
    def has_company(self) -> bool:
        """Return whether the next case shares its process or its build with other cases."""
        if self._test.joined:  # even a batch of one may be a part of a unit that was built
            return True
        if self._test.traits.process is CaseProcess.OWN or self._isolates_cases:
            return False
        if self._test.traits.runs_ahead:
            return len(self.batch) > 1
        return len(self.batch) > 1 or self.thread.worker.state.cases_run > 0

    def batches(self) -> Iterator[list[Case]]:
        """Build the shard's batches one at a time, and yield the cases of each.

        A batch that fails to build is halved. It is yielded only when halving cannot help.
        """
        if self.suspect:  # a host that is already dead must show that before the case begins
            self._sessions.replace_process(self.conditions)
        while batch := self.thread.next_batch():
            self._begin_batch(batch)
            self._build_failure = self.guard.watch(self._test, self.conditions, self._build_batch)
            if self._build_failure and self.guard.hang:  # the build may only have been a victim
                self._build_failure = self.guard.watch(
                    self._test, self.conditions, self._build_batch
                )
            if self._build_failure:
                if self._is_worth_halving:
                    self.thread.halve()
                    continue
                self._build_failure.seconds /= len(batch)
            yield batch
            self._sessions.end_batch(self._test, self._placement.device, self.conditions)
            if self.conditions.isolation is not Isolation.NONE:
                self._renew_process()

    def attempt(self, case: Case, conditions: Conditions) -> Outcome:
        """Run a case of the present batch once. After a crash, this builds the case again."""
        if self._build_failure:  # the device has no part in this outcome
            return self._attempt(case, conditions)
        return self.guard.watch(self._test, conditions, lambda: self._attempt(case, conditions))

    def attempt_afresh(self, case: Case, conditions: Conditions) -> Outcome:
        """Run a case again in a fresh process, which no earlier case has touched."""
        attempt = functools.partial(self._attempt_afresh, case, conditions)
        return self.guard.watch(self._test, conditions, attempt)

    def _attempt(self, case: Case, conditions: Conditions) -> Outcome:
        if self._isolates_cases:
            self._renew_process()
        failure = self._build_failure or self._rebuild_if_lost(case, conditions)
        if case.id in self._builder.untried:
            return Outcome(Verdict.SKIPPED, Reason.BUILD_ERROR, _UNTRIED)
        if failure:
            outcome = replace(failure)
        else:
            outcome = self._run_in_batch(case, conditions)
        if outcome.spoils_worker:
            self._rebuild_size //= 2  # many crashes must not each compile the whole batch again
        self._save_evidence(case, conditions, outcome)
        self._builder.add_what_was_printed(outcome)
        return outcome

    def _attempt_afresh(self, case: Case, conditions: Conditions) -> Outcome:
        traits = self._test.traits
        if traits.process is CaseProcess.WORKER or self._build_failure:
            return self._attempt_on_spare_worker(case, conditions)
        if traits.process is CaseProcess.OWN:
            return self._attempt(case, conditions)
        self._renew_process()
        if traits.whole:
            return self._attempt(case, conditions)
        outcome = self.run_unbuilt(case, conditions)
        if outcome.verdict.failed:  # the case may have left the process unusable for the next one
            self._renew_process()
        return outcome

    def run_unbuilt(self, case: Case, conditions: Conditions) -> Outcome:
        """Give the worker this case as a batch of its own, without asking for a build first."""
        return self._run(self._sessions, case, list, conditions)

    def forget_build_failure(self) -> None:
        """Make the next attempt build its case again, although the batch has failed to build."""
        self._build_failure = None

    def reproducer(self, case: Case, conditions: Conditions, subcase: str | None) -> str:
        return self.thread.worker.reproducer(case, self.target, conditions, subcase)

    def reproducer_of_sequence(self, cases: list[Case]) -> str:
        """Return a command that runs these cases in this order. The last is of this shard."""
        ids = [case.id for case in cases]
        worker = self.thread.worker
        return worker.ask(None, Server.reproducer_of_sequence, ids, self.target, self.conditions)[0]

    def finish(self) -> ShardResult:
        """End the shard, and return its measured times and memory.

        Replace the worker's process if that has grown too large, or may have been damaged.
        """
        usage = self._times.finish(self.target)
        runs_in_worker = self._test.traits.process is CaseProcess.WORKER
        is_large = runs_in_worker and usage.resident_mb > _RETIRE_ABOVE_MB
        if is_large or self._process_is_damaged or self._builder.cache_crashed:
            with contextlib.suppress(HostLostError, StoppedError):
                self._sessions.replace_process(self.conditions)
            self.thread.worker.measure()  # so that the next shard is not charged for the kill
        return self.result

    def _begin_batch(self, batch: list[Case]) -> None:
        self.batch = batch
        self._test = batch[0].test
        self._rebuild_size = len(batch)
        self._prerequisites = []
        rule = self._config.rule(self._test.name)
        if self.conditions.spec.toolchain.sanitize and self._test.traits.runs_ahead:
            rule = replace(rule, isolate=Isolation.CASE)  # a tool knows processes, and not cases
        self.conditions = replace(self.conditions, rule=rule)
        isolation = self.conditions.isolation
        self._isolates_cases = isolation is Isolation.CASE and not self._test.traits.whole
        if isolation is not Isolation.NONE:
            self._renew_process()

    def _build_batch(self) -> Outcome | None:
        """Open the device and build the present batch. Return the outcome if that fails."""
        self._builder.untried.clear()
        self._placement.open(self.thread.worker, self._test, self.conditions)
        failure = self._build(self._sessions, self.batch)
        if failure and failure.reason is Reason.CRASH:
            # An earlier case may have spoiled the device.
            failure = self._build(self._sessions, self.batch)
        if failure:
            self._is_worth_halving = self._builder.is_worth_halving(
                self._sessions, self.batch, failure, self.conditions
            )
        return failure

    def _renew_process(self) -> None:
        """Make sure that the test's next case runs in a process that has run no other case."""
        process = self._test.traits.process
        if process is CaseProcess.SHARED:
            self._sessions.end(self._test, self._placement.device, self.conditions)
        elif process is CaseProcess.WORKER and self.thread.worker.state.cases_run:
            self._sessions.replace_process(self.conditions)

    def _build(self, sessions: Sessions, cases: list[Case]) -> Outcome | None:
        return self._builder.build(sessions, self._test, cases, self.conditions)

    def _rebuild_if_lost(self, case: Case, conditions: Conditions) -> Outcome | None:
        """Build the case again if the process that built it has since been replaced.

        Return the outcome of a failed build, or else None.
        """
        traits = self._test.traits
        if not traits.compile_guess or case.id in self.thread.worker.state.built:
            return None
        cases = self.batch  # its binary is still on disk, or all its cases are being repeated
        if traits.process is CaseProcess.WORKER and conditions.copy is None:
            cases = [case, *self.thread.upcoming()[: self._rebuild_size]]
        return self._build(self._sessions, cases)

    def _run_in_batch(self, case: Case, conditions: Conditions) -> Outcome:
        traits = self._test.traits
        is_repeat = conditions.copy is not None
        following: Following = self.thread.upcoming
        turns = None
        if is_repeat or self._isolates_cases or (self.suspect and not traits.whole):
            following = list
        elif traits.runs_in_turns and not (self.suspect or self.guard.use):
            # After a lost host or a hung device, the engine must know which case was running.
            turns = self._turns
        outcome = self._run(self._sessions, case, following, conditions, turns)
        are_dependent = traits.whole and traits.process is CaseProcess.SHARED and not is_repeat
        if are_dependent and outcome.verdict.green:
            self._prerequisites.append(case)
        return outcome

    def _attempt_on_spare_worker(self, case: Case, conditions: Conditions) -> Outcome:
        """Build and run a case in a second worker, so that the first one keeps its build."""
        spare = Sessions(Worker(self.thread.worker.connect), self._journal, self._times)
        try:
            outcome = self._build(spare, [case]) or self._run(spare, case, list, conditions)
            spare.replace_process(conditions)
            return outcome
        finally:
            spare.worker.close()
            self._times.add_spare_worker(spare.worker)

    def _run(
        self,
        sessions: Sessions,
        case: Case,
        following: Following,
        conditions: Conditions,
        turns: Turns | None = None,
    ) -> Outcome:
        conditions = self._builder.usable(conditions)
        self._placement.open(sessions.worker, self._test, conditions)
        device = self._placement.device
        outcome = sessions.outcome(case, following, device, conditions, self._prerequisites, turns)
        if self._test.traits.process is CaseProcess.WORKER:
            # A kernel that went wrong may have damaged more than its buffers.
            self._process_is_damaged |= outcome.reason is Reason.WRONG_RESULT
        return outcome

    def _save_evidence(self, case: Case, conditions: Conditions, outcome: Outcome) -> None:
        wanted = self._test.traits.has_evidence and conditions.spec.evidence
        if wanted and outcome.reason in _SAVED_BY_THE_RUNNER:
            from sycl_e2e.store import evidence  # which needs numpy

            about = evidence.of(case, self.target.devices[0], conditions, outcome)
            evidence.attach(outcome, about, {})
