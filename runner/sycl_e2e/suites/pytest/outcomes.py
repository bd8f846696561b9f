"""Reads pytest's reports."""

from typing import Any

import pytest

from sycl_e2e.model.outcomes import Attempt, Outcome, Reason, Verdict
from sycl_e2e.text import headline, printable, shortened

_RERUN = "rerun"  # what pytest-rerunfailures calls a failure that it will try again


def skip_reason(report: Any) -> str:
    if isinstance(report.longrepr, tuple):
        reason = str(report.longrepr[2])
    else:
        reason = report.longreprtext
    return reason.removeprefix("Skipped: ") or "skipped"


def outcome_of(attempts: list[list[pytest.TestReport]]) -> Outcome:
    """Return a case's outcome, given the reports of each time that pytest began the case."""
    final: list[pytest.TestReport] = []
    earlier = []
    for reports in attempts:
        if reports is not attempts[-1] and any(report.outcome == _RERUN for report in reports):
            earlier.append(_failed_attempt(reports))
        else:
            final += reports
    outcome = _final_outcome(final)
    outcome.earlier = tuple(earlier)
    if final and final[-1].user_properties:
        outcome.properties = tuple(
            (printable(str(name)), printable(str(value)))
            for name, value in final[-1].user_properties
        )
    return outcome


def _failed_attempt(reports: list[pytest.TestReport]) -> Attempt:
    failed = [report for report in reports if report.failed or report.outcome == _RERUN]
    output = printable(_failure_text(failed, reports))
    seconds = sum(report.duration for report in reports)
    return Attempt(
        Verdict.FAIL, max(seconds, 0), output, _exception_line(failed[0]) or headline(output)
    )


def _exception_line(report: pytest.TestReport) -> str:
    """Return the first line of the exception that a report shows, such as "assert 1 == 2"."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if not crash:
        return ""
    return headline(str(crash.message).strip().partition("\n")[0])


def _final_outcome(reports: list[pytest.TestReport]) -> Outcome:
    if failed := [report for report in reports if report.failed]:
        output = _failure_text(failed, reports)
        if output.startswith("[XPASS(strict)]"):
            return Outcome(Verdict.XPASS, output=output)
        reason = Reason.BUILD_ERROR if failed[0].when == "setup" else Reason.WRONG_RESULT
        return Outcome(Verdict.FAIL, reason, output, message=_exception_line(failed[0]))
    # A subtest has a report of its own, which comes before that of its test.
    decisive = next((report for report in reversed(reports) if report.when != "teardown"), None)
    if decisive and decisive.passed and decisive.when == "call":
        return Outcome(Verdict.PASS, output=shortened(_printed(reports)))
    if not (decisive and decisive.skipped):
        return Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, "pytest did not call the test")
    if hasattr(decisive, "wasxfail"):
        return Outcome(Verdict.XFAIL, output=decisive.wasxfail)
    return Outcome(Verdict.UNSUPPORTED, output=skip_reason(decisive))


def _failure_text(failed: list[pytest.TestReport], reports: list[pytest.TestReport]) -> str:
    parts = []
    for report in failed:
        if report.when != "call":
            parts.append(f"error at {report.when}:")
        elif hasattr(report, "context"):
            parts.append(f"in subtest {report.head_line}:")
        parts.append(report.longreprtext)
    return shortened("\n".join([*parts, _printed(reports)]))


def _printed(reports: list[pytest.TestReport]) -> str:
    return "".join(f"--- {title} ---\n{text}\n" for title, text in reports[-1].sections)
