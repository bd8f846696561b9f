"""Imports the timings that other tools write."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case
from sycl_e2e.store import records
from sycl_e2e.text import one_line

LIMIT_MEGABYTES = 512
_FORMATS = ".lit_test_times.txt, lit's JSON, JUnit XML, pytest-split's durations or a record"


class Timing(NamedTuple):
    name: str
    seconds: float | None  # None if the file gives none
    passed: bool = True


def parse(path: Path, text: str) -> list[Timing]:
    """One timing for each name; repeats of a name, as in JUnit's parametrised tests, add up."""
    reader = {"<": _junit, "{": _json, "[": _json}.get(text.lstrip()[:1], _lit_times)
    merged: dict[str, Timing] = {}
    try:
        for timing in _record(path, text) if records.is_record(text) else reader(text):
            name = one_line(timing.name)
            if seen := merged.get(name):
                total = (seen.seconds or 0) + (timing.seconds or 0)
                timing = Timing(name, total, seen.passed and timing.passed)
            merged[name] = Timing(name, *timing[1:])
    except RecursionError:
        raise UsageError(f"{path} is nested too deeply to be timings") from None
    except (ValueError, ElementTree.ParseError) as error:
        raise UsageError(f"{path}: {error}. Expected {_FORMATS}.") from None
    if not merged:
        raise UsageError(f"{path} holds no timings. Expected {_FORMATS}.")
    return list(merged.values())


def match(timings: Iterable[Timing], cases: Iterable[Case]) -> list[tuple[Case, Timing]]:
    """Pairs timings with cases, however the other tool spelled the name. Never guesses."""
    spellings: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        suite, _, path = case.id.partition(" :: ")
        # lit's timing file leaves the suite out, and its JUnit names it twice for top-level tests.
        names = [case.id, path, f"{suite} {case.id}"] if path else [case.id]
        for key in {case.id, path, *map(_loosely, names)} - {""}:
            spellings[key].append(case)
    pairs = []
    for timing in timings:
        found = spellings.get(timing.name) or spellings.get(_loosely(timing.name), [])
        if len(found) == 1:
            pairs.append((found[0], timing))
    return pairs


def _loosely(name: str) -> str:
    return "\0" + re.sub(r"[\W_]+", " ", name.replace(".py::", "::"))


def _seconds(value: Any, where: str) -> float:
    try:
        seconds = float(value)
    except (TypeError, ValueError, OverflowError):
        seconds = math.nan
    if isinstance(value, bool) or not 0 <= seconds <= 1e9:
        raise ValueError(f"{where}: {str(value)[:40]!r} is not a number of seconds, such as 1.5")
    return seconds


def _record(path: Path, text: str) -> Iterator[Timing]:
    for case in records.parse(path, text).cases:
        yield Timing(case.id, case.seconds, case.verdict.green)


def _lit_times(text: str) -> Iterator[Timing]:
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            time, *name = line.split(maxsplit=1)
            seconds = _seconds(time.removeprefix("-"), f"line {number}")  # lit negates failures
            if not name:
                raise ValueError(f"line {number} has no test name")
            yield Timing(name[0].strip(), seconds, not time.startswith("-"))


def _json(text: str) -> Iterator[Timing]:
    data = json.loads(text)
    if isinstance(data, dict) and isinstance(data.get("tests"), list):
        for number, test in enumerate(data["tests"], 1):
            if not isinstance(test, dict) or not isinstance(name := test.get("name"), str):
                raise ValueError(f"entry {number} of 'tests' has no 'name'")
            elapsed = test.get("elapsed")
            seconds = None if elapsed is None else _seconds(elapsed, name)
            yield Timing(name, seconds, test.get("code", "PASS") in ("PASS", "XFAIL"))
        return
    for number, pair in enumerate(data.items() if isinstance(data, dict) else data, 1):
        if not (isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)):
            raise ValueError(f"entry {number} is not a name with its seconds")
        yield Timing(pair[0], _seconds(pair[1], pair[0]))


def _junit(text: str) -> Iterator[Timing]:
    if "<!ENTITY" in text:
        raise ValueError("XML entities are not allowed")
    for case in ElementTree.fromstring(text.strip()).iterfind(".//{*}testcase"):
        name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
        if not case.get("name"):
            raise ValueError("a <testcase> has no name")
        time = case.get("time", "").strip()
        # Maven's Surefire writes 1,234.5. With no decimal point a comma is ambiguous, and refused.
        time = time.replace(",", "") if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+", time) else time
        passed = all(case.find(f"{{*}}{tag}") is None for tag in ("failure", "error", "skipped"))
        yield Timing(name, _seconds(time, name) if time else None, passed)
