"""Says which verdicts have changed since the previous run, as far as two runs can tell that."""

from collections.abc import Collection

from msgspec import Struct

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.history import is_comparable
from sycl_e2e.reports.times import Times
from sycl_e2e.results.record import Record

_UNRUN = (Verdict.SKIPPED, Verdict.UNSUPPORTED)


class VerdictChanges(Struct):
    """The names of the cases whose verdicts have changed."""

    were_compared: bool = True
    is_of_a_part: bool = False  # a partition or a rerun has mended and dropped nothing
    newly_failing: list[str] = []
    mended: list[str] = []
    no_longer_run: list[str] = []
    added: list[str] = []


def verdict_changes(now: Times, then: Times, flaky: Collection[str]) -> VerdictChanges:
    """Compare two runs' verdicts. A `flaky` case is neither newly failing nor mended."""
    if not is_comparable(then.record, now.record):
        return VerdictChanges(were_compared=False)
    failed = {name for name, case in then.results.items() if case.verdict.failed}
    failing = {name for name, case in now.results.items() if case.verdict.failed}
    changes = VerdictChanges(newly_failing=sorted(failing - failed - set(flaky)))
    if not _is_part_of(then.record, now.record):
        changes.added = sorted(now.results.keys() - then.results.keys())
    if _is_part_of(now.record, then.record):
        changes.is_of_a_part = True
        return changes
    changes.mended = sorted((failed & now.cases.keys()) - set(flaky))
    ran_then = {name for name, case in then.results.items() if case.verdict not in _UNRUN}
    has_own_choice = now.record.selection != then.record.selection
    for name in sorted(ran_then):
        result = now.results.get(name)
        if (result and result.verdict is Verdict.UNSUPPORTED) or not (result or has_own_choice):
            changes.no_longer_run.append(name)
    return changes


def _is_part_of(run: Record, other: Record) -> bool:
    """Return whether a run is a partition, did not end, or reran some of another's cases."""
    if run.partition != (1, 1) or run.was_killed or run.subcase or run.changed_since:
        return True
    if any(case.verdict is Verdict.SKIPPED for case in run.cases):
        return True
    if run.selection and other.selection:
        return run.selection != other.selection and len(run.cases) < len(other.cases)
    return len(run.cases) <= len(other.cases) / 2  # an older record does not say what it selected
