"""`sycl-e2e baseline`: write down what did not pass, so that later runs can be held to it."""

from argparse import Namespace
from collections import Counter

from sycl_e2e.errors import UsageError
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.baseline import baseline_of, compare_case, without_baseline
from sycl_e2e.results.merge import merge
from sycl_e2e.results.record import Record
from sycl_e2e.store import baseline_file, files, records
from sycl_e2e.store.output_files import FileKind, refuse_to_lose
from sycl_e2e.text import counted


def main(args: Namespace) -> int:
    refuse_to_lose([(args.output, FileKind.BASELINE)], args.records)
    parts = [without_baseline(records.load(path)) for path in args.records]
    for path, part in zip(args.records, parts, strict=True):
        if fault := _why_unfinished(part):
            raise UsageError(f"{path} {fault}; a baseline needs a run that came to its end")
    whole = _whole_run(parts, args.allow_different)
    baseline = baseline_of(whole)
    files.write(args.output, baseline_file.encode(baseline))
    for problem in whole.problems:
        files.warn(f"no baseline excuses this: {problem}")
    for name, result in whole.named_cases():
        if not compare_case(baseline, result).verdict.green:
            files.warn(f"no baseline excuses {name}: {result.message}")
    if not whole.counts()[Verdict.PASS]:
        files.warn("no case has passed, so this baseline would be green with no working driver")
    counts = Counter(baseline.listed.values())
    listed = ", ".join(f"{count:,} {entry}" for entry, count in sorted(counts.items()))
    total = counted(len(whole.cases), "result")
    files.note(f"wrote {args.output}; of {total} it lists {listed or 'none'}")
    return 0


def _why_unfinished(record: Record) -> str | None:
    """Return words that say why a record does not hold all its results, or None if it does."""
    if record.was_killed or len(record.cases) != record.assigned:
        return "is of a run that was killed"
    if record.stopped:
        return f"is of a run that was stopped ({record.stopped})"
    if unrun := record.counts()[Verdict.SKIPPED]:
        return f"has {counted(unrun, 'case')} that did not run"
    if record.subcase:
        return "is of a run with --subcase"
    return None


def _whole_run(parts: list[Record], allowed: list[str]) -> Record:
    """Merge the records. Raise a UsageError unless they are all the partitions of one run.

    `allowed` names the subjects, such as the commit, in which the records may differ.
    """
    whole = merge(parts, allowed)
    own_problems = {problem for part in parts for problem in part.problems}
    for problem in whole.problems:
        if problem not in own_problems:
            raise UsageError(f"these are not the records of one run: {problem}")
    if missing := whole.counts()[Verdict.SKIPPED]:
        raise UsageError(
            f"there is no result for {counted(missing, 'case')}; give the records of all partitions"
        )
    return whole
