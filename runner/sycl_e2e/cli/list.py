"""`sycl-e2e list`: one id to a line, with no device."""

from argparse import Namespace

from sycl_e2e.cli import selecting
from sycl_e2e.listing.selection import select
from sycl_e2e.reports.console import say
from sycl_e2e.scheduling.partitions import partition


def main(args: Namespace) -> int:
    index, count = selecting.share(args)
    catalog, cases = select(selecting.selection(args))
    if count > 1:
        cases = partition(cases, count, catalog.project.costs(), catalog.project.config)[index - 1]
    if cases:
        say("\n".join(case.id for case in cases))
    return 0
