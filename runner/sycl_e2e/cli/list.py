"""`sycl-e2e list`: one id to a line, with no device."""

from argparse import Namespace

from sycl_e2e.cli import specs
from sycl_e2e.listing.selection import select
from sycl_e2e.reports.console import say


def main(args: Namespace) -> int:
    which = specs.partition(args)
    catalog, cases = select(specs.selection(args), specs.spec(args))
    if cases := catalog.project.share(cases, which).cases:
        say("\n".join(case.id for case in cases))
    return 0
