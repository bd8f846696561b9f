"""GoogleTest's flags and console output."""

import math
import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.process.commands import Command
from sycl_e2e.programs import environment, framework, gtest_filter, gtest_report
from sycl_e2e.programs.framework import Framework, Listing
from sycl_e2e.programs.harness import LONGEST_ARGUMENT, Report, ReportedCase
from sycl_e2e.programs.marks import Event, Mark

_LARGEST_SEED = 99_999  # the smallest is 1, since 0 stands for the time
_NOT_BRIEF = "--gtest_brief=0"
_HELP = "This program contains tests written using"  # the answer to a flag that is too new
_VERDICTS = {b"OK": Verdict.PASS, b"FAILED": Verdict.FAIL, b"SKIPPED": Verdict.UNSUPPORTED}
_REFUSALS = {
    "REPEAT": "--gtest_repeat (GTEST_REPEAT) is not supported; use `sycl-e2e stress`",
    "SHARD": "GTEST_TOTAL_SHARDS is not supported; use --partition",
}

# A suite's name has no spaces, so that a banner is not taken for one, unless the suite is typed.
_LISTED_SUITE = re.compile(r"(?m)^(\S+|\S.*(?=\.  # Type))\.(?:  # Type.*)?\n((?:  \S.*\n)+)")
_COLOUR = re.compile(r"\x1b\[(?:0;3\d)?m")
_FILTER_NOTE = re.compile(r"Note: Google Test filter = .*\n")
_SKIP = re.compile(r":(?P<line>\d+): Skipped\n?(?P<message>.*)")
_SUMMARY = re.compile(r"(?m)^(\[[-= A-Z]{10}\] .*| ?\d+ FAILED TESTS?| \(\d+ ms total\))$")

_TAG_END = rb"\] (?:\x1b\[m)?"  # a program's `main` may turn colours on
_PARAMETERS = rb", where (?:.*\n(?!\[)){0,50}?.*?"  # a value may be printed on several lines
_MARKS = [
    rb"\[ RUN      " + _TAG_END + rb"(?P<BEGIN>.+)\n",
    rb"\[ +(?P<verdict>OK|FAILED|SKIPPED) +" + _TAG_END + rb"(?P<name>(?:(?!\[  ).)+?)"
    rb"(?:(?:" + _PARAMETERS + rb")? \((?P<ms>\d{1,12}) ms\)|, where .*|)(?P<END>\n)",
    rb"\[-{10}" + _TAG_END + rb"(?P<SET_UP>Global test environment set-up)\.\n",
    rb"\[-{10}" + _TAG_END + rb"\d+ tests? from (?P<GROUP>.+)(?<! ms total\))\n",
    rb"\[={10}" + _TAG_END + rb"Running (?P<COUNT>\d{1,9}) tests? from .*\n",
    rb"\[={10}" + _TAG_END + rb"\d+ tests? from \d+ test \w+ (?P<FINISH>ran)\.",
    rb": (?P<FAILURE>Failure)\n",
    rb"Note: (?P<SEED>Randomizing tests' orders with a seed of \d+) \.\n",
    rb"Note: This is test (?P<SHARD>shard) \d+ of (?!1\.)\d+\.",
    rb"Repeating all tests (?P<REPEAT>\(iteration 1\))",
]


class GoogleTest(Framework):
    """Reads the console, or else the report of a program that has replaced the printer."""

    marks = re.compile(b"|".join(_MARKS))

    def __init__(self) -> None:
        self._flags = ["--gtest_color=no", "--gtest_print_time=1"]
        self._known: list[str] = []  # all names, even those that the program's own filter hides

    def names(self, program: Command) -> list[str]:
        """Return the names of the cases that the program would run with only its own arguments.

        Also note which of GoogleTest's flags the program knows.
        """
        names, listing = _list(program)
        if not listing.ending.succeeded:
            raise framework.not_listed(program, "GoogleTest", listing)
        if not names:
            return []
        _refuse_inseparable(program, names)
        no_case = f"--gtest_filter={framework.NO_SUCH_CASE}"
        if _is_long(":".join(names)) and _obeys_flag_file(program, names, no_case):
            self.longest_filter = math.inf
            self._flags.append(_NOT_BRIEF)
            self._known, _ = _list(environment.for_a_batch(program), "--gtest_filter=*")
            return names
        unwanted, listing = _list(environment.for_a_batch(program), no_case, _NOT_BRIEF)
        if _HELP in listing.output:
            return names
        if set(unwanted) & set(names):
            cure = 'set a default filter before InitGoogleTest, or in front of a script\'s "$@"'
            raise framework.ignores_filters(program, cure)
        self._flags.append(_NOT_BRIEF)
        return names

    def pattern(self, name: str) -> str:
        return gtest_filter.pattern(name)

    def command(self, program: Command, names: Sequence[str], report: Path, seed: int) -> Command:
        wanted = "--gtest_filter=" + ":".join(map(self.pattern, names))
        if self.longest_filter == math.inf and _is_long(wanted):
            if self._known:
                patterns = gtest_filter.short_patterns(names, self._known)
                wanted = "--gtest_filter=" + ":".join(patterns)
            wanted = _in_flag_file(wanted, report.with_name("flags"))
        flags = [wanted, f"--gtest_output=json:{report}", *self._flags]
        # As a variable, the seed gives way to one that a script or `main` sets.
        if "GTEST_RANDOM_SEED" not in program.environment:
            program = program.with_variables({"GTEST_RANDOM_SEED": str(seed % _LARGEST_SEED + 1)})
        return program.with_arguments(flags)

    def mark(self, match: re.Match[bytes]) -> Mark:
        group = str(match.lastgroup)
        if group in _REFUSALS:
            return Mark(Event.REFUSAL, _REFUSALS[group], is_shown=True)
        event = Event[group]
        if event is Event.END:
            name = match["name"].decode(errors="replace")
            verdict = _VERDICTS[match["verdict"]]
            seconds = int(match["ms"] or 0) / 1000
            if verdict is Verdict.FAIL:  # only this line says more, as it may name a parameter
                return Mark(event, name, verdict, seconds, is_shown=True)
            line = match[0].decode(errors="replace")
            return Mark(event, name, verdict, seconds, hidden_line=line)
        text = match[group].decode(errors="replace")
        if event is Event.GROUP:
            text = text.partition(", where ")[0] + "."
        return Mark(event, text, is_shown=True)

    def readable(self, output: str) -> str:
        if not output:
            return ""
        return _FILTER_NOTE.sub("", _COLOUR.sub("", output)).strip("\n")

    def failure_codes(self) -> Sequence[int]:
        return (1,)

    def is_disabled(self, name: str) -> bool:
        return disabled_name(name) is not None

    def begins_with_a_skip(self, output: str) -> bool:
        return bool(_SKIP.search(output.partition("\n")[0]))

    def skipped_itself(self, output: str, reported: ReportedCase | None) -> bool:
        # Under fail_fast, a skip has no message, and has the line of the case's declaration.
        skip = _SKIP.search(output)
        if not skip:
            return False
        if skip["message"]:
            return True
        return reported is not None and reported.line not in (None, int(skip["line"]))

    def read_report(self, path: Path) -> Report | None:
        return gtest_report.read(path)

    def without_summary(self, output: str) -> str:
        return _SUMMARY.sub("", output).strip()


def _is_long(argument: str) -> bool:
    return len(argument.encode()) > LONGEST_ARGUMENT


def _in_flag_file(flag: str, path: Path) -> str:
    """Write a flag to a file, and return the flag that makes GoogleTest read that file."""
    path.write_bytes(os.fsencode(f"{flag}\n"))
    return f"--gtest_flagfile={path}"


def _obeys_flag_file(program: Command, names: list[str], no_case: str) -> bool:
    """Return whether a program takes its filter from a file. `no_case` is a filter for no case."""
    if any("\n" in name for name in names):  # each line of the file is a flag
        return False
    with tempfile.NamedTemporaryFile() as file:
        flag = _in_flag_file(no_case, Path(file.name))
        listed, listing = _list(environment.for_a_batch(program), flag, _NOT_BRIEF)
    return listing.ending.succeeded and not listed and _HELP not in listing.output


def _list(program: Command, *flags: str) -> tuple[list[str], Listing]:
    """Return the names that a program lists when it is given `flags`, and all that it printed."""
    with tempfile.NamedTemporaryFile() as file:
        to_file = f"--gtest_output=json:{file.name}"
        listing = framework.ask(program, "--gtest_list_tests", to_file, *flags)
        # The file is safer, since what the program itself prints can run into the first name.
        names = gtest_report.listed_names(Path(file.name))
    if names is None:
        names = []
        for suite, lines in _LISTED_SUITE.findall(listing.output):
            for line in lines.split("\n")[:-1]:
                names.append(f"{suite}.{line[2:].partition('  # ')[0]}")
    return names, listing


def _refuse_inseparable(program: Command, names: list[str]) -> None:
    """Raise `UsageError` if the pattern for one of the names would select another case too."""
    by_length = defaultdict(list)
    by_shape = defaultdict(set)  # a shape is a length, and the places of the wildcards
    for name in names:
        by_length[len(name)].append(name)
        places = tuple(wildcard.start() for wildcard in gtest_filter.SPECIAL.finditer(name))
        by_shape[len(name), places].add(name)
    for (length, places), shaped in by_shape.items():
        selected = defaultdict(list)  # by each pattern of this shape
        for name in by_length[length]:
            selected[_with_wildcards(name, places)].append(name)
        for alike in selected.values():
            if len(alike) > 1 and shaped.intersection(alike):
                raise framework.inseparable(program, alike[0], alike[1])


def _with_wildcards(name: str, places: tuple[int, ...]) -> str:
    for place in places:
        name = f"{name[:place]}?{name[place + 1 :]}"
    return name


def disabled_name(name: str) -> str | None:
    """Return words that say so, if GoogleTest skips a case because of its name."""
    if "DISABLED_" in name and re.search(r"(?:^|[./:])DISABLED_", name):
        return "its name has DISABLED_"
    return None
