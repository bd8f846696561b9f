"""Owns one run: its devices, plan, workers, limits, record and outputs."""

import contextlib
import functools
import itertools
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from msgspec.structs import replace

from sycl_e2e.engine import server
from sycl_e2e.engine.events import CaseFinished, Event, Listener, RunFinished, RunStarted
from sycl_e2e.engine.lanes import Lane, Lanes
from sycl_e2e.engine.outputs import Outputs
from sycl_e2e.engine.process import Child
from sycl_e2e.engine.shard import ShardRun
from sycl_e2e.engine.stopping import Stop, StoppedError, StopReason
from sycl_e2e.engine.stress import Stress, Wanted
from sycl_e2e.engine.survey import Survey, device_threads, known_costs, pinned, plan_works, survey
from sycl_e2e.engine.verdicts import run_case
from sycl_e2e.engine.worker import Connection, Worker
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.results.merge import SUBCASE_ONLY
from sycl_e2e.results.record import CaseResult, Record, ShardResult
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.partitions import Share
from sycl_e2e.scheduling.repeats import Repeats, Tally
from sycl_e2e.scheduling.scheduler import Policy, Scheduler, Shard
from sycl_e2e.store.files import warn
from sycl_e2e.store.records import Recorder
from sycl_e2e.text import printable


@dataclass(frozen=True)
class Request:
    """What a front end makes of its flags."""

    settings: Settings
    workers: int
    outputs: Outputs = field(default_factory=Outputs)
    max_time: float | None = None
    max_failures: int | None = None


class Coordinator:
    """Runs, stresses or surveys some cases, and tells a listener what happens. Use it once.

    Workers are forked from this process, unless `connect` makes them somewhere else.
    """

    def __init__(
        self,
        catalog: Catalog,
        request: Request,
        listener: Listener = lambda event: None,
        connect: Callable[[Stop], Connection] | None = None,
    ) -> None:
        self._catalog, self._project = catalog, catalog.project
        self._request, self._listener = request, listener
        self.stop = Stop()
        connect = connect or functools.partial(Child, functools.partial(server.serve, catalog))
        self._first = Worker(functools.partial(connect, self.stop))  # it asks the devices, too
        self._settings = request.settings
        self._cached = bool(request.settings.jit_cache) or "ccache" in catalog.options.params
        self._lock = threading.RLock()  # for the record and the listener
        self._shard_numbers, self._failures = itertools.count(), 0
        self._started = time.time()

    def survey(self, cases: Sequence[Case]) -> Survey:
        """What a run would have to do on this machine's devices."""
        with self._surveyed(cases) as found:
            return found

    def run(self, share: Share) -> Record:
        """Runs each case once on each target."""
        for entry in self._project.config.overdue(date.today()):
            warn(f"the quarantine of {entry.case} is overdue: {entry.tracker}")
        with self._surveyed(share.cases) as found:
            plan, owed = (
                plan_works(self._project, found.works, self._request.workers),
                found.placed(),
            )
            record = self._new_record(share, found, plan.seconds)
            self._recorder = Recorder(record, self._request.outputs.record)
            try:
                self._emit(RunStarted(record, plan, Counter(case.id for case, _ in owed)))
                if limit := self._request.max_time:
                    self.stop.after(self._started + limit - time.time())
                for case, target, why in found.unsupported:
                    unsupported = Verdict.UNSUPPORTED, 0.0, target.id
                    self._finish(CaseResult(case.id, case.test.name, *unsupported, output=why))
                works = pinned(found.works, plan) if self._cached else found.works
                self._work(works, plan.policy, self._run_each_once, record.shards)
            finally:
                self._close(record, owed)
        return record

    def stress(self, cases: Sequence[Case], repeats: Repeats, wanted: Wanted = None) -> list[Tally]:
        """Repeats the cases on all workers, with no retries, no excuses and no record."""
        with self._surveyed(cases, stressing=True) as found:
            stress = Stress(found, repeats, wanted, self._emit, self.stop)
            self._work(stress.copies(self._request.workers), Policy(pack=False), stress.repeat, [])
        return list(stress.tallies.values())

    @contextlib.contextmanager
    def _surveyed(self, cases: Sequence[Case], *, stressing: bool = False) -> Iterator[Survey]:
        asked = self._request.settings
        self._settings = replace(
            asked,
            run=f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{os.urandom(3).hex()}",
            config_timeout=self._project.config.timeout,
            device_threads=device_threads(cases, self._request.workers, stressing=stressing),
        )
        with self.stop.on_signals(), contextlib.closing(self._first):
            costs = known_costs(self._project, cached=self._cached)
            found = survey(self._project, cases, self._first, self._settings, costs)
            if asked.subcase and not any(case.test.traits.in_worker for case in cases):
                warn("--subcase has no effect: only kernel cases have subcases")
            if asked.devices and cases and not found.devices:
                warn("--device has no effect: no selected case uses a device")
            if not asked.compiler and "dpcpp_compiler" in self._catalog.options.params:
                for bundled in {device.compiler for device in found.devices if device.runtime}:
                    warn(
                        f"dpcpp_compiler builds only tests with RUN: lines. Kernel tests use the "
                        f"{bundled}; to use yours, pass --compiler (-D compiler= under lit, "
                        "--sycl-compiler under pytest)"
                    )
            yield found

    def _work(
        self,
        works: Sequence[Work],
        policy: Policy,
        job: Callable[[ShardRun], None],
        results: list[ShardResult],
    ) -> None:
        def run_shard(lane: Lane, shard: Shard) -> None:
            result = ShardResult(
                index=next(self._shard_numbers),
                name=shard.name,
                worker=lane.number,
                start=max(time.time() - self._started, 0),
                predicted_seconds=shard.seconds,
            )
            run = ShardRun(lane, shard, self._settings, result)
            with contextlib.suppress(StoppedError):
                job(run)
            if self.stop.reason:
                lane.worker.close()
            results.append(run.finish())

        count = min(self._request.workers, sum(len(work.cases) for work in works))
        workers = [self._first, *(Worker(self._first.connect) for _ in range(count - 1))]
        Lanes(Scheduler(works, len(workers), policy), self.stop).run(workers, run_shard)

    def _run_each_once(self, run: ShardRun) -> None:
        for batch in run.batches():
            while case := run.lane.next_case():
                self._finish(run_case(run, case, self._project.config, batched=len(batch) > 1))

    def _finish(self, result: CaseResult) -> None:
        with self._lock:
            self._recorder.add(result)
            self._failures += result.verdict.failed
            self._emit(CaseFinished(result))
            if self._failures == self._request.max_failures:
                self.stop(StopReason.MAX_FAILURES)

    def _emit(self, event: Event) -> None:
        with self._lock:
            self._listener(event)

    def _new_record(self, share: Share, found: Survey, predicted: float) -> Record:
        settings, params = self._settings, self._catalog.options.params
        return Record(
            run=settings.run,
            started=self._started,
            suite=self._project.name,
            paths=[printable(os.path.relpath(path)) for path in self._project.paths],
            params={printable(k): printable(v) for k, v in params.items() if isinstance(v, str)},
            seed=settings.seed,
            workers=self._request.workers,
            # Part of a case proves nothing about the whole, nor measures it.
            cached=self._cached or bool(settings.subcase),
            plan=share.plan + (SUBCASE_ONLY if settings.subcase else ""),
            partition=share.partition,
            selected=share.selected,
            assigned=len(found.placed()),
            devices=found.devices,
            predicted_seconds=predicted,
        )

    def _close(self, record: Record, owed: list[tuple[Case, str]]) -> None:
        """Whatever has no result is SKIPPED, which is not green."""
        done = {(result.id, result.device) for result in record.cases}
        record.cases += [
            CaseResult(case.id, case.test.name, Verdict.SKIPPED, 0.0, device)
            for case, device in owed
            if (case.id, device) not in done
        ]
        record.wall_seconds = max(time.time() - self._started, 0)
        self._recorder.finish()
        try:
            self._request.outputs.write(record)
        finally:
            self._emit(RunFinished(record, self.stop.reason))
