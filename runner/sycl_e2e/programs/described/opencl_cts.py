"""The harness of Khronos's OpenCL conformance tests, and their CSV lists of programs."""

import csv
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sycl_e2e.errors import UsageError
from sycl_e2e.process.commands import Command
from sycl_e2e.programs import recognition
from sycl_e2e.programs.described.description import (
    ALL_CASES,
    ONE_CASE,
    REPORT_FILE,
    Description,
    JsonLayout,
    Lines,
)
from sycl_e2e.programs.described.harness import DescribedHarness, list_cases
from sycl_e2e.store import files

WHOLE = "all"  # the one case of a program that cannot list its cases
_RESULTS_VARIABLE = "CL_CONFORMANCE_RESULTS_FILENAME"
# These choose the device, or how much a program tests.
SETTINGS = ("CL_DEVICE_TYPE", "CL_PLATFORM_INDEX", "CL_DEVICE_INDEX", "CL_WIMPY_MODE")
_OWN_MAIN = ("test_spir",)  # it has --list, but neither takes names nor writes results
# Their parsers drop argv[0], so the first argument takes its place and is not read.
_LOSE_AN_ARGUMENT = ("test_non_uniform_work_group", "test_vulkan")
_HARNESS = Description(
    programs=[],
    listing=["--list"],
    name_pattern=r"^\t(?P<name>\S+)$",
    run=[ALL_CASES],
    variables={_RESULTS_VARIABLE: REPORT_FILE},
    results="json",
    json=JsonLayout(cases="results", passed=["pass"], skipped=["skip"], properties=["args"]),
    lines=Lines(
        begin=r"^(?P<name>\S+)\.\.\.$",
        passed=r"^(?P<name>\S+) passed$",
        # The suite's run_conformance.py fails a program for any line with FAILED.
        failed=r"FAILED|^clFinish failed|ERROR: +Unable to parse function name",
        any_failed=r"^FAILED (\d+ of \d+ )?(sub-)?tests?\.$",
        skipped=r"^(Subtest )?(?P<name>\S+) (tests? (is )?not supported|skipped \(requires)",
    ),
)
_OPTIONS_WITH_A_VALUE = (
    "-t",
    "--num-worker-threads",
    "--num-threadpool-threads",
    "--compilation-mode",
    "--compilation-cache-mode",
    "--compilation-cache-path",
    "--compilation-program",
    "--spirv-validator",
)
# What the harness takes from the end of its arguments, in this order. `all` is a type of device.
_LAST_WORDS = ("randomize", r"\d+", "all")
_LARGEST_LIST_MEGABYTES = 1


class Row(NamedTuple):
    """A line of a CSV list."""

    program: Path
    arguments: tuple[str, ...]


def read_list(path: Path, environment: Mapping[str, str]) -> list[Row]:
    """Return the lines of a CSV list that are for the type of device that CL_DEVICE_TYPE names."""
    device_type = environment.get("CL_DEVICE_TYPE", "default").upper()
    device_type = f"CL_DEVICE_TYPE_{device_type.removeprefix('CL_DEVICE_TYPE_')}"
    rows = []
    for number, line in enumerate(files.read_text(path, _LARGEST_LIST_MEGABYTES).split("\n"), 1):
        try:
            wanted_type, words = _parse_line(line)
        except (ValueError, csv.Error) as error:
            raise UsageError(f"{path}:{number}: {error}") from None
        if not words:
            continue
        if wanted_type in (None, device_type):
            rows.append(Row(path.parent / words[0], tuple(words[1:])))
        else:
            files.note(
                f"{path.name}: the lines for {wanted_type} need CL_DEVICE_TYPE={wanted_type}"
            )
    if not rows:
        raise UsageError(f"{path} names no program; expected lines like `Basic,basic/test_basic`")
    return rows


def _parse_line(line: str) -> tuple[str | None, list[str]]:
    """Return the type of device that a line of a list is for, if any, and its command's words."""
    if "\0" in line:
        raise ValueError("this is not UTF-8 text; save it as UTF-8")
    fields = [field.strip() for field in next(csv.reader([line], skipinitialspace=True), [])]
    while fields and not fields[-1]:  # a spreadsheet adds empty fields
        fields.pop()
    if not fields or fields[0].startswith("#"):
        return None, []
    wanted_type = None
    if fields[0].startswith("CL_DEVICE_TYPE_"):
        wanted_type = fields.pop(0)
    if len(fields) != 2:
        raise ValueError("expected `TITLE,PROGRAM ARGUMENTS`, with commas between fields")
    return wanted_type, shlex.split(fields[1])


def load(program: Command, arguments: Sequence[str]) -> tuple[DescribedHarness, list[str]]:
    """Ask a program for its cases. Return its harness, and the cases that `arguments` select."""
    path = Path(program.words[0])
    properties = (("cmd", path.name),)
    if path.is_file() and not os.access(path, os.X_OK):
        raise UsageError(f"{path} is not executable; if it is a list, end its name with .csv")
    if path.name in _OWN_MAIN or not recognition.may_know_flag(path, "--list"):
        return DescribedHarness(_as_one_case(arguments), [WHOLE], properties), [WHOLE]
    listed = list_cases(
        _HARNESS, program, "It must be a program of OpenCL-CTS that can start here."
    )
    selectors, others = _divide(arguments, listed)
    names = [ALL_CASES]
    if len(listed) == 1:  # test_conversions would take its only name for that of a function
        names = []
    elif "--num-worker-threads" in others:  # threads would mix the output of several cases
        names = [ONE_CASE]
    if path.name in _LOSE_AN_ARGUMENT:
        names.insert(0, path.name)
    # The harness takes a type of device, a size and so on only from the end of its arguments.
    description = replace(_HARNESS, run=[*names, *others])
    return DescribedHarness(description, listed, properties), _selected(program, listed, selectors)


def _as_one_case(arguments: Sequence[str]) -> Description:
    """Return how to run a whole program, and judge it as run_conformance.py does."""
    lines = Lines(failed="FAILED")
    return replace(_HARNESS, run=list(arguments), variables={}, results="exit code", lines=lines)


def _divide(arguments: Sequence[str], listed: list[str]) -> tuple[list[str], list[str]]:
    """Return the arguments that select cases, and all the other arguments."""
    plain = {}  # by position, those that are neither an option nor an option's value
    for position, word in enumerate(arguments):
        is_value = position > 0 and arguments[position - 1] in _OPTIONS_WITH_A_VALUE
        if not (is_value or word.startswith("-")):
            plain[position] = word
    for last_word in _LAST_WORDS:
        if plain and re.fullmatch(last_word, plain[max(plain)]):
            del plain[max(plain)]
    selecting = [n for n, word in plain.items() if word in listed or word == "all" or "*" in word]
    others = [word for position, word in enumerate(arguments) if position not in selecting]
    return [plain[position] for position in selecting], others


def _selected(program: Command, listed: list[str], selectors: list[str]) -> list[str]:
    if not selectors or "all" in selectors:
        return listed
    chosen = set()
    for selector in selectors:
        pattern = re.escape(selector)
        if "*" in selector:  # the harness takes the last character for the wildcard
            pattern = f"{re.escape(selector[:-1])}.*"
        matching = [name for name in listed if re.fullmatch(pattern, name)]
        if not matching:
            raise UsageError(f"{program.words[0]} has no test like '{selector}'; --list names them")
        chosen.update(matching)
    return [name for name in listed if name in chosen]
