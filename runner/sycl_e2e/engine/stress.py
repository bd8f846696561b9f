"""Repeats cases on all workers, to measure how often they fail."""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from sycl_e2e.engine.pool import in_parallel
from sycl_e2e.engine.preparation import begin_shard
from sycl_e2e.engine.process import Stop
from sycl_e2e.engine.supervisor import describe, reproducer
from sycl_e2e.engine.worker import Worker
from sycl_e2e.model.cases import Case, Outcome, Settings, Verdict
from sycl_e2e.scheduling.planner import Shard
from sycl_e2e.text import printable

_EVIDENCE_PER_CASE = 3


@dataclass
class Tally:
    case: Case
    limit: int | None  # how many runs are wanted
    runs: int = 0
    failures: int = 0
    first_failure: str = ""
    unsupported: str | None = None
    inputs: str = ""  # the digest of the first failure's
    started: int = 0

    @property
    def open(self) -> bool:
        return self.unsupported is None and (self.limit is None or self.started < self.limit)


@dataclass(frozen=True)
class Repeats:
    workers: int
    same_inputs: bool = False
    duration: float | None = None
    until_fail: bool = False


class Stress:
    def __init__(self, tallies: Sequence[Tally], repeats: Repeats, stop: Stop) -> None:
        self._repeats, self._stop = repeats, stop
        self._lock = threading.Lock()
        # A worker holds one test's kernels at a time, so tests take their turns.
        self._turns: dict[tuple[str, str], list[Tally]] = {}
        for tally in tallies:
            self._turns.setdefault((tally.case.test.name, tally.case.device), []).append(tally)
        self._deadlines: dict[tuple[str, str], float] = {}

    def run(self, first: Worker) -> Iterator[Tally]:
        """Fills in the tallies, and yields one now and then so that they can be shown."""
        others = range(self._repeats.workers - 1)
        workers = [first, *(Worker(first.catalog, first.settings, self._stop) for _ in others)]
        return in_parallel(workers, self._job, self._stop)

    def _job(self, lane: int, worker: Worker) -> Iterator[Tally]:
        worker.settings = replace(worker.settings, copy=lane)
        shown = 0.0
        for turn, tallies in self._turns.items():
            if lane >= self._copies(worker, tallies[0].case):
                continue
            shard = Shard(turn[0], [tally.case for tally in tallies], 0)
            run = begin_shard(worker, shard, 0, lane, time.time())
            while claimed := self._claim(turn, worker.settings):
                tally, settings = claimed
                outcome, _, _ = run.attempt(tally.case, settings)
                run.result.builds.clear()  # or crashes would grow it without end
                self._count(turn, tally, outcome, worker, settings)
                if time.monotonic() > shown + 0.2:
                    shown = time.monotonic()
                    yield tally

    def _copies(self, worker: Worker, case: Case) -> int:
        config = worker.catalog.project.config
        limits = (case.test.limit, config.device_limit(worker.start(case)))
        sizes = [size for _, size in filter(None, limits)]
        return 1 if config.rule(case.test.name).alone else min([self._repeats.workers, *sizes])

    def _claim(self, turn: tuple[str, str], settings: Settings) -> tuple[Tally, Settings] | None:
        with self._lock:
            wanted = [tally for tally in self._turns[turn] if tally.open]
            if not wanted or self._stop.reason:
                return None
            if time.monotonic() > self._deadlines.get(turn, math.inf):
                return None
            tally = min(wanted, key=lambda tally: tally.started)
            seed = settings.seed + (0 if self._repeats.same_inputs else tally.started)
            tally.started += 1
            evidence = settings.evidence if tally.failures < _EVIDENCE_PER_CASE else None
            return tally, replace(settings, seed=seed, evidence=evidence)

    def _count(
        self,
        turn: tuple[str, str],
        tally: Tally,
        outcome: Outcome,
        worker: Worker,
        settings: Settings,
    ) -> None:
        with self._lock:
            if duration := self._repeats.duration:  # from the first result: compiling is free
                self._deadlines.setdefault(turn, time.monotonic() + duration / len(self._turns))
            if outcome.verdict is Verdict.UNSUPPORTED:
                tally.unsupported = printable(outcome.output)
                return
            tally.runs += 1
            tally.failures += outcome.verdict.failed
            if outcome.verdict.failed and not tally.first_failure:
                command = reproducer(worker.catalog, tally.case, settings, outcome.subcase)
                tally.first_failure = f"{describe(outcome)}\nreproduce:     {command}"
                tally.inputs = outcome.inputs
                if self._repeats.until_fail:
                    self._stop("a case failed")
