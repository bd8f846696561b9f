"""Finds the cases of a GoogleTest or Catch2 program that CTest has as one test, for --by-case."""

import os
import re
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
    r"env|valgrind|compute-sanitizer|taskset|numactl|nice|ionice|timeout|time|stdbuf|setarch"
    r"|xvfb-run|qemu-.*|sde(64)?|cliloader|onetrace|unitrace"
)
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*")
_ABOUT_THE_WHOLE = ("WILL_FAIL", "PASS_REGULAR_EXPRESSION")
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
                return Program(command, *loading.load(framework_name, command, self.seed))
            except (BrokenTestError, UsageError) as error:
                why = str(error)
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
        if before and not self._is_launcher(entry, before):
            tool = os.path.basename(before[0])
            return f"if {tool} only starts the program, add it to `launchers` in the config"
        return None

    def _is_launcher(self, entry: Entry, words: list[str]) -> bool:
        """Return whether the words before a program run it, and do not just read or copy it."""
        folder = self.executor.folder
        tool = os.path.basename(words[0])
        if _LAUNCHER.fullmatch(tool) or tool in self.launchers or tool in folder.launchers:
            return True
        if tool == "cmake":
            is_assignment = [("=" in word or word == "--") for word in words[3:]]
            return words[1:3] == ["-E", "env"] and all(is_assignment)
        script = words[0]
        if _INTERPRETER.fullmatch(tool) and len(words) > 1:
            script = words[1]
        return recognition.is_forwarding_script(folder.working_directory(entry) / script)


def _find_program(folder: BuildFolder, entry: Entry) -> tuple[int, str] | None:
    """Return the position of the only test program in a command, and its framework's name."""
    found = []
    for position, word in enumerate(entry.command):
        if framework_name := recognition.framework_of(folder.working_directory(entry) / word):
            found.append((position, framework_name))
    if len(found) == 1:
        return found[0]
    return None
