"""Reads the timings that other tools write."""

import json
import math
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
    "PyTorch's test-times.json or a record"
)
_SHOWN = 3  # how many odd entries a note names


class Timing(NamedTuple):
    """How long a test took, under the name that the file gives it."""

    name: str
    seconds: float | None  # None if the file gives none that can be used
    passed: bool = True


class EmptyError(UsageError):
    """A file has no entries, as when its partition had no tests."""


class _Entry(NamedTuple):
    """What a file says of a test, before any of it is checked."""

    place: str
    name: Any
    time: Any
    passed: bool = True


def parse(path: Path, text: str) -> list[Timing]:
    """One timing for each name, with a note on the entries that cannot be used."""
    entries = _entries(path, text)
    if not entries:
        raise EmptyError(f"{path} holds no timings. Expected {_FORMATS}.")
    _refuse_decimal_commas(path, entries)
    timings, odd = [], []
    for place, name, time, passed in entries:
        if not (isinstance(name, str) and name.strip()):
            odd.append(f"{place}, which is not a name with its seconds")
            continue
        seconds = _seconds(time)
        if seconds is None and time is not None:
            odd.append(f"the time of {name}, as {str(time)[:40]!r} is not a number of seconds")
        timings.append(Timing(one_line(name), seconds, passed))
    if odd:
        more = f"; and {len(odd) - _SHOWN:,} more" if len(odd) > _SHOWN else ""
        summary = one_line("; ".join(odd[:_SHOWN])) + more
        if all(timing.seconds is None for timing in timings):
            raise UsageError(f"{path} has no usable timing: see {summary}. Expected {_FORMATS}.")
        files.note(f"{path}: left out {summary}")
    return _merged(timings)


def _entries(path: Path, text: str) -> list[_Entry]:
    if records.is_record(text):
        cases = records.parse(path, text).cases
        return [_Entry("a case", case.id, case.seconds, case.verdict.green) for case in cases]
    try:
        if text.lstrip().startswith(("{", "[")):
            return list(_json(path, json.loads(text)))
        return list(_junit(text) if text.lstrip().startswith("<") else _lit_times(text))
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be timings") from None
    except (ValueError, ElementTree.ParseError) as error:
        raise UsageError(f"{path}: {error}. Expected {_FORMATS}.") from None


def _refuse_decimal_commas(path: Path, entries: list[_Entry]) -> None:
    """Where commas are the rule, leaving them out would keep only the whole numbers."""
    commas = [e for e in entries if isinstance(e.time, str) and re.fullmatch(r"[\d.]+,\S+", e.time)]
    if len(commas) > sum("." in str(e.time) and _seconds(e.time) is not None for e in entries):
        raise UsageError(
            f"{path}: {commas[0].place}: the comma in {commas[0].time[:40]!r} may mark decimals "
            "or thousands; write seconds like 1234.5"
        )


def _seconds(time: Any) -> float | None:
    try:
        seconds = math.nan if isinstance(time, bool) else float(time)
    except (TypeError, ValueError, OverflowError):
        return None
    return seconds if 0 <= seconds <= 1e9 else None


def _merged(timings: list[Timing]) -> list[Timing]:
    """Repeats of a name, as in JUnit's parametrised tests, add up."""
    merged: dict[str, Timing] = {}
    for timing in timings:
        if seen := merged.get(timing.name):
            known = [t.seconds for t in (seen, timing) if t.seconds is not None]
            timing = Timing(seen.name, sum(known) if known else None, seen.passed and timing.passed)
        merged[timing.name] = timing
    return list(merged.values())


def _lit_times(text: str) -> Iterator[_Entry]:
    for number, line in enumerate(text.split("\n"), 1):
        # lit negates the time of a failure.
        if match := re.fullmatch(r"(-?)([\d.+]\S*|nan|inf)\s+(.+)", line.strip(), re.IGNORECASE):
            yield _Entry(f"line {number}", match[3], match[2], not match[1])
        elif line.strip():
            yield _Entry(f"line {number}", None, None)


def _json(path: Path, data: Any) -> Iterator[_Entry]:
    if isinstance(data, list):
        for number, pair in enumerate(data, 1):
            name, time = pair if isinstance(pair, list) and len(pair) == 2 else (None, None)
            yield _Entry(f"entry {number}", name, time)
    elif isinstance(data.get("tests"), list):
        for number, test in enumerate(data["tests"], 1):
            test = test if isinstance(test, dict) else {}
            passed = test.get("code", "PASS") in ("PASS", "XFAIL")
            yield _Entry(f"entry {number}", test.get("name"), test.get("elapsed"), passed)
    elif 2 * sum(isinstance(value, dict) for value in data.values()) > len(data):
        yield from _pytorch(path, data)
    else:
        yield from (_Entry(f"entry {n}", *pair) for n, pair in enumerate(data.items(), 1))


def _pytorch(path: Path, jobs: dict[str, Any]) -> Iterator[_Entry]:
    """{job: {configuration: {test: seconds}}}. Each table times the same tests anew."""
    samples: dict[Any, list[float]] = defaultdict(list)
    for job, tables in jobs.items():
        for table in tables.values() if isinstance(tables, dict) else [None]:
            for name, time in table.items() if isinstance(table, dict) else [(None, None)]:
                if (seconds := _seconds(time)) is None:
                    yield _Entry(f"an entry of {job}", name, time)
                else:
                    samples[name].append(seconds)
    if any(len(times) > 1 for times in samples.values()):
        files.note(f"{path} times several jobs or configurations; taking each test's median")
    yield from (_Entry("an entry", name, median(times)) for name, times in samples.items())


def _junit(text: str) -> Iterator[_Entry]:
    if "<!ENTITY" in text:
        raise ValueError("XML entities are not allowed")
    root = ElementTree.fromstring(text.strip())
    cases = root.findall(".//{*}testcase")
    if not cases and "testsuite" not in root.tag:
        raise ValueError("this XML has no <testcase>")
    for number, case in enumerate(cases, 1):
        name = case.get("name", "")
        name = name.strip() and "::".join(filter(None, (case.get("classname"), name)))
        time = case.get("time", "").strip()
        # Maven's Surefire writes 1,234.5. With no decimal point a comma is ambiguous.
        time = time.replace(",", "") if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+", time) else time
        passed = all(case.find(f"{{*}}{tag}") is None for tag in ("failure", "error", "skipped"))
        yield _Entry(f"<testcase> {number}", name, time or None, passed)
