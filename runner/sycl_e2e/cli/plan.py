"""`sycl-e2e plan`: what a run would do, by simulation."""

import json
from argparse import Namespace
from pathlib import Path
from statistics import fmean

from sycl_e2e.cli import specs, worth_splitting
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.engine.planning import known_costs, plan_works
from sycl_e2e.errors import UsageError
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


def main(args: Namespace) -> int:
    spec = specs.spec(args)
    workers = spec.workers
    if args.timings and args.num_shards > 1 and not args.workers:
        workers = 1  # other tools' shards are serial, so their timings are planned that way
    slow: dict[CaseId, float] = {}
    if args.timings:
        works = _imported(args.timings, args)
        by_id = {work.cases[0].id: work for work in works}
        dealt = planner.plan(works, args.num_shards, pack=False).shards
        hands = [[s for s in dealt if s.worker == hand] for hand in range(args.num_shards)]
        plans = [planner.plan([by_id[s.cases[0].id] for s in hand], workers) for hand in hands]
    else:
        catalog, cases = select(specs.selection(args), spec)
        project = catalog.project
        parts = partition(cases, args.num_shards, project.costs(), project.config)
        plans = [
            plan_works(project, _works(catalog, part, args), [Node(workers)]) for part in parts
        ]
        works = _works(catalog, cases, args)
        slow = worth_splitting.in_plan(catalog, works, workers * len(plans))
    if not works:
        raise UsageError("every selected case is UNSUPPORTED")
    slowest, useful = max(works, key=lambda work: work.longest), useful_workers(works)
    bound = lower_bound(works, workers * len(plans))
    if args.json:
        summary = {
            "partitions": [_as_json(plan) for plan in plans],
            "workers": workers,
            "lower_bound_seconds": bound,
            "bottleneck": slowest.test.name,
            "useful_workers": useful,
            "worth_splitting": list(slow),
        }
        say(json.dumps(summary))
        return 0
    for number, plan in enumerate(plans, 1):
        _print_partition(f"Partition {number}/{len(plans)}", plan)
    say(f"Predicted wall-clock: {max(plan.seconds for plan in plans):.2f} s")
    say(f"Lower bound: {bound:.2f} s on {counted(workers * len(plans), 'worker')}")
    say(f"Bottleneck: {slowest.test.name} ({slowest.longest:.2f} s that no cut shortens)")
    say(f"More cores stop helping from about {useful}.")
    worth_splitting.show(slow)
    if guessed := sum(not work.measured for work in works):
        say(f"Guessed, for want of timings: {counted(guessed, 'test')}.")
    return 0


def _works(catalog: Catalog, cases: list[Case], args: Namespace) -> list[Work]:
    """Price the cases. Open the devices only if they can change the plan, as there may be none."""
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
    if args.targets:
        raise UsageError("--timings plans without a suite; leave out the PATH")
    found = timings.parse(path, files.read_text(path, timings.LIMIT_MEGABYTES))
    typical = fmean([t.seconds for t in found if t.seconds is not None] or [1.0])
    seconds = {timing.name: timing.seconds for timing in found}
    cases = [Case(name, Test(name, "", _IMPORTED)) for name in map(CaseId, sorted(seconds))]
    return [
        Work([case], [typical], measured=False)
        if (known := seconds[case.id]) is None
        else Work([case], [known])
        for case in filtered(cases, specs.selection(args))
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
