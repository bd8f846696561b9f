"""Reads the facts that tell a failure's cause: the check, the kernel, the signal, the error."""

import re
from typing import NamedTuple

from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.process.ending import signal_name
from sycl_e2e.results.record import CaseResult

# Each pattern finds the place of a check that has failed. The first that fits is used.
_PLACES = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        r"^line: +(.*)",  # a kernel test
        r"(\S+:\d+): (?:Failure|FAILED:)$",  # GoogleTest and Catch2
        r"(\S+:\d+): .*Assertion [`'].*' failed",  # C's assert
        r"(\S+:\d+):\d+: error: \S+: (?:expected|excluded) string",  # FileCheck
        r"^(\S+\.py:\d+): \w+$",  # the end of pytest's traceback
    )
]
_KERNEL = re.compile(r"^(?:launch|call): +([A-Za-z_:]+)", re.MULTILINE)
_SIGNAL = re.compile(r"killed by (SIG[A-Z0-9]+)|^Exit Code: (-\d+)$", re.MULTILINE)
_ONLY_AN_EXIT_CODE = re.compile(
    r".*exit(ed with| status:)( code)? \d+$|\W*(tests? )?fail(ed)?\W*", re.I
)
_COMPILERS_ERROR = re.compile(r"error: .*")
_TEMPLATE_ARGUMENTS = re.compile(r"(?<=\w)<.*>")
_PATH_OR_NUMBER = re.compile(
    r"\[[\d, ]*\] | \S*/\S* | (?<![A-Za-z_])[-+]?\d[\w.+-]* | \b(?:nan|inf)\b", re.VERBOSE
)


class Symptom(NamedTuple):
    """The facts of a failure. Failures with equal facts are shown as one cause."""

    verdict: Verdict
    reason: Reason | None
    signal: str = ""
    place: str = ""  # of the check, as FILE:LINE
    kernel: str = ""
    words: tuple[str, ...] = ()  # of the message, without numbers and paths
    only_in: str = ""  # the test, if nothing else tells this failure from another


def symptom_of(case: CaseResult) -> Symptom:
    """Return the facts by which a failed case is grouped. Where in doubt, they keep cases apart."""
    verdict, reason, message = case.verdict, case.reason, case.message
    output = (
        case.earlier[-1].output if verdict is Verdict.FLAKYPASS and case.earlier else case.output
    )
    if verdict in (Verdict.TIMEOUT, Verdict.SKIPPED):  # what such a case has printed is chance
        return Symptom(verdict, reason, words=_words(message))
    if error := reason is Reason.BUILD_ERROR and _COMPILERS_ERROR.search(message):
        return Symptom(verdict, reason, words=_words(_TEMPLATE_ARGUMENTS.sub("", error[0])))
    signal, place = _signal(output), _place(output)
    if place:
        kernels = _KERNEL.findall(output) or [""]
        # One check says different things about different values, but in the same first word.
        return Symptom(verdict, reason, signal, place, kernels[-1], _words(message)[:1])
    if signal:
        says_why = "what():" in message or "error" in message.lower()
        return Symptom(verdict, reason, signal, words=_words(message) if says_why else ())
    if not message or _ONLY_AN_EXIT_CODE.fullmatch(message):
        return Symptom(verdict, reason, words=(message,), only_in=case.test)
    return Symptom(verdict, reason, words=_words(message))


def _words(message: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", _PATH_OR_NUMBER.sub(" ", message)))


def _place(output: str) -> str:
    for pattern in _PLACES:
        if found := pattern.search(output):
            return found[1]
    return ""


def _signal(output: str) -> str:
    """Return the name of the signal that ended a case's process, or "" if there was none."""
    found = _SIGNAL.findall(output)
    if not found:
        return ""
    name, code = found[-1]
    if name:
        return str(name)
    return signal_name(-int(code))
