"""Owns one run: its devices, plan, workers, record and outputs."""

import contextlib
import functools
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from datetime import date
from importlib import import_module

from msgspec.structs import replace

from sycl_e2e.engine import notices, outputs
from sycl_e2e.engine.admission import Admission
from sycl_e2e.engine.conclusions import conclude
from sycl_e2e.engine.culprits import find_culprits
from sycl_e2e.engine.devices.health import Health
from sycl_e2e.engine.devices.suspects import Finish, Suspects
from sycl_e2e.engine.dispatcher import Dispatcher
from sycl_e2e.engine.each_once import EachOnce
from sycl_e2e.engine.events import CaseFinished, Event, Listener, RunFinished, RunStarted
from sycl_e2e.engine.head_start import HeadStart
from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.new_record import new_record, sources_identity
from sycl_e2e.engine.planning import known_costs, pinned, plan_works
from sycl_e2e.engine.project_build import Building
from sycl_e2e.engine.second_runs import SecondRuns
from sycl_e2e.engine.serving import fork_server
from sycl_e2e.engine.sites import Cluster, LocalSite, OpenSite, Site
from sycl_e2e.engine.stress import Stress, Wanted
from sycl_e2e.engine.verdicts import result_of
from sycl_e2e.engine.worker import Connection
from sycl_e2e.engine.worker_group import Job, WorkerGroup
from sycl_e2e.engine.workload import Workload, find_workload
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.searched import left_out, searched
from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Verdict
from sycl_e2e.model.spec import Conditions
from sycl_e2e.process.stopping import Stop, StopReason
from sycl_e2e.reports.github import annotate
from sycl_e2e.results.baseline import Baseline, compare_case, compare_listing, identity_of
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.own_order import in_given_order, in_own_order
from sycl_e2e.scheduling.partitions import Share
from sycl_e2e.scheduling.repeats import Repeats, Tally
from sycl_e2e.scheduling.scheduler import Policy
from sycl_e2e.store import baseline_file
from sycl_e2e.store.files import note, warn
from sycl_e2e.store.records import Recorder


class Coordinator:
    """Runs some cases as the catalog's spec says, and tells a listener what happens. Use it once.

    Workers are forked from this process, unless there is a `cluster`, or `connect` makes them.
    """

    def __init__(
        self,
        catalog: Catalog,
        listener: Listener = lambda event: None,
        *,
        cluster: Cluster | None = None,
        connect: Callable[[Stop], Connection] | None = None,
        head_start: HeadStart | None = None,
    ) -> None:
        head_start = head_start or HeadStart(catalog.spec)
        self._early_processes: list[Connection] = [*head_start.workers_for(catalog)]
        self.stop = head_start.stop
        self.journal = RunJournal()
        self._catalog = catalog
        self._spec = catalog.spec
        self._config = catalog.project.config
        self._listener = listener
        self._cluster = cluster
        connect = connect or functools.partial(fork_server, catalog)
        self._local_site = LocalSite(self._spec.workers, functools.partial(connect, self.stop))
        self._conditions = Conditions(
            spec=self._spec,
            run_id=head_start.run_id,
            config_timeout=self._config.timeout,
        )
        self._lock = threading.RLock()  # for the record and the listener
        self._baseline: Baseline | None = None
        self._health: dict[str, Health] = {}  # by host
        self._failures = 0
        self._most_workers = 0
        self._waited_seconds = 0.0

    def limit_workers(self, count: int) -> None:
        """Use only this many of the spec's workers on this machine. Call this before a run."""
        self._local_site.workers = count
        while len(self._early_processes) > count:
            self._early_processes.pop().close()

    def workload(self, cases: Sequence[Case]) -> Workload:
        """Open this machine's devices, and return what a run of the cases would have to do."""
        with self._opened(cases) as workload:
            return workload

    def run(self, share: Share) -> Record:
        """Run each case once on each target, write the outputs, and return the record."""
        self._load_baseline()
        self._conditions = replace(self._conditions, partitions=share.partition[1])
        for entry in self._config.overdue(date.today()):
            warn(f"the quarantine of {entry.case} is overdue: {entry.tracker}")
        with self._opened(share.cases) as workload:
            nodes = list(map(self._node, self._sites))
            if self._spec.in_given_order:
                workload.works = in_given_order(workload.works, share.cases)
            elif not self._cluster and self._local_site.workers == 1:
                workload.works = in_own_order(workload.works, share.cases)
            plan = plan_works(self._catalog.project, workload.works, nodes)
            building = self._building(share)
            if building:
                plan.workers = self._spec.workers
                plan.seconds = building.plan.seconds / plan.workers
            record = self._begin_record(share, workload, plan.workers, plan.seconds)
            owed = workload.owed_results()
            try:
                header = notices.on_processes(workload, self._config, self._spec, share, plan)
                if building:
                    header += notices.on_building(building.plan, record)
                self._emit(RunStarted(record, plan, Counter(case.id for case, _ in owed), header))
                if self._spec.max_time:
                    self.stop.after(self._spec.max_time - self.journal.seconds)
                if building:
                    self._build_and_run(building, record, owed)
                else:
                    self._finish_unsupported(workload)
                    works = (
                        pinned(workload.works, plan) if self._spec.uses_cache else workload.works
                    )
                    self._each_once(works, self._finish, plan.policy, self._baseline)
                if not self.stop.reason:
                    second_runs = SecondRuns(record, workload, self.journal)
                    second_runs.settle(functools.partial(self._each_once, policy=plan.policy))
                    conclude((self._living_sites() or self._sites)[0], record, self.journal)
                self._look_for_vanished_cases(record)
            except BaseException:
                self.stop(StopReason.ERROR)  # so that the record cannot be green
                raise
            finally:
                self._close(record, owed)
        return record

    def _building(self, share: Share) -> Building | None:
        builder = self._catalog.builder()
        if not (builder and share.cases):
            return None
        if self._cluster:
            raise UsageError("--build builds on this machine, so it cannot go with --cluster")
        return Building(self._catalog, builder, share.cases)

    def _build_and_run(
        self, building: Building, record: Record, owed: list[tuple[Case, str]]
    ) -> None:
        """Run each test once it is built. The cases of a promise take its place in `owed`."""
        self._workload.works = []

        def on_arrival(promises: list[CaseId], arrived: Workload) -> None:
            with self._lock:
                new = arrived.owed_results()
                replaced = {*promises, *(case.id for case, _ in new)}
                owed[:] = [result for result in owed if result[0].id not in replaced] + new
                record.assigned = len(owed)
                self._workload.works += arrived.works
                self._finish_unsupported(arrived)

        def build(dispatcher: Dispatcher) -> None:
            building.run(dispatcher, self._sites[0].devices, record, self.journal, on_arrival)

        self._each_once([], self._finish, Policy(), self._baseline, build)

    def _each_once(
        self,
        works: Sequence[Work],
        finish: Finish,
        policy: Policy,
        baseline: Baseline | None = None,
        build: Callable[[Dispatcher], None] | None = None,
    ) -> None:
        """Have the workers run each case, and then find the cases that have hung a device."""
        suspects = Suspects(finish, self.journal, self._spec.max_failures)
        job = EachOnce(works, self._config, suspects, self.journal, baseline)
        try:
            self._do(job, policy, build)
            if not self.stop.reason:
                find_culprits(
                    job,
                    suspects,
                    self.journal,
                    functools.partial(self._do, policy=Policy(pack=False)),
                )
        finally:
            suspects.give_up()

    def _finish_unsupported(self, workload: Workload) -> None:
        for case, target, why in workload.unsupported:
            self._finish(result_of(case, target.id, Outcome(Verdict.UNSUPPORTED, output=why)))

    def condemn(self, problem: str) -> None:
        """Add a problem, which only the front end saw, to a finished run's record.

        The run is then red.
        """
        self.journal.problems.append(problem)
        self._recorder.finish()
        outputs.write(self._spec.outputs, self._recorder.record)

    def stress(self, cases: Sequence[Case], repeats: Repeats, wanted: Wanted = None) -> list[Tally]:
        """Run the cases repeatedly, and return each case's counts of runs and failures.

        There are no retries, no known failures and no record. `wanted` says whether to run a given
        case on a given target, and None means all.
        """
        with self._opened(cases, stressing=True) as workload:
            stress = Stress(workload, repeats, wanted, self._emit, self.stop)
            self._do(stress, Policy(pack=False))
        return list(stress.tallies.values())

    def run_job(self, cases: Sequence[Case], make_job: Callable[[Workload], Job]) -> None:
        """Open the devices for the cases, and have the workers do a job that leaves no record.

        `make_job` makes that job from the cases as they are grouped for the devices.
        """
        with self._opened(cases) as workload:
            self._do(make_job(workload), Policy(pack=False))

    @contextlib.contextmanager
    def _opened(self, cases: Sequence[Case], *, stressing: bool = False) -> Iterator[Workload]:
        """Open the devices of every host, and yield the cases grouped as work for those devices.

        The hosts stay open until the `with` block ends.
        """
        spec = self._spec
        if spec.pool and spec.devices:
            raise UsageError("--pool runs a case on one device and --device on each; choose one")
        if any(case.test.traits.has_evidence for case in cases):
            import_module("sycl_e2e.store.evidence")  # a fork during a later import could hang
        self._any_device = bool(spec.pool) and not stressing
        self._admission = Admission(
            cases, self._conditions, self.journal, self.stop, stressing=stressing
        )
        with contextlib.ExitStack() as stack:
            if self._cluster:
                self._cluster.open(self._catalog, cases, self.stop)
                stack.callback(self._cluster.close)
            stack.enter_context(self.stop.on_signals())
            if self._cluster:
                self._sites = self._admission.first_sites(self._cluster)
            else:
                self._sites = [self._admission.open_site(self._local_site, self._early_processes)]
            stack.callback(self._sites[0].first_worker.close)
            costs = known_costs(self._catalog.project, cached=spec.uses_cache)
            devices = [site.devices for site in self._sites]
            self._workload = find_workload(cases, devices, costs, self._config, spec)
            notices.warn_of_idle_options(self._catalog, cases, self._workload)
            yield self._workload

    def _node(self, opened: OpenSite) -> Node:
        if not self._cluster:
            return Node(opened.site.workers)
        places = self._workload.places_at(opened.devices, self._config, any_device=self._any_device)
        return Node(opened.site.workers, opened.site.host, places)

    def _health_of(self, site: Site) -> Health:
        new = Health(site.host, self._config, self._spec, self.journal, self.stop)
        return self._health.setdefault(site.host, new)

    def _living_sites(self) -> list[OpenSite]:
        return [opened for opened in self._sites if not opened.site.lost]

    def _do(
        self, job: Job, policy: Policy, build: Callable[[Dispatcher], None] | None = None
    ) -> None:
        """Have the workers of all sites, and of sites that join meanwhile, do a job to its end.

        `policy` tells the scheduler how to cut the job's work into shards. `build` runs in a thread
        meanwhile, and adds the work.
        """
        group = WorkerGroup(
            job,
            policy,
            self._config,
            self.journal,
            self.stop,
            lambda: self._catalog.version,
            self._health_of,
        )

        def add_newcomer(opened: OpenSite) -> None:
            self._sites.append(opened)
            group.add_site(opened, self._node(opened))
            note(f"{opened.site.name} has joined")

        watch = None
        if build:
            group.dispatcher.slots = 0
            watch = functools.partial(build, group.dispatcher)
        if self._cluster:
            watch = functools.partial(self._admission.watch, self._cluster, group, add_newcomer)
        for opened in self._living_sites() or self._sites[:1]:
            group.add_site(opened, self._node(opened))
        try:
            group.dispatcher.run(watch)
        finally:
            self._most_workers = max(self._most_workers, group.most_workers)
            self._waited_seconds += group.dispatcher.waited_seconds

    def _load_baseline(self) -> None:
        if not self._spec.baseline:
            return
        if self._spec.subcase:
            raise UsageError("--baseline judges whole cases, so it cannot go with --subcase")
        self._baseline = baseline_file.load(self._spec.baseline)

    def _look_for_vanished_cases(self, record: Record) -> None:
        if not self._baseline:
            return
        problems, notes = compare_listing(self._baseline, record)
        for text in problems:
            self.journal.add_problem(text)
        for text in notes:
            self.journal.add_note(text)

    def _begin_record(
        self, share: Share, workload: Workload, workers: int, predicted_seconds: float
    ) -> Record:
        record = new_record(self._catalog, share, workload, self._conditions, self.journal)
        record.workers = workers
        record.predicted_seconds = predicted_seconds
        if builder := self._catalog.builder():
            record.promised = list(filter(builder.is_promise, self._catalog.tests))
        may_be_merged = self._spec.outputs.record or share.partition[1] > 1
        record.identity["settings"] |= identity_of(self._baseline)
        if may_be_merged or self._baseline:
            record.left_out = left_out(self._catalog, share.selected)
            record.searched = searched(self._catalog)
        if may_be_merged:
            # A cluster's hosts may be lost, and xdist's controller has listed nothing.
            source = self._catalog if self._cluster else self._sites[0].first_worker
            record.identity |= sources_identity(self._catalog, share, source)
        self._recorder = Recorder(record, self._spec.outputs.record)
        return record

    def _finish(self, result: CaseResult, native: bytes = b"") -> None:
        if self._baseline:
            result = compare_case(self._baseline, result)
        with self._lock:
            self._recorder.add(result)
            self._failures += result.verdict.failed
            self._emit(CaseFinished(result, native))
            if self._failures == self._spec.max_failures:
                self.stop(StopReason.MAX_FAILURES)

    def _emit(self, event: Event) -> None:
        with self._lock:
            self._listener(event)

    def _close(self, record: Record, owed: list[tuple[Case, str]]) -> None:
        """Complete the record, and write the result files.

        `owed` has a case and a device id for each result that the run had to produce. Each missing
        result becomes SKIPPED, which makes the run red.
        """
        why = "no device was left"
        if self.stop.reason:
            why = f"the run stopped: {self.stop.reason}"
            record.stopped = str(self.stop.reason)
        done = {(result.id, result.device) for result in record.cases}
        done |= {(result.id, "") for result in record.cases}  # in a pool, any device will do
        for case, device in owed:
            if (case.id, device) not in done:
                record.cases.append(result_of(case, device, Outcome(Verdict.SKIPPED, output=why)))
        record.workers = self._most_workers or record.workers
        record.waited_seconds = self._waited_seconds
        record.wall_seconds = self.journal.seconds
        if self.stop.reason and record.green:  # as in a teardown, after the last case
            self.journal.add_problem(why)
        self._recorder.finish()
        try:
            outputs.write(self._spec.outputs, record)
        finally:
            self._emit(RunFinished(record, self.stop.reason))
            annotate(record, {case.test.name: case.test.path for case, _ in owed})
