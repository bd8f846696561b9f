"""lit's --xfail and --unsupported, for the cases that lit itself has no name for."""

from typing import Any

from msgspec.structs import replace

from sycl_e2e.model.cases import Case
from sycl_e2e.model.outcomes import Outcome, Verdict

_EXPECTING_FAILURE = {Verdict.PASS: Verdict.XPASS, Verdict.FAIL: Verdict.XFAIL}


class Marks:
    """A list names a statement or a GoogleTest case by its id, or all of them by their test's."""

    def __init__(self, options: Any) -> None:
        self._xfail, self._xfail_not = set(options.xfail), set(options.xfail_not)
        self._off, self._off_not = set(options.unsupported), set(options.unsupported_not)
        self._excludes_xfail = options.exclude_xfail

    def expects_failure(self, case: Case) -> bool:
        return _is_in(case, self._xfail) and not _is_in(case, self._xfail_not)

    def obstacle(self, case: Case) -> str | None:
        if _is_in(case, self._off) and not _is_in(case, self._off_not):
            return "it is named by --unsupported"
        excluded = self._excludes_xfail and self.expects_failure(case)
        return "it is named by --xfail, with --exclude-xfail" if excluded else None

    def applied(self, case: Case, outcome: Outcome) -> Outcome:
        if not self.expects_failure(case):
            return outcome
        return replace(outcome, verdict=_EXPECTING_FAILURE.get(outcome.verdict, outcome.verdict))


def _is_in(case: Case, names: set[str]) -> bool:
    own = (case.id, case.id.in_suite, case.test.name, case.test.name.in_suite)
    return case.id != case.test.name and not names.isdisjoint(own)
