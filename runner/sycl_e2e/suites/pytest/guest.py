"""Fits pytest's options and its display to being one process of many. This runs inside pytest."""

import gc
import sys
import tempfile
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from sycl_e2e.suites.pytest.last_hooks import max_warnings
from sycl_e2e.suites.pytest.messages import Invocation, Serve

# The runner spreads the tests and writes the reports, and nobody is there to use a debugger.
_ALWAYS: dict[str, object] = {
    "numprocesses": 0,
    "tx": [],
    "dist": "no",
    "distload": False,
    "looponfail": False,
    "xmlpath": None,
    "report_log": None,
    "usepdb": False,
    "trace": False,
    "maxfail": 0,
    "color": "no",
    "sycl_record": None,
}
_LISTING = {"collectonly": True, "no_cov": True, "verbose": -2}  # or pytest would print each id
_AFTER_LISTING = {"lf": False, "cacheclear": False, "store_durations": False, "stepwise": False}
# A worker sees only a part of the run. pytest-cov reads a report named "" as no report.
_SERVING = {"cov_fail_under": 0, "cov_report": {"": None}, "cov_append": False}
_CACHE_PLUGINS = ("lfplugin", "nfplugin", "stepwiseplugin")

_IDLE = {
    "xmlpath": "--junitxml has no effect; use --xunit-xml-output before the --",
    "report_log": "--report-log has no effect; use --record before the --",
    "maxfail": "-x and --maxfail have no effect; use --max-failures before the --",
    "stepwise": "--stepwise does not stop the run; use --max-failures before the --",
    "usepdb": "--pdb has no effect; run pytest itself to debug a test",
    "store_durations": "--store-durations has no effect; use `sycl-e2e rebalance`",
    "sycl_partition": "--sycl-partition has no effect; use --partition before the --",
    "sycl_record": "--sycl-record has no effect; use --record before the --",
}
_REFUSED = {
    "collectonly": "--collect-only runs no test; use `sycl-e2e list`",
    "setupplan": "--setup-plan runs no test; give it to pytest itself",
    "setuponly": "--setup-only runs no test; give it to pytest itself",
    "max_suite_reruns": "--max-suite-reruns cannot count the reruns of several processes",
}
_WARNINGS_OF_A_PART = (
    "pytest's --max-warnings, or max_warnings in its config, cannot count the warnings of other "
    "partitions. Run the whole suite, or make the limit 0"
)
_MANY_ITEMS = 5000


class Guest:
    """A plugin that overrides pytest's options, and sends pytest's own display to a file."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._stdout = sys.stdout
        self._overrides = _overrides(invocation)
        self.display = tempfile.TemporaryFile(  # noqa: SIM115
            "a", encoding="utf-8", errors="backslashreplace"
        )
        self.given: dict[str, Any] = {}  # the options before they were overridden

    def run_pytest(self, plugins: list[object]) -> int:
        sys.stdout = self.display  # pytest's terminal keeps this stream
        return pytest.main(self._invocation.arguments, [self, *plugins])

    @property
    def warnings(self) -> list[str]:
        return [f"pytest's {text}" for name, text in _IDLE.items() if self.given.get(name)]

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, Any]:
        """Switch off sycl-e2e's own pytest plugin inside a pytest that sycl-e2e has started.

        That plugin has added its options by now, and must do nothing else here.
        """
        early_config.pluginmanager.set_blocked("sycl_e2e")
        vars(early_config.known_args_namespace).update(self._overrides)  # pytest-cov reads these
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        options = vars(config.option)
        self.given = dict(options)
        for name, text in _REFUSED.items():
            if options.get(name):
                raise pytest.UsageError(f"pytest's {text}")
        options.update(self._overrides)
        config.args = self._invocation.targets or config.args
        is_listing = self._invocation.task is None
        if "randomly_seed" in options and (options["randomly_seed"] == "default" or not is_listing):
            options["randomly_seed"] = self._invocation.seed
        if not is_listing:
            for name in _CACHE_PLUGINS:
                config.pluginmanager.set_blocked(name)
        return (yield)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        sys.stdout = self._stdout  # for the tests, under -s
        task = self._invocation.task
        if isinstance(task, Serve) and task.is_partition and max_warnings(session.config):
            raise pytest.UsageError(_WARNINGS_OF_A_PART)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self, session: pytest.Session) -> Generator[None, Any, Any]:
        """Keep the garbage collector away from the items, which are many and all stay alive."""
        thresholds = gc.get_threshold()
        gc.set_threshold(0)  # unlike `gc.disable`, this lets a module's own `gc.disable` last
        try:
            return (yield)
        finally:
            # `LastHooks` undoes this, so that pytest's own last look for garbage misses nothing.
            if len(session.items) > _MANY_ITEMS:
                gc.freeze()
            if gc.get_threshold()[0] == 0:  # no module has set its own
                gc.set_threshold(*thresholds)

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if str(collection_path) in self._invocation.ignored:
            return True
        return None

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        print(excinfo.exconly(), file=sys.stderr)

    def pytest_internalerror(self, excrepr: object) -> None:
        print(excrepr, file=sys.stderr)


def _overrides(invocation: Invocation) -> dict[str, object]:
    if invocation.task is None:
        return _ALWAYS | _LISTING
    if isinstance(invocation.task, Serve):
        return _ALWAYS | _AFTER_LISTING | _SERVING
    return _ALWAYS | _AFTER_LISTING
