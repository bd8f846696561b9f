"""Says what would help most, after the first run of a suite that has no config."""

from sycl_e2e.cli import worth_joining
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import Record
from sycl_e2e.store import records

_QUICK_SECONDS = 5.0  # no advice on speed is worth reading after a shorter run
_MEGABYTES_SEARCHED = 8  # of the history


def is_first(catalog: Catalog) -> bool:
    """Return whether the suite has no config, and no earlier run here in which a case passed."""
    if catalog.project.config_path.exists():
        return False
    return not any(map(has_a_pass, records.history(catalog.project.name, _MEGABYTES_SEARCHED)))


def has_a_pass(record: Record) -> bool:
    """Return whether a run shows that the suite works here at all."""
    return any(case.verdict is Verdict.PASS for case in record.cases)


def next_step(catalog: Catalog, record: Record) -> str:
    """Return the one piece of advice that is worth most after this run."""
    if not record.green:
        path = records.HISTORY / f"{record.run}.json"
        return (
            "If these failures are known, accept them with "
            f"`sycl-e2e baseline {path} -o baseline.txt`, and run with --baseline baseline.txt."
        )
    if (record.wall_seconds or 0) < _QUICK_SECONDS:
        return "Nothing here is slow. For CI, add --xunit-xml-output junit.xml."
    return (
        _on_a_long_case(catalog, record)
        or worth_joining.advice(record, lambda: catalog)
        or "The next run here plans from these times. `sycl-e2e rebalance` stores them for CI."
    )


def _on_a_long_case(catalog: Catalog, record: Record) -> str:
    """Return how to divide the case that held up the run, or "" if no case did."""
    from sycl_e2e.reports.analysis import analyse  # few runs need this

    advice = analyse(record, [], lambda case_id: _how_to_divide(catalog, case_id)).advice
    if advice and advice.bottleneck in catalog.cases:
        return f"{advice.bottleneck} held up the run by {advice.gain:.0f} s. {advice.cure}"
    return ""


def _how_to_divide(catalog: Catalog, case_id: CaseId) -> str | None:
    case = catalog.cases[case_id]
    return catalog.suite_of(case.test.name).advice(case)
