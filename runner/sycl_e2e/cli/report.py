"""`sycl-e2e report`: what broke, what got slower, and where the time went."""

from argparse import Namespace
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from sycl_e2e.cli import worth_joining, worth_splitting
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import locate
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.reports import timing
from sycl_e2e.reports.analysis import Analysis, analyse
from sycl_e2e.reports.comparison import NOTABLE_RATIO, concise
from sycl_e2e.reports.console import say
from sycl_e2e.reports.tables import change_table
from sycl_e2e.results.merge import merge
from sycl_e2e.results.record import Record
from sycl_e2e.store import files, records

_MEGABYTES_OF_HISTORY = 64


def main(args: Namespace) -> int:
    files.reserve([args.markdown, args.html], [*args.records, *args.against])
    subject, earlier = _runs(args)
    ratio = min(args.fail_if_slower or NOTABLE_RATIO, NOTABLE_RATIO)
    analysis = analyse(subject, earlier, lambda case: _advice(subject, case), ratio)
    say(timing.text(analysis, everything=args.verbose))
    worth_splitting.show(_worth_splitting(subject))
    worth_joining.show(subject, lambda: _listed(subject))
    if args.markdown:
        files.write(args.markdown, timing.markdown(analysis).encode())
    if args.html:
        from sycl_e2e.reports.html import page

        files.write(args.html, page(analysis).encode())
    if args.against and not analysis.comparison:
        raise UsageError("--against names no other run that shares a case with this one")
    return _gate(analysis, args.fail_if_slower) if args.fail_if_slower else 0


def _runs(args: Namespace) -> tuple[Record, list[Record]]:
    """Return the run to report, and the runs to compare it with, newest first."""
    given = list(map(records.load, args.records))
    runs = _whole_runs(given, args) or list(islice(_without_proofs(records.history()), 1))
    if not runs:
        raise UsageError("there is no history in this folder; run `sycl-e2e run`, or name a record")
    subject, *earlier = runs
    if args.against:  # a glob may take in the run itself
        others = [r for r in map(records.load, args.against) if r not in (subject, *given)]
        earlier += _whole_runs(others, args)
    else:
        seen = {record.run for record in (subject, *given)}
        history = _without_proofs(records.history(subject.suite, _MEGABYTES_OF_HISTORY))
        earlier += [r for r in history if r.run not in seen and r.started <= subject.started]
    return subject, sorted(earlier, key=lambda record: -record.started)


def _without_proofs(history: Iterable[Record]) -> Iterable[Record]:
    return (record for record in history if not record.proof)


def _whole_runs(given: Iterable[Record], args: Namespace) -> list[Record]:
    """Merge the records that are partitions of one run, and return all runs, newest first."""
    runs: list[dict[tuple[int, int], Record]] = []
    for record in sorted({r.run: r for r in given}.values(), key=lambda r: -r.started):
        part = record.partition
        fitting = (run for run in runs if part not in run and next(iter(run))[1] == part[1])
        if run := next(fitting, None):
            run[part] = record
        else:
            runs.append({part: record})
    return [run.get((1, 1)) or merge(list(run.values()), args.allow_different) for run in runs]


def _gate(analysis: Analysis, ratio: float) -> int:
    """Print the times that have grown by a factor above `ratio` since the earlier runs.

    Return the exit code, which is 1 if any time has grown so.
    """
    if not (analysis.comparison and analysis.comparison.baseline):
        raise UsageError(
            "--fail-if-slower has nothing to compare: it needs two finished runs in which the "
            "same case passed; name the other with --against RECORD"
        )
    slower = concise([c for c in analysis.comparison.changes if c.slower_than(ratio)])
    table = change_table(f"More than {ratio:g} times as slow", slower, analysis.comparison)
    say("\n" + (timing.table_text(table) or f"Nothing is more than {ratio:g} times as slow."))
    return 1 if slower else 0


def _advice(record: Record, case_id: CaseId) -> str | None:
    """Return how the case's suite proposes to divide the case, if its source is at hand."""
    if (catalog := _listed(record)) and (case := catalog.cases.get(case_id)):
        return catalog.suite_of(case.test.name).advice(case)
    return None


def _worth_splitting(record: Record) -> dict[CaseId, float]:
    seconds = {case.id: case.seconds for case in record.cases}
    slow = worth_splitting.too_long(seconds, record.workers)
    catalog = _listed(record) if any(name.suite and not name.selector for name in slow) else None
    return worth_splitting.with_a_cut(catalog, slow) if catalog else {}


def _listed(record: Record) -> Catalog | None:
    try:
        return Catalog.of(locate([Path(path) for path in record.paths]), RunSpec())
    except UsageError:
        return None
