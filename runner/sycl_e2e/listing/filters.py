"""What --filter and --filter-out mean for a case, and for a statement of a split test."""

import re

from sycl_e2e.model.cases import Case
from sycl_e2e.store.files import note

# A `::` with no space beside it. lit's names have only ` :: `, after the name of the suite.
_STATEMENT_SEPARATOR = re.compile(r"(?<! )(?<!\\s)::(?! |\\[ s])")


def is_wanted(pattern: re.Pattern[str], case: Case) -> bool:
    """Return whether the pattern of --filter keeps a case.

    A pattern that matches the name of a split C++ test keeps all the cases of that test.
    """
    if case.test.traits.has_statements and _fits(pattern, case.test.name):
        return True
    return _fits(pattern, case.id)


def is_unwanted(pattern: re.Pattern[str], case: Case) -> bool:
    """Return whether --filter-out drops a case.

    A pattern that was written for lit's names may match the text of a statement by chance. To drop
    that statement would leave out part of a test that lit runs.
    """
    if not case.test.traits.has_statements:
        return _fits(pattern, case.id)
    if _fits(pattern, case.test.name) or _addresses_statement(pattern, case):
        return True
    if pattern.search(case.id):
        note(
            f"--filter-out '{pattern.pattern}' does not match the name {case.test.name}, so all of "
            "that test is kept; to drop statements, write the pattern with `::`, as in '::.*TEXT'"
        )
    return False


def _fits(pattern: re.Pattern[str], name: str) -> bool:
    return name == pattern.pattern or bool(pattern.search(name))


def _addresses_statement(pattern: re.Pattern[str], case: Case) -> bool:
    """Return whether the pattern is the case's id, or matches the case with a `::` of its own."""
    if case.id == pattern.pattern:
        return True
    if not _STATEMENT_SEPARATOR.search(pattern.pattern):
        return False
    # In `Matrix|a.cpp::check`, only the second half is about statements.
    return any(_STATEMENT_SEPARATOR.search(match[0]) for match in pattern.finditer(case.id))
