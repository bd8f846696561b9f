"""`sycl-e2e run`: select the cases, hand them to a coordinator, and show its events."""

import contextlib
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sycl_e2e.cli import first_run, specs
from sycl_e2e.cli.progress import Progress
from sycl_e2e.engine import outputs
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.engine.head_start import HeadStart
from sycl_e2e.engine.planning import fewer_workers
from sycl_e2e.errors import NothingSelectedError, UsageError
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.reports.console import say
from sycl_e2e.results.record import Record
from sycl_e2e.store import records
from sycl_e2e.store.files import note, warn
from sycl_e2e.text import counted


def main(args: Namespace) -> int:
    outputs.clear(specs.outputs(args), [args.baseline, *map(Path, args.targets)])
    if args.idle:
        warn(f"{' '.join(args.idle)} has no effect here")
    spec = specs.spec(args)
    with contextlib.closing(HeadStart(spec, specs.partition(args)[1])) as head_start:
        return _run(args, spec, head_start)


def _run(args: Namespace, spec: RunSpec, head_start: HeadStart) -> int:
    start_workers = None
    if spec.workers > 1 and _runs_most_cases_here(args):
        start_workers = head_start.begin
    try:
        catalog, cases = select(_selection(args), spec, start_workers)
    except NothingSelectedError as error:
        if not args.allow_empty_runs:
            raise
        note(str(error))
        return 0
    catalog.asked = catalog.asked, args.max_tests
    share = catalog.share(cases[: args.max_tests], specs.partition(args))
    if args.show_tests:
        say("\n".join(case.id for case in share.cases))
        return 0
    progress = Progress(args, excluded=len(catalog.cases) - len(share.cases))
    wants_advice = _runs_most_cases_here(args) and not (args.quiet or spec.is_partitioned)
    wants_advice = wants_advice and first_run.is_first(catalog)
    cluster = specs.cluster(args)
    coordinator = Coordinator(catalog, progress.show, cluster=cluster, head_start=head_start)
    if not (cluster or specs.asked_workers(args)) and (fewer := fewer_workers(catalog, share)):
        note(
            f"using {counted(fewer, 'worker')}, since {spec.workers} were slower in the "
            f"latest runs. -j{spec.workers} uses them all"
        )
        coordinator.limit_workers(fewer)
    record = coordinator.run(share)
    code = exit_code(args, record)
    _warn_of_idle_tiers(args.tag, share.cases, record)
    if wants_advice and first_run.has_a_pass(record) and not record.stopped:
        note(f"this was the suite's first run. {first_run.next_step(catalog, record)}")
    if code and args.ignore_fail and Verdict.SKIPPED not in record.counts():
        note("exiting with 0 because of --ignore-fail")
        return 0
    return code


def _runs_most_cases_here(args: Namespace) -> bool:
    """Return whether the flags let this machine's workers expect a good part of what is listed."""
    names_cases = any("::" in target for target in args.targets)
    is_narrowed = args.filter or args.filter_failed or args.max_tests or args.changed_since
    return not (names_cases or is_narrowed or args.show_tests or args.cluster)


def _selection(args: Namespace) -> Selection:
    selection = specs.selection(args)
    if not args.filter_failed:
        return selection
    if args.build:
        raise UsageError("--filter-failed cannot know the cases of unbuilt programs; build first")
    return replace(selection, narrow=_failed_last_time, tags=[*selection.tags, "all"])


def _failed_last_time(cases: list[Case]) -> list[Case]:
    """Return the cases that failed in the latest run of the history that ran them."""
    failed: dict[str, bool] = {}
    for record in records.history():
        if record.proof:
            continue
        ran = [result for result in record.cases if result.verdict is not Verdict.SKIPPED]
        red = {result.id for result in ran if result.verdict.failed}
        failed = {result.id: result.id in red for result in ran} | failed
    kept = [case for case in cases if failed.get(case.id)]
    if not kept:
        raise NothingSelectedError("--filter-failed: no selected case failed when it last ran here")
    return kept


def _warn_of_idle_tiers(tags: Sequence[str], cases: Sequence[Case], record: Record) -> None:
    """Warn of each tag from `--tag` whose cases were all UNSUPPORTED in the recorded run."""
    for tag in tags:
        tier = {case.id for case in cases if tag in case.tags}
        results = [result for result in record.cases if result.id in tier]
        if {result.verdict for result in results} == {Verdict.UNSUPPORTED}:
            warn(f"every case of --tag {tag} is UNSUPPORTED: {results[0].output}")


def exit_code(args: Namespace, record: Record) -> int:
    """Return 0 for a green record and 1 for a red one. A whole run that ran nothing is an error."""
    is_filtered_away = record.fulfilled and not record.selected_cases
    if record.green and is_filtered_away and not vars(args).get("allow_empty_runs"):
        raise UsageError("the programs that were built have no case that is selected")
    ran_nothing = record.partition[1] == 1 and set(record.counts()) == {Verdict.UNSUPPORTED}
    if record.green and ran_nothing and not vars(args).get("allow_empty_runs"):
        why = record.cases[0].message or record.cases[0].output.strip()
        if "allow_empty_runs" in args:
            why += "\nIf that is expected, give --allow-empty-runs."
        raise UsageError(f"every selected case is UNSUPPORTED: {why}")
    if args.fail_on_flaky and Verdict.FLAKYPASS in record.counts():
        return 1
    return 0 if record.green else 1
