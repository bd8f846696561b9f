"""Shows the plugins the whole run, as xdist's controller does. This runs inside pytest."""

from pathlib import Path

import pytest
from _pytest.runner import collect_one_node

from sycl_e2e.suites.pytest import coverage_data
from sycl_e2e.suites.pytest.case_reports import CaseReports
from sycl_e2e.suites.pytest.last_hooks import LastHooks
from sycl_e2e.suites.pytest.messages import Conclude


class Concluder:
    """A plugin that collects and runs no test, but passes on the workers' reports and coverage."""

    def __init__(self, task: Conclude, last_hooks: LastHooks) -> None:
        self._task = task
        self._last_hooks = last_hooks

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool:
        for conftest in self._task.conftests:  # pytest loads a conftest as it lists the folder
            collect_one_node(pytest.Dir.from_parent(session, path=Path(conftest).parent))
        session.testscollected = len(self._task.reports)
        return True

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        config = session.config
        for packed in filter(None, [self._task.collection, *self._task.reports]):
            CaseReports.unpack(config, packed).replay(config, config.hook)
        if data_file := coverage_data.data_file(config):
            coverage_data.expect_no_own_data(config)
            coverage_data.leave_beside(data_file, self._task.coverage)
        self._last_hooks.begin(session)
        if session.shouldfail or session.shouldstop:
            raise session.Failed(session.shouldfail or session.shouldstop)
        return True
