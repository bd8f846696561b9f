"""Gets the verdict of pytest's plugins on a run that several processes have shared."""

import tempfile

from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.suite import Conclusion
from sycl_e2e.process.peers import PeerEndedError
from sycl_e2e.suites.pytest import coverage_data
from sycl_e2e.suites.pytest.messages import Collected, Conclude, Farewell, Listing
from sycl_e2e.suites.pytest.session import describe_verdict
from sycl_e2e.suites.pytest.starting import start_pytest
from sycl_e2e.text import shortened

_PATIENCE = 3600  # seconds for the last hooks, which may write large reports
_REASONS = ("ERROR", "Tests pass, but")  # how pytest-cov and --max-warnings begin their verdicts
_COVERAGE_OF_A_PART = (
    "--cov-fail-under judges only the cases that ran here. With --partition, pass "
    "--cov-fail-under=0 and judge the combined data with `coverage report`."
)


def conclude(collected: Collected, farewells: list[Farewell], *, under_pytest: bool) -> Conclusion:
    """Return the problems and the report of the checks on a whole run, such as a coverage limit.

    `farewells` are the last messages of the workers' pytest processes. Start one more pytest to
    judge, if none of those saw all that the checks need. With `under_pytest`, the user's own pytest
    judges, and only gets the coverage data.
    """
    listing = collected.listing
    coverage = [farewell.coverage for farewell in farewells if farewell.coverage]
    if under_pytest:  # that pytest has had every report, and its pytest-cov is still running
        if listing.coverage_file:
            coverage_data.leave_beside(listing.coverage_file, coverage)
        return Conclusion()
    ran: set[CaseId] = set()
    reports: dict[CaseId, bytes] = {}
    for farewell in farewells:
        ran |= farewell.cases
        reports |= farewell.reports or {}
    one_saw_all = any(farewell.cases == ran for farewell in farewells)
    if listing.coverage_file is not None or (reports and not one_saw_all):
        conftests = [file for file in listing.plugins if file.endswith("/conftest.py")]
        in_order = [reports[item.id] for item in listing.items if item.id in reports]
        task = Conclude(conftests, farewells[0].collection, in_order, coverage)
        problems, report = _ask_pytest(collected, task)
    else:
        problems = []
        report = "\n".join(dict.fromkeys(farewell.remarks for farewell in farewells))
    lines = [report]
    if (count := _selected_count(listing)) > len(ran):
        if reports and (hooks := ", ".join(farewells[0].hooks)):
            lines.append(f"{hooks} saw only {len(ran)} of the {count} cases that pytest selects.")
        if problems and listing.coverage_file is not None:
            lines.append(_COVERAGE_OF_A_PART)
    return Conclusion(problems, "\n".join(lines).strip("\n"))


def _selected_count(listing: Listing) -> int:
    return sum(1 for item in listing.items if not item.outcome) - len(listing.deselected)


def _ask_pytest(collected: Collected, task: Conclude) -> tuple[list[str], str]:
    """Start a pytest that runs no test, and have it judge the reports and coverage in `task`.

    Return the problems that it finds, and what its plugins have printed.
    """
    with tempfile.TemporaryFile() as log:
        process = start_pytest(collected.invocation_for(task), {}, log)
        try:
            farewell: Farewell = process.receive(_PATIENCE)
        except PeerEndedError:
            log.seek(0)
            farewell = Farewell(shortened(log.read().decode(errors="replace")), [])
            has_judged = False
        else:
            has_judged = True
        ending = process.close(_PATIENCE)
    if has_judged and ending.succeeded:
        return [], farewell.remarks
    # The problem repeats only the lines that give the reason. The report has the whole text.
    errors = [line for line in farewell.remarks.splitlines() if line.startswith(_REASONS)]
    brief = farewell._replace(remarks="\n".join(errors))
    return [describe_verdict(ending, brief, "as it judged the whole run")], farewell.remarks
