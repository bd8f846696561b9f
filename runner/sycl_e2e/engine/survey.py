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
from sycl_e2e.results.excuses import Excuses
from sycl_e2e.scheduling import planner
from sycl_e2e.scheduling.costs import Costs, in_mode, learn, overlay
from sycl_e2e.scheduling.estimate import Estimator, Work, by_test
from sycl_e2e.store import files, records

CONCURRENCY = "concurrency"  # the tag of tests that need work-groups to run at the same time
_RUNS_TO_PLAN_FROM, _MEGABYTES_TO_PLAN_FROM = 10, 8


@dataclass
class Survey:
    """Each selected case on each of its targets: either in some work, or unsupported."""

    works: list[Work] = field(default_factory=list)
    unsupported: list[tuple[Case, Target, str]] = field(default_factory=list)  # with why
    devices: dict[str, list[Device]] = field(default_factory=dict)  # by suite

    def placed(self) -> list[tuple[Case, str]]:
        """Each result that the run owes, as a case and a device. In a pool that is any device."""
        runnable = [
            (c, "" if w.places[1:] else w.places[0].target.id) for w in self.works for c in w.cases
        ]
        return runnable + [(case, target.id) for case, target, _ in self.unsupported]


def survey(
    project: Project, cases: Sequence[Case], worker: Worker, settings: Settings, costs: Costs
) -> Survey:
    found, estimator = Survey(), Estimator(costs, project.config)
    by_runtime = defaultdict(list)
    for case in cases:
        by_runtime[case.test.runtime].append(case)
    for alike in by_runtime.values():
        targets = worker.start(alike[0].test, settings)
        label = alike[0].id.suite or "kernels"
        found.devices.setdefault(label, []).extend(d for t in targets for d in t.devices)
        for choices in [targets] if settings.pool else [[target] for target in targets]:
            obstacles = [worker.obstacles(alike, target) for target in choices]
            by_targets = defaultdict(list)
            for case in alike:
                able = tuple(n for n, against in enumerate(obstacles) if case.id not in against)
                by_targets[able].append(case)
            found.unsupported += [
                (c, choices[0], obstacles[0][c.id]) for c in by_targets.pop((), ())
            ]
            for able, some in by_targets.items():
                places = [choices[n] for n in able]
                found.works += [estimator.work(b, places) for b in _builds(project, some, places)]
    return found


def _builds(project: Project, cases: list[Case], targets: list[Target]) -> list[list[Case]]:
    """By test. A case that is known not to build is kept apart, to spare a search for it."""
    devices = [device for target in targets for device in target.devices]
    shared, apart = [], []
    for case in cases:
        if Excuses(project.config, case.id, devices).expect_build_error:
            apart.append([case])
        else:
            shared.append(case)
    return by_test(shared) + apart


def known_costs(project: Project, *, cached: bool = False) -> Costs:
    """The committed costs, corrected by this machine's latest runs."""
    if cached:  # a cache only hits if shards stay as they were
        return project.costs()
    latest = records.history(project.name, _MEGABYTES_TO_PLAN_FROM)
    learned = learn(itertools.islice(latest, _RUNS_TO_PLAN_FROM))
    return in_mode(overlay(project.stored_costs(), learned), project.mode)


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
