"""What joining has saved in a run, and what more it could save, for `report`."""

import math
from collections.abc import Callable

from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.joins import Joiner, header_seconds, is_small
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.console import say
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.scheduling.units import MOST_MEMBERS
from sycl_e2e.text import counted

_LEAST_SHARE = 0.05  # of a run's work; a smaller saving is not worth a proof


def show(record: Record, listed: Callable[[], Catalog | None]) -> None:
    """Print both figures, if there are any. `listed` lists the record's suite, if it is at hand."""
    _show_saved(record)
    if text := advice(record, listed):
        say(text)


def advice(record: Record, listed: Callable[[], Catalog | None]) -> str:
    """Return what joining could save in a run like this one, or "" if that is little."""
    built = [case for case in record.cases if _has_built_itself(case)]
    if len(built) <= record.workers or not (catalog := listed()):
        return ""
    headers = header_seconds(case.compile_seconds for case in built)
    small = [case for case in built if is_small(case.compile_seconds, headers)]
    untried = sum(_is_untried(catalog, case) for case in small)
    units = max(record.workers, math.ceil(untried / MOST_MEMBERS))
    saving = (untried - units) * headers
    work = sum(shard.wall_seconds for shard in record.shards)
    if saving <= _LEAST_SHARE * work:
        return ""
    return (
        f"Joining could save up to {saving:.1f} of this run's {work:.1f} s of work: "
        f"{counted(untried, 'small test')} each spend about {headers:.1f} s on headers.\n"
        "`sycl-e2e rebalance --join` or `sycl-e2e join PATH` proves which can share a build."
    )


def _show_saved(record: Record) -> None:
    joined = [case for case in record.cases if case.spared_build_seconds]
    if joined:
        builds = [build for shard in record.shards for build in shard.builds if build.members]
        say(
            f"{counted(len(joined), 'test')} ran from units, which took "
            f"{sum(build.seconds for build in builds):.1f} s to build. Their own builds took "
            f"{sum(case.spared_build_seconds for case in joined):.1f} s in the proof."
        )


def _has_built_itself(case: CaseResult) -> bool:
    is_whole = case.id == case.test and not case.spared_build_seconds
    return is_whole and case.verdict is Verdict.PASS and case.compile_seconds > 0


def _is_untried(catalog: Catalog, case: CaseResult) -> bool:
    """Return whether `join` has no finding for the present text of a test that it could try."""
    if case.id not in catalog.tests:
        return False
    suite = catalog.suite_of(case.id)
    if not isinstance(suite, Joiner):
        return False
    join = catalog.project.config.joins.get(case.id)
    return not join or join.digest != suite.digest(catalog.test(case.id))
