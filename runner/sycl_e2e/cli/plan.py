"""`sycl-e2e plan`: what a run would do, without a device."""

import json
from argparse import Namespace
from pathlib import Path
from statistics import fmean

from sycl_e2e.cli import running, selecting
from sycl_e2e.engine.preparation import known_costs, plan_works
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import filtered, select
from sycl_e2e.model.cases import Case, Kind, Test
from sycl_e2e.reports.console import say, table
from sycl_e2e.scheduling import planner
from sycl_e2e.scheduling.bounds import bounds, useful_workers
from sycl_e2e.scheduling.cutting import deal
from sycl_e2e.scheduling.estimate import Work, estimate
from sycl_e2e.scheduling.partitions import partition
from sycl_e2e.store import files, timings
from sycl_e2e.text import counted

_ROWS = 20


def main(args: Namespace) -> int:
    # Other tools' shards are serial, so that is what their timings are planned as.
    workers = (
        1 if args.timings and args.num_shards > 1 and not args.workers else running.workers(args)
    )
    if args.timings:
        works = _imported(args.timings, args)
        hands = deal([work.total for work in works], args.num_shards)
        plans = [planner.plan([works[i] for i in sorted(hand)], workers) for hand in hands]
    else:
        catalog, cases = select(selecting.selection(args))
        project = catalog.project
        costs = known_costs(project)
        works = estimate(cases, costs, project.config)
        plans = [
            plan_works(project, estimate(part, costs, project.config), workers)
            for part in partition(cases, args.num_shards, project.costs(), project.config)
        ]
    limits, useful = bounds(works), useful_workers(works)
    lower_bound = limits.lower_bound(workers * len(plans))
    if args.json:
        summary = {
            "partitions": [_as_json(plan) for plan in plans],
            "workers": workers,
            "lower_bound_seconds": lower_bound,
            "bottleneck": limits.bottleneck,
            "useful_workers": useful,
        }
        say(json.dumps(summary))
        return 0
    for number, plan in enumerate(plans, 1):
        _print_partition(f"Partition {number}/{len(plans)}", plan)
    say(f"Predicted wall-clock: {max(plan.seconds for plan in plans):.2f} s")
    say(f"Lower bound: {lower_bound:.2f} s on {counted(workers * len(plans), 'worker')}")
    say(f"Bottleneck: {limits.bottleneck} ({limits.longest_seconds:.2f} s that no cut shortens)")
    say(f"More cores stop helping from about {useful}.")
    if guessed := sum(not work.measured for work in works):
        say(f"Guessed, for want of timings: {counted(guessed, 'test')}.")
    return 0


def _imported(path: Path, args: Namespace) -> list[Work]:
    if args.targets:
        raise UsageError("--timings plans without a suite; leave out the PATH")
    found = timings.parse(path, files.read_text(path, timings.LIMIT_MEGABYTES))
    typical = fmean([t.seconds for t in found if t.seconds is not None] or [1.0])
    seconds = {timing.name: timing.seconds for timing in found}
    cases = [Case(name, Test(name, "", Kind.SCRIPT)) for name in sorted(seconds)]
    return [
        Work([case], [typical], measured=False)
        if (known := seconds[case.id]) is None
        else Work([case], [known])
        for case in filtered(cases, selecting.selection(args))
    ]


def _as_json(plan: planner.Plan) -> dict[str, object]:
    shards = [
        {"name": s.name, "cases": [case.id for case in s.cases], "predicted_seconds": s.seconds}
        for s in plan.shards
    ]
    cases = [case.id for shard in plan.shards for case in shard.cases]
    return {"cases": cases, "predicted_seconds": plan.seconds, "shards": shards}


def _print_partition(title: str, plan: planner.Plan) -> None:
    cases = counted(sum(len(shard.cases) for shard in plan.shards), "case")
    shards, workers = counted(len(plan.shards), "shard"), counted(plan.workers, "worker")
    say(f"{title}: {cases} in {shards} on {workers}, {plan.seconds:.2f} s")
    rows = [(f"{s.seconds:.2f}", str(len(s.cases)), s.name) for s in plan.shards]
    say(table(("Seconds", "Cases", "Shard"), rows, _ROWS) + "\n")
