"""Tells a sanitizer's findings from its noise, and turns a finding into a failure."""

import re

from sycl_e2e.model.outcomes import Outcome, Reason, Verdict

_LONGEST_REPORT = 8000
_DPCPP_FINDING = re.compile(r"^=+(?:ERROR|WARNING): (DeviceSanitizer: .*)", re.MULTILINE)
_CUDA_PREFIX = "========="
# Whatever else compute-sanitizer says counts as a finding, so a new kind of report is not missed.
_CUDA_NOISE = re.compile(
    r"COMPUTE-SANITIZER$|(ERROR|RACECHECK) SUMMARY: |Target application returned an error$"
)


def of_compute_sanitizer(log: str) -> list[str]:
    """Return each report in compute-sanitizer's log. A report's further lines are indented."""
    reports: list[list[str]] = []
    for line in log.splitlines():
        text = line.removeprefix(_CUDA_PREFIX).removeprefix(" ").rstrip()
        if text and not text.startswith(" "):
            reports.append([])
        if text and reports:
            reports[-1].append(text)
    return ["\n".join(lines) for lines in reports if not _CUDA_NOISE.match(lines[0])]


def of_oclgrind(log: str) -> list[str]:
    """Return Oclgrind's whole log as one report, since Oclgrind writes nothing but findings."""
    return [log.strip()] if log.strip() else []


def fail_with_reports(outcome: Outcome, tool: str, reports: list[str]) -> None:
    """Make an outcome a failure that shows the tool's reports, whatever its verdict was."""
    text = "\n\n".join(reports)[:_LONGEST_REPORT]
    outcome.output = f"{tool} reports:\n{text}\n{outcome.output}".rstrip()
    _fail(outcome, f"{tool}: {text.splitlines()[0]}")


def fail_if_dpcpp_reported(outcome: Outcome) -> None:
    """Make an outcome a failure if its output has a report of DPC++'s device sanitizers."""
    if found := _DPCPP_FINDING.search(outcome.output):
        _fail(outcome, found[1])
        outcome.spoils_worker = True  # the tool's record of memory is no longer right


def _fail(outcome: Outcome, message: str) -> None:
    outcome.verdict = Verdict.FAIL
    outcome.reason = Reason.SANITIZER
    outcome.message = message
