"""lit's closing summary, and the failures by cause."""

from collections import Counter
from collections.abc import Iterable

from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.reports.causes import Cause, causes
from sycl_e2e.reports.console import say, table
from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import Record, result_name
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
_CAUSES_SHOWN = 10
_SLOWEST_SHOWN = 20
_RULE = "*" * 20


def print_summary(
    record: Record,
    *,
    excluded: int = 0,
    quiet: bool = False,
    brief: bool = False,
    repeating: bool = False,
) -> None:
    """Print the summary at the end of a run, as lit does: the failed cases and the counts.

    `excluded` is the number of cases that were not selected. `repeating` means that the failures
    were shown already.
    """
    for report in record.reports:
        say(f"\n{report.rstrip()}")
    if not quiet:
        names = [name for name, case in record.named_cases() if case.reason is Reason.NO_DEVICE]
        _print_names("Tests That Ran On No Device", names)
    for verdict in Verdict:
        is_flaky = verdict in (Verdict.FLAKYPASS, Verdict.QUARANTINED)
        if verdict.failed or (is_flaky and not quiet):
            _print_cases_with(verdict, record)
    red = sum(not case.verdict.green for case in record.cases)
    if red > 1 or (red == 1 and not repeating):
        _print_causes(record, brief, repeating)
    if record.changed_since and (not quiet or not record.selected):
        say(f"\n{record.changed_since.sentence(is_all=not record.selected)}")
    if not quiet:
        _print_reasons_for_skips(record)
        say(f"\nTesting Time: {record.wall_seconds or 0:.2f}s")
    _print_counts(record, excluded, quiet)


def print_groups(record: Record, asked: Iterable[Verdict]) -> None:
    """List the cases that have one of the asked verdicts, unless the summary lists them anyway."""
    for verdict in dict.fromkeys(asked):
        if not verdict.failed and verdict is not Verdict.FLAKYPASS:
            _print_cases_with(verdict, record)


def print_slowest(record: Record) -> None:
    slowest = sorted(record.named_cases(), key=lambda named: -named[1].seconds)[:_SLOWEST_SHOWN]
    say("\nSlowest Tests:")
    say(table(("Seconds", "Case"), [(f"{case.seconds:.2f}", name) for name, case in slowest]))


def cause_text(cause: Cause, *, brief: bool = False, history: str = "") -> str:
    """Return a cause's title, what its cases have in common, and the output of one of them."""
    name, example = cause.cases[0]
    lines = [cause.title]
    if cause.common:
        lines.append(f"in common:     {cause.common}")
    lines.append(f"example:       {name}")
    if history:
        lines.append(f"history:       {history}")
    lines += details(example, brief=brief).splitlines()
    return "\n  ".join(lines)


def _print_counts(record: Record, excluded: int, quiet: bool) -> None:
    """Print how many cases have each verdict. If `quiet`, print only the red verdicts."""
    counts = record.counts()
    rows = {}
    if excluded and not quiet:
        rows["Excluded"] = excluded
    for verdict, label in LABELS.items():
        if counts[verdict] and not (quiet and verdict.green):
            rows[label] = counts[verdict]
    if quiet and not rows:
        return
    total = len(record.cases) + excluded
    say(f"\nTotal Discovered Tests: {total}")
    label_width = max(map(len, rows), default=0)
    count_width = len(str(max(rows.values(), default=0)))
    for label, count in rows.items():
        say(f"  {label:{label_width}}: {count:{count_width}} ({count / total:.2%})")


def _print_causes(record: Record, brief: bool, repeating: bool) -> None:
    red = [cause for cause in causes(record) if not cause.example.verdict.green]
    say(f"{_RULE}\nFailures By Cause ({len(red)}):")
    for cause in red[:_CAUSES_SHOWN]:
        if repeating and len(cause.cases) == 1 and cause.example.verdict.failed:
            say(f"\n{cause.title}\n  case:          {cause.cases[0][0]}")  # its output is above
        else:
            say(f"\n{cause_text(cause, brief=brief)}")
    if hidden := red[_CAUSES_SHOWN:]:
        say(f"\nAnd {counted(len(hidden), 'more cause')}; `sycl-e2e report -v` shows them all.")


def _print_cases_with(verdict: Verdict, record: Record) -> None:
    cases = [case for case in record.cases if case.verdict is verdict]
    several_devices = record.several_devices
    _print_names(f"{LABELS[verdict]} Tests", [result_name(case, several_devices) for case in cases])


def _print_names(title: str, names: list[str]) -> None:
    """Print some names in order under a title, or nothing if there is no name."""
    if names:
        say("\n  ".join([f"{_RULE}\n{title} ({len(names)}):", *sorted(names)]) + "\n")


def _print_reasons_for_skips(record: Record) -> None:
    unsupported = (case for case in record.cases if case.verdict is Verdict.UNSUPPORTED)
    reasons = Counter(case.message for case in unsupported)
    for reason, count in reasons.most_common(_REASONS_SHOWN):
        say(f"Unsupported, {counted(count, 'case')}: {reason}")
