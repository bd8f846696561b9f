"""Groups the failures that have one cause, and gives each group a title that fits all of it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import groupby, takewhile
from typing import TypeVar

from msgspec import Struct

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.symptoms import Symptom, symptom_of
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.text import counted

Named = tuple[str, CaseResult]
_Result = TypeVar("_Result", bound=CaseResult)

_TESTS_NAMED = 3
_DIFFERS = "..."  # stands in a title for words in which the cases differ


class Cause(Struct):
    """Cases that went wrong in one way. The first is the example."""

    title: str
    common: str  # words on what the cases share, such as a test or a device
    cases: list[Named]

    @property
    def example(self) -> CaseResult:
        return self.cases[0][1]


def causes(record: Record) -> list[Cause]:
    """Group a record's cases that went wrong by cause.

    Failures come first, then cases that did not run, then flaky ones. Larger groups come first.
    """
    groups = grouped(
        (name, case)
        for name, case in record.named_cases()
        if case.earlier or not case.verdict.green or case.verdict is Verdict.QUARANTINED
    )
    if not groups:
        return []
    sizes = Counter(case.test for case in record.cases if case.verdict is not Verdict.UNSUPPORTED)
    several = record.several_devices
    return sorted((_cause(group, sizes, several) for group in groups), key=_importance)


def grouped(failures: Iterable[tuple[str, _Result]]) -> list[list[tuple[str, _Result]]]:
    """Group named failures that have the same symptom. Sort each group by name."""
    alike: dict[Symptom, list[tuple[str, _Result]]] = defaultdict(list)
    for name, case in failures:
        alike[symptom_of(case)].append((name, case))
    # A word tells nothing of the cause if every case that says it has it in its id.
    groups: dict[Symptom, list[tuple[str, _Result]]] = defaultdict(list)
    for symptom, group in alike.items():
        own = set(symptom.words)
        for _, case in group:
            if own:
                own &= set(re.findall(r"[^\W_]+", case.id))
        words = tuple(word for word in symptom.words if word not in own)
        groups[symptom._replace(words=words or symptom.words)] += group
    return [sorted(group, key=lambda named: named[0]) for group in groups.values()]


def _importance(cause: Cause) -> tuple[bool, bool, int, str]:
    name, example = cause.cases[0]
    return example.verdict.green, not example.verdict.failed, -len(cause.cases), name


def _cause(group: list[Named], sizes: Counter[str], several_devices: bool) -> Cause:
    cases = [case for _, case in group]
    example, symptom = cases[0], symptom_of(cases[0])
    said = _shared_words(dict.fromkeys(case.message for case in cases))
    kind = f"{example.verdict}, {example.reason}" if example.reason else example.verdict
    title = f"{counted(len(cases), 'case')}: {kind}{said and ': '}{said}"
    facts = {
        symptom.signal: f"killed by {symptom.signal}",
        symptom.kernel: f"after {symptom.kernel}",
        symptom.place: f"at {symptom.place}",
    }
    if unsaid := [words for fact, words in facts.items() if fact not in said]:
        title += f" ({', '.join(unsaid)})"
    return Cause(title, _common(cases, sizes, several_devices) if cases[1:] else "", group)


def _shared_words(messages: Iterable[str]) -> str:
    """Return what all the messages say, with a mark wherever they differ."""
    first, *others = (message.split(" ") for message in messages)
    if all(len(other) == len(first) for other in others):
        columns = zip(first, *others, strict=True)
        words = [column[0] if len(set(column)) == 1 else _DIFFERS for column in columns]
    else:
        start = takewhile(lambda column: len(set(column)) == 1, zip(first, *others, strict=False))
        words = [*(column[0] for column in start), _DIFFERS]
    shared = " ".join(word for word, _ in groupby(words)) if others else " ".join(first)
    return "" if shared == _DIFFERS else shared


def _common(cases: list[CaseResult], sizes: Counter[str], several_devices: bool) -> str:
    parts = [_tests(Counter(case.test for case in cases), sizes)]
    values = [set(case.variant.split("/")) for case in cases]
    shared = [v for v in cases[0].variant.split("/") if v and all(v in some for some in values)]
    if shared:
        parts.append(f"all with {', '.join(shared)}")
    if several_devices and cases[0].device and len({case.device for case in cases}) == 1:
        parts.append(f"all on {cases[0].device}")
    if cases[0].host and len({case.host for case in cases}) == 1:
        parts.append(f"all on {cases[0].host}")
    return "; ".join(parts)


def _tests(counts: Counter[str], sizes: Counter[str]) -> str:
    """Describe where failures are: in which tests, or in which folder if each test has one.

    `counts` has each test's number of failed cases, and `sizes` its number of all cases.
    """
    if max(counts.values()) > 1:
        most = [f"{n:,} of {sizes[test]:,} in {test}" for test, n in counts.most_common()]
        rest = len(most) - _TESTS_NAMED
        named = ", ".join(most[:_TESTS_NAMED])
        if rest > 0:
            return f"{named} and {counted(rest, 'more test')}"
        return named
    levels = zip(*(CaseId(test).file.split("/") for test in counts), strict=False)
    place = "/".join(names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels))
    return counted(len(counts), "test") + (place and f" in {place}")
