"""Plans a run from the costs that are committed, and those that this machine has measured."""

import itertools
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sycl_e2e.engine.new_record import did_the_same_work
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import Project
from sycl_e2e.model.building import BuildCosts
from sycl_e2e.results.record import Record
from sycl_e2e.scheduling import builds, planner
from sycl_e2e.scheduling.costs import Costs, in_mode, learn, overlay
from sycl_e2e.scheduling.estimate import Work
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.partitions import Share
from sycl_e2e.scheduling.worker_count import Timing, faster_with_fewer
from sycl_e2e.store import records

_RUNS_TO_PLAN_FROM = 10
_MEGABYTES_TO_PLAN_FROM = 8


def known_costs(project: Project, *, cached: bool = False) -> Costs:
    """Return the committed costs, corrected by this machine's latest runs."""
    if cached:  # a cache only hits if shards stay as they were
        return project.costs()
    learned = learn(_latest_runs(project))
    return in_mode(overlay(project.stored_costs(), learned), project.mode)


def known_build_costs(project: Project) -> BuildCosts:
    """Return the committed costs of building, corrected by this machine's latest runs."""
    return builds.learn(project.build_costs(), list(_latest_runs(project)))


def fewer_workers(catalog: Catalog, share: Share) -> int | None:
    """Return a number of workers that has run these cases faster than the spec's number, if any."""
    spec = catalog.spec
    if spec.workers == 1 or spec.build or spec.subcase:
        return None
    runs = [run for run in _latest_runs(catalog.project) if did_the_same_work(run, spec, share)]
    timings = [
        Timing(run.workers, run.wall_seconds or 0.0)
        for run in runs
        # The environment, too, can choose a device or make cases unsupported.
        if run.devices == runs[0].devices and run.counts() == runs[0].counts()
    ]
    return faster_with_fewer(timings, spec.workers)


def _latest_runs(project: Project) -> Iterator[Record]:
    latest = records.history(project.name, _MEGABYTES_TO_PLAN_FROM)
    return itertools.islice(latest, _RUNS_TO_PLAN_FROM)


def plan_works(project: Project, works: Sequence[Work], nodes: Sequence[Node]) -> planner.Plan:
    """Return a plan that cuts the works into shards for the nodes' workers.

    Start from the numbers of shards that `rebalance` stored, if they are for as many workers.
    """
    balanced = project.config.balanced
    stored = None
    if balanced and balanced.workers == sum(node.workers for node in nodes):
        stored = balanced.shards
    return planner.plan(works, nodes, stored, project.config.margin)


def pinned(works: Sequence[Work], plan: planner.Plan) -> list[Work]:
    """Return copies of the works, each fixed to the number of shards that the plan gives it."""
    return [
        replace(work, pinned=work.pinned or plan.shard_counts.get(work.name, 1)) for work in works
    ]
