"""From selected cases to a plan and an empty record. All three front ends start here."""

import itertools
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from msgspec.structs import replace

from sycl_e2e.engine import machine
from sycl_e2e.engine.supervisor import ShardRun
from sycl_e2e.engine.worker import Worker
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import Project
from sycl_e2e.model.cases import DPCTL, Case, Device, Settings, Verdict
from sycl_e2e.results.record import CaseResult, Record, ShardResult
from sycl_e2e.scheduling import planner
from sycl_e2e.scheduling.costs import Costs, learn, overlay
from sycl_e2e.scheduling.estimate import DevicesOf, Work, estimate
from sycl_e2e.scheduling.partitions import SUBCASE_ONLY, partition, plan_hash
from sycl_e2e.store import files, records
from sycl_e2e.text import printable

CONCURRENCY = "concurrency"  # the tag of tests that need work-groups to run at the same time
_RUNS_TO_PLAN_FROM, _MEGABYTES_TO_PLAN_FROM = 10, 8


@dataclass
class Prepared:
    plan: planner.Plan
    record: Record

    def begin(self, index: int, worker: Worker, lane: int) -> ShardRun:
        return begin_shard(worker, self.plan.shards[index], index, lane, self.record.started)

    def ids(self) -> set[str]:
        return {case.id for shard in self.plan.shards for case in shard.cases}

    def close(self) -> None:
        """End the record; whatever has no result is SKIPPED."""
        record = self.record
        done = {(result.id, result.device) for result in record.cases}
        record.cases += [
            CaseResult(case.id, case.test.name, Verdict.SKIPPED, 0.0, case.device)
            for shard in self.plan.shards
            for case in shard.cases
            if (case.id, case.device) not in done
        ]
        record.wall_seconds = max(time.time() - record.started, 0)


def begin_shard(
    worker: Worker, shard: planner.Shard, index: int, lane: int, started: float
) -> ShardRun:
    start = max(time.time() - started, 0)
    result = ShardResult(
        index=index, name=shard.name, worker=lane, start=start, predicted_seconds=shard.seconds
    )
    return ShardRun(worker, shard, result)


def complete(
    settings: Settings, cases: Sequence[Case], workers: int, *, stressing: bool = False
) -> Settings:
    """The settings with this run's id, evidence folder and device threads filled in."""
    cores = machine.cores()
    asked = os.environ.get("DPCPP_CPU_NUM_CUS", "")
    # Never one by default: on a serial device every race between work-groups disappears.
    threads = int(asked) if asked.isdecimal() and int(asked) else max(2, cores // workers)
    if any(CONCURRENCY in c.tags or (stressing and c.test.runtime == DPCTL) for c in cases):
        if threads == 1:
            files.warn("DPCPP_CPU_NUM_CUS=1 would hide races; the CPU device gets 2 threads")
            threads = 2
        if cores == 1:
            files.warn("only one core is available, so races between work-groups cannot show")
    return replace(
        settings,
        run=f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-{os.urandom(3).hex()}",
        evidence=str((files.STATE / "evidence").absolute()),
        device_threads=threads,
    )


def known_costs(project: Project, *, cached: bool = False) -> Costs:
    """The committed costs, corrected by this machine's latest runs."""
    if cached:  # a cache only hits if shards stay as they were
        return project.costs()
    latest = records.history(project.name, _MEGABYTES_TO_PLAN_FROM)
    return overlay(project.costs(), learn(itertools.islice(latest, _RUNS_TO_PLAN_FROM)))


def plan_works(
    project: Project, works: Sequence[Work], workers: int, *, pack: bool = True
) -> planner.Plan:
    balanced = project.config.balanced
    stored = balanced.shards if balanced and balanced.workers == workers else None
    return planner.plan(works, workers, stored=stored, margin=project.config.margin, pack=pack)


def on_devices(
    cases: Sequence[Case], selectors: Sequence[str], probe: Worker
) -> tuple[list[Case], DevicesOf]:
    """Each kernel case once for every device, and a way to ask what any case runs on."""
    devices: dict[tuple[str, str], list[Device]] = {}
    for runtime, case in {case.test.runtime: case for case in cases}.items():
        for selector in (selectors or [""]) if runtime == DPCTL else [""]:
            found = probe.start(replace(case, device=selector))
            devices[runtime, found[0].id if runtime == DPCTL else ""] = found
    ids = [device for runtime, device in devices if runtime == DPCTL]
    placed = [
        replace(case, device=device) if device else case
        for case in cases
        for device in (ids if case.test.runtime == DPCTL else [""])
    ]
    return placed, lambda case: devices[case.test.runtime, case.device]


def prepare(
    catalog: Catalog,
    selected: Sequence[Case],
    probe: Worker,
    *,
    workers: int,
    devices: Sequence[str] = (),
    share: tuple[int, int] = (1, 1),
    pack: bool = True,
) -> Prepared:
    project, record = catalog.project, new_record(catalog, selected, probe.settings, workers)
    partitions = partition(selected, share[1], project.costs(), project.config)
    cases, devices_of = on_devices(partitions[share[0] - 1], devices, probe)
    works = estimate(cases, known_costs(project, cached=record.cached), project.config, devices_of)
    plan = plan_works(project, works, workers, pack=pack)
    record.plan, record.partition, record.assigned = plan_hash(partitions), share, len(cases)
    record.devices = list(dict.fromkeys(d for work in works for d in devices_of(work.cases[0])))
    record.predicted_seconds = plan.seconds
    if probe.settings.subcase and not any(case.device for case in cases):
        files.warn("--subcase has no effect: only kernel cases have subcases")
    if devices and cases and not record.devices:
        files.warn("--device has no effect: no selected case uses a device")
    if probe.settings.subcase:  # part of a case proves nothing about the whole, nor measures it
        record.plan, record.cached = record.plan + SUBCASE_ONLY, True
    return Prepared(plan, record)


def new_record(
    catalog: Catalog, selected: Sequence[Case], settings: Settings, workers: int
) -> Record:
    return Record(
        run=settings.run,
        started=time.time(),
        suite=catalog.project.name,
        paths=[printable(os.path.relpath(path)) for path in catalog.project.paths],
        params={printable(name): printable(value) for name, value in catalog.params.items()},
        seed=settings.seed,
        workers=workers,
        cached=bool(settings.jit_cache) or "ccache" in catalog.params,
        selected=[case.id for case in selected],
    )
