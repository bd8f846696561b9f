"""Cases and their results, in the form that lit shows and reports."""

import contextlib
import os
import time
from collections.abc import Container
from typing import Any

import lit.Test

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
        self.cases, self._claimed = cases, False

    def keep(self, ids: Container[str]) -> bool:
        """Drop the cases that are not among `ids`, and return whether any case is left."""
        self.cases = [case for case in self.cases if case.id in ids]
        return bool(self.cases)

    def claim(self, under: str) -> bool:
        """Return whether to list this test under a path. Only the first such path gets it."""
        if self._claimed or not (os.path.realpath(self.file_path) + "/").startswith(under):
            return False
        self._claimed = True
        return True

    def conclude(self, results: list[CaseResult], *, whole: bool = True) -> None:
        seconds = sum(result.seconds for result in results)
        code = _code(worst(results).verdict) if whole else _NOT_RUN
        shown = {result_name(result, True): result for result in results}
        texts = [
            f"{r.verdict}: {name}\n" * (len(shown) > 1) + details(r) for name, r in shown.items()
        ]
        combined = lit.Test.Result(code, inert("\n\n".join(texts)), seconds)
        combined.start, combined.pid = time.time() - seconds, results[0].shard if results else 0
        for name, result in shown.items() if results[1:] else ():
            combined.addMicroResult(
                name, lit.Test.Result(_code(result.verdict), "", result.seconds)
            )
        self.setResult(combined)

    def condemn(self, problems: list[str]) -> None:
        """Turn this test's result into a failure that tells of the whole run's problems."""
        self.result.code = lit.Test.UNRESOLVED
        self.result.output += inert("\n".join(["", "The run failed outside its cases:", *problems]))


def as_lit_tests(suite: Any, cases: list[Case], options: Any) -> list[CaseTest]:
    """Return a lit test for each case that passes lit's filters, or else for each such test."""

    def wanted(test: CaseTest) -> bool:
        if not options:
            return True
        name, ran_well = test.getFullName(), options.filterFailed and not test.previous_failure
        return bool(options.filter.search(name)) and not (
            options.filter_out.search(name) or ran_well
        )

    with contextlib.suppress(OSError):
        os.makedirs(suite.exec_root, exist_ok=True)  # or lit warns that it cannot save times
    singly = (CaseTest(suite, case.id, [case]) for case in cases)
    together = (CaseTest(suite, some[0].test.name, some) for some in by_test(cases))
    return list(filter(wanted, singly)) or list(filter(wanted, together))


def _code(verdict: Verdict) -> Any:
    return lit.Test.XFAIL if verdict is Verdict.QUARANTINED else getattr(lit.Test, verdict)
