"""lit's --xfail and --unsupported, for the cases that lit itself has no name for."""

from typing import Any

from msgspec.structs import replace

from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Outcome, Verdict

_EXPECTING_FAILURE = {Verdict.PASS: Verdict.XPASS, Verdict.FAIL: Verdict.XFAIL}


class Marks:
    """A list names a statement or a GoogleTest case by its id, or all of them by their test's."""

    def __init__(self, options: Any) -> None:
        self._xfail = _names(options.xfail)
        self._xfail_not = _names(options.xfail_not)
        self._unsupported = _names(options.unsupported)
        self._unsupported_not = _names(options.unsupported_not)
        self._excludes_xfail = options.exclude_xfail

    def expects_failure(self, case: Case) -> bool:
        return _is_named(case, self._xfail) and not _is_named(case, self._xfail_not)

    def obstacle(self, case: Case) -> str | None:
        """Return why lit's options make the case UNSUPPORTED, or None if they let it run."""
        if _is_named(case, self._unsupported) and not _is_named(case, self._unsupported_not):
            return "it is named by --unsupported"
        if self._excludes_xfail and self.expects_failure(case):
            return "it is named by --xfail, with --exclude-xfail"
        return None

    def flag_for_a_statement(self, test: CaseId) -> str | None:
        """Return one of lit's flags that names a statement of the test, if any flag does."""
        lists = {
            "--xfail": self._xfail,
            "--xfail-not": self._xfail_not,
            "--unsupported": self._unsupported,
            "--unsupported-not": self._unsupported_not,
        }
        for flag, names in lists.items():
            if names and any(
                name.startswith((f"{test}::", f"{test.in_suite}::")) for name in names
            ):
                return flag
        return None

    def applied(self, case: Case, outcome: Outcome) -> Outcome:
        """Return the outcome, as an XFAIL or an XPASS if --xfail names the case."""
        if not self.expects_failure(case):
            return outcome
        return replace(outcome, verdict=_EXPECTING_FAILURE.get(outcome.verdict, outcome.verdict))


def _names(listed: list[str]) -> set[str]:
    return set(listed) - {""}  # lit gives [""] for a flag that is not used


def _is_named(case: Case, names: set[str]) -> bool:
    """Return whether `names` holds the id of a case, or the name of the test that it is part of.

    Return False for a case that is a whole lit test, because lit applies its flags to those.
    """
    if case.id == case.test.name:
        return False
    spellings = (case.id, case.id.in_suite, case.test.name, case.test.name.in_suite)
    return not names.isdisjoint(spellings)
