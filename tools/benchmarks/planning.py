"""The planner alone. These are simulations: nothing runs."""

import gc
import itertools
import json
import random
import time
from types import SimpleNamespace
from typing import Any

from pytest_split.algorithms import Algorithms

from benchmarks.measure import ROOT, Options, ratios, show, timing_series
from benchmarks.simulation import bound_of, play, tenth_wrong, whole_tests
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.cases import Case, Test
from sycl_e2e.model.config import Config
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.scheduling import planner
from sycl_e2e.scheduling.bounds import lower_bound
from sycl_e2e.scheduling.costs import HOST, Costs, DeviceCosts, TestCost
from sycl_e2e.scheduling.estimate import by_test, estimate
from sycl_e2e.scheduling.partitions import partition
from sycl_e2e.suites.kernels.discovery import TRAITS
from sycl_e2e.suites.lit.discovery import WHOLE


def simulation(options: Options) -> None:
    """SIMULATED: the built-in suite on more workers, from its committed costs."""
    catalog, cases = select(Selection([str(ROOT / "e2e")]), RunSpec())
    costs, config = catalog.project.costs(), catalog.project.config
    works = estimate(cases, costs, config)
    tests = [work for of_test in by_test(cases) for work in estimate(of_test, costs, config)]
    for workers in (8, 32, 128):
        seconds = planner.plan(works, workers).seconds
        uncut = planner.makespan(sorted((work.total for work in tests), reverse=True), workers)
        show(f"{workers} workers", [seconds], "s")
        show("  / lower bound", [seconds / lower_bound(works, workers)])
        show("  one process per test / ours", [(works[0].startup + uncut) / seconds])


def speed(options: Options) -> None:
    """Estimating and planning synthetic suites for 64 workers."""
    for per_test in (1, 100, 10_000):
        small, large = (
            [_plan_time(n, per_test) for _ in range(options.repeats)] for n in (10_000, 100_000)
        )
        show(f"100,000 cases, {per_test:,} to a test", large, "s", at_most=2)
        show("  / 10,000 cases", ratios(large, small))


def _plan_time(count: int, per_test: int) -> float:
    rng, kind = random.Random(0), TRAITS["sycl"] if per_test > 1 else WHOLE
    variants = [str(n) for n in range(per_test)] if per_test > 1 else [""]
    tests = [Test(CaseId(f"t{n}"), "", kind) for n in range(count // per_test)]
    cases = [Case(test.name.below(variant), test) for test in tests for variant in variants]
    known: dict[str, TestCost] = {
        t.name: TestCost({v: rng.lognormvariate(-2, 1.5) for v in variants}, 1.0) for t in tests
    }
    gc.set_threshold(2_000_000)  # as the command line does
    began = time.perf_counter()
    planner.plan(estimate(cases, {HOST: DeviceCosts(0.2, known)}, Config()), 64)
    return time.perf_counter() - began


def stale_timings(options: Options) -> None:
    """SIMULATED: planned on an older file of --timings, scored on each newer one."""
    for name, paths in timing_series(options).items():
        pairs = list(itertools.combinations([json.loads(path.read_text()) for path in paths], 2))
        for count in (4, 8, 16) if pairs else ():
            ours, split, robin, workers = zip(
                *(_score(*pair, count) for pair in pairs), strict=True
            )
            show(f"{name}, {count} partitions: ours / bound", ours)
            show("  lit's round robin / bound", robin)
            show("  pytest-split's least_duration / bound", split)
            show("  ours / least_duration", [round(r, 3) for r in ratios(ours, split)], at_most=1)
            show(f"  {count} workers / bound", workers, at_most=1.03)


def wrong_costs(options: Options) -> None:
    """SIMULATED: the real scheduler on --timings, with a tenth of the costs wrong tenfold."""
    for name, (*_, path) in timing_series(options).items():
        real = json.loads(path.read_text())
        for workers in (8, 32, 128):
            spans = [_misled(real, workers, seed) for seed in range(7 * options.repeats)]
            bound = bound_of(real, workers)
            show(f"{name}, {workers} workers / bound", [s / bound for s in spans], at_most=1.15)


def _misled(real: dict[str, float], workers: int, seed: int) -> float:
    works = whole_tests(tenth_wrong(real, seed))
    return max(end for *_, end in play(works, workers, lambda _: 0, lambda case: real[case.id]))


def _score(old: dict[str, float], new: dict[str, float], count: int) -> list[float]:
    cases = [Case(name, Test(name, "", WHOLE)) for name in map(CaseId, new)]
    costs: Costs = {HOST: DeviceCosts(0, {name: TestCost({"": s}) for name, s in old.items()})}
    ours: list[list[str]] = [
        [case.id for case in part] for part in partition(cases, count, costs, Config())
    ]
    items: Any = [SimpleNamespace(nodeid=name) for name in new]
    groups = Algorithms["least_duration"].value(count, items, old)
    split = [[item.nodeid for item in group.selected] for group in groups]
    by_time = sorted(new, key=lambda name: (-old.get(name, 0), name))  # lit's own order
    robin = [by_time[start::count] for start in range(count)]
    shards = planner.plan(estimate(cases, costs, Config()), count).shards
    dynamic = planner.makespan((sum(new[case.id] for case in s.cases) for s in shards), count)
    spans = [
        max(sum(map(new.__getitem__, part)) for part in parts) for parts in (ours, split, robin)
    ]
    bound = bound_of(new, count)
    return [span / bound for span in (*spans, dynamic)]
