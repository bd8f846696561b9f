"""Asks the devices what they can run, and prices that work."""

import itertools
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from sycl_e2e.engine import machine
from sycl_e2e.engine.worker import Worker
from sycl_e2e.listing.project import Project
from sycl_e2e.model.cases import Case, Device, Target
from sycl_e2e.model.settings import Settings
from sycl_e2e.results.excuses import known_failures
from sycl_e2e.scheduling import planner
from sycl_e2e.scheduling.costs import Costs, learn, overlay
from sycl_e2e.scheduling.estimate import Estimator, Work, by_test
from sycl_e2e.store import files, records

CONCURRENCY = "concurrency"  # the tag of tests that need work-groups to run at the same time
_RUNS_TO_PLAN_FROM, _MEGABYTES_TO_PLAN_FROM = 10, 8


@dataclass
class Survey:
    """Each selected case on each of its targets: either in some work, or unsupported."""

    works: list[Work] = field(default_factory=list)
    unsupported: list[tuple[Case, Target, str]] = field(default_factory=list)  # with why
    devices: list[Device] = field(default_factory=list)

    def placed(self) -> list[tuple[Case, str]]:
        """Each result that the run owes, as a case and a device."""
        runnable = [(c, w.places[0].target.id) for w in self.works for c in w.cases]
        return runnable + [(case, target.id) for case, target, _ in self.unsupported]


def survey(
    project: Project, cases: Sequence[Case], worker: Worker, settings: Settings, costs: Costs
) -> Survey:
    found, estimator = Survey(), Estimator(costs, project.config)
    by_runtime = defaultdict(list)
    for case in cases:
        by_runtime[case.test.runtime].append(case)
    for alike in by_runtime.values():
        for target in worker.start(alike[0].test, settings):
            found.devices += [device for device in target.devices if device not in found.devices]
            obstacles = worker.obstacles(alike, target)
            shared, apart = [], []
            for case in alike:
                if why := obstacles.get(case.id):
                    found.unsupported.append((case, target, why))
                elif all(
                    k.compiles for k in known_failures(project.config, case.id, target.devices)
                ):
                    shared.append(case)
                else:  # built apart, it spares its test a search for the case at fault
                    apart.append([case])
            found.works += [estimator.work(some, [target]) for some in by_test(shared) + apart]
    return found


def known_costs(project: Project, *, cached: bool = False) -> Costs:
    """The committed costs, corrected by this machine's latest runs."""
    if cached:  # a cache only hits if shards stay as they were
        return project.costs()
    latest = records.history(project.name, _MEGABYTES_TO_PLAN_FROM)
    return overlay(project.costs(), learn(itertools.islice(latest, _RUNS_TO_PLAN_FROM)))


def plan_works(project: Project, works: Sequence[Work], workers: int) -> planner.Plan:
    balanced = project.config.balanced
    stored = balanced.shards if balanced and balanced.workers == workers else None
    return planner.plan(works, workers, stored, project.config.margin)


def pinned(works: Sequence[Work], plan: planner.Plan) -> list[Work]:
    """The works, to be cut as planned however long they take."""
    return [
        replace(work, pinned=work.pinned or plan.splits.get(work.test.name, 1)) for work in works
    ]


def device_threads(cases: Sequence[Case], workers: int, *, stressing: bool) -> int:
    """For a CPU device. Never one by default, as every race between work-groups then disappears."""
    cores, asked = machine.cores(), os.environ.get("DPCPP_CPU_NUM_CUS", "")
    threads = int(asked) if asked.isdecimal() and int(asked) else max(2, cores // workers)
    if not any(CONCURRENCY in c.tags or (stressing and c.test.traits.in_worker) for c in cases):
        return threads
    if threads == 1:
        files.warn("DPCPP_CPU_NUM_CUS=1 would hide races; the CPU device gets 2 threads")
    if cores == 1:
        files.warn("only one core is available, so races between work-groups cannot show")
    return max(threads, 2)
