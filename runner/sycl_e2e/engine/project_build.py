"""Builds a project beside its tests. Each test joins the run as soon as its programs are built."""

from collections.abc import Callable, Sequence

from sycl_e2e.engine.dispatcher import Dispatcher
from sycl_e2e.engine.journal import RunJournal
from sycl_e2e.engine.planning import known_build_costs, known_costs
from sycl_e2e.engine.workload import SiteDevices, Workload, find_workload
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.building import Builder, Built
from sycl_e2e.model.cases import Case, Test
from sycl_e2e.model.ids import CaseId
from sycl_e2e.results.record import Record
from sycl_e2e.scheduling.builds import BuildPlan
from sycl_e2e.text import counted

# Is given the promises that are gone, and the work that has become possible.
Arrival = Callable[[list[CaseId], Workload], None]


class Building:
    """The build of one run. Its commands and the tests share the run's number of workers."""

    def __init__(self, catalog: Catalog, builder: Builder, cases: Sequence[Case]) -> None:
        self._catalog = catalog
        self._builder = builder
        self._cases: dict[CaseId, list[Case]] = {}  # those that are selected, by test
        for case in cases:
            self._cases.setdefault(case.test.name, []).append(case)
        project = catalog.project
        self._costs = known_costs(project)
        self.plan = BuildPlan(
            cases, builder, known_build_costs(project), self._costs, project.config
        )

    def run(
        self,
        dispatcher: Dispatcher,
        devices: SiteDevices,
        record: Record,
        journal: RunJournal,
        on_arrival: Arrival,
    ) -> None:
        """Build to the end, and give the dispatcher each test's work. This needs its own thread."""
        started_at = journal.seconds
        build = self._builder.start(
            self.plan.in_order(), self._catalog.spec.workers, self._runs_alone
        )
        try:
            dispatcher.return_slot = build.return_slot
            for built in build.built_tests(dispatcher.stop.descriptor):
                if dispatcher.stop.reason:
                    break
                promises, cases = self._cases_after(built, record)
                workload = self._workload(cases, devices)
                on_arrival(promises, workload)
                dispatcher.add_works(workload.works, with_a_slot=built.lends_a_slot)
        finally:
            dispatcher.stop_expecting()
            record.steps = build.close(started_at)
        if dispatcher.stop.reason:
            return
        record.inputs = self._builder.inputs(list(self._cases))
        if new := self._builder.new_tests():
            journal.add_problem(
                f"the build has added {counted(len(new), 'test')} in a way that we do not know, "
                f"such as {new[0]}; build first, and run without --build"
            )

    def _runs_alone(self, test: Test) -> bool:
        return test.alone or bool(self._catalog.project.config.rule(test.name).alone)

    def _cases_after(self, built: Built, record: Record) -> tuple[list[CaseId], list[Case]]:
        """Return the promises that a finished build replaces, and the cases that can now run."""
        promises = []
        cases = []
        for name in built.tests:
            revealed = None
            if built.error:
                self._builder.fail(name, built.error)
                self._catalog.version += 1
            elif self._builder.is_promise(name):
                revealed = self._reveal(name, record)
            if revealed is None:
                cases += self._cases[name]
            else:
                promises.append(name)
                cases += revealed
        return promises, cases

    def _reveal(self, promise: CaseId, record: Record) -> list[Case] | None:
        """Return the selected cases of a built promise, or None if it must fail instead."""
        try:
            tests, deselected = self._builder.cases_of(promise)
        except UsageError as error:
            self._builder.refuse(promise, str(error))
            self._catalog.version += 1
            return None
        selected = self._catalog.replace_promise(promise, tests, deselected)
        record.fulfilled[promise] = [case.id for case in selected]
        existing = {case.id for test in tests for case in test}
        record.left_out += sorted(existing.difference(record.fulfilled[promise]))
        return selected

    def _workload(self, cases: list[Case], devices: SiteDevices) -> Workload:
        """Return the work for some cases. The workers' own listing may be older than the cases."""
        catalog = self._catalog
        site = SiteDevices(devices.pooled)
        for case in cases:
            by_target = site.targets.setdefault(case.test.runtime, {})
            for target in devices.targets[case.test.runtime]:
                obstacles = by_target.setdefault(target, {})
                if why := catalog.suite_of(case.test.name).obstacle(case, target):
                    obstacles[case.id] = why
        return find_workload(cases, [site], self._costs, catalog.project.config, catalog.spec)
