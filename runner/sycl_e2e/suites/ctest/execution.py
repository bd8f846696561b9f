"""Runs one test in a process of its own, and judges it as CTest does."""

import os
import re
import time
from collections.abc import Mapping

from sycl_e2e.errors import BrokenTestError
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.process.commands import Command, RunningCommand
from sycl_e2e.process.ending import Ending
from sycl_e2e.suites.ctest.listing import Entry
from sycl_e2e.text import Capture

REFUSED = (
    *("TIMEOUT_AFTER_MATCH", "TIMEOUT_SIGNAL_NAME", "TIMEOUT_SIGNAL_GRACE_PERIOD"),
    *("PROCESSOR_AFFINITY", "GENERATED_RESOURCE_SPEC_FILE"),
)
_SEPARATORS = {"string": "", "path_list": ":", "cmake_list": ";"}


def program(entry: Entry, environment: Mapping[str, str]) -> Command:
    """Raises `BrokenTestError`."""
    before = dict(environment)
    for name, equals, value in (word.partition("=") for word in entry.all("ENVIRONMENT")):
        before[name] = value
        if not equals:
            del before[name]
    after = dict(before)
    for change in entry.all("ENVIRONMENT_MODIFICATION"):
        name, _, action = change.partition("=")
        action, _, value = action.partition(":")
        kind, _, side = action.rpartition("_")
        if action == "set" or (action == "reset" and name in before):
            after[name] = value if action == "set" else before[name]
        elif action in ("unset", "reset"):
            after.pop(name, None)
        elif kind in _SEPARATORS and side in ("append", "prepend"):
            parts = [after[name], value] if after.get(name) else [value]
            after[name] = _SEPARATORS[kind].join(parts if side == "append" else parts[::-1])
        else:
            raise BrokenTestError(f"ENVIRONMENT_MODIFICATION has no operation like {change}")
    return Command(entry.command, after, entry.properties.get("WORKING_DIRECTORY"))


def run(entry: Entry, command: Command, timeout: float) -> Outcome:
    """Raises `BrokenTestError` or `OSError` if it cannot start."""
    if refused := [name for name in REFUSED if name in entry.properties]:
        raise BrokenTestError(
            f"sycl-e2e cannot honour its {refused[0]}; run it with ctest, and --filter-out it here"
        )
    for file in entry.all("REQUIRED_FILES"):
        if not os.path.exists(os.path.join(command.folder or "", file)):
            raise BrokenTestError(f"{file}, of its REQUIRED_FILES, is missing")
    rules = {kind: entry.all(f"{kind}_REGULAR_EXPRESSION") for kind in ("PASS", "FAIL", "SKIP")}
    began, process = time.monotonic(), RunningCommand(command, timeout)
    shown, whole = Capture(), bytearray()
    for chunk in process.output():
        shown.add(chunk)
        whole += chunk if any(rules.values()) else b""
    text = whole.decode(errors="replace").replace("\r\n", "\n").removesuffix("\n") + "\n" * bool(
        whole
    )
    found = {
        kind: any(_search(rule, text) for rule in some) for kind, some in rules.items() if some
    }
    outcome = _judged(entry, process.ending, found)
    outcome.output, outcome.seconds = shown.text() + outcome.output, time.monotonic() - began
    return outcome


def _judged(entry: Entry, process: Ending, found: dict[str, bool]) -> Outcome:
    why = process.sentence("the program")
    if process.timed_out:
        return Outcome(Verdict.TIMEOUT, Reason.TIMEOUT, why)
    if process.code < 0:
        return Outcome(Verdict.FAIL, Reason.CRASH, why)
    if found.get("SKIP") or process.code == entry.properties.get("SKIP_RETURN_CODE"):
        return Outcome(Verdict.UNSUPPORTED, output="its skip rule applies")
    passed = found.get("PASS", process.code == 0) and not found.get("FAIL")
    if passed != bool(entry.properties.get("WILL_FAIL")):
        return Outcome(Verdict.PASS)
    why += ", but WILL_FAIL is set" * passed
    why += "".join(f"; {k}_REGULAR_EXPRESSION {'' if m else 'not '}found" for k, m in found.items())
    return Outcome(Verdict.FAIL, Reason.WRONG_RESULT, why)


def _search(rule: str, text: str) -> bool:
    """In CMake's dialect a backslash only quotes, and not in brackets; braces are plain."""

    def translated(part: re.Match[str]) -> str:
        if part[1]:
            return "[" + re.sub(r"([\\\[&~|])", r"\\\1", part[1]) + "]"
        return r"\Z" if part[0] == "$" else re.escape(part[0][-1])

    try:
        return bool(re.search(re.sub(r"\[(\^?\]?[^\]]*)\]|\\.|[{$]", translated, rule), text, re.S))
    except re.error as error:
        raise BrokenTestError(f"{rule} is not a regular expression: {error}") from None
