"""Asks the devices which cases they can run, and turns those cases into work with costs."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from sycl_e2e.engine.worker import Worker
from sycl_e2e.model.cases import Case, CaseProcess, Device, Limit, Target
from sycl_e2e.model.config import Config
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.spec import Conditions, Isolation, RunSpec, isolation_of
from sycl_e2e.results.excuses import Excuses
from sycl_e2e.results.identity import of_devices
from sycl_e2e.scheduling.costs import Costs
from sycl_e2e.scheduling.estimate import Estimator, Place, Work, by_build, by_test

Obstacles = dict[CaseId, str]  # why each of these cases is UNSUPPORTED


@dataclass
class SiteDevices:
    """The devices of one site, and which cases each cannot run."""

    pooled: bool
    targets: dict[str, dict[Target, Obstacles]] = field(default_factory=dict)  # by runtime
    by_suite: dict[str, list[Device]] = field(default_factory=dict)

    @property
    def facts(self) -> dict[str, str]:
        """Return the description of devices and toolchain on which all sites must agree."""
        identity = of_devices(self.by_suite, pooled=self.pooled)
        facts = {subject: "; ".join(parts.values()) for subject, parts in identity.items()}
        if not self.pooled:  # a result names its device by this id
            ids = [target.id for targets in self.targets.values() for target in targets]
            facts["device ids"] = ", ".join(ids)
        return facts


@dataclass
class Workload:
    """Each selected case on each of its targets: either in some work, or unsupported."""

    pooled: bool
    works: list[Work] = field(default_factory=list)
    unsupported: list[tuple[Case, Target, str]] = field(default_factory=list)  # with the reason
    devices: dict[str, list[Device]] = field(default_factory=dict)  # of one site, by suite
    targets: dict[str, dict[Target, Obstacles]] = field(default_factory=dict)  # of all sites

    def device_of(self, work: Work) -> str:
        """Return the id of the device that the work runs on, or "" for any device of a pool."""
        if self.pooled:
            return ""
        return work.places[0].target.id

    def owed_results(self) -> list[tuple[Case, str]]:
        """Return a case and a device id for each result that the run must produce."""
        owed = []
        for work in self.works:
            device = self.device_of(work)
            owed += [(case, device) for case in work.cases]
        return owed + [(case, target.id) for case, target, _ in self.unsupported]

    def places_at(
        self, site: SiteDevices, config: Config, *, any_device: bool
    ) -> Callable[[Work], Sequence[Place]]:
        """Return a function that gives the places at which this site can do a given work.

        A site's target will do if it can run every case that one of the planned targets can.

        With `any_device`, that target may be another device than the planned one.
        """

        @functools.cache
        def own_places(
            runtime: str, limits: tuple[Limit, ...], planned: tuple[Place, ...]
        ) -> Sequence[Place]:
            places = []
            for target, obstacles in site.targets[runtime].items():
                rivals = [p.target for p in planned if any_device or p.target.id == target.id]
                if any(obstacles.keys() <= self.targets[runtime][r].keys() for r in rivals):
                    places.append(Place(target, (*limits, *config.device_limits(target.devices))))
            return places

        return lambda work: own_places(work.test.runtime, work.test.limits, work.places)


def ask_devices(cases: Sequence[Case], worker: Worker, conditions: Conditions) -> SiteDevices:
    """Return the devices that a worker sees, and for each the cases that it cannot run.

    To find that out, the worker starts the runtime that each of the cases needs.
    """
    site = SiteDevices(bool(conditions.spec.pool))
    for runtime, alike in _by_runtime(cases).items():
        targets = worker.start(alike[0].test, conditions)
        devices = site.by_suite.setdefault(alike[0].id.suite or "kernels", [])
        devices += [device for target in targets for device in target.devices]
        site.targets[runtime] = {target: worker.obstacles(alike, target) for target in targets}
    return site


def find_workload(
    cases: Sequence[Case], sites: Sequence[SiteDevices], costs: Costs, config: Config, spec: RunSpec
) -> Workload:
    """Return what the run has to do on the sites' devices.

    That is the cases grouped as work for each target, with estimated seconds, and the cases that no
    target supports.
    """
    workload = Workload(sites[0].pooled, devices=sites[0].by_suite)
    estimator = Estimator(costs, config)
    for runtime, alike in _by_runtime(cases).items():
        obstacles = workload.targets[runtime] = _fewest_obstacles(sites, runtime)
        for choices in _alternatives(list(obstacles), pooled=workload.pooled):
            by_able = _by_able_targets(alike, choices, obstacles)
            for case in by_able.pop((), ()):
                workload.unsupported.append((case, choices[0], obstacles[choices[0]][case.id]))
            for able, some in by_able.items():
                targets = [choices[number] for number in able]
                for group in _groups(some, targets, config, spec):
                    workload.works.append(estimator.work(group, targets))
    return workload


def _by_runtime(cases: Sequence[Case]) -> dict[str, list[Case]]:
    grouped = defaultdict(list)
    for case in cases:
        grouped[case.test.runtime].append(case)
    return grouped


def _fewest_obstacles(sites: Sequence[SiteDevices], runtime: str) -> dict[Target, Obstacles]:
    """Return, for each target of a runtime, why some of the cases cannot run on that target.

    If several sites have the same target, use the site that can run the most cases.
    """
    fewest: dict[Target, Obstacles] = {}
    for site in sites:
        for target, obstacles in site.targets[runtime].items():
            fewest[target] = min(fewest.get(target, obstacles), obstacles, key=len)
    return fewest


def _alternatives(targets: list[Target], *, pooled: bool) -> list[list[Target]]:
    """Group the targets so that a case has to run once on one target of each group."""
    if pooled:
        return [targets]
    by_id = defaultdict(list)
    for target in targets:
        by_id[target.id].append(target)
    return list(by_id.values())


def _by_able_targets(
    cases: list[Case], choices: list[Target], obstacles: dict[Target, Obstacles]
) -> dict[tuple[int, ...], list[Case]]:
    """Group the cases by the positions, in `choices`, of the targets that can run them.

    `obstacles` has, for each target, the cases that the target cannot run.
    """
    blocked = [obstacles[target] for target in choices]
    grouped = defaultdict(list)
    for case in cases:
        able = tuple(number for number, ids in enumerate(blocked) if case.id not in ids)
        grouped[able].append(case)
    return grouped


def _groups(
    cases: list[Case], targets: list[Target], config: Config, spec: RunSpec
) -> list[list[Case]]:
    """Group the cases that may share a build or a process."""
    devices = [device for target in targets for device in target.devices]
    shared = []
    apart = []
    for case in cases:
        # Building a case apart that is known not to build spares its test a search for it.
        known_to_fail = (
            config.known_failures and Excuses(config, case.id, devices).expect_build_error
        )
        if known_to_fail and not case.test.traits.whole:
            apart.append([case])
        else:
            shared.append(case)
    groups = []
    for group in by_build(shared, config):
        test = group[0].test
        can_isolate = test.traits.process is not CaseProcess.OWN and not test.traits.whole
        isolation = isolation_of(spec, config.rule(test.name))
        if can_isolate and isolation is Isolation.CASE:
            groups += [[case] for case in group]
        elif can_isolate and isolation is Isolation.TEST:
            groups += by_test(group)
        else:
            groups.append(group)
    return groups + apart
