"""Owns one run: its devices, plan, workers, limits, record and outputs."""

import contextlib
import functools
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from importlib import import_module

from msgspec.structs import replace

from sycl_e2e.engine import server
from sycl_e2e.engine.crew import Crew, Job
from sycl_e2e.engine.events import CaseFinished, Event, Listener, RunFinished, RunStarted
from sycl_e2e.engine.idle_options import warn_of_idle_options
from sycl_e2e.engine.new_record import new_record, sources_identity
from sycl_e2e.engine.outputs import Outputs
from sycl_e2e.engine.process import Child
from sycl_e2e.engine.roster import Roster
from sycl_e2e.engine.sites import Cluster, Here, Member
from sycl_e2e.engine.stopping import Stop, StopReason
from sycl_e2e.engine.stress import Stress, Wanted
from sycl_e2e.engine.survey import Survey, known_costs, pinned, plan_works, survey
from sycl_e2e.engine.verdicts import EachOnce
from sycl_e2e.engine.worker import Connection
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.model.settings import Settings
from sycl_e2e.reports.github import annotate
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.partitions import Share
from sycl_e2e.scheduling.repeats import Repeats, Tally
from sycl_e2e.scheduling.scheduler import Policy
from sycl_e2e.store.files import note, warn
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
    cluster: Cluster | None = None  # if so, its hosts say how many workers there are


class Coordinator:
    """Runs, stresses or surveys some cases, and tells a listener what happens. Use it once.

    Workers are forked from this process, unless there is a cluster, or `connect` makes them.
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
        self._here = Here(request.workers, functools.partial(connect, self.stop))
        self._settings = request.settings
        self._cached = bool(request.settings.jit_cache) or "ccache" in catalog.options.params
        self._lock = threading.RLock()  # for the record and the listener
        self._failures = 0
        self._started = time.time()
        self._notes: list[str] = []
        self._problems: list[str] = []

    def survey(self, cases: Sequence[Case]) -> Survey:
        """What a run would have to do on this machine's devices."""
        with self._surveyed(cases) as found:
            return found

    def run(self, share: Share) -> Record:
        """Runs each case once on each target."""
        for entry in self._project.config.overdue(date.today()):
            warn(f"the quarantine of {entry.case} is overdue: {entry.tracker}")
        with self._surveyed(share.cases) as found:
            nodes, owed = list(map(self._node, self._members)), found.placed()
            plan = plan_works(self._project, found.works, nodes)
            record = new_record(self._catalog, share, found, self._settings, self._started)
            record.workers, record.predicted_seconds = plan.workers, plan.seconds
            record.notes, record.problems = self._notes, self._problems
            if self._request.outputs.record or share.partition[1] > 1:  # it may be merged
                # A cluster's hosts may be lost, and xdist's controller has listed nothing.
                here = self._request.cluster and server.Server(self._catalog)
                source = here or self._members[0].worker
                record.identity |= sources_identity(self._project, share, source)
            works = pinned(found.works, plan) if self._cached else found.works
            crew = self._crew(EachOnce(works, self._project.config, self._finish), plan.policy)
            record.shards = crew.shards
            self._recorder = Recorder(record, self._request.outputs.record)
            try:
                self._emit(RunStarted(record, plan, Counter(case.id for case, _ in owed)))
                if limit := self._request.max_time:
                    self.stop.after(self._started + limit - time.time())
                for case, target, why in found.unsupported:
                    unsupported = Verdict.UNSUPPORTED, 0.0, target.id
                    self._finish(CaseResult(case.id, case.test.name, *unsupported, output=why))
                self._work(crew)
            finally:
                record.workers, record.waited_seconds = crew.most_workers, crew.lanes.waited_seconds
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
            self._work(self._crew(stress, Policy(pack=False)))
        return list(stress.tallies.values())

    @contextlib.contextmanager
    def _surveyed(self, cases: Sequence[Case], *, stressing: bool = False) -> Iterator[Survey]:
        asked, cluster = self._request.settings, self._request.cluster
        if asked.pool and asked.devices:
            raise UsageError("--pool runs a case on one device and --device on each; choose one")
        self._settings = replace(
            asked,
            run=f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{os.urandom(3).hex()}",
            config_timeout=self._project.config.timeout,
        )
        if any(case.test.traits.in_worker for case in cases):
            import_module("sycl_e2e.store.evidence")  # a fork during a later import could hang
        self._roster = Roster(cases, self._settings, self.stop, self._tell, stressing=stressing)
        with contextlib.ExitStack() as stack:
            if cluster:
                cluster.open(self._catalog, cases, self.stop)
                stack.callback(cluster.close)
            stack.enter_context(self.stop.on_signals())
            self._members = (
                self._roster.gather(cluster) if cluster else [self._roster.member(self._here)]
            )
            stack.callback(self._members[0].worker.close)
            offers = [member.offer for member in self._members]
            costs = known_costs(self._project, cached=self._cached)
            self._found = survey(self._project, cases, offers, costs)
            self._any_device = bool(asked.pool) and not stressing
            warn_of_idle_options(self._catalog, asked, cases, self._found)
            yield self._found

    def _node(self, member: Member) -> Node:
        if not self._request.cluster:
            return Node(member.site.workers)
        config, anywhere = self._project.config, self._any_device
        places = self._found.places_at(member.offer, config, any_device=anywhere)
        return Node(member.site.workers, member.site.host, places)

    def _crew(self, job: Job, policy: Policy) -> Crew:
        crew = Crew(job, policy, self.stop, self._started, self._tell, self._complain)
        for member in self._members:
            crew.enrol(member, self._node(member))
        return crew

    def _work(self, crew: Crew) -> None:
        def enrol(member: Member) -> None:
            crew.enrol(member, self._node(member))
            note(f"{member.site.name} has joined")

        cluster, watch = self._request.cluster, self._roster.watch
        crew.lanes.run(functools.partial(watch, cluster, crew, enrol) if cluster else None)

    def _tell(self, news: str) -> None:
        with self._lock:
            self._notes.append(printable(news))
            warn(self._notes[-1])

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
        record.cases += [
            CaseResult(case.id, case.test.name, Verdict.SKIPPED, 0.0, device, output=why)
            for case, device in owed
            if (case.id, device) not in done
        ]
        if self.stop.reason and record.green:  # as in a teardown, after the last case
            self._complain([why])
        record.wall_seconds = max(time.time() - self._started, 0)
        self._recorder.finish()
        try:
            self._request.outputs.write(record)
        finally:
            self._emit(RunFinished(record, self.stop.reason))
            annotate(record, {case.test.name: case.test.path for case, _ in owed})
