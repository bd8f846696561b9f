"""One run of the build tool, which says when each test can start."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.building import Built, Step
from sycl_e2e.model.ids import CaseId
from sycl_e2e.process.commands import Command
from sycl_e2e.process.tool_tree import ToolTree
from sycl_e2e.suites.ctest.building.codemodel import Codemodel, target_of_object
from sycl_e2e.suites.ctest.building.tools import EVERYTHING, Goal, Make, Ninja
from sycl_e2e.text import shortened

_MOST_OUTPUT = 64 << 20  # bytes that are searched for the compiler's messages
# They would change the tool's number of slots, or the lines that we read.
_HIDDEN_VARIABLES = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "NINJA_STATUS", "CLICOLOR_FORCE")


class Waiting(NamedTuple):
    """The tests that wait for one goal."""

    goal: Goal
    tests: list[CaseId]


class ToolRun:
    """A `RunningBuild`. A test can start only if the tool has said that its goal is built."""

    def __init__(self, model: Codemodel, waiting: Sequence[Waiting], slots: int) -> None:
        self._model = model
        self._waiting = dict(enumerate(waiting))
        self._tool = Ninja(model) if model.uses_ninja else Make(model)
        self._scratch = tempfile.TemporaryDirectory(prefix="sycl-e2e-")
        file = Path(self._scratch.name, "goals")
        words = self._tool.prepare([one.goal for one in waiting], slots, file)
        variables = {k: v for k, v in model.variables.items() if k not in _HIDDEN_VARIABLES}
        self._process = ToolTree(Command(words, variables, str(model.top)))
        self._output = bytearray()

    def built_tests(self, stop_descriptor: int) -> Iterator[Built]:
        at_the_end = []
        for number in self._built_goals(stop_descriptor):
            goal, tests = self._waiting.pop(number)
            if goal.holds_a_slot:
                yield Built(tests, lends_a_slot=True)
            else:
                at_the_end.append(Built(tests))
        yield from at_the_end
        output = self._output.decode(errors="replace")
        failures = self._tool.failures(output)
        for goal, tests in self._waiting.values():
            why = "".join(self._failures_of(goal, failures) or failures) or output
            yield Built(tests, shortened(f"its build failed:\n{why}".rstrip()))

    def return_slot(self) -> None:
        self._process.write(b"\n")

    def close(self, started_at: float) -> list[Step]:
        self._process.close()
        self._scratch.cleanup()
        by_artifact = {
            os.path.relpath(artifact, self._model.top): target.name
            for target in self._model.targets.values()
            for artifact in target.artifacts
        }
        steps = []
        for output, start, end in self._tool.timings():
            target = target_of_object(output) or by_artifact.get(output, "")
            steps.append(Step(output, target, round(started_at + start, 3), round(end - start, 3)))
        return steps

    def _built_goals(self, stop_descriptor: int) -> Iterator[int]:
        """Read all that the tool says, and yield the number of each goal that it has built."""
        unread = {True: b"", False: b""}
        for is_message, chunk in self._process.read(stop_descriptor):
            *lines, unread[is_message] = (unread[is_message] + chunk).split(b"\n")
            if is_message:
                # Any command of the build could write there.
                numbers = [int(line) for line in lines if line.isdigit()]
                yield from (number for number in numbers if number in self._waiting)
                continue
            self._output += chunk
            del self._output[_MOST_OUTPUT // 2 : -_MOST_OUTPUT // 2]
            for line in lines:
                self._tool.note_line(os.fsdecode(line))

    def _failures_of(self, goal: Goal, failures: list[str]) -> list[str]:
        """Return the failed commands that made a file of one of the goal's targets."""
        if EVERYTHING in goal.targets:
            return failures
        marks = []
        for name in self._model.closure(goal.targets):
            marks.append(f"CMakeFiles/{name}.dir/")
            artifacts = self._model.targets[name].artifacts
            marks += [f" {os.path.relpath(path, self._model.top)} " for path in artifacts]
        return [failure for failure in failures if any(mark in failure for mark in marks)]
