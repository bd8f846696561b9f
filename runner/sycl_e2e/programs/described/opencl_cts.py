"""The harness of Khronos's OpenCL conformance tests, and their CSV lists of programs."""

import csv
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
    REPORT_FILE,
    Description,
    JsonLayout,
    Lines,
)
from sycl_e2e.programs.described.harness import DescribedHarness, list_cases
from sycl_e2e.store import files

WHOLE = "all"  # the one case of a program that cannot list its cases
_RESULTS_VARIABLE = "CL_CONFORMANCE_RESULTS_FILENAME"
# The suite's run_conformance.py fails a program for any line with FAILED. The totals are left out.
_FAILURE = r"^(?!FAILED (\d+ of \d+ )?(sub-)?tests?\.$).*FAILED|^clFinish failed"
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
        failed=_FAILURE,
        skipped=r"^(?P<name>\S+) (test not supported$|skipped \(requires)",
    ),
)
_OPTIONS_WITH_A_VALUE = (
    "-t",
    "--num-threadpool-threads",
    "--compilation-mode",
    "--compilation-cache-mode",
    "--compilation-cache-path",
    "--compilation-program",
    "--spirv-validator",
)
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
        fields = _fields(line)
        if not fields or fields[0].startswith("#"):
            continue
        has_type = fields[0].startswith("CL_DEVICE_TYPE_")
        try:
            if len(fields) != 2 + has_type:
                raise ValueError("expected `TITLE,PROGRAM ARGUMENTS`, with commas between fields")
            program, *arguments = shlex.split(fields[-1])
        except ValueError as error:
            raise UsageError(f"{path}:{number}: {error}") from None
        if has_type and fields[0] != device_type:
            files.note(f"{path.name}: the lines for {fields[0]} need CL_DEVICE_TYPE={fields[0]}")
        else:
            rows.append(Row(path.parent / program, tuple(arguments)))
    if not rows:
        raise UsageError(f"{path} names no program; expected lines like `Basic,basic/test_basic`")
    return rows


def _fields(line: str) -> list[str]:
    """Return the fields of a line, without the empty ones that a spreadsheet adds at its end."""
    fields = [field.strip() for field in next(csv.reader([line], skipinitialspace=True), [])]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def load(program: Command, arguments: Sequence[str]) -> tuple[DescribedHarness, list[str]]:
    """Ask a program for its cases. Return its harness, and the cases that `arguments` select."""
    if "--num-worker-threads" in arguments:
        raise UsageError(f"{program.words[0]}: leave out --num-worker-threads, and use -j")
    if not recognition.may_know_flag(Path(program.words[0]), "--list"):
        return _as_one_case(arguments), [WHOLE]
    listed = list_cases(
        _HARNESS, program, "It must be a program of OpenCL-CTS that can start here."
    )
    selectors, others = _divide(arguments, listed)
    # The harness takes a type of device, a size and so on only from the end of its arguments.
    description = replace(_HARNESS, run=[ALL_CASES, *others])
    return DescribedHarness(description, listed), _selected(program, listed, selectors)


def _as_one_case(arguments: Sequence[str]) -> DescribedHarness:
    """Return a harness that runs a whole program, and judges it as run_conformance.py does."""
    description = replace(
        _HARNESS,
        run=list(arguments),
        variables={},
        results="exit code",
        lines=Lines(failed="FAILED"),
    )
    return DescribedHarness(description, [WHOLE])


def _divide(arguments: Sequence[str], listed: list[str]) -> tuple[list[str], list[str]]:
    """Return the arguments that select cases, and all the other arguments."""
    plain = []  # the positions of those that are neither an option nor an option's value
    for position, word in enumerate(arguments):
        is_value = position and arguments[position - 1] in _OPTIONS_WITH_A_VALUE
        if not (is_value or word.startswith("-")):
            plain.append(position)
    selectors = []
    others = []
    for position, word in enumerate(arguments):
        selects = word in listed or "*" in word or word == "all"
        is_device_type = word == "all" and [position] == plain[-1:]
        if position in plain and selects and not is_device_type:
            selectors.append(word)
        else:
            others.append(word)
    return selectors, others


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
