"""Turns records of earlier versions into today's. These had some facts only as text."""

import re
from collections import defaultdict

from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.results.identity import of_devices
from sycl_e2e.results.record import VERSION, CaseResult, Record
from sycl_e2e.text import headline

_COMPILE_GUESSES = {"sycl": 1.2, "opencl": 0.05, "split": 5.0}
_SUBCASE_ONLY = "-subcase"  # ended the plan of a run with --subcase
_FIELD = re.compile(
    r"\s*(subcase|got|expected|allowed error|line|launch|call|evidence|also excused): "
)


def migrate(record: Record) -> Record:
    """Bring a record of any released version up to the present one, in place."""
    if record.version < 2:
        _from_version_1(record)
    if record.version < 3:
        _from_version_2(record)
    record.version = VERSION
    return record


def _from_version_1(record: Record) -> None:
    """Add the identity, the traits of builds and the reasons of failures."""
    by_suite = defaultdict(list)
    for device in record.devices:  # only those of lit tests had a compiler
        by_suite["RUN lines" if device.compiler else "kernels"].append(device)
    record.identity = of_devices(by_suite, pooled=False)
    for shard in record.shards:
        for build in shard.builds:
            build.compile_guess = _COMPILE_GUESSES.get(build.kind, 0.0)
            build.ordered = build.kind == "split"
    for case in record.cases:
        if case.verdict is Verdict.SKIPPED:
            case.output = case.output or "the run stopped"
        else:
            case.reason = _reason(case)


def _reason(case: CaseResult) -> Reason | None:
    if case.output.startswith("compilation failed:"):
        return Reason.BUILD_ERROR
    if case.output.startswith("Ran on no device"):
        return Reason.NO_DEVICE
    if case.verdict is Verdict.FAIL:
        return Reason.CRASH if case.crashed else Reason.WRONG_RESULT
    reasons = {Verdict.TIMEOUT: Reason.TIMEOUT, Verdict.UNRESOLVED: Reason.BROKEN_TEST}
    return reasons.get(case.verdict)


def _from_version_2(record: Record) -> None:
    """Add the message and the excuse of each case, and the mark of a run with --subcase."""
    if record.plan.endswith(_SUBCASE_ONLY):
        record.plan = record.plan.removesuffix(_SUBCASE_ONLY)
        record.subcase = "unknown"
    for case in record.cases:
        case.message = message_in(case.verdict, case.output)
        if case.output.startswith(("Known failure: ", "Quarantined (")):
            case.excuse = case.output.partition("\n")[0]
        if case.verdict is Verdict.FLAKYPASS and case.earlier:
            case.message = message_in(case.earlier[-1].verdict, case.earlier[-1].output)


def message_in(verdict: Verdict, output: str) -> str:
    """Find, in the output that version 2 stored for a case, the line that says what went wrong."""
    if verdict in (Verdict.PASS, Verdict.TIMEOUT):
        return ""
    if verdict is Verdict.UNSUPPORTED:
        return output.strip().rpartition("\n")[2]
    _, is_script, last_command = output.rpartition("# RUN: at line")
    lines = last_command.splitlines()
    if is_script:  # what its last command printed, or else what lit says of that command
        printed = [line[4:] for line in lines if line.startswith("# | ") and line[4:].strip()]
        status = [line[9:] for line in lines if line.startswith("# error: ")]
        lines = printed or status[-1:] or lines
    return headline("\n".join(line for line in lines if not _FIELD.match(line)))
