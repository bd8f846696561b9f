"""Lists and runs a program's cases as a `Description` says."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.process.commands import Command, ToolResult, run_tool
from sycl_e2e.programs import framework
from sycl_e2e.programs.described import reports
from sycl_e2e.programs.described.description import ALL_CASES, ONE_CASE, REPORT_FILE, Description
from sycl_e2e.programs.described.judge import Judge
from sycl_e2e.programs.harness import Follower, Harness, Report
from sycl_e2e.text import shell_command, shortened

_PLACEHOLDER = re.compile("|".join(map(re.escape, (ALL_CASES, ONE_CASE, REPORT_FILE))))


class DescribedHarness(Harness):
    """The harness of a program with the `listed` cases. Each result gets the `properties`."""

    def __init__(
        self,
        description: Description,
        listed: Iterable[str],
        properties: tuple[tuple[str, str], ...] = (),
    ) -> None:
        self._properties = properties
        self._description = description
        self._listed = frozenset(listed)
        self.runs_many = description.mentions(ALL_CASES)
        if description.results == "junit":
            self.report_name = "results.xml"

    def pattern(self, name: str) -> str:
        return name

    def command(self, program: Command, names: Sequence[str], report: Path, seed: int) -> Command:
        separator = self._description.separator
        joined = (separator or "").join(names)
        values = {ALL_CASES: joined, ONE_CASE: joined, REPORT_FILE: str(report)}

        def filled(text: str) -> str:
            return _PLACEHOLDER.sub(lambda placeholder: values[placeholder[0]], text)

        arguments: list[str] = []
        for word in self._description.run:
            if word == ALL_CASES and not separator:
                arguments += names
            else:
                arguments.append(filled(word))
        variables = {name: filled(text) for name, text in self._description.variables.items()}
        return program.with_arguments(arguments).with_variables(variables)

    def follow(self, command: Command, names: Sequence[str]) -> Follower:
        return Judge(self._description, command, names, self._listed, self._properties)

    def read_report(self, path: Path) -> Report | None:
        if self._description.results not in ("junit", "json"):
            return None
        try:
            data = path.read_bytes()
            if not data:
                return Report({}, "it has not written its file of results")
            if self._description.results == "junit":
                return reports.from_junit(data, self._listed)
            return reports.from_json(data, self._description.json)
        except (OSError, ValueError) as error:
            return Report({}, f"its file of results cannot be used: {error}")


def list_cases(description: Description, program: Command, cure: str) -> list[str]:
    """Ask a program for its cases. If that fails, raise a `UsageError` that ends with `cure`."""
    constants = {
        name: text for name, text in description.variables.items() if not _PLACEHOLDER.search(text)
    }
    command = program.with_variables(constants).with_arguments(description.listing)
    listing = _run(command)
    names = []
    for line in listing.text.split("\n"):  # a driver's warnings are on the other stream
        match = re.search(description.name_pattern, line.rstrip("\r"))
        if match and match["name"]:
            names.append(match["name"])
    fault = _fault_of_names(names, description)
    if not listing.ending.succeeded:
        fault = listing.ending.sentence("it")
    if fault:
        raise _wrong(command, listing, f"did not list its cases, as {fault}. {cure}")
    if description.results == "exit code" and not description.lines.passed:
        _check_that_names_count(description, program)
    return names


def _check_that_names_count(description: Description, program: Command) -> None:
    """Raise a `UsageError` if a program exits with 0 for a name that selects nothing."""
    harness = DescribedHarness(description, ())
    command = harness.command(program, [framework.NO_SUCH_CASE], Path(os.devnull), 0)
    done = _run(command)
    if done.ending.succeeded:
        why = "exits with 0, so that code cannot show that a case has run."
        raise _wrong(command, done, f"{why} Give a pattern for 'passed' in 'lines'.")


def _run(command: Command) -> ToolResult:
    try:
        return run_tool(
            command.words,
            environment=command.environment,
            folder=command.folder,
            timeout=framework.LISTING_TIMEOUT,
        )
    except OSError as error:
        raise framework.cannot_run(command, error) from None


def _wrong(command: Command, done: ToolResult, what: str) -> UsageError:
    printed = shortened(done.text + done.error_text)[-2000:]
    return UsageError(f"`{shell_command(command.words)}` {what} It printed:\n{printed}")


def _fault_of_names(names: list[str], description: Description) -> str | None:
    """Return why a program's cases could not be run by these names, or else None."""
    if not names:
        return f"no line of its standard output fits {description.name_pattern}"
    for name, count in Counter(names).items():
        if count > 1:
            return f"it names '{name}' twice"
        if "\0" in name:
            return "a name has a null byte"
        if description.separator and description.separator in name:
            return f"the name '{name}' has the separator '{description.separator}'"
    return None
