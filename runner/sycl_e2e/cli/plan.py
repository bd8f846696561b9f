"""`sycl-e2e plan`: what a run would do, by simulation."""

import json
from argparse import Namespace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from sycl_e2e.cli import specs, worth_splitting
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.engine.planning import known_costs, plan_works
from sycl_e2e.errors import NothingSelectedError, UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.selection import filtered, select
from sycl_e2e.model.cases import Case, Test, Traits
from sycl_e2e.model.ids import CaseId
from sycl_e2e.reports.console import say, table
from sycl_e2e.scheduling import planner
from sycl_e2e.scheduling.bounds import lower_bound, useful_workers
from sycl_e2e.scheduling.estimate import Work, estimate
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.partitions import partition
from sycl_e2e.store import files, timings
from sycl_e2e.text import counted

_ROWS = 20
_IMPORTED = Traits(name="imported", timeout=0, case_guess=1)


class _Forecast(NamedTuple):
    """The plan of each partition, and the work of all partitions together."""

    plans: list[planner.Plan]
    works: list[Work]
    workers: int  # on each machine
    worth_splitting: dict[CaseId, float]

    @property
    def lower_bound(self) -> float:
        return lower_bound(self.works, self.workers * len(self.plans))

    @property
    def bottleneck(self) -> Work:
        return max(self.works, key=lambda work: work.longest)


def main(args: Namespace) -> int:
    if args.timings:
        forecast = _plan_timings(args)
    else:
        forecast = _plan_suite(args)
    if not forecast.works:
        raise UsageError("every selected case is UNSUPPORTED")
    if args.json:
        _print_json(forecast)
    else:
        _print_text(forecast)
    return 0


def _plan_suite(args: Namespace) -> _Forecast:
    catalog, cases = select(specs.selection(args), specs.spec(args))
    if catalog.changes and not cases:
        raise NothingSelectedError(catalog.changes.sentence(is_all=True))
    project = catalog.project
    workers = catalog.spec.workers
    parts = partition(cases, args.num_shards, project.costs(), project.config)
    plans = [plan_works(project, _works(catalog, part, args), [Node(workers)]) for part in parts]
    works = _works(catalog, cases, args)
    slow = worth_splitting.in_plan(catalog, works, workers * len(plans))
    return _Forecast(plans, works, workers, slow)


def _plan_timings(args: Namespace) -> _Forecast:
    """Plan the tests in another tool's file of timings, with no suite at hand."""
    workers = specs.spec(args).workers
    if args.num_shards > 1 and not args.workers:
        workers = 1  # other tools' shards are serial, so their timings are planned that way
    works = _imported(args.timings, args)
    by_id = {work.cases[0].id: work for work in works}
    by_machine: list[list[Work]] = [[] for _ in range(args.num_shards)]
    for shard in planner.plan(works, args.num_shards, pack=False).shards:
        by_machine[shard.worker].append(by_id[shard.cases[0].id])
    return _Forecast([planner.plan(some, workers) for some in by_machine], works, workers, {})


def _print_json(forecast: _Forecast) -> None:
    summary = {
        "partitions": [_as_json(plan) for plan in forecast.plans],
        "workers": forecast.workers,
        "lower_bound_seconds": forecast.lower_bound,
        "bottleneck": forecast.bottleneck.test.name,
        "useful_workers": useful_workers(forecast.works),
        "worth_splitting": list(forecast.worth_splitting),
    }
    say(json.dumps(summary))


def _print_text(forecast: _Forecast) -> None:
    plans = forecast.plans
    for number, plan in enumerate(plans, 1):
        _print_partition(f"Partition {number}/{len(plans)}", plan)
    all_workers = counted(forecast.workers * len(plans), "worker")
    slowest = forecast.bottleneck
    say(f"Predicted wall-clock: {max(plan.seconds for plan in plans):.2f} s")
    say(f"Lower bound: {forecast.lower_bound:.2f} s on {all_workers}")
    say(f"Bottleneck: {slowest.test.name} ({slowest.longest:.2f} s that no cut shortens)")
    say(f"More cores stop helping from about {useful_workers(forecast.works)}.")
    worth_splitting.show(forecast.worth_splitting)
    if guessed := sum(not work.measured for work in forecast.works):
        say(f"Guessed, for want of timings: {counted(guessed, 'test')}.")


def _works(catalog: Catalog, cases: list[Case], args: Namespace) -> list[Work]:
    """Return the cases grouped as `Work`, with estimated seconds.

    Open the devices only if --device or `max_shards` can change the plan, because this machine may
    have no device.
    """
    project = catalog.project
    if args.devices or project.config.max_shards:
        try:
            return Coordinator(catalog).workload(cases).works
        except UsageError as error:
            if args.devices:
                raise
            files.warn(f"planning without max_shards: {error}")
    return estimate(cases, known_costs(project), project.config)


def _imported(path: Path, args: Namespace) -> list[Work]:
    """Return a `Work` to plan for each test in another tool's file of timings.

    A test that has no time in the file gets the mean time of the others.
    """
    if args.targets:
        raise UsageError("--timings plans without a suite; leave out the PATH")
    found = timings.parse(path, files.read_text(path, timings.LIMIT_MEGABYTES))
    typical = fmean([t.seconds for t in found if t.seconds is not None] or [1.0])
    seconds = {timing.name: timing.seconds for timing in found}
    cases = [Case(name, Test(name, "", _IMPORTED)) for name in map(CaseId, sorted(seconds))]
    works = []
    for case in filtered(cases, specs.selection(args)):
        known = seconds[case.id]
        if known is None:
            works.append(Work([case], [typical], measured=False))
        else:
            works.append(Work([case], [known]))
    return works


def _as_json(plan: planner.Plan) -> dict[str, object]:
    shards = [
        {"name": s.name, "cases": [case.id for case in s.cases], "predicted_seconds": s.seconds}
        for s in plan.shards
    ]
    cases = [case.id for shard in plan.shards for case in shard.cases]
    return {"cases": cases, "predicted_seconds": plan.seconds, "shards": shards}


def _print_partition(title: str, plan: planner.Plan) -> None:
    cases = counted(sum(len(shard.cases) for shard in plan.shards), "case")
    shards = counted(len(plan.shards), "shard")
    workers = counted(plan.workers, "worker")
    say(f"{title}: {cases} in {shards} on {workers}, {plan.seconds:.2f} s")
    rows = [(f"{s.seconds:.2f}", str(len(s.cases)), s.name) for s in plan.shards]
    say(table(("Seconds", "Cases", "Shard"), rows, _ROWS) + "\n")
