"""lit's closing summary."""

from collections import Counter

from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.reports.console import say, table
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
_REASONS_SHOWN = 5


def print_summary(record: Record, *, excluded: int = 0, quiet: bool = False) -> None:
    named = record.named_cases()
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


def print_slowest(record: Record) -> None:
    slowest = sorted(record.named_cases(), key=lambda named: -named[1].seconds)[:20]
    say("\nSlowest Tests:")
    say(table(("Seconds", "Case"), [(f"{case.seconds:.2f}", name) for name, case in slowest]))


def _print_group(title: str, names: list[str]) -> None:
    if names:
        say("\n  ".join([f"{'*' * 20}\n{title} ({len(names)}):", *sorted(names)]) + "\n")


def _print_unsupported(record: Record) -> None:
    unsupported = (case for case in record.cases if case.verdict is Verdict.UNSUPPORTED)
    reasons = Counter(case.output.strip().rpartition("\n")[2] for case in unsupported)
    for reason, count in reasons.most_common(_REASONS_SHOWN):
        say(f"Unsupported, {counted(count, 'case')}: {reason}")
