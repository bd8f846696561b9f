"""Tells a sanitizer's findings from its noise, and turns a finding into a failure."""

import functools
import re
from collections.abc import Sequence

from sycl_e2e.model.outcomes import Outcome, Reason, Verdict

_LONGEST_REPORT = 8000
_DPCPP_FINDING = re.compile(r"^=+(?:ERROR|WARNING): (DeviceSanitizer: .*)", re.MULTILINE)
_DPCPP_RACE = re.compile(
    r"^=+WARNING: DeviceSanitizer: data race on Global Memory\n"
    r"When \w+ of size \d+ at (?P<address>0x[0-9a-f]+) .*\n  #0 (?P<function>.*)\n?",
    re.MULTILINE,
)
_TEMPLATE_ARGUMENTS = re.compile(r"<[^<>]*>")
_OWN_FUNCTION = re.compile(r"(?:^|[ *&])(?:sycl|std)::[^ (]*\(")
_CONVERSION = re.compile(r"::operator .*")  # the type in its name may be of another namespace
_GROUP_ALGORITHMS = ("std::enable_if<is_group_v<", "std::enable_if<is_group_helper_v<")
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
        if "data race" not in found[1]:
            outcome.spoils_worker = True  # the tool's record of memory is no longer right


def without_false_races(output: str, buffers: Sequence[range]) -> str:
    """Return a case's output, less DPC++'s false reports. `buffers` are all the case's memory."""
    return _DPCPP_RACE.sub(functools.partial(_unless_noise, buffers=buffers), output)


def _unless_noise(race: re.Match[str], buffers: Sequence[range]) -> str:
    """Return the report of a race, or "" if it is about a library function's own variables.

    Without optimisation, SYCL's functions reach their variables through generic pointers. The next
    work-item on the same CPU thread uses the same addresses, and the tool takes that for a race.
    """
    address = int(race["address"], 16)
    if any(address in buffer for buffer in buffers) or not _is_of_a_library(race["function"]):
        return race[0]
    return ""


def _is_of_a_library(signature: str) -> bool:
    """Return whether a demangled function is in the namespace `sycl` or `std`."""
    if signature.startswith(_GROUP_ALGORITHMS):  # the tool cuts these before the name
        return True
    while _TEMPLATE_ARGUMENTS.search(signature):
        signature = _TEMPLATE_ARGUMENTS.sub("", signature)
    signature = _CONVERSION.sub("::operator()", signature)
    name, bracket, _ = signature.partition("(")
    return bool(_OWN_FUNCTION.search(name + bracket))


def _fail(outcome: Outcome, message: str) -> None:
    outcome.verdict = Verdict.FAIL
    outcome.reason = Reason.SANITIZER
    outcome.message = message
