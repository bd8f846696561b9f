"""Reads the results in a harness's JUnit or JSON file. Raises `ValueError` for any other text."""

import json
import re
from collections.abc import Container, Iterable, Iterator
from typing import Any
from xml.etree import ElementTree

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.programs.described.description import JsonLayout
from sycl_e2e.programs.harness import Report, ReportedCase

_BEST_FIRST = (Verdict.UNSUPPORTED, Verdict.PASS, Verdict.XFAIL, Verdict.FAIL)
_SECONDS = re.compile(r"\d{1,8}(\.\d+)?")
_NOT_RUN = ("notrun", "skipped", "disabled")


class _Pairs(list[tuple[str, Any]]):
    """A JSON object. A dictionary would lose the first of two results with the same name."""


def worse(first: Verdict, second: Verdict) -> Verdict:
    """Return the verdict of a case that has two results."""
    return max(first, second, key=_BEST_FIRST.index)


def from_junit(data: bytes, listed: Container[str]) -> Report:
    """Read JUnit XML. A result's name is the first of `CLASS.NAME` and so on that is `listed`."""
    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not XML: {error}") from None
    cases = []
    for element in root.iterfind(".//{*}testcase"):
        own_name = element.get("name", "")
        spellings = [element.get("classname", "") + mark + own_name for mark in (".", "::", "/")]
        name = next((spelling for spelling in spellings if spelling in listed), own_name)
        cases.append((name, _junit_case(element)))
    outside = [*root.iterfind("{*}error"), *root.iterfind(".//{*}testsuite/{*}error")]
    outside += [*root.iterfind("{*}failure"), *root.iterfind(".//{*}testsuite/{*}failure")]
    return Report(_by_name(cases), "\n".join(map(_junit_text, outside)))


def _junit_case(element: ElementTree.Element) -> ReportedCase:
    seconds = 0.0
    if number := _SECONDS.fullmatch(element.get("time", "")):
        seconds = float(number[0])
    failures = [*element.iterfind("{*}failure"), *element.iterfind("{*}error")]
    skips = element.findall("{*}skipped")
    printed = [*element.iterfind("{*}system-out"), *element.iterfind("{*}system-err")]
    texts = [*(part.text or "" for part in printed), *map(_junit_text, [*failures, *skips])]
    status = element.get("status", "").lower()
    verdict = Verdict.PASS
    if failures or status.startswith(("fail", "error")):
        verdict = Verdict.FAIL
    elif skips or status in _NOT_RUN:
        verdict = Verdict.UNSUPPORTED
    return ReportedCase(verdict, seconds, "\n".join(texts).strip())


def _junit_text(element: ElementTree.Element) -> str:
    """Return what an element such as <failure> says, or else the element's own name."""
    text = f"{element.get('message', '')}\n{element.text or ''}".strip()
    return text or element.tag


def from_json(data: bytes, layout: JsonLayout) -> Report:
    """Read a JSON file whose cases are a mapping by name, or a list of objects."""
    try:
        document = json.loads(data, object_pairs_hook=_Pairs, strict=False)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is not JSON: {error}") from None
    entries = document
    for key in filter(None, layout.cases.split(".")):
        entries = _member(entries, key)
    cases = []
    for name, result in _named_results(entries, layout):
        if isinstance(result, _Pairs):
            result = _member(result, layout.verdict)
        cases.append((_text(name), _json_case(_text(result), layout)))
    properties = []
    if isinstance(document, _Pairs):
        properties = [(key, _text(value)) for key, value in document if key in layout.properties]
    return Report(_by_name(cases), properties=tuple(properties))


def _named_results(entries: Any, layout: JsonLayout) -> Iterator[tuple[str, Any]]:
    if isinstance(entries, _Pairs):
        yield from entries
    elif isinstance(entries, list):
        for entry in entries:
            yield str(_member(entry, layout.name)), entry
    else:
        raise ValueError(f"its '{layout.cases}' is neither an object nor a list")


def _member(value: Any, key: str) -> Any:
    if not isinstance(value, _Pairs):
        raise ValueError(f"it has no object where the key '{key}' is expected")
    members = dict(value)
    if key not in members:
        raise ValueError(f"it has no key '{key}', but {_text(', '.join(list(members)[:10]))}")
    return members[key]


def _text(value: Any) -> str:
    """Return a JSON value as text that a record can hold. JSON allows half of a surrogate pair."""
    return str(value).encode(errors="replace").decode()


def _json_case(word: str, layout: JsonLayout) -> ReportedCase:
    if word.lower() in map(str.lower, layout.passed):
        return ReportedCase(Verdict.PASS)
    if word.lower() in map(str.lower, layout.skipped):
        return ReportedCase(Verdict.UNSUPPORTED)
    return ReportedCase(Verdict.FAIL, output=f"the program's result for this case is '{word}'")


def _by_name(cases: Iterable[tuple[str, ReportedCase]]) -> dict[str, ReportedCase]:
    """Return one result for each name. Of several results, the worst verdict counts."""
    found: dict[str, ReportedCase] = {}
    for name, case in cases:
        if earlier := found.get(name):
            output = f"{earlier.output}\n{case.output}".strip()
            verdict = worse(earlier.verdict, case.verdict)
            case = ReportedCase(verdict, earlier.seconds + case.seconds, output)
        found[name] = case
    return found
