"""Reads the JSON file that a GoogleTest program writes for a listing or for a run."""

import json
import re
from pathlib import Path

import msgspec
from msgspec import Struct

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.programs.harness import Report, ReportedCase

_SECONDS = re.compile(r"\d{1,9}(\.\d*)?s")


class _Failure(Struct, gc=False):
    failure: str


class _Skip(Struct, gc=False):
    message: str


class _Case(Struct, gc=False):
    name: str
    line: int | None = None
    result: str = ""
    timestamp: str = ""
    time: str = ""
    failures: list[_Failure] = []
    skipped: list[_Skip] = []


class _Suite(Struct):
    name: str
    testsuite: list[_Case]


class _File(Struct):
    testsuites: list[_Suite]


def listed_names(path: Path) -> list[str] | None:
    """Return the case names in the file that GoogleTest wrote when it listed its cases.

    Return None if the file is not valid.
    """
    suites = _read_suites(path)
    if suites is None:
        return None
    return [_full_name(suite, case) for suite in suites for case in suite.testsuite]


def read(path: Path) -> Report | None:
    """Return the results in the report file that a GoogleTest program wrote, or None if invalid."""
    suites = _read_suites(path)
    if suites is None:
        return None
    cases = {}
    failures_outside = ""
    for suite in suites:
        for case in suite.testsuite:
            if not case.name:  # this stands for the set-up and the tear-down
                failures_outside += "".join(_failures(case))
            elif case.result != "SUPPRESSED":  # which means disabled
                cases[_full_name(suite, case)] = _result(case)
    return Report(cases, failures_outside)


def _read_suites(path: Path) -> list[_Suite] | None:
    try:
        written = json.loads(path.read_text(errors="replace"), strict=False)
        return msgspec.convert(written, _File).testsuites
    except (OSError, ValueError, RecursionError, msgspec.ValidationError):
        return None


def _result(case: _Case) -> ReportedCase:
    seconds = 0.0
    if _SECONDS.fullmatch(case.time):
        seconds = float(case.time[:-1])
    if case.failures:
        return ReportedCase(Verdict.FAIL, seconds, "".join(_failures(case)), case.line)
    # A case that the global set-up has skipped is "completed", but has no time of its start.
    if case.result == "COMPLETED" and case.timestamp > "1971":
        return ReportedCase(Verdict.PASS, seconds, "", case.line)
    skips = [_as_on_the_console(skip.message, "Skipped") for skip in case.skipped]
    return ReportedCase(Verdict.UNSUPPORTED, seconds, "".join(skips), case.line)


def _failures(case: _Case) -> list[str]:
    return [_as_on_the_console(failure.failure, "Failure") for failure in case.failures]


def _as_on_the_console(message: str, word: str) -> str:
    """Format a message from GoogleTest's report file as GoogleTest prints it on the console.

    The message's first line is a place in the source. `word`, such as "Failure", follows that.
    """
    place, _, text = _decoded(message).partition("\n")
    return f"{place}: {word}\n{text}\n"


def _full_name(suite: _Suite, case: _Case) -> str:
    return _decoded(f"{suite.name}.{case.name}")


def _decoded(text: str) -> str:
    """Return the text that was meant. GoogleTest may escape each byte of UTF-8 as a character."""
    try:
        return text.encode("latin-1").decode()
    except UnicodeError:
        return text.encode(errors="replace").decode()
