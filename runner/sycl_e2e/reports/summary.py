"""lit's closing summary, and the failures by cause."""

from collections import Counter
from collections.abc import Iterable

from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.reports.causes import Cause, causes
from sycl_e2e.reports.console import say, table
from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import Record
from sycl_e2e.text import counted

LABELS = {
    Verdict.SKIPPED: "Skipped",
    Verdict.UNSUPPORTED: "Unsupported",
    Verdict.PASS: "Passed",
    Verdict.FLAKYPASS: "Passed With Retry",
    Verdict.XFAIL: "Expectedly Failed",
    Verdict.QUARANTINED: "Failed In Quarantine",
    Verdict.UNRESOLVED: "Unresolved",
    Verdict.TIMEOUT: "Timed Out",
    Verdict.FAIL: "Failed",
    Verdict.XPASS: "Unexpectedly Passed",
}
_REASONS_SHOWN, _CAUSES_SHOWN = 5, 10


def print_summary(
    record: Record,
    *,
    excluded: int = 0,
    quiet: bool = False,
    brief: bool = False,
    repeating: bool = False,
) -> None:
    """Print the end of a run as lit does. `repeating` means that failures were shown already."""
    named = record.named_cases()
    for report in record.reports:
        say(f"\n{report.rstrip()}")
    if not quiet:
        _print_group(
            "Tests That Ran On No Device", [n for n, c in named if c.reason is Reason.NO_DEVICE]
        )
    for verdict, label in LABELS.items():
        if verdict.failed or (verdict in (Verdict.FLAKYPASS, Verdict.QUARANTINED) and not quiet):
            _print_group(
                f"{label} Tests", [name for name, case in named if case.verdict is verdict]
            )
    counts = record.counts()
    if sum(count for verdict, count in counts.items() if not verdict.green) > repeating:
        _print_causes(record, brief)
    rows = {LABELS[v]: counts[v] for v in Verdict if counts[v] and not (quiet and v.green)}
    if not quiet:
        _print_unsupported(record)
        say(f"\nTesting Time: {record.wall_seconds or 0:.2f}s")
        rows = {"Excluded": excluded, **rows} if excluded else rows
    total = len(record.cases) + excluded
    if rows or not quiet:
        say(f"\nTotal Discovered Tests: {total}")
    for label, count in rows.items():
        widths = max(map(len, rows)), len(str(max(rows.values())))
        say(f"  {label:{widths[0]}}: {count:{widths[1]}} ({count / total:.2%})")


def print_groups(record: Record, asked: Iterable[Verdict]) -> None:
    """List the cases that have one of the asked verdicts, unless the summary lists them anyway."""
    for verdict in dict.fromkeys(asked):
        if not verdict.failed and verdict is not Verdict.FLAKYPASS:
            names = [name for name, case in record.named_cases() if case.verdict is verdict]
            _print_group(f"{LABELS[verdict]} Tests", names)


def print_slowest(record: Record) -> None:
    slowest = sorted(record.named_cases(), key=lambda named: -named[1].seconds)[:20]
    say("\nSlowest Tests:")
    say(table(("Seconds", "Case"), [(f"{case.seconds:.2f}", name) for name, case in slowest]))


def cause_text(cause: Cause, *, brief: bool = False) -> str:
    name, example = cause.cases[0]
    lines = [f"in common:     {cause.common}"] if cause.common else []
    lines += [f"example:       {name}", *details(example, brief=brief).splitlines()]
    return "\n  ".join([cause.title, *lines])


def _print_causes(record: Record, brief: bool) -> None:
    found = [cause for cause in causes(record) if not cause.cases[0][1].verdict.green]
    say(f"{'*' * 20}\nFailures By Cause ({len(found)}):")
    for cause in found[:_CAUSES_SHOWN]:
        say(f"\n{cause_text(cause, brief=brief)}")
    if hidden := found[_CAUSES_SHOWN:]:
        say(f"\nAnd {counted(len(hidden), 'more cause')}; `sycl-e2e report -v` shows them all.")


def _print_group(title: str, names: list[str]) -> None:
    if names:
        say("\n  ".join([f"{'*' * 20}\n{title} ({len(names)}):", *sorted(names)]) + "\n")


def _print_unsupported(record: Record) -> None:
    unsupported = (case for case in record.cases if case.verdict is Verdict.UNSUPPORTED)
    reasons = Counter(case.message for case in unsupported)
    for reason, count in reasons.most_common(_REASONS_SHOWN):
        say(f"Unsupported, {counted(count, 'case')}: {reason}")
