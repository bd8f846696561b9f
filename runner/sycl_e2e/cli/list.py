"""`sycl-e2e list`: one id to a line, with no device."""

from argparse import Namespace

from sycl_e2e.cli import specs
from sycl_e2e.listing.selection import select
from sycl_e2e.reports.console import say
from sycl_e2e.store.files import note


def main(args: Namespace) -> int:
    which = specs.partition(args)
    catalog, cases = select(specs.selection(args), specs.spec(args))
    if catalog.changes and (args.verbose or not cases):
        note(catalog.changes.sentence(is_all=not cases))
    lines = []
    for case in catalog.share(cases, which).cases:
        if args.verbose and catalog.changes:
            lines.append(f"{case.id}  # {catalog.reasons[case.test.name]}")
        else:
            lines.append(case.id)
    if lines:
        say("\n".join(lines))
    return 0
