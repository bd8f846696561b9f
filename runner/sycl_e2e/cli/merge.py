"""`sycl-e2e merge`: the required check of a run on many machines."""

from argparse import Namespace

from sycl_e2e.cli import specs
from sycl_e2e.cli.run import exit_code
from sycl_e2e.engine import outputs
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.console import say
from sycl_e2e.reports.github import annotate
from sycl_e2e.reports.summary import print_summary
from sycl_e2e.results.baseline import compare_record, without_baseline
from sycl_e2e.results.merge import merge
from sycl_e2e.results.record import Record
from sycl_e2e.store import baseline_file, records
from sycl_e2e.text import counted


def main(args: Namespace) -> int:
    outputs.clear(specs.outputs(args), [args.baseline, *args.records])
    whole = _merged(args)
    for note in whole.notes:
        say(f"note: {note}")
    for problem in whole.problems:
        say(problem)
    for name, case in whole.named_cases():
        if case.verdict is Verdict.SKIPPED:
            say(f"{case.output or 'not run'}: {name}")
    print_summary(whole)
    annotate(whole, {})
    outputs.write(specs.outputs(args), whole)
    code = exit_code(args, whole)
    if not code:
        ran = len({case.id for case in whole.cases if case.verdict is not Verdict.UNSUPPORTED})
        others = len(whole.selected_cases) - ran
        rest = f" That leaves {counted(others, 'unsupported case')}." if others else ""
        say(f"\nEach of {counted(ran, 'case')} ran exactly once and is green.{rest}")
    return code


def _merged(args: Namespace) -> Record:
    """Join the records. A baseline that is given here replaces any that their runs had."""
    parts = [records.load(path) for path in args.records]
    if not args.baseline:
        return merge(parts, args.allow_different)
    whole = merge(list(map(without_baseline, parts)), args.allow_different)
    return compare_record(baseline_file.load(args.baseline), whole)
