"""`sycl-e2e merge`: the required check of a run on many machines."""

from argparse import Namespace

from sycl_e2e.cli import outputs
from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Verdict
from sycl_e2e.reports.console import say
from sycl_e2e.reports.summary import print_summary
from sycl_e2e.scheduling.partitions import merge
from sycl_e2e.store import records
from sycl_e2e.text import counted


def main(args: Namespace) -> int:
    outputs.clear(args, sparing=args.records)
    whole = merge([records.load(path) for path in args.records])
    outputs.write(args, whole)
    if args.record:
        records.save(args.record, whole)
    for problem in whole.problems:
        say(problem)
    for name, case in whole.named_cases():
        if case.verdict is Verdict.SKIPPED:
            say(f"{case.output or 'not run'}: {name}")
    print_summary(whole)
    if whole.green and set(whole.counts()) == {Verdict.UNSUPPORTED}:
        raise UsageError("every case of every partition is UNSUPPORTED")
    code = outputs.exit_code(args, whole)
    if not code:
        say(f"\nEach of {counted(len(whole.selected), 'case')} ran exactly once and is green.")
    return code
