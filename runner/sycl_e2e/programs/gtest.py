"""GoogleTest's flags, console output and JSON report."""

import json
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.process.commands import Command
from sycl_e2e.programs.framework import Event, Mark, listing, unlisted

_VERDICTS = {b"OK": Verdict.PASS, b"FAILED": Verdict.FAIL, b"SKIPPED": Verdict.UNSUPPORTED}
# Strict about spaces, so that a banner is not taken for a suite.
_SUITE = re.compile(r"(?m)^(\S+|\S.*(?=\.  # Type))\.(?:  # Type.*)?\n((?:  \S+(?:  # .*)?\n)+)")
_SECONDS = re.compile(r"\d{1,9}(\.\d*)?s")


class _Failure(Struct):
    failure: str


class _Case(Struct):
    name: str
    result: str = ""
    timestamp: str = ""
    time: str = ""
    failures: list[_Failure] = []


class _Suite(Struct):
    name: str
    testsuite: list[_Case]


class _Report(Struct):
    testsuites: list[_Suite]


def _suites(report: Path) -> list[_Suite]:
    try:
        written = json.loads(report.read_text(errors="replace"), strict=False)
        return msgspec.convert(written, _Report).testsuites
    except (OSError, ValueError, RecursionError, msgspec.ValidationError):
        return []  # then only the console speaks


class GoogleTest:
    """A `Framework`. The report speaks for a program that has replaced the console's printer."""

    marks = re.compile(
        rb"\[(?: RUN      \] (?P<BEGIN>.+)\n"
        rb"| +(?P<verdict>OK|FAILED|SKIPPED) +\] (?P<name>(?:(?!\[  ).)+?)"
        rb"(?:, where (?:.*\n(?!\[)){0,50}?.*?)? \((?P<END>\d{1,12}) ms\)\n"
        rb"|-{10}\] \d+ tests? from (?P<GROUP>.+)(?<! ms total\))\n"
        rb"|={10}\] \d+ tests? from \d+ test \w+ (?P<FINISH>ran)\.)"
        rb"|: (?P<FAILURE>Failure)\n"
    )

    def names(self, program: Command) -> list[str]:
        with tempfile.NamedTemporaryFile() as file:
            flags = "--gtest_list_tests", "--gtest_filter=*", f"--gtest_output=json:{file.name}"
            output, ending = listing(program, *flags)
            # What the program itself prints can run into the first name. Before 1.8.1 it is all.
            written = [f"{s.name}.{c.name}" for s in _suites(Path(file.name)) for c in s.testsuite]
        names = written or [
            f"{suite}.{line[2:].partition('  # ')[0]}"
            for suite, lines in _SUITE.findall(output)
            for line in lines.split("\n")[:-1]
        ]
        if ending.code:
            raise unlisted(program, "GoogleTest", output, ending)
        return names

    def is_disabled(self, name: str) -> bool:
        return bool(re.search(r"(?:^|[./])DISABLED_", name))

    def arguments(self, names: Sequence[str], report: Path) -> list[str]:
        wanted = ":".join(re.sub(r"[-:*]", "?", name) for name in names)  # a filter has no escape
        printing = ["--gtest_color=no", "--gtest_print_time=1", f"--gtest_output=json:{report}"]
        return [f"--gtest_filter={wanted}", "--gtest_repeat=1", *printing]

    def mark(self, match: re.Match[bytes]) -> Mark:
        event = Event[str(match.lastgroup)]
        name = (match["BEGIN"] or match["name"] or b"").decode(errors="replace")
        if event is not Event.END:
            return Mark(event, name)
        return Mark(event, name, _VERDICTS[match["verdict"]], int(match["END"]) / 1000)

    def reported(self, report: Path) -> dict[str, tuple[Mark, str]]:
        found = {}
        for suite in _suites(report):
            for case in suite.testsuite:
                name = f"{suite.name}.{case.name}"
                said = "\n".join(one.failure for one in case.failures).encode(errors="replace")
                # A case that the global set-up has skipped is "completed", but never began.
                ran = case.result == "COMPLETED" and case.timestamp > "1971"
                verdict = Verdict.PASS if ran else Verdict.UNSUPPORTED
                verdict = Verdict.FAIL if case.failures else verdict
                seconds = float(case.time[:-1]) if _SECONDS.fullmatch(case.time) else 0.0
                found[name] = Mark(Event.END, name, verdict, seconds), said.decode()
        return found

    def readable(self, output: str) -> str:
        return output.strip("\n")

    def exit_codes(self, verdicts: set[Verdict]) -> Sequence[int]:
        return (0, 1) if Verdict.FAIL in verdicts else (0,)
