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
from sycl_e2e.engine.idle_options import warn_of_idle_options
from sycl_e2e.engine.lanes import Lane, Lanes
from sycl_e2e.engine.new_record import new_record, sources_identity
from sycl_e2e.engine.outputs import Outputs
from sycl_e2e.engine.process import Child
from sycl_e2e.engine.shard import ShardRun
from sycl_e2e.engine.stopping import Stop, StoppedError, StopReason
from sycl_e2e.engine.stress import Stress, Wanted
from sycl_e2e.engine.survey import Survey, device_threads, known_costs, pinned, plan_works, survey
from sycl_e2e.engine.verdicts import CaseRun
from sycl_e2e.engine.worker import Connection, Worker
from sycl_e2e.errors import DeviceLostError, UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.reports.github import annotate
from sycl_e2e.results.record import CaseResult, Record, ShardResult
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.nodes import Node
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
        self._notes: list[str] = []
        self._problems: list[str] = []
        self._waited_seconds = 0.0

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
            record = new_record(self._catalog, share, found, self._settings, self._started)
            record.workers, record.predicted_seconds = self._request.workers, plan.seconds
            record.notes, record.problems = self._notes, self._problems
            if self._request.outputs.record or share.partition[1] > 1:  # it may be merged
                record.identity |= sources_identity(self._project, share, self._first)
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

    def condemn(self, problem: str) -> None:
        """After a run, makes its record red for a failure that only the front end saw."""
        self._problems.append(problem)
        self._recorder.finish()
        self._request.outputs.write(self._recorder.record)

    def stress(self, cases: Sequence[Case], repeats: Repeats, wanted: Wanted = None) -> list[Tally]:
        """Repeats the cases on all workers, with no retries, no excuses and no record."""
        with self._surveyed(cases, stressing=True) as found:
            stress = Stress(found, repeats, wanted, self._emit, self.stop)
            self._work(stress.copies(self._request.workers), Policy(pack=False), stress.repeat, [])
        return list(stress.tallies.values())

    @contextlib.contextmanager
    def _surveyed(self, cases: Sequence[Case], *, stressing: bool = False) -> Iterator[Survey]:
        asked = self._request.settings
        if asked.pool and asked.devices:
            raise UsageError("--pool runs a case on one device and --device on each; choose one")
        self._settings = replace(
            asked,
            run=f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{os.urandom(3).hex()}",
            config_timeout=self._project.config.timeout,
            device_threads=device_threads(cases, self._request.workers, stressing=stressing),
        )
        with self.stop.on_signals(), contextlib.closing(self._first):
            costs = known_costs(self._project, cached=self._cached)
            found = survey(self._project, cases, self._first, self._settings, costs)
            warn_of_idle_options(self._catalog, asked, cases, found)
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
            try:
                with contextlib.suppress(StoppedError):
                    job(run)
            except DeviceLostError as error:
                if lane.lose_device():
                    self._notes.append(f"the device {run.target.id} was lost: {error}")
                    warn(self._notes[-1])
            if self.stop.reason:
                lane.worker.close()
            results.append(run.finish())
            self._complain(run.problems)

        def retire(worker: Worker) -> None:
            self._complain(worker.end_sessions(self._settings))

        count = min(self._request.workers, sum(len(work.cases) for work in works))
        workers = [self._first, *(Worker(self._first.connect) for _ in range(count - 1))]
        lanes = Lanes(Scheduler(works, [Node(len(workers))], policy), self.stop, retire)
        lanes.run(workers, run_shard)
        self._waited_seconds = lanes.waited_seconds

    def _run_each_once(self, run: ShardRun) -> None:
        for _ in run.batches():
            while case := run.lane.next_case():
                attempts = CaseRun(run, case, self._project.config)
                self._finish(attempts.result(), attempts.native)

    def _complain(self, problems: list[str]) -> None:
        with self._lock:
            for problem in map(printable, problems):
                if problem not in self._problems:
                    self._problems.append(problem)
                    warn(problem)

    def _finish(self, result: CaseResult, native: bytes = b"") -> None:
        with self._lock:
            self._recorder.add(result)
            self._failures += result.verdict.failed
            self._emit(CaseFinished(result, native))
            if self._failures == self._request.max_failures:
                self.stop(StopReason.MAX_FAILURES)

    def _emit(self, event: Event) -> None:
        with self._lock:
            self._listener(event)

    def _close(self, record: Record, owed: list[tuple[Case, str]]) -> None:
        """Whatever has no result is SKIPPED, which is not green."""
        done = {(result.id, result.device) for result in record.cases}
        done |= {(result.id, "") for result in record.cases}
        why = f"the run stopped: {self.stop.reason}" if self.stop.reason else "no device was left"
        record.waited_seconds = self._waited_seconds
        record.cases += [
            CaseResult(case.id, case.test.name, Verdict.SKIPPED, 0.0, device, output=why)
            for case, device in owed
            if (case.id, device) not in done
        ]
        record.wall_seconds = max(time.time() - self._started, 0)
        self._recorder.finish()
        try:
            self._request.outputs.write(record)
        finally:
            self._emit(RunFinished(record, self.stop.reason))
            annotate(record, {case.test.name: case.test.path for case, _ in owed})
