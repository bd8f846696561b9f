"""Reads a program's output line by line: which case runs, what it prints, and its result."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.programs.described.description import Description
from sycl_e2e.programs.described.reports import worse
from sycl_e2e.text import Capture

_LONGEST_LINE = 1 << 16  # bytes
_TAP_RESULT = re.compile(
    r"(?P<negation>not )?ok\b(?: +(?P<number>\d{1,9})(?= |$))?(?: +-)? *(?P<rest>.*)"
)
_TAP_DIRECTIVE = re.compile(r"(?i)(?:^|\s)#\s*(?P<word>skip|todo)")
_TAP_PLAN = re.compile(r"1\.\.(?P<count>\d{1,9})\s*(?:#.*)?")
_TAP_DETAIL = (" ", "#")  # how a line begins that says more about the result before it


@dataclass
class Printed:
    """One case's lines, verdict and time, as read from a program's output."""

    text: Capture = field(default_factory=Capture)
    verdict: Verdict | None = None
    skip_line: str = ""
    began: float | None = None  # known only from a `begin` line
    seconds: float = 0.0


class Printout:
    """The output of one process, which was asked for the named cases."""

    def __init__(self, description: Description, names: Sequence[str]) -> None:
        self.cases = {name: Printed() for name in names}
        self.others: dict[str, Verdict] = {}  # the results of names that were not asked for
        self.current: str | None = None  # the latest case to begin
        self.whole = Capture()
        self.steps = 0  # how often a case has begun, or has given its first result
        self.failed_total = ""  # the line that fits `any_failed`
        self._is_tap = description.results == "tap"
        self._lines = description.lines
        self._only_name = names[0] if len(names) == 1 else None
        self._unread = b""
        self._unclaimed = Capture()  # the lines since the latest result, if no case has begun
        self._explained: Printed | None = None  # the case that TAP's details are about
        self._tap_results = 0
        self._tap_plan: int | None = None
        self._tap_fault = ""

    def read(self, chunk: bytes) -> None:
        self.whole.add(chunk)
        *lines, self._unread = (self._unread + chunk).split(b"\n")
        if len(self._unread) > _LONGEST_LINE:
            lines.append(self._unread)
            self._unread = b""
        for line in lines:
            self._read_line(line)

    def close(self) -> None:
        if self._unread:
            self._read_line(self._unread)
        self._stop_clock()

    def tap_fault(self) -> str:
        """Return why a stream of TAP fails as a whole, or "" if it does not, or is not TAP."""
        if not self._is_tap or self._tap_fault:
            return self._tap_fault
        if self._tap_plan is None:
            return "its TAP has no plan, such as 1..3"
        if self._tap_plan != self._tap_results:
            return f"its TAP has the plan 1..{self._tap_plan}, and {self._tap_results} results"
        return ""

    def _read_line(self, data: bytes) -> None:
        line = data.decode(errors="replace").rstrip("\r")
        if self._lines.begin and (begin := re.search(self._lines.begin, line)):
            self._begin(begin["name"])
        if self.current:
            self.cases[self.current].text.add(data + b"\n")
        elif self._explained and line.startswith(_TAP_DETAIL):
            self._explained.text.add(data + b"\n")
        else:
            self._unclaimed.add(data + b"\n")
        if self._is_tap:
            self._read_tap(line)
        if self._lines.any_failed and re.search(self._lines.any_failed, line):
            self.failed_total = line
        else:
            self._read_verdict(line)

    def _read_verdict(self, line: str) -> None:
        patterns = {  # the first that fits the line counts
            Verdict.FAIL: self._lines.failed,
            Verdict.UNSUPPORTED: self._lines.skipped,
            Verdict.PASS: self._lines.passed,
        }
        for verdict, pattern in patterns.items():
            if pattern and (result := re.search(pattern, line)):
                name = result.groupdict().get("name") or self.current or self._only_name
                self._add_result(name or line, verdict)
                if verdict is Verdict.UNSUPPORTED and name in self.cases:
                    self.cases[name].skip_line = line
                return

    def _read_tap(self, line: str) -> None:
        if plan := _TAP_PLAN.fullmatch(line):
            if self._tap_plan is not None:
                self._tap_fault = "its TAP has two plans"
            self._tap_plan = int(plan["count"])
            if not self._tap_plan and _TAP_DIRECTIVE.search(line):  # as in `1..0 # SKIP no GPU`
                for name in self.cases:
                    self._add_result(name, Verdict.UNSUPPORTED)
        elif line.lower().startswith("bail out!"):
            self._tap_fault = line
        elif result := _TAP_RESULT.fullmatch(line):
            self._tap_results += 1
            if result["number"] and int(result["number"]) != self._tap_results:
                self._tap_fault = f"its TAP has a number out of sequence: {line}"
            name, verdict = _tap_result(result["rest"], is_ok=not result["negation"])
            name = name or self.current or self._only_name or line
            self._add_result(name, verdict)
            self._explained = self.cases.get(name)

    def _begin(self, name: str) -> None:
        case = self.cases.get(name)
        if case and case.began is None:
            self._stop_clock()
            case.began = time.monotonic()
            self.current = name
            self.steps += 1

    def _stop_clock(self) -> None:
        if self.current:
            case = self.cases[self.current]
            assert case.began is not None
            case.seconds = time.monotonic() - case.began

    def _add_result(self, name: str, verdict: Verdict) -> None:
        case = self.cases.get(name)
        if not case:
            self.others[name] = worse(self.others.get(name, verdict), verdict)
            return
        if case.verdict is None:
            self.steps += 1
        case.verdict = worse(case.verdict or verdict, verdict)
        if not self.current:
            case.text.add(self._unclaimed.text().encode())
            self._unclaimed = Capture()


def _tap_result(rest: str, *, is_ok: bool) -> tuple[str, Verdict]:
    """Return the name and the verdict of a TAP result. `rest` is what follows its number."""
    word = ""
    if directive := _TAP_DIRECTIVE.search(rest):
        word = directive["word"].lower()
        rest = rest[: directive.start()]
    name = re.sub(r"\\([#\\])", r"\1", rest.strip())
    if is_ok and word == "skip":
        return name, Verdict.UNSUPPORTED
    if is_ok:
        return name, Verdict.PASS
    if word == "todo":
        return name, Verdict.XFAIL
    return name, Verdict.FAIL
