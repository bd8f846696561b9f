"""Reads the timings that other tools write."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple
from xml.etree import ElementTree

from sycl_e2e.errors import UsageError
from sycl_e2e.store import files, records
from sycl_e2e.text import one_line

LIMIT_MEGABYTES = 512
_FORMATS = (
    ".lit_test_times.txt, lit's JSON, JUnit XML, pytest-split's durations, "
    "PyTorch's test-times.json, GoogleTest's JSON, Catch2's XML, CTestCostData.txt or a record"
)
_SHOWN = 3  # how many unusable entries a message names


class Timing(NamedTuple):
    """How long a test took, under the name that the file gives it."""

    name: str
    seconds: float | None  # None if the file gives none that can be used
    passed: bool = True


class EmptyError(UsageError):
    """A file has no entries, as when its partition had no tests."""


class _Entry(NamedTuple):
    """What a file says of a test, before any of it is checked."""

    place: str  # where it is in the file, for messages
    name: Any
    time: Any
    passed: bool = True


def parse(path: Path, text: str) -> list[Timing]:
    """Return one timing for each test in the text of a timings file, in any known format.

    Entries that cannot be used are named in a note. If none can be used, raise a UsageError.
    """
    entries = _entries(path, text)
    if not entries:
        raise EmptyError(f"{path} holds no timings. Expected {_FORMATS}.")
    _refuse_decimal_commas(path, entries)
    timings = []
    unusable = []
    for place, name, time, passed in entries:
        if not (isinstance(name, str) and name.strip()):
            unusable.append(f"{place}, which is not a name with its seconds")
            continue
        seconds = _seconds(time)
        if seconds is None and time is not None:
            unusable.append(f"the time of {name}, as {str(time)[:40]!r} is not a number of seconds")
        timings.append(Timing(one_line(name), seconds, passed))
    if unusable:
        summary = one_line("; ".join(unusable[:_SHOWN]))
        if len(unusable) > _SHOWN:
            summary += f"; and {len(unusable) - _SHOWN:,} more"
        if all(timing.seconds is None for timing in timings):
            raise UsageError(f"{path} has no usable timing: see {summary}. Expected {_FORMATS}.")
        files.note(f"{path}: left out {summary}")
    return _merged(timings)


def _entries(path: Path, text: str) -> list[_Entry]:
    """Recognise the format of a timings file from its text, and return its unchecked entries."""
    if records.is_record(text):
        cases = records.parse(path, text).cases
        return [_Entry("a case", case.id, case.seconds, case.verdict.green) for case in cases]
    try:
        if text.lstrip().startswith(("{", "[")):
            return list(_json(path, json.loads(text)))
        if text.lstrip().startswith("<"):
            return list(_xml(text))
        if re.search(r"(?m)^---\s*$", text):
            return list(_ctest_costs(text))
        return list(_lit_times(text))
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be timings") from None
    except (ValueError, ElementTree.ParseError) as error:
        raise UsageError(f"{path}: {error}. Expected {_FORMATS}.") from None


def _refuse_decimal_commas(path: Path, entries: list[_Entry]) -> None:
    """Raise a UsageError if more times are written with a comma than with a decimal point.

    To leave out those times would keep only the whole numbers.
    """
    commas = []
    points = 0
    for entry in entries:
        if isinstance(entry.time, str) and re.fullmatch(r"[\d.]+,\S+", entry.time):
            commas.append(entry)
        elif "." in str(entry.time) and _seconds(entry.time) is not None:
            points += 1
    if len(commas) > points:
        raise UsageError(
            f"{path}: {commas[0].place}: the comma in {commas[0].time[:40]!r} may mark decimals "
            "or thousands; write seconds like 1234.5"
        )


def _seconds(time: Any) -> float | None:
    """Return a value as a number of seconds, or None if it is not a plausible one."""
    if isinstance(time, bool):
        return None
    try:
        seconds = float(time)
    except (TypeError, ValueError, OverflowError):
        return None
    if 0 <= seconds <= 1e9:
        return seconds
    return None


def _merged(timings: list[Timing]) -> list[Timing]:
    """Add up the timings that have the same name, as JUnit's parametrised tests do."""
    merged: dict[str, Timing] = {}
    for timing in timings:
        earlier = merged.get(timing.name)
        if earlier is None:
            merged[timing.name] = timing
            continue
        seconds = earlier.seconds
        if timing.seconds is not None:
            seconds = (seconds or 0.0) + timing.seconds
        merged[timing.name] = Timing(timing.name, seconds, earlier.passed and timing.passed)
    return list(merged.values())


def _lit_times(text: str) -> Iterator[_Entry]:
    """Yield the entries of a .lit_test_times.txt, in which each line is a time and a name."""
    for number, line in enumerate(text.split("\n"), 1):
        if match := re.fullmatch(r"(-?)([\d.+]\S*|nan|inf)\s+(.+)", line.strip(), re.IGNORECASE):
            minus, time, name = match.groups()
            # lit negates the time of a failure.
            yield _Entry(f"line {number}", name, time, passed=not minus)
        elif line.strip():
            yield _Entry(f"line {number}", None, None)


def _json(path: Path, data: Any) -> Iterator[_Entry]:
    """Return the entries of decoded JSON, whose shape tells which tool wrote it."""
    if isinstance(data, list):
        return _pairs(data)
    if isinstance(data.get("tests"), list):
        return _lit_json(data["tests"])
    if isinstance(data.get("testsuites"), list):
        return _googletest(data["testsuites"])
    nested = [value for value in data.values() if isinstance(value, dict)]
    if len(nested) > len(data) / 2:
        return _pytorch(path, data)
    return _pairs([[name, time] for name, time in data.items()])


def _pairs(pairs: list[Any]) -> Iterator[_Entry]:
    """Yield the entries of pytest-split's durations, given as a list of [name, seconds]."""
    for number, pair in enumerate(pairs, 1):
        if isinstance(pair, list) and len(pair) == 2:
            yield _Entry(f"entry {number}", name=pair[0], time=pair[1])
        else:
            yield _Entry(f"entry {number}", None, None)


def _lit_json(tests: list[Any]) -> Iterator[_Entry]:
    """Yield the entries of the `tests` list in lit's JSON output."""
    for number, test in enumerate(tests, 1):
        if isinstance(test, dict):
            passed = test.get("code", "PASS") in ("PASS", "XFAIL")
            yield _Entry(f"entry {number}", test.get("name"), test.get("elapsed"), passed)
        else:
            yield _Entry(f"entry {number}", None, None)


def _googletest(suites: list[Any]) -> Iterator[_Entry]:
    """Yield the entries of GoogleTest's JSON report, under the names of its XML report."""
    for suite in suites:
        cases = suite.get("testsuite") if isinstance(suite, dict) else None
        for case in cases if isinstance(cases, list) else [None]:
            if not isinstance(case, dict):
                yield _Entry("an entry of testsuites", None, None)
                continue
            name = f"{suite.get('name')}::{case.get('name')}"
            passed = case.get("result", "COMPLETED") == "COMPLETED" and "failures" not in case
            yield _Entry(name, name, str(case.get("time")).removesuffix("s"), passed)


def _ctest_costs(text: str) -> Iterator[_Entry]:
    """Yield the entries of CTestCostData.txt: a name, a count of runs and their mean seconds.

    The names of the tests that failed last time follow a line `---`.
    """
    costs, failures = re.split(r"(?m)^---\s*$", text, maxsplit=1)
    failed = set(map(str.strip, failures.splitlines()))
    for number, line in enumerate(costs.splitlines(), 1):
        if match := re.fullmatch(r"(.+?)\s+(\d+)\s+(\S+)", line.strip()):
            name, runs, seconds = match.groups()
            yield _Entry(f"line {number}", name, seconds if int(runs) else None, name not in failed)
        elif line.strip():
            yield _Entry(f"line {number}", None, None)


def _pytorch(path: Path, jobs: dict[str, Any]) -> Iterator[_Entry]:
    """Yield the entries of PyTorch's {job: {configuration: {test: seconds}}}.

    Each configuration times the same tests again, so a test gets the median of its times.
    """
    samples: dict[Any, list[float]] = defaultdict(list)
    for job, configurations in jobs.items():
        for name, time in _job_times(configurations):
            seconds = _seconds(time)
            if seconds is None:
                yield _Entry(f"an entry of {job}", name, time)
            else:
                samples[name].append(seconds)
    if any(len(times) > 1 for times in samples.values()):
        files.note(f"{path} times several jobs or configurations; taking each test's median")
    for name, times in samples.items():
        yield _Entry("an entry", name, median(times))


def _job_times(configurations: Any) -> Iterator[tuple[Any, Any]]:
    """Yield each test's name and time in one PyTorch job, and two Nones for a malformed part."""
    if not isinstance(configurations, dict):
        yield None, None
        return
    for times in configurations.values():
        if isinstance(times, dict):
            yield from times.items()
        else:
            yield None, None


def _xml(text: str) -> Iterator[_Entry]:
    """Return the entries of JUnit's or Catch2's XML. Raise a ValueError for other XML."""
    if "<!ENTITY" in text:
        raise ValueError("XML entities are not allowed")
    root = ElementTree.fromstring(text.strip())
    if root.tag in ("Catch2TestRun", "Catch"):
        return _catch2(root)
    return _junit(root)


def _catch2(root: ElementTree.Element) -> Iterator[_Entry]:
    """Yield an entry for each <TestCase> of Catch2's XML, under the name of its JUnit report."""
    if root.find(".//OverallResult[@durationInSeconds]") is None:
        raise ValueError("this report of Catch2 has no times; write it with --durations yes")
    for number, case in enumerate(root.iter("TestCase"), 1):
        result = next(iter(case.findall("OverallResult")), ElementTree.Element(""))
        name = f"{root.get('name', '')}.global::{case.get('name', '')}"
        passed = result.get("success") == "true"
        yield _Entry(f"<TestCase> {number}", name, result.get("durationInSeconds"), passed)


def _junit(root: ElementTree.Element) -> Iterator[_Entry]:
    """Yield an entry for each <testcase> of JUnit XML. Raise a ValueError for other XML."""
    cases = root.findall(".//{*}testcase")
    if not cases and "testsuite" not in root.tag:
        raise ValueError("this XML has no <testcase>")
    for number, case in enumerate(cases, 1):
        name = case.get("name", "")
        classname = case.get("classname")
        if classname and name.strip():
            name = f"{classname}::{name}"
        time = case.get("time", "").strip()
        # Maven's Surefire writes 1,234.5. With no decimal point a comma is ambiguous.
        if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+", time):
            time = time.replace(",", "")
        passed = all(case.find(f"{{*}}{tag}") is None for tag in ("failure", "error", "skipped"))
        yield _Entry(f"<testcase> {number}", name, time or None, passed)
