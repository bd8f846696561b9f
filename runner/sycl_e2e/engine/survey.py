"""Asks the devices what they can run, and prices that work."""

import functools
import itertools
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from sycl_e2e.engine.worker import Worker
from sycl_e2e.listing.project import Project
from sycl_e2e.model.cases import Case, Device, Limit, Target
from sycl_e2e.model.config import Config
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.settings import Settings
from sycl_e2e.results.excuses import Excuses
from sycl_e2e.results.identity import of_devices
from sycl_e2e.scheduling import planner
from sycl_e2e.scheduling.costs import Costs, in_mode, learn, overlay
from sycl_e2e.scheduling.estimate import Estimator, Place, Work, by_test
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.store import files, records

CONCURRENCY = "concurrency"  # the tag of tests that need work-groups to run at the same time
_RUNS_TO_PLAN_FROM, _MEGABYTES_TO_PLAN_FROM = 10, 8


Obstacles = dict[CaseId, str]  # why each of these cases is UNSUPPORTED


@dataclass
class Offer:
    """What the devices of one site can run."""

    pooled: bool
    targets: dict[str, dict[Target, Obstacles]] = field(default_factory=dict)  # by runtime
    devices: dict[str, list[Device]] = field(default_factory=dict)  # by suite

    @property
    def facts(self) -> dict[str, str]:
        """What all sites of a run must agree on: as for `merge`, and the ids that results bear."""
        identity = of_devices(self.devices, pooled=self.pooled)
        facts = {subject: "; ".join(parts.values()) for subject, parts in identity.items()}
        ids = ", ".join(target.id for targets in self.targets.values() for target in targets)
        return facts if self.pooled else facts | {"device ids": ids}


@dataclass
class Survey:
    """Each selected case on each of its targets: either in some work, or unsupported."""

    pooled: bool
    works: list[Work] = field(default_factory=list)
    unsupported: list[tuple[Case, Target, str]] = field(default_factory=list)  # with why
    devices: dict[str, list[Device]] = field(default_factory=dict)  # of one site, by suite
    targets: dict[str, dict[Target, Obstacles]] = field(default_factory=dict)  # of all sites

    def placed(self) -> list[tuple[Case, str]]:
        """Each result that the run owes, as a case and a device. In a pool that is any device."""
        placed = []
        for work in self.works:
            placed += [(c, "" if self.pooled else work.places[0].target.id) for c in work.cases]
        return placed + [(case, target.id) for case, target, _ in self.unsupported]

    def places_at(
        self, offer: Offer, config: Config, *, any_device: bool
    ) -> Callable[[Work], Sequence[Place]]:
        """Where a site can do a work: on each target that lacks nothing that a planned one has."""

        @functools.cache
        def own(
            runtime: str, limits: tuple[Limit, ...], planned: tuple[Place, ...]
        ) -> Sequence[Place]:
            return [
                Place(target, (*limits, *config.device_limits(target.devices)))
                for target, obstacles in offer.targets[runtime].items()
                if any(
                    obstacles.keys() <= self.targets[runtime][place.target].keys()
                    for place in planned
                    if any_device or place.target.id == target.id
                )
            ]

        return lambda work: own(work.test.runtime, work.test.limits, work.places)


def probe(cases: Sequence[Case], worker: Worker, settings: Settings) -> Offer:
    offer = Offer(bool(settings.pool))
    for runtime, alike in _by_runtime(cases).items():
        targets = worker.start(alike[0].test, settings)
        label = alike[0].id.suite or "kernels"
        offer.devices.setdefault(label, []).extend(d for t in targets for d in t.devices)
        offer.targets[runtime] = {target: worker.obstacles(alike, target) for target in targets}
    return offer


def survey(
    project: Project, cases: Sequence[Case], offers: Sequence[Offer], costs: Costs
) -> Survey:
    found, estimator = Survey(offers[0].pooled), Estimator(costs, project.config)
    found.devices = offers[0].devices
    for runtime, alike in _by_runtime(cases).items():
        obstacles = found.targets[runtime] = {}
        for target, against in (pair for o in offers for pair in o.targets[runtime].items()):
            obstacles[target] = min(obstacles.get(target, against), against, key=len)
        alternatives = defaultdict(list)  # a case runs once on one target of each list
        for target in obstacles:
            alternatives["" if found.pooled else target.id].append(target)
        for choices in alternatives.values():
            by_targets, each = defaultdict(list), [obstacles[target] for target in choices]
            for case in alike:
                able = tuple(n for n, against in enumerate(each) if case.id not in against)
                by_targets[able].append(case)
            found.unsupported += [(c, choices[0], each[0][c.id]) for c in by_targets.pop((), ())]
            for able, some in by_targets.items():
                places = [choices[n] for n in able]
                found.works += [estimator.work(b, places) for b in _builds(project, some, places)]
    return found


def _by_runtime(cases: Sequence[Case]) -> dict[str, list[Case]]:
    grouped = defaultdict(list)
    for case in cases:
        grouped[case.test.runtime].append(case)
    return grouped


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


def plan_works(project: Project, works: Sequence[Work], nodes: Sequence[Node]) -> planner.Plan:
    balanced, workers = project.config.balanced, sum(node.workers for node in nodes)
    stored = balanced.shards if balanced and balanced.workers == workers else None
    return planner.plan(works, nodes, stored, project.config.margin)


def pinned(works: Sequence[Work], plan: planner.Plan) -> list[Work]:
    """The works, to be cut as planned however long they take."""
    return [
        replace(work, pinned=work.pinned or plan.splits.get(work.test.name, 1)) for work in works
    ]


def device_threads(cases: Sequence[Case], cores: int, workers: int, *, stressing: bool) -> int:
    """For a CPU device. Never one by default, as every race between work-groups then disappears."""
    asked = os.environ.get("DPCPP_CPU_NUM_CUS", "")
    threads = int(asked) if asked.isdecimal() and int(asked) else max(2, cores // workers)
    if not any(CONCURRENCY in c.tags or (stressing and c.test.traits.in_worker) for c in cases):
        return threads
    if threads == 1:
        files.warn("DPCPP_CPU_NUM_CUS=1 would hide races; the CPU device gets 2 threads")
    if cores == 1:
        files.warn("only one core is available, so races between work-groups cannot show")
    return max(threads, 2)
