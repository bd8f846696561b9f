"""`sycl-e2e report`: where the time went."""

from argparse import Namespace
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import locate
from sycl_e2e.model.ids import CaseId
from sycl_e2e.reports import timing
from sycl_e2e.reports.analysis import analyse
from sycl_e2e.reports.console import say
from sycl_e2e.results.merge import merge
from sycl_e2e.results.record import Record
from sycl_e2e.store import files, records


def main(args: Namespace) -> int:
    files.reserve([args.markdown, args.html], args.records)
    given = sorted(map(records.load, args.records), key=lambda r: r.started, reverse=True)
    subject = given[0] if given else next(records.history(), None)
    if subject is None:
        raise UsageError("there is no history in this folder; run `sycl-e2e run`, or name a record")
    parts = {
        r.partition: r for r in reversed(given) if r.partition[1] == subject.partition[1]
    }.values()
    shown = {record.run for record in parts} | {subject.run}
    others = {record.run: record for record in (*given, *records.history(subject.suite, 64))}
    earlier = [r for r in others.values() if r.run not in shown and r.started <= subject.started]
    if parts and subject.partition[1] > 1:  # so that a partition that is missing shows
        subject = merge(list(parts), args.allow_different)
    earlier.sort(key=lambda record: record.started, reverse=True)
    analysis = analyse(subject, earlier, lambda case: _advice(subject, case))
    say(timing.text(analysis))
    if args.markdown:
        files.write(args.markdown, timing.markdown(analysis).encode())
    if args.html:
        from sycl_e2e.reports.html import page

        files.write(args.html, page(analysis).encode())
    return 0


def _advice(record: Record, case_id: CaseId) -> str | None:
    """What the case's suite proposes, if its source is at hand."""
    try:
        catalog = Catalog.of(locate([Path(path) for path in record.paths]), {})
    except UsageError:
        return None
    case = catalog.cases.get(case_id)
    return catalog.tests[case.test.name][0].advice(case) if case else None
