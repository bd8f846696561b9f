"""How to make Ninja or Make build for some tests, and say when each can start.

Both get a file of ours that includes CMake's. For each goal it adds a command that runs when the
goal's targets are built, and writes the goal's number to descriptor 3. That command then waits for
a line on descriptor 4. So it holds one of the tool's slots, which a test can use meanwhile.
"""

import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.suites.ctest.building.codemodel import Codemodel

EVERYTHING = "all"  # the target of the default build
_OURS = "sycl-e2e-"  # begins the name of each output that we add
# Ninja starts the command with the longest chain after it. A goal must outrank the compiling and
# linking for the next goal, so each goal's chain is this much longer than the next one's.
_CHAIN = 3
_MAKE_STEP = re.compile(r"(?:Building \w+ object|Linking \w+ (?:executable|\w+ \w+)) (.+)")


class Goal(NamedTuple):
    """Some targets that tests are waiting for."""

    targets: Sequence[str]
    holds_a_slot: bool


class Timed(NamedTuple):
    """A file that the tool has made, and the seconds of that, from the start of the build."""

    output: str
    start: float
    end: float


class Tool(ABC):
    """A build tool, for one build."""

    def __init__(self, model: Codemodel) -> None:
        self._model = model

    @abstractmethod
    def prepare(self, goals: Sequence[Goal], slots: int, file: Path) -> list[str]:
        """Write our file for the goals, of which the first is most urgent. Return the command."""

    @abstractmethod
    def failures(self, output: str) -> list[str]:
        """Return what the tool has printed for each command that failed."""

    @abstractmethod
    def timings(self) -> list[Timed]:
        """Return the commands that have ended well."""

    def note_line(self, line: str) -> None:
        """Take a line of the tool's output, as it is printed."""
        return


def _signal(number: int, goal: Goal) -> str:
    if goal.holds_a_slot:
        return f"echo {number} >&3 && read line <&4"
    return f"echo {number} >&3"


class Ninja(Tool):
    """Takes the times from Ninja's own log."""

    def prepare(self, goals: Sequence[Goal], slots: int, file: Path) -> list[str]:
        self._logged_before = set(self._log())
        lines = [f"rule {_OURS}run", "  command = $what", "  description = ready"]
        chain: list[str] = []
        for number, goal in enumerate(goals):
            targets = " ".join(re.sub("[$ :]", r"$\g<0>", name) for name in goal.targets)
            lines += [f"build {_OURS}{number}: {_OURS}run {targets}"]
            lines += [f"  what = {_signal(number, goal)}"]
            chain.append(f"{_OURS}{number}")
            for link in range(_CHAIN):
                lines += [f"build {_OURS}{number}-{link}: {_OURS}run {' '.join(chain)}"]
                lines += ["  what = :"]
                chain = [f"{_OURS}{number}-{link}"]
        # Before version 1.12, Ninja prefers the commands that it has read first.
        file.write_text("\n".join([*lines, f"include {self._model.manifest}", ""]))
        return [self._model.tool, "-f", str(file), "-k0", f"-j{slots}", *chain]

    def failures(self, output: str) -> list[str]:
        blocks = re.split(r"(?m)^(?:\[\d+/\d+\] .*\n|(?=ninja: )|(?=FAILED: ))", output)
        return [block for block in blocks if block.startswith(("FAILED: ", "ninja: error"))]

    def timings(self) -> list[Timed]:
        # A command with several outputs has a line for each.
        by_command: dict[tuple[str, str], Timed] = {}
        for line in self._log():
            if line not in self._logged_before and line.count("\t") == 4:
                start, end, _, output, command = line.split("\t")
                timed = Timed(output, int(start) / 1000, int(end) / 1000)
                if not output.startswith(_OURS):
                    by_command.setdefault((start, command), timed)
        return list(by_command.values())

    def _log(self) -> list[str]:
        path = self._model.top / ".ninja_log"
        if not path.exists():
            return []
        return path.read_text(errors="replace").splitlines()


class Make(Tool):
    """Times each object file from the line that announces it, until the file is written."""

    def prepare(self, goals: Sequence[Goal], slots: int, file: Path) -> list[str]:
        self._began = time.time()
        self._announced: dict[str, float] = {}
        makefile = "CMakeFiles/Makefile2"
        text = (self._model.top / makefile).read_text(errors="surrogateescape")
        # A target's own name would start another Make, which knows nothing of this one's work.
        rules = dict(re.findall(r"(?m)^(\S+): (.*\.dir)/rule$", text))
        names = [f"{_OURS}{number}" for number in range(len(goals))]
        lines = [f"include {makefile}", f".PHONY: {' '.join(names)}"]
        for number, goal in enumerate(goals):
            targets = [f"{rules[name]}/all" if name in rules else name for name in goal.targets]
            lines += [f"{names[number]}: {' '.join(targets)}", f"\t@{_signal(number, goal)}"]
        file.write_text("\n".join([*lines, ""]), errors="surrogateescape")
        flags = ["-k", f"-j{slots}", "--output-sync=line", "--no-print-directory"]
        return [self._model.tool, "-f", str(file), *flags, *names]

    def note_line(self, line: str) -> None:
        if step := _MAKE_STEP.search(line):
            self._announced[step[1].strip()] = time.time()

    def failures(self, output: str) -> list[str]:
        blocks = []
        lines: list[str] = []
        for line in output.splitlines(keepends=True):
            if _MAKE_STEP.search(line) or "Built target " in line:
                lines = []
                continue
            lines.append(line)
            if re.match(r"g?make\[\d+\]: \*\*\* ", line):
                blocks.append("".join(lines))
                lines = []
        return blocks

    def timings(self) -> list[Timed]:
        found = []
        for output, start in self._announced.items():
            path = self._model.top / output
            if os.path.isfile(path) and (end := path.stat().st_mtime) > self._began:
                found.append(Timed(output, start - self._began, max(end, start) - self._began))
        return found
