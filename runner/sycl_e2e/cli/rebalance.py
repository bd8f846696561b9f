"""`sycl-e2e rebalance`: fold records into the committed costs and splits."""

import os
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.cli import specs, split, worth_splitting
from sycl_e2e.engine.planning import plan_works
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.config import editing
from sycl_e2e.listing.names import match
from sycl_e2e.listing.project import Project, whole, writable
from sycl_e2e.listing.selection import in_tiers
from sycl_e2e.listing.specs import paths_in_spec, with_recorded_params
from sycl_e2e.model.cases import Case
from sycl_e2e.process import machine
from sycl_e2e.reports.console import say, table
from sycl_e2e.results.record import Record
from sycl_e2e.scheduling import planner
from sycl_e2e.scheduling.costs import HOST, Costs, DeviceCosts, TestCost, in_mode, learn, overlay
from sycl_e2e.scheduling.estimate import estimate, longest_startup
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.stored_costs import without_noise
from sycl_e2e.store import cost_file, files, records, timings
from sycl_e2e.text import counted


def main(args: Namespace) -> int:
    given, imported = _read([*args.records, *args.timings])
    explicit = bool(given or imported)
    latest = given[0] if given else next(records.history(), None)
    spec = specs.spec(args)
    project = whole(args.suite or paths_in_spec(spec) or records.suite_of(latest))
    if latest:
        spec = with_recorded_params(spec, latest.params)
    catalog = Catalog.of(project, spec)
    cases = in_tiers(list(catalog.cases.values()), project.config.opt_in, ())
    mode = catalog.project.mode
    with files.locked(project.folder):
        old = project.stored_costs()
        learned = learn(given if explicit else records.history(project.name))
        for path, found in imported.items():
            learned = overlay(_matched(path, found, catalog, old), learned)
        if not _only(learned, catalog.cases.values()):
            raise UsageError(
                f"no timings of passing cases for the suite in {project.name}; run it without a "
                "cache first, or name the suite with --suite PATH"
            )
        new = without_noise(old, _only(overlay(old, learned), catalog.cases.values()))
        balanced = project.config.balanced
        workers = args.workers or (balanced.workers if balanced else spec.workers)
        before, after = _plans(project, cases, in_mode(old, mode), in_mode(new, mode), workers)
        gain = 1 - after.seconds / before.seconds if before.seconds else 0.0
        works = estimate(cases, in_mode(new, mode), project.config)
        slow = worth_splitting.in_plan(catalog, works, workers)
        splits_first = args.split and slow
        if not splits_first:
            _print(before, after, gain)
            worth_splitting.show(slow)
        if args.check:
            stale = gain > project.config.margin
            verdict = "Run `sycl-e2e rebalance`: it gains more" if stale else "Any gain is less"
            say(f"{verdict} than the margin of {project.config.margin:.0%}.")
            return int(stale)
        if not splits_first:
            _store(project, old, new, after)
            return 0
    split.split(catalog.with_spec(replace(spec, workers=machine.default_workers())), slow)
    return main(Namespace(**vars(args) | {"split": False}))


def _read(paths: Sequence[Path]) -> tuple[list[Record], dict[Path, list[timings.Timing]]]:
    runs, imported, empty = {}, {}, []
    for path in paths:
        text = files.read_text(path, timings.LIMIT_MEGABYTES)
        if records.is_record(text):
            record = records.parse(path, text)
            runs[record.run] = record
            continue
        try:
            imported[path] = timings.parse(path, text)
        except timings.EmptyError:
            empty.append(path)
            if len(empty) == len(paths):
                raise
    for path in empty:
        files.note(f"{path}: left out, as it holds no timings")
    return sorted(runs.values(), key=lambda record: record.started, reverse=True), imported


def _matched(path: Path, found: list[timings.Timing], catalog: Catalog, old: Costs) -> Costs:
    pairs = match(found, catalog.cases.values())
    say(f"{path}: {len(pairs):,} of {counted(len(found), 'id')} matched a case")
    costs: Costs = {}
    # Of a case that ran on several devices, the slowest run counts.
    for case, timing in sorted(pairs, key=lambda pair: pair[1].seconds or 0):
        if timing.passed and timing.seconds is not None:
            name = str(case.test.name)
            model = next((model for model in old if name in old[model].tests), HOST)
            tests = costs.setdefault(model, DeviceCosts()).tests
            known = old[model].tests.get(name) if model in old else None
            fixed = known.compile if known else case.test.traits.launch_guess
            cost = tests.setdefault(name, TestCost({}, fixed))
            cost.cases[case.variant] = timing.seconds
    return costs


def _only(costs: Costs, cases: Iterable[Case]) -> Costs:
    """Return the costs without those of tests and cases that are not among `cases`."""
    variants: dict[str, set[str]] = {}
    for case in cases:
        variants.setdefault(case.test.name, set()).add(case.variant)
    kept = {}
    for model, device in costs.items():
        tests = {
            # A test that has just been split, or joined, keeps what it cost until it is measured.
            name: TestCost(
                {v: s for v, s in cost.cases.items() if v in variants[name]} or cost.cases,
                cost.compile,
            )
            for name, cost in device.tests.items()
            if name in variants
        }
        if tests:
            kept[model] = DeviceCosts(device.startup, tests)
    return kept


def _plans(
    project: Project, cases: list[Case], old: Costs, new: Costs, workers: int
) -> tuple[planner.Plan, planner.Plan]:
    """Return the plans that the old and the new costs lead to, both timed at the new costs."""
    works = estimate(cases, new, project.config)
    before = plan_works(project, estimate(cases, old, project.config), [Node(workers)])
    after = plan_works(project, works, [Node(workers)])
    running = {c.id: s for work in works for c, s in zip(work.cases, work.seconds, strict=True)}
    compiling = {work.test.name: work.compile for work in works}
    startup = longest_startup(works)
    for plan in (before, after):
        seconds = [
            sum(running[case.id] for case in shard.cases)
            + sum(compiling[test] for test in {case.test.name for case in shard.cases})
            for shard in plan.shards
        ]
        plan.seconds = startup + planner.makespan(seconds, workers)
    return before, after


def _print(before: planner.Plan, after: planner.Plan, gain: float) -> None:
    rows = [
        (str(before.shard_counts.get(test, 1)), str(after.shard_counts.get(test, 1)), test)
        for test in sorted(before.shard_counts | after.shard_counts)
    ]
    say(table(("Shards before", "after", "Test"), rows) if rows else "No test needs splitting.")
    say(
        f"Predicted wall-clock on {counted(after.workers, 'worker')}: "
        f"{before.seconds:.2f} s before, {after.seconds:.2f} s after ({-gain:+z.0%})"
    )


def _store(project: Project, old: Costs, new: Costs, plan: planner.Plan) -> None:
    written = []
    project = writable(project)
    if new != old:
        written.append(project.folder / cost_file.NAME)
        cost_file.save(written[0], new)
    balanced = project.config.balanced
    if not balanced or (balanced.workers, balanced.shards) != (plan.workers, plan.shard_counts):
        written.append(project.config_path)
        with editing(project.config_path) as document:
            wanted = {
                "workers": plan.workers,
                "shards": {str(name): n for name, n in sorted(plan.shard_counts.items())},
            }
            document["balanced"] = wanted
    names = " and ".join(os.path.relpath(path) for path in written)
    say(f"Wrote {names}." if written else "Nothing changed beyond noise; no file was written.")
