"""Accounts for where the time of one shard goes."""

import time

from sycl_e2e.engine.worker import Worker
from sycl_e2e.model.cases import Case, Target, Test
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.model.session import SetUpTimed
from sycl_e2e.process.own import Usage
from sycl_e2e.results.record import Build, ShardResult
from sycl_e2e.scheduling.estimate import by_test


class ShardTimes:
    """Fills in a `ShardResult` while a worker runs the shard."""

    def __init__(self, result: ShardResult, worker: Worker) -> None:
        self.result = result
        self._worker = worker
        self._began = time.perf_counter()
        self._startup_before = worker.startup_seconds

    def add_build(self, test: Test, cases: list[Case], outcome: Outcome) -> None:
        self.result.compile_seconds += outcome.seconds
        if cases and not outcome.reason and test.joined:
            self.result.builds += _shares_of_a_unit(cases, outcome.seconds)
        elif cases and not outcome.reason:
            self.result.builds += _shares_of_tests(cases, outcome.seconds)

    def add_case(self, outcome: Outcome) -> None:
        self.result.compile_seconds += outcome.compile_seconds
        self.result.run_seconds += max(outcome.seconds - outcome.compile_seconds, 0)

    def add_set_up(self, test: Test, set_up: SetUpTimed) -> None:
        self.result.startup_seconds += set_up.batch_seconds + set_up.session_seconds
        if set_up.batch_seconds:  # the planner learns this as a build of no cases
            self.result.builds.append(Build(test.name, test.traits.name, [], set_up.batch_seconds))

    def add_spare_worker(self, spare: Worker) -> None:
        """Add what a second worker has used, which the shard borrowed for one attempt."""
        self.result.startup_seconds += spare.startup_seconds
        self.result.cpu_seconds += spare.measure().cpu_seconds

    def finish(self, target: Target) -> Usage:
        """Fill in the ended shard's times, peak memory and device model in `self.result`.

        Return the CPU time and memory that the worker has used.
        """
        usage = self._worker.measure()
        self.result.wall_seconds = time.perf_counter() - self._began
        self.result.startup_seconds += self._worker.startup_seconds - self._startup_before
        self.result.cpu_seconds += usage.cpu_seconds
        self.result.peak_memory_mb = round(usage.peak_mb, 1)
        if target.devices:
            self.result.device_model = target.devices[0].model
        return usage


def _shares_of_tests(cases: list[Case], seconds: float) -> list[Build]:
    """Divide the `seconds` of one build evenly among its cases. Return a `Build` for each test."""
    builds = []
    for of_test in by_test(cases):
        test = of_test[0].test
        traits = test.traits
        share = len(of_test) / len(cases)
        measured = test.name, traits.name, [case.variant for case in of_test], seconds * share
        builds.append(Build(*measured, traits.compile_guess, traits.ordered, share=share))
    return builds


def _shares_of_a_unit(cases: list[Case], seconds: float) -> list[Build]:
    """Divide the `seconds` of one build of joined tests among them. Return a `Build` for each test.

    A test's share follows its own compile time, without that of the headers which all share.
    """
    added = {}
    for case in cases:
        if joined := case.test.joined:
            added[case.test] = joined.build_seconds - joined.header_seconds
    total = sum(added.values())
    return [
        Build(test.name, test.traits.name, [""], seconds * own / total, members=len(added))
        for test, own in added.items()
    ]
