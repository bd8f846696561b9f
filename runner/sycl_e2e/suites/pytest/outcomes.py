"""Reads pytest's reports."""

from typing import Any

import pytest

from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.text import shortened


def skip_reason(report: Any) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
    return str(reason).removeprefix("Skipped: ") or "skipped"


def outcome_of(reports: list[pytest.TestReport]) -> Outcome:
    """A subtest has a report of its own, which comes before that of its test."""
    failed = [report for report in reports if report.failed]
    decisive = [report for report in reports if report.when != "teardown"][-1:]
    if not failed and not any(report.skipped or report.when == "call" for report in decisive):
        return Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, "pytest did not call the test")
    printed = "".join(f"--- {title} ---\n{text}\n" for title, text in reports[-1].sections)
    if failed:
        errors = (f"error at {r.when}:\n" * (r.when != "call") + r.longreprtext for r in failed)
        output = shortened("\n".join([*errors, printed]))
        if output.startswith("[XPASS(strict)]"):
            return Outcome(Verdict.XPASS, output=output)
        reason = Reason.BUILD_ERROR if failed[0].when == "setup" else Reason.WRONG_RESULT
        return Outcome(Verdict.FAIL, reason, output)
    if decisive[0].passed:
        return Outcome(Verdict.PASS, output=shortened(printed))
    if (why := getattr(decisive[0], "wasxfail", None)) is not None:
        return Outcome(Verdict.XFAIL, output=why)
    return Outcome(Verdict.UNSUPPORTED, output=skip_reason(decisive[0]))
