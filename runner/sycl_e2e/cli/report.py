"""`sycl-e2e report`: what broke, what got slower, and where the time went."""

import contextlib
import functools
import io
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.cli import worth_joining, worth_splitting
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import locate
from sycl_e2e.listing.specs import with_recorded_params
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.reports import timing
from sycl_e2e.reports.analysis import Analysis, analyse
from sycl_e2e.reports.comparison import NOTABLE_RATIO, concise
from sycl_e2e.reports.console import say
from sycl_e2e.reports.tables import change_table
from sycl_e2e.results.record import Record
from sycl_e2e.store import files, records, runs
from sycl_e2e.store.output_files import FileKind, reserve


def main(args: Namespace) -> int:
    outputs = (args.markdown, FileKind.MARKDOWN), (args.html, FileKind.PAGE)
    reserve(outputs, [*args.records, *args.against])
    subject, earlier = _runs(args)
    ratio = min(args.fail_if_slower or NOTABLE_RATIO, NOTABLE_RATIO)
    listed = functools.cache(lambda: _listed(subject))  # only some advice needs the suite
    analysis = analyse(subject, earlier, lambda case: _advice(listed(), case), ratio)
    say(timing.text(analysis, everything=args.verbose))
    worth_splitting.show(_worth_splitting(subject, listed))
    worth_joining.show(subject, listed)
    if args.markdown:
        files.write(args.markdown, timing.markdown(analysis).encode())
    if args.html:
        from sycl_e2e.reports.html import page

        files.write(args.html, page(analysis).encode())
    if args.against and not analysis.comparison:
        raise UsageError("--against names no other run that shares a case with this one")
    return _gate(analysis, args.fail_if_slower) if args.fail_if_slower else 0


def _runs(args: Namespace) -> tuple[Record, Iterator[Record]]:
    """Return the run to report, and the runs to compare it with, newest first.

    The latter are read one at a time.
    """
    allowed = args.allow_different
    given = runs.in_files(runs.record_files(args.records), allowed)
    if given:
        subject, started = given[0].load(allowed), given[0].started
    elif latest := runs.latest_in_history():
        subject = records.load(latest)
        started = subject.started
    else:
        raise UsageError("there is no history in this folder; run `sycl-e2e run`, or name a record")
    seen = {subject.run}.union(*(run.names_of_parts for run in given))
    if args.against:  # a glob may take in the run itself
        others = runs.in_files(runs.record_files(args.against), allowed, seen)
    else:
        others = runs.in_history(allowed, seen)
        others = [run for run in others if run.suite == subject.suite and run.started <= started]
    others = [run for run in others if not run.is_merged_in(subject)]
    earlier = sorted([*given[1:], *others], key=lambda run: -run.started)
    optional = set() if args.against else {run.name for run in others}
    return subject, _loaded(earlier, allowed, optional)


def _loaded(
    stored: list[runs.StoredRun], allowed: list[str], optional: set[str]
) -> Iterator[Record]:
    """Yield each run's record. Skip an unreadable run, with a warning, if it is `optional`."""
    for run in stored:
        try:
            yield replace(run.load(allowed), selected=[], left_out=[])  # large, and not compared
        except UsageError as error:
            if run.name not in optional:
                raise
            files.warn(f"skipping a run in the history: {error}")


def _gate(analysis: Analysis, ratio: float) -> int:
    """Print the times that have grown by a factor above `ratio` since the earlier runs.

    Return the exit code, which is 1 if any time has grown so.
    """
    if not (analysis.comparison and (analysis.comparison.baseline or analysis.comparison.changes)):
        raise UsageError(
            "--fail-if-slower has nothing to compare: it needs two finished runs in which the "
            "same case passed; name the other with --against RECORD"
        )
    slower = concise([c for c in analysis.comparison.changes if c.slower_than(ratio)])
    table = change_table(f"More than {ratio:g} times as slow", slower, analysis.comparison)
    say("\n" + (timing.table_text(table) or f"Nothing is more than {ratio:g} times as slow."))
    return 1 if slower else 0


def _advice(catalog: Catalog | None, case_id: CaseId) -> str | None:
    """Return how the case's suite proposes to divide the case, if its source is at hand."""
    if catalog and (case := catalog.cases.get(case_id)):
        return catalog.suite_of(case.test.name).advice(case)
    return None


def _worth_splitting(record: Record, listed: Callable[[], Catalog | None]) -> dict[CaseId, float]:
    seconds = {case.id: case.seconds for case in record.cases}
    slow = worth_splitting.too_long(seconds, record.workers)
    catalog = listed() if any(name.suite and not name.selector for name in slow) else None
    return worth_splitting.with_a_cut(catalog, slow) if catalog else {}


def _listed(record: Record) -> Catalog | None:
    """List the run's tests again, without repeating the notes that their configs print."""
    paths = [Path(path) for path in record.paths]
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            return Catalog.of(locate(paths), with_recorded_params(RunSpec(), record.params))
    except UsageError:
        return None
