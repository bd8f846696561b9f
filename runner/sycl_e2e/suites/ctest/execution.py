"""Runs one test in a process of its own, and judges the test as CTest does."""

import contextlib
import errno
import time
from collections.abc import Collection, Mapping

from sycl_e2e.errors import BrokenTestError
from sycl_e2e.model.outcomes import Outcome, Reason, Verdict
from sycl_e2e.process.commands import UNTIL_OUTPUT_CLOSES, Command, RunningCommand
from sycl_e2e.process.ending import Ending
from sycl_e2e.sanitizers.programs import watched
from sycl_e2e.suites.ctest.environment import environment_of
from sycl_e2e.suites.ctest.expressions import SavedOutput
from sycl_e2e.suites.ctest.folder import BuildFolder
from sycl_e2e.suites.ctest.listing import Entry
from sycl_e2e.suites.ctest.properties import EXPRESSIONS
from sycl_e2e.suites.ctest.resources import GROUP_COUNT, Resources
from sycl_e2e.text import Capture

_NO_CASE_RAN = "Running 0 tests from 0 test"


class Listener:
    """Receives the output and the end of a test's process. This base class ignores both."""

    def read(self, chunk: bytes) -> None:
        """Take more of the output."""

    def end(self, ending: Ending) -> None:
        """Take the end of the process."""


_NOBODY = Listener()


class Executor:
    """Runs the tests of one build folder."""

    def __init__(self, folder: BuildFolder, resources: Resources | None) -> None:
        self.folder = folder
        self._resources = resources

    def command(self, entry: Entry) -> Command:
        """Return the command, variables and folder of a CTest test, without any RESOURCE_GROUPS.

        Raise `BrokenTestError` if the test's ENVIRONMENT_MODIFICATION is not valid.
        """
        variables = environment_of(entry, self.folder.environment)
        variables.pop(GROUP_COUNT, None)
        if self._resources:
            variables[GROUP_COUNT] = "0"
        return Command(entry.command, variables, str(self.folder.working_directory(entry)))

    def run(
        self,
        entry: Entry,
        variables: Mapping[str, str],
        timeout: float,
        listener: Listener = _NOBODY,
    ) -> Outcome:
        """Run a test with some more variables, and return its outcome."""
        if entry.is_disabled:
            return Outcome(Verdict.UNSUPPORTED, output="it is disabled")
        if entry.build_error:
            return Outcome(Verdict.FAIL, Reason.BUILD_ERROR, entry.build_error)
        if entry.defect:
            return _broken(entry.defect)
        if not entry.command:
            why = "its program is missing; build it, or give --build"
            return Outcome(Verdict.FAIL, Reason.BUILD_ERROR, why)
        for file in entry.values("REQUIRED_FILES"):
            if not (self.folder.working_directory(entry) / file).exists():
                return _broken(f"{file}, of its REQUIRED_FILES, is missing")
        groups = entry.values("RESOURCE_GROUPS")
        try:
            command = self.command(entry).with_variables(variables)
            if not (self._resources and groups):
                return self._run_command(entry, command, timeout, listener)
            with self._resources.holding(groups) as given:
                return self._run_command(entry, command.with_variables(given), timeout, listener)
        except (BrokenTestError, OSError) as error:
            return _broken(str(error))

    def _run_command(
        self, entry: Entry, command: Command, timeout: float, listener: Listener
    ) -> Outcome:
        expressions = {name: entry.values(name) for name in EXPRESSIONS if entry.values(name)}
        shown = Capture()
        with contextlib.ExitStack() as stack:
            saved = None
            if expressions:
                saved = stack.enter_context(SavedOutput())
            began = time.monotonic()
            process = _start(command, timeout)
            for chunk in process.output():
                shown.add(chunk)
                listener.read(chunk)
                if saved:
                    saved.add(chunk)
            seconds = time.monotonic() - began
            listener.end(process.ending)
            outcome = self._judge(entry, process.ending, expressions, saved)

        printed = shown.text()
        case = entry.discovered_case()
        if case and outcome.verdict is Verdict.PASS and _ran_no_case(printed):
            outcome = _broken(
                f"{case.name} did not run: the program has no such case now, the name has a - or "
                "a : that GoogleTest's filter misreads, or GTEST_TOTAL_SHARDS is set"
            )
        if printed and outcome.output and not printed.endswith("\n"):
            printed += "\n"
        outcome.output = printed + outcome.output
        outcome.seconds = seconds
        return outcome

    def _judge(
        self,
        entry: Entry,
        ending: Ending,
        expressions: dict[str, list[str]],
        saved: SavedOutput | None,
    ) -> Outcome:
        """Return a CTest test's outcome, from how its process ended and from its `saved` output.

        `expressions` has the patterns of properties such as PASS_REGULAR_EXPRESSION, by property. A
        timeout or a signal fails the test whatever its properties say.
        """
        if ending.timed_out:
            return Outcome(Verdict.TIMEOUT, Reason.TIMEOUT, ending.sentence("the program"))
        if ending.signalled:
            return Outcome(Verdict.FAIL, Reason.CRASH, ending.sentence("the program"))
        if not saved:
            return _judge_exit(entry, ending, found=())
        try:
            return _judge_exit(entry, ending, saved.matching(expressions, self.folder.ctest))
        except BrokenTestError as error:
            return _broken(str(error))


def _start(command: Command, timeout: float) -> RunningCommand:
    """Start a test, which lasts until all its processes have closed their output."""
    try:
        return RunningCommand(watched(command), timeout, UNTIL_OUTPUT_CLOSES)
    except OSError as error:
        if error.errno != errno.ENOEXEC:
            raise
    # ctest gives a script that has no `#!` line to the shell.
    by_shell = command._replace(words=["/bin/sh", *command.words])
    return RunningCommand(by_shell, timeout, UNTIL_OUTPUT_CLOSES)


def _judge_exit(entry: Entry, ending: Ending, found: Collection[str]) -> Outcome:
    """Judge a test that has exited. `found` names the properties that its output matches."""
    if "SKIP_REGULAR_EXPRESSION" in found:
        return Outcome(Verdict.UNSUPPORTED, output="its SKIP_REGULAR_EXPRESSION was found")
    if ending.code == entry.properties.get("SKIP_RETURN_CODE"):
        return Outcome(Verdict.UNSUPPORTED, output="it exited with its SKIP_RETURN_CODE")

    why = ending.sentence("the program")
    succeeded = ending.code == 0
    if entry.values("PASS_REGULAR_EXPRESSION"):  # then the exit code does not count
        succeeded = "PASS_REGULAR_EXPRESSION" in found
        if not succeeded:
            why += f"; {_spelled(entry, 'PASS_REGULAR_EXPRESSION')} was not found"
    if "FAIL_REGULAR_EXPRESSION" in found:
        succeeded = False
        why += f"; {_spelled(entry, 'FAIL_REGULAR_EXPRESSION')} was found"

    if succeeded != bool(entry.properties.get("WILL_FAIL")):
        return Outcome(Verdict.PASS)
    if succeeded:
        why += ", but WILL_FAIL is set"
    return Outcome(Verdict.FAIL, Reason.WRONG_RESULT, why)


def _spelled(entry: Entry, name: str) -> str:
    """Return a property's name and value, as in a CMakeLists.txt."""
    return f'{name} "{";".join(entry.values(name))}"'


def _ran_no_case(printed: str) -> bool:
    """Return whether GoogleTest's output says that the filter has selected nothing."""
    return _NO_CASE_RAN in printed and "[ RUN      ]" not in printed


def _broken(why: str) -> Outcome:
    return Outcome(Verdict.UNRESOLVED, Reason.BROKEN_TEST, why)
