"""`sycl-e2e run`: select the cases, hand them to a coordinator, and show its events."""

from argparse import Namespace

from sycl_e2e.cli import requests
from sycl_e2e.cli.progress import Progress
from sycl_e2e.engine.coordinator import Coordinator, Request
from sycl_e2e.engine.outputs import Outputs
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import select
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import Record


def main(args: Namespace) -> int:
    files = outputs(args)
    files.clear()
    which = requests.partition(args)
    catalog, cases = select(requests.selection(args))
    share = catalog.project.share(cases, which)
    request = Request(
        requests.settings(args), requests.workers(args), files, args.max_time, args.max_failures
    )
    progress = Progress(args, excluded=len(catalog.cases) - len(share.cases))
    return exit_code(args, Coordinator(catalog, request, progress.show).run(share))


def outputs(args: Namespace) -> Outputs:
    return Outputs(args.record, args.output, args.xunit_xml_output, args.time_trace_output)


def exit_code(args: Namespace, record: Record) -> int:
    if record.green and record.partition[1] == 1 and set(record.counts()) == {Verdict.UNSUPPORTED}:
        raise UsageError(f"every selected case is UNSUPPORTED: {record.cases[0].output}")
    flaky = args.fail_on_flaky and Verdict.FLAKYPASS in record.counts()
    return 0 if record.green and not flaky else 1
