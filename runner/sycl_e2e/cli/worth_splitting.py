"""Which tests hold a run back and have a cut, for `plan`, `report` and `rebalance`."""

from collections.abc import Iterable, Mapping

from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cuts import Splitter, UnsafeSplitError
from sycl_e2e.model.ids import CaseId
from sycl_e2e.reports.console import say
from sycl_e2e.scheduling.estimate import Work

_LEAST_SECONDS = 1.0
_OF_A_WORKERS_SHARE = 0.5  # shorter tests fill the gaps well enough


def too_long(seconds: Mapping[CaseId, float], workers: int) -> dict[CaseId, float]:
    """Return the tests that take over half of one worker's share of the run, the longest first."""
    limit = max(_OF_A_WORKERS_SHARE * sum(seconds.values()) / workers, _LEAST_SECONDS)
    longest = sorted(seconds.items(), key=lambda pair: -pair[1])
    return {name: taken for name, taken in longest if taken > limit and workers > 1}


def with_a_cut(catalog: Catalog, seconds: Mapping[CaseId, float]) -> dict[CaseId, float]:
    return {name: taken for name, taken in seconds.items() if _has_a_cut(catalog, name)}


def in_plan(catalog: Catalog, works: Iterable[Work], workers: int) -> dict[CaseId, float]:
    measured = {work.test.name: work.total for work in works if work.measured and not work.is_unit}
    return with_a_cut(catalog, too_long(measured, workers))


def show(seconds: Mapping[CaseId, float]) -> None:
    if seconds:
        say("Worth splitting, with `sycl-e2e split TEST` or `sycl-e2e rebalance --split`:")
        say("\n".join(f"  {name} ({taken:.1f} s)" for name, taken in seconds.items()))


def _has_a_cut(catalog: Catalog, name: CaseId) -> bool:
    if catalog.spec.whole:
        return False
    if name not in catalog.tests or catalog.tests[name][0].id != name:  # gone, or split already
        return False
    suite = catalog.suite_of(name)
    try:
        return isinstance(suite, Splitter) and bool(suite.cuts(catalog.test(name)))
    except UnsafeSplitError:
        return False
