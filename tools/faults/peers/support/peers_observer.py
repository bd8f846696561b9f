"""A plugin for plain pytest that writes down each verdict and deselects the cases left out."""

from collections.abc import Generator

import pytest
from peers_acts import append, lines_of  # type: ignore[import-not-found]

_verdicts: list[str] = []


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> Generator[None, None, None]:
    yield
    left_out = lines_of("left_out")
    items[:] = [item for item in items if item.nodeid not in left_out]


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if report.skipped:
        append("events", f"skip\t{report.nodeid}")
    if report.failed:
        append("events", f"uncollected\t{report.nodeid}")


def pytest_runtest_logstart(nodeid: str) -> None:
    _verdicts.clear()
    append("events", f"start\t{nodeid}")


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    is_subtest = hasattr(report, "context")
    if report.failed:
        _verdicts.append(_kind_of_failure(report))
    elif str(report.outcome) == "rerun":
        _verdicts.append("flaky")
    elif is_subtest:
        return
    elif report.skipped and report.when == "teardown" and "OutsideTheCases" in report.longreprtext:
        return  # An xfail mark has swallowed a shared fixture's error. That is not the case's own.
    elif report.skipped and hasattr(report, "wasxfail"):
        _verdicts.append("xfail")
    elif report.skipped:
        _verdicts.append("skip")
    elif report.passed and report.when == "call":
        _verdicts.append("pass")


def _kind_of_failure(report: pytest.TestReport) -> str:
    if "[XPASS(strict)]" in report.longreprtext:
        return "broken"
    if "OutsideTheCases" in report.longreprtext:
        return "beside"
    return "fail"


def pytest_runtest_logfinish(nodeid: str) -> None:
    for verdict in _verdicts or ["skip"]:  # Under --setup-only a case has no verdict.
        append("events", f"{verdict}\t{nodeid}")


def pytest_unconfigure() -> None:
    append("events", "done\t")
