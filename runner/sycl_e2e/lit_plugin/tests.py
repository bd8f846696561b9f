"""Cases and their results, in the form that lit shows and reports."""

import contextlib
import os
import time
from collections.abc import Container
from typing import Any

import lit.Test

from sycl_e2e.listing.filters import is_unwanted, is_wanted
from sycl_e2e.log_text import inert
from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import CaseResult, result_name, worst
from sycl_e2e.scheduling.estimate import by_test

_NOT_RUN = lit.Test.ResultCode("NOT_RUN", "Not Run", True)  # lit's own SKIPPED exits 0


class CaseTest(lit.Test.Test):  # type: ignore[misc]
    """One case, or all those of a test that lit's --filter has named."""

    def __init__(self, suite: Any, name: CaseId, cases: list[Case]) -> None:
        source = cases[0].test.path
        if not name.suite:  # lit's names are relative to its suite
            name = CaseId.of("", os.path.relpath(source, suite.source_root), name.selector)
        super().__init__(suite, tuple(name.in_suite.split("/")), suite.config, source)
        self.cases = cases
        self._claimed = False

    def keep(self, ids: Container[str]) -> bool:
        """Drop the cases that are not among `ids`, and return whether any case is left."""
        self.cases = [case for case in self.cases if case.id in ids]
        return bool(self.cases)

    def claim(self, under: str) -> bool:
        """Return True if the test's file lies in the path `under`, but only the first time.

        So a test is listed only once when the paths that lit was given overlap.
        """
        if self._claimed or not (os.path.realpath(self.file_path) + "/").startswith(under):
            return False
        self._claimed = True
        return True

    def conclude(self, results: list[CaseResult], *, whole: bool = True) -> None:
        """Give lit the worst of the results. `whole` is false if some results never came."""
        code = _NOT_RUN
        if whole:
            code = _code(worst(results).verdict)
        named = {result_name(result, several_devices=True): result for result in results}
        seconds = sum(result.seconds for result in results)
        combined = lit.Test.Result(code, inert(_output(named)), seconds)
        combined.start = time.time() - seconds
        combined.pid = 0  # the row in lit's time trace
        if results:
            combined.pid = results[0].shard
        if len(results) > 1:
            for name, result in named.items():
                part = lit.Test.Result(_code(result.verdict), "", result.seconds)
                combined.addMicroResult(name, part)
        self.setResult(combined)

    def condemn(self, problems: list[str]) -> None:
        """Turn this test's result into a failure that shows the whole run's `problems`."""
        self.result.code = lit.Test.UNRESOLVED
        self.result.output += inert("\n".join(["", "The run failed outside its cases:", *problems]))


def as_lit_tests(suite: Any, cases: list[Case]) -> list[CaseTest]:
    """Return a lit test for each case."""
    with contextlib.suppress(OSError):
        os.makedirs(suite.exec_root, exist_ok=True)  # or lit warns that it cannot save times
    return [CaseTest(suite, case.id, [case]) for case in cases]


def passing_lits_filters(suite: Any, cases: list[Case], options: Any) -> list[CaseTest]:
    """Return a lit test for each case that passes the filters among lit's parsed `options`.

    If no case's own name passes, try the names of the whole tests that the cases belong to.
    """
    others = [case for case in cases if not case.test.traits.has_statements]
    tests = [test for test in as_lit_tests(suite, others) if _passes(test, options)]
    if not tests:
        tests = [test for test in _as_whole_tests(suite, others) if _passes(test, options)]
    for statements in by_test(case for case in cases if case.test.traits.has_statements):
        tests += _passing_statements(suite, statements, options)
    return tests


def failing_lits_filters(suite: Any, cases: list[Case], options: Any) -> list[CaseTest]:
    """Return lit tests that lit's filters will drop, so that lit says that none matches."""
    tests = [test for test in as_lit_tests(suite, cases) if not _passes(test, options)]
    return tests or [test for test in _as_whole_tests(suite, cases) if not _passes(test, options)]


def _as_whole_tests(suite: Any, cases: list[Case]) -> list[CaseTest]:
    return [CaseTest(suite, group[0].test.name, group) for group in by_test(cases)]


def _passing_statements(suite: Any, statements: list[Case], options: Any) -> list[CaseTest]:
    """Return lit tests for those cases of one split C++ test that lit's filters keep.

    lit filters the result again by its names. If that would lose a statement, return one lit test
    that has the name of the whole and holds the statements.
    """
    kept = [case for case in statements if is_wanted(options.filter, case)]
    kept = [case for case in kept if not is_unwanted(options.filter_out, case)]
    singles = as_lit_tests(suite, kept)
    failed = [test for test in singles if test.previous_failure]
    if options.filterFailed and failed:
        singles = failed
    passing = [test for test in singles if _passes(test, options)]
    if len(passing) == len(singles):
        return singles
    whole = CaseTest(suite, kept[0].test.name, [test.cases[0] for test in singles])
    whole.previous_failure |= bool(failed)
    if _passes(whole, options):
        return [whole]
    return passing


def _passes(test: CaseTest, options: Any) -> bool:
    """Return whether lit's --filter, --filter-out and --filter-failed keep the test."""
    if options.filterFailed and not test.previous_failure:
        return False
    name = test.getFullName()
    return bool(options.filter.search(name)) and not options.filter_out.search(name)


def _output(named: dict[str, CaseResult]) -> str:
    """Join the outputs of some results, each under a heading if there are several."""
    if len(named) == 1:
        return details(*named.values())
    parts = [f"{result.verdict}: {name}\n{details(result)}" for name, result in named.items()]
    return "\n\n".join(parts)


def _code(verdict: Verdict) -> Any:
    """Return lit's result code for a verdict."""
    if verdict is Verdict.QUARANTINED:
        return lit.Test.XFAIL
    return getattr(lit.Test, verdict)
