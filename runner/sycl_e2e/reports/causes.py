"""Groups the failures whose reason and message agree apart from names and numbers."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import TypeVar

from msgspec import Struct

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.text import counted

Named = tuple[str, CaseResult]
_Result = TypeVar("_Result", bound=CaseResult)

_TESTS_NAMED = 3
_NAME_OR_NUMBER = re.compile(
    r"""
      \B[`'\u2018"].*?['\u2019"]\B | <.*> | \[[^\]]*\]
    | \S*/\S*                 # a path
    | \w*[a-z][._]\w[\w.]*    # a file or an identifier, but no error code in capitals
    | \w*\d[\w.]* | \b(?:nan|inf)\b
    """,
    re.VERBOSE,
)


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
    """Group named failures whose verdict, reason and message agree. Sort each group by name."""
    alike: dict[tuple[object, tuple[str, ...]], list[tuple[str, _Result]]] = defaultdict(list)
    for name, case in failures:
        words = re.findall(r"\w+", _NAME_OR_NUMBER.sub(" ", case.message))
        alike[(case.verdict, case.reason), tuple(words)].append((name, case))
    # A plain word is a name too, if every case that says it has it in its id.
    groups: dict[object, list[tuple[str, _Result]]] = defaultdict(list)
    for (kind, said), group in alike.items():
        own = set(said)
        for _, case in group:
            own &= set(re.findall(r"[^\W_]+", case.id))
        groups[kind, *(word for word in said if word not in own)] += group
    return [sorted(group, key=lambda named: named[0]) for group in groups.values()]


def _importance(cause: Cause) -> tuple[bool, bool, int, str]:
    name, example = cause.cases[0]
    return example.verdict.green, not example.verdict.failed, -len(cause.cases), name


def _cause(group: list[Named], sizes: Counter[str], several_devices: bool) -> Cause:
    cases = [case for _, case in group]
    example, said = cases[0], cases[0].message
    kind = f"{example.verdict}, {example.reason}" if example.reason else example.verdict
    title = f"{counted(len(cases), 'case')}: {kind}{said and ': '}{said}"
    return Cause(title, _common(cases, sizes, several_devices) if cases[1:] else "", group)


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
