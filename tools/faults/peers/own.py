"""Asks a suite's own runner for the truth.

Its verdicts are `pass`, `skip`, `xfail`, `fail`, and these:

- `flaky`: passed on one of the runner's own retries.
- `tolerated`: a failure that Catch2 counts as good.
- `broken`: red, and nothing excuses it, such as an unexpected pass or a missing program.
- `beside`: blamed for a failure outside the cases.
- `uncollected`: a file that pytest could not collect.
"""

import json
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from faults.peers.commands import Act, call, environment, read_log
from faults.peers.programs import CTEST
from faults.peers.suite import Suite

HANG_SECONDS = 8  # far more than any other case takes, even on a busy machine
RED = ("beside", "uncollected", "broken", "fail")
_BEST_TO_WORST = ("skip", "pass", "flaky", "tolerated", "xfail", *RED)
_LIT_VERDICTS = {
    "PASS": "pass",
    "FLAKYPASS": "flaky",
    "UNSUPPORTED": "skip",
    "XFAIL": "xfail",
    "FAIL": "fail",
    "TIMEOUT": "fail",
    "XPASS": "broken",
    "UNRESOLVED": "broken",
}


@dataclass
class Truth:
    """What the own runner said of a suite, in one run or in several."""

    code: int
    output: str
    verdicts: dict[str, str] = field(default_factory=dict)
    log: list[Act] = field(default_factory=list)
    repeated: set[str] = field(default_factory=set)  # names that have several verdicts
    stopped_at: list[str] = field(default_factory=list)  # cases at which the runner died or stopped
    died_outside: bool = False  # the runner died between cases, so later ones have no verdict
    failed_outside: bool = False

    @property
    def red_cases(self) -> list[str]:
        return [name for name, verdict in self.verdicts.items() if verdict in RED]

    @property
    def is_green(self) -> bool:
        return self.code == 0 and not self.red_cases and not self.died_outside

    @property
    def only_skipped(self) -> bool:
        return set(self.verdicts.values()) <= {"skip"}

    @property
    def counts(self) -> Counter[str]:
        return Counter(act.name for act in self.log if act.what != "outside")

    def note(self, name: str, verdict: str) -> None:
        """Keep the worst verdict of each name."""
        if name in self.verdicts:
            self.repeated.add(name)
        verdicts = [verdict, self.verdicts.get(name, "skip")]
        self.verdicts[name] = max(verdicts, key=_BEST_TO_WORST.index)


def ask(suite: Suite, root: Path, left_out: list[str], flakes_spent: bool) -> Truth:
    """Run the suite without the cases `left_out`, and again without each case that stops it."""
    truth = latest = _run_once(suite, root, left_out, flakes_spent)
    while latest.stopped_at:
        latest = _run_once(suite, root, left_out + truth.stopped_at, flakes_spent)
        if set(latest.stopped_at) & set(truth.stopped_at):
            raise RuntimeError(f"{latest.stopped_at} could not be left out")
        truth.log += [act for act in latest.log if act.name not in truth.verdicts]
        truth.verdicts = latest.verdicts | truth.verdicts
        truth.repeated |= latest.repeated
        truth.stopped_at += latest.stopped_at
        truth.died_outside |= latest.died_outside
        truth.failed_outside |= latest.failed_outside
    return truth


def _run_once(suite: Suite, root: Path, left_out: list[str], flakes_spent: bool) -> Truth:
    suite.write(root)
    state = root / ".state"
    (state / "left_out").write_text("".join(f"{name}\n" for name in left_out))
    if flakes_spent:
        (state / "spent").write_text("all\n")
    env = environment(suite, root) | {"PEERS_OBSERVED": "1"}
    ended = call(_command(suite, root, left_out), root, env)
    truth = Truth(ended.code, ended.output, log=read_log(root))
    if suite.kind == "ctest":
        _read_ctest_report(truth, state / "report")
    elif suite.kind == "lit":
        _read_lit_report(truth, state / "report")
    else:
        _read_events(truth, state / "events", "stops early" in suite.traits)
    truth.failed_outside |= any(act.what == "outside" for act in truth.log)
    unexplained = truth.code != 0 and not truth.red_cases
    if unexplained and not truth.only_skipped:
        truth.failed_outside = True
    if unexplained and left_out and not truth.failed_outside:
        truth.code = 0  # The runner only complains that nothing is left.
    return truth


def _command(suite: Suite, root: Path, left_out: list[str]) -> list[str]:
    report = str(root / ".state/report")
    if suite.kind == "pytest":
        return ["pytest", "-pno:sycl_e2e", "-ppeers_observer", *suite.paths, *suite.flags]
    if suite.kind == "ctest":
        # Without -FC, ctest would put back a clean-up test that is left out.
        leave_out = ["--exclude-from-file", str(root / ".state/left_out"), "-FC", ".*"]
        return [str(CTEST), "--test-dir", "build", "--output-junit", report, *leave_out]
    if suite.kind == "lit":
        command = ["lit", "-j1", "-v", "-o", report, *suite.paths]
        if left_out:
            # lit's filters ignore upper and lower case, unless they say otherwise.
            patterns = [f"^(?-i:{re.escape(name)})$" for name in left_out]
            if "LIT_FILTER_OUT" in suite.env:  # The flag replaces the variable.
                patterns.append(suite.env["LIT_FILTER_OUT"])
            command.append(f"--filter-out={'|'.join(patterns)}")
        if suite.hangs:
            command.append(f"--timeout={HANG_SECONDS}")
        return command
    return [str(root / suite.paths[0])]


def _read_events(truth: Truth, events: Path, stops_early: bool) -> None:
    """Take the verdicts from what the observer inside pytest, GoogleTest or Catch2 wrote."""
    running = latest = None
    done = False
    for line in events.read_text().splitlines():
        what, name = line.split("\t", 1)
        if what == "done":
            done = True
        elif what == "start":
            running = name
        else:
            if running is None and name == latest:  # pytest has a report for each phase.
                repeated = set(truth.repeated)
                truth.note(name, what)
                truth.repeated = repeated
            else:
                truth.note(name, what)
            running, latest = None, name
            if stops_early and what in ("fail", "broken", "beside"):
                truth.stopped_at = [name]
                return
    ended_outside = bool(truth.log) and truth.log[-1].what == "outside"
    if running and ended_outside and truth.log[-1].name != running:
        truth.note(running, "beside")
        truth.stopped_at = [running]
    elif running:
        truth.note(running, "fail")
        truth.stopped_at = [running]
    elif not done and not ended_outside and latest and truth.verdicts[latest] == "fail":
        truth.stopped_at = [latest]  # Catch2 reports a fatal signal before it dies.
    elif not done:
        truth.died_outside = truth.failed_outside = True


def _read_ctest_report(truth: Truth, report: Path) -> None:
    if not report.exists():
        return
    for case in ElementTree.parse(report).iter("testcase"):
        verdict = {"run": "pass", "fail": "fail", "disabled": "skip"}.get(case.attrib["status"])
        skipped = case.find("skipped")
        if skipped is not None and skipped.attrib["message"].startswith("SKIP_"):
            verdict = "skip"
        has_started = case.attrib["name"] in truth.counts or "Timeout" in _failure_message(case)
        if verdict == "fail" and not has_started:
            verdict = "broken"
        if verdict == "fail" and _failed_only_outside(truth.log, case.attrib["name"]):
            verdict = "beside"
        truth.note(case.attrib["name"], verdict or "broken")


def _failure_message(case: ElementTree.Element) -> str:
    return "".join(failure.attrib["message"] for failure in case.iter("failure"))


def _failed_only_outside(log: list[Act], name: str) -> bool:
    """Return whether the case passed, in a process that had a failure outside its cases."""
    processes = {act.process for act in log if act.name == name and act.what != "fail"}
    return any(act.what == "outside" and act.process in processes for act in log)


def _read_lit_report(truth: Truth, report: Path) -> None:
    if not report.exists():
        return
    for test in json.loads(report.read_text())["tests"]:
        # In GoogleTest's format, a failure outside the cases has a shard's name, or no name.
        if re.search(r"Tests/(\d+/\d+|.*/)$", test["name"]):
            truth.failed_outside |= test["code"] in ("FAIL", "UNRESOLVED")
        elif test["code"] == "SKIPPED":  # by GTEST_SKIP
            truth.note(test["name"], "skip")
        elif test["code"] != "EXCLUDED":
            truth.note(test["name"], _LIT_VERDICTS[test["code"]])
