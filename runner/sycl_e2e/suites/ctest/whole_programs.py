"""Finds the cases of a GoogleTest or Catch2 program that CTest has as one test, for --by-case."""

import os
import re
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from sycl_e2e.errors import BrokenTestError, UsageError
from sycl_e2e.process.commands import Command
from sycl_e2e.programs import loading, recognition
from sycl_e2e.programs.framework import Framework
from sycl_e2e.store.files import note
from sycl_e2e.suites.ctest.execution import Executor
from sycl_e2e.suites.ctest.folder import BuildFolder
from sycl_e2e.suites.ctest.listing import Entry

# Tools that run their last arguments as one process, and pass on its output and its exit code.
_LAUNCHER = re.compile(
    r"env|valgrind|compute-sanitizer|taskset|numactl|nice|ionice|time|stdbuf|setarch"
    r"|xvfb-run|qemu-.*|sde(64)?|cliloader|onetrace|unitrace"
)
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*")
_ABOUT_THE_WHOLE = ("WILL_FAIL", "PASS_REGULAR_EXPRESSION")
_OWN_REPORT = re.compile(r"--gtest_output=.*|-o|--out(=.*)?|.*::out=.*")
_NO_OWN_REPORT = (
    "--by-case: a report file in a test's arguments is not written, or holds only some cases; "
    "use --xunit-xml-output"
)
_REPEATS = re.compile(r"--gtest_repeat=(?!1$).*|--shard-count.*")


class Program(NamedTuple):
    """A test program that has listed its cases."""

    command: Command  # CTest's own
    framework: Framework
    names: list[str]


class Divider(NamedTuple):
    """Divides the tests of one build folder. `launchers` are those that the config names."""

    executor: Executor
    launchers: Sequence[str]
    seed: int

    def program_of(self, entry: Entry, *, is_tied: bool) -> Program | None:
        """Return the program that a test runs, or None if the test has to stay whole.

        `is_tied` says that fixtures or DEPENDS tie the test to other tests.
        """
        if entry.discovered_case() or entry.defect or entry.is_disabled:
            return None
        folder = self.executor.folder
        found = _find_program(folder, entry)
        if not found:
            return None
        position, framework_name = found
        why = self._obstacle(entry, entry.command[:position], is_tied=is_tied)
        if not why:
            try:
                command = self.executor.command(entry)
                program = Program(command, *loading.load(framework_name, command, self.seed))
            except (BrokenTestError, UsageError) as error:
                why = str(error)
            else:
                if len(program.names) == 1 and program.names[0] in entry.name:
                    return None  # as catch_discover_tests registers a case
                if any(map(_OWN_REPORT.fullmatch, entry.command[position:])):
                    note(_NO_OWN_REPORT)
                return program
        note(f"--by-case leaves {entry.name} whole: {why}")
        return None

    def _obstacle(self, entry: Entry, before: list[str], *, is_tied: bool) -> str | None:
        """Return why a program cannot run by case. `before` are the words in front of it."""
        if is_tied:
            return "fixtures or DEPENDS tie it to other tests, so one worker runs it anyway"
        for name in _ABOUT_THE_WHOLE:
            if entry.properties.get(name):
                return f"its {name} is about all its cases together"
        if repeat := next(filter(_REPEATS.fullmatch, entry.command), None):
            return f"it has the argument {repeat}"
        if tool := self._unknown_tool(entry, before):
            return f"if {tool} only starts the program, add it to `launchers` in the config"
        return None

    def _unknown_tool(self, entry: Entry, words: list[str]) -> str | None:
        """Return the first of the words before a program that is a tool, and not a launcher.

        Such a tool may read, copy or judge the program, so we must not run it to list cases.
        """
        folder = self.executor.folder
        start = folder.working_directory(entry)
        for position, word in enumerate(words):
            name = os.path.basename(word)
            later = words[position + 1 :]
            is_executable = shutil.which(word) or shutil.which(start / word)
            if position > 0 and not is_executable:
                continue
            if name in self.launchers or name in folder.launchers:
                return None  # the user vouches for its arguments too
            if _INTERPRETER.fullmatch(name) and later:
                is_launcher = recognition.is_forwarding_script(start / later[0])
            elif name == "cmake":
                is_launcher = later[:2] == ["-E", "env"]
            else:
                is_script = recognition.is_forwarding_script(start / word)
                is_launcher = is_script or bool(_LAUNCHER.fullmatch(name))
            if not is_launcher:
                return name
        return None


def _find_program(folder: BuildFolder, entry: Entry) -> tuple[int, str] | None:
    """Return the position of the only test program in a command, and its framework's name."""
    found = []
    for position, word in enumerate(entry.command):
        if framework_name := recognition.framework_of(folder.working_directory(entry) / word):
            found.append((position, framework_name))
    if len(found) == 1:
        return found[0]
    return None
