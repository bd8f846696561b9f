"""`sycl-e2e rebalance`: fold records into the committed costs and numbers of shards."""

from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.cli import rebalance_unbuilt, specs, split, worth_splitting
from sycl_e2e.cli.join import Joining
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

_Imported = dict[Path, list[timings.Timing]]  # other tools' timings, by file


def main(args: Namespace) -> int:
    if args.join and args.check:
        raise UsageError("--check writes nothing, so it cannot go with --join")
    given, imported = _read([*args.records, *args.timings])
    latest = next(iter(given or records.history()), None)
    needs_a_listing = imported or args.suite or args.check or args.split or args.join
    if (
        latest
        and not needs_a_listing
        and (latest.has_built or rebalance_unbuilt.lacks_a_suite(latest))
    ):
        rebalance_unbuilt.rebalance(given or list(records.history(latest.suite)))
        return 0
    catalog = _list_suite(args, given)
    if args.join and not args.split:  # a test that is split is not joined
        _join_measured_tests(catalog, given, imported)
        catalog = _list_suite(args, given)
    project = catalog.project
    cases = in_tiers(list(catalog.cases.values()), project.config.opt_in, ())
    workers = catalog.spec.workers
    if project.config.balanced and not args.workers:
        workers = project.config.balanced.workers
    with files.locked(project.folder):
        old = project.stored_costs()
        new = _updated_costs(catalog, old, given, imported)
        works = estimate(cases, in_mode(new, project.mode), project.config)
        slow = worth_splitting.in_plan(catalog, works, workers)
        if not (args.split and (slow or args.join)):
            before, after = _plans(project, cases, old, new, workers)
            _print(before, after)
            worth_splitting.show(slow)
            if args.check:
                return _check(_gain(before, after), project.config.margin)
            _store(project, old, new, after)
            return 0
    split.split(catalog.with_spec(replace(catalog.spec, workers=machine.default_workers())), slow)
    args.split = False
    return main(args)


def _join_measured_tests(catalog: Catalog, given: list[Record], imported: _Imported) -> None:
    """Do what `sycl-e2e join` does: check which tests can share a build, and store those.

    Try only the tests that have a cost, because such a test has passed somewhere. The costs are the
    stored ones, updated by the `given` records and the `imported` timings.
    """
    costs = _updated_costs(catalog, catalog.project.stored_costs(), given, imported)
    measured = {name for device in costs.values() for name in device.tests}
    tests = [name for name in catalog.tests if name in measured]
    params = {name: value for name, value in catalog.spec.params.items() if name != "test-mode"}
    spec = replace(catalog.spec, params=params, workers=machine.default_workers())
    joining = Joining(catalog.with_spec(spec))
    joining.prove(tests)
    joining.print_summary(tests)


def _list_suite(args: Namespace, given: list[Record]) -> Catalog:
    """List the suite that the flags name, or else the newest record's, with that run's options."""
    latest = next(iter(given or records.history()), None)
    spec = specs.spec(args)
    project = whole(args.suite or paths_in_spec(spec) or records.suite_of(latest))
    if latest:
        spec = with_recorded_params(spec, latest.params)
    return Catalog.of(project, spec)


def _updated_costs(catalog: Catalog, old: Costs, given: list[Record], imported: _Imported) -> Costs:
    """Return the `old` costs, corrected by the `given` records and the `imported` timings.

    If there are neither, correct them by this folder's earlier runs.
    """
    if given or imported:
        learned = learn(given)
    else:
        learned = learn(records.history(catalog.project.name))
    for path, found in imported.items():
        learned = overlay(_matched(path, found, catalog, old), learned)
    if not _only(learned, catalog.cases.values()):
        raise UsageError(
            f"no timings of passing cases for the suite in {catalog.project.name}; run it without "
            "a cache first, or name the suite with --suite PATH"
        )
    return without_noise(old, _only(overlay(old, learned), catalog.cases.values()))


def _gain(before: planner.Plan, after: planner.Plan) -> float:
    """Return the fraction of the wall-clock time that the new plan saves."""
    if not before.seconds:
        return 0.0
    return 1 - after.seconds / before.seconds


def _check(gain: float, margin: float) -> int:
    """Say whether rebalancing would gain more than the margin, and return 1 if it would."""
    if gain > margin:
        say(f"Run `sycl-e2e rebalance`: it gains more than the margin of {margin:.0%}.")
        return 1
    say(f"Any gain is less than the margin of {margin:.0%}.")
    return 0


def _read(paths: Sequence[Path]) -> tuple[list[Record], _Imported]:
    """Read each file as a record or as another tool's timings. Put the newest record first."""
    runs = {}
    imported = {}
    empty = []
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
    """Return the timings `found` in the file at `path` as costs of the catalog's cases.

    Print how many timings matched a case. A test keeps the device model and the compile time that
    it has in the `old` costs.
    """
    pairs = match(found, catalog.cases.values())
    say(f"{path}: {len(pairs):,} of {counted(len(found), 'id')} matched a case")
    costs: Costs = {}
    # Of a case that ran on several devices, the slowest run counts.
    for case, timing in sorted(pairs, key=lambda pair: pair[1].seconds or 0):
        if timing.passed and timing.seconds is not None:
            name = str(case.test.name)
            model = next((model for model in old if name in old[model].tests), HOST)
            tests = costs.setdefault(model, DeviceCosts()).tests
            fixed = case.test.traits.launch_guess
            if model in old and name in old[model].tests:
                fixed = old[model].tests[name].compile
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
        tests = {}
        for name, cost in device.tests.items():
            if name in variants:
                existing = {v: seconds for v, seconds in cost.cases.items() if v in variants[name]}
                # A test that has just been split keeps what it cost, until it is measured again.
                tests[name] = TestCost(existing or cost.cases, cost.compile)
        if tests:
            kept[model] = DeviceCosts(device.startup, tests)
    return kept


def _plans(
    project: Project, cases: list[Case], old: Costs, new: Costs, workers: int
) -> tuple[planner.Plan, planner.Plan]:
    """Return the plans that the old and the new costs lead to, both timed at the new costs."""
    old_works = estimate(cases, in_mode(old, project.mode), project.config)
    works = estimate(cases, in_mode(new, project.mode), project.config)
    before = plan_works(project, old_works, [Node(workers)])
    after = plan_works(project, works, [Node(workers)])
    running = {c.id: s for work in works for c, s in zip(work.cases, work.seconds, strict=True)}
    work_of = {case.id: number for number, work in enumerate(works) for case in work.cases}
    startup = longest_startup(works)
    for plan in (before, after):
        seconds = [
            sum(running[case.id] for case in shard.cases)
            + sum(works[number].compile for number in {work_of[case.id] for case in shard.cases})
            for shard in plan.shards
        ]
        plan.seconds = startup + planner.makespan(seconds, workers)
    return before, after


def _print(before: planner.Plan, after: planner.Plan) -> None:
    rows = [
        (str(before.shard_counts.get(test, 1)), str(after.shard_counts.get(test, 1)), test)
        for test in sorted(before.shard_counts | after.shard_counts)
    ]
    if rows:
        say(table(("Shards before", "after", "Test"), rows))
    else:
        say("No test needs splitting.")
    change = -_gain(before, after)
    say(
        f"Predicted wall-clock on {counted(after.workers, 'worker')}: "
        f"{before.seconds:.2f} s before, {after.seconds:.2f} s after ({change:+z.0%})"
    )


def _store(project: Project, old: Costs, new: Costs, plan: planner.Plan) -> None:
    """Write the `new` costs and the plan's numbers of shards to the project's files.

    Write only what has changed, and tell the user.
    """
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
    rebalance_unbuilt.say_what_was_written(written)
