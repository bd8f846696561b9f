"""Watches the hooks that run after the last case, and may judge the run. Runs inside pytest."""

import gc
import os
import re
import sys
from collections.abc import Generator
from typing import IO, Any

import pytest

from sycl_e2e.suites.pytest.messages import Farewell

# These plugins give no verdict that needs the reports of other processes.
_KNOWN_PACKAGES = (
    "_pytest",
    "sycl_e2e",
    "xdist",
    "hypothesis",
    "_hypothesis_pytestplugin",
    "pytest_cov",
    "pytest_rerunfailures",
    "pytest_split",
    "pytest_timeout",
)
_JUDGING_HOOKS = ("pytest_runtestloop", "pytest_runtest_logreport", "pytest_sessionfinish")
# Many suites only print something here. These count as judging if they read the terminal's totals.
_PRINTING_HOOKS = ("pytest_terminal_summary", "pytest_unconfigure")
_WARNINGS_SUMMARY = re.compile(r"=+ warnings summary|Tests pass, but maximum allowed warnings")


def users_hooks(config: pytest.Config, *names: str) -> list[str]:
    """Return "HOOK in PLACE" for each named hook that a conftest or an unknown plugin has."""
    found = []
    for name in names:
        for hook in getattr(config.hook, name).get_hookimpls():
            if _is_known(hook.function.__module__):
                continue
            place = hook.function.__module__
            if hook.plugin_name.endswith("conftest.py"):
                place = os.path.relpath(hook.plugin_name, config.rootpath)
            found.append(f"{name} in {place}")
    return found


def max_warnings(config: pytest.Config) -> int | None:
    """Return the limit from --max-warnings or the ini file. An old pytest has no such limit."""
    if "max_warnings" not in vars(config.option):
        return None
    for limit in (config.option.max_warnings, config.getini("max_warnings")):
        if limit not in (None, ""):
            return int(limit)
    return None


def _is_known(module: str) -> bool:
    return module.partition(".")[0] in _KNOWN_PACKAGES


class LastHooks:
    """A plugin that keeps what the last hooks print, and finds whether they need the whole run."""

    def __init__(self, display: IO[str]) -> None:
        self.display = display
        self.remarks: list[str] = []
        self.have_begun = False
        self.need_reports = False
        self._hooks: list[str] = []
        self._offset = 0  # in the display

    def begin(self, session: pytest.Session) -> None:
        """Prepare to capture what the hooks at the end of pytest's session print and read.

        Call this after the last item has run.
        """
        config = session.config
        self.have_begun = True
        self.need_reports = bool(users_hooks(config, *_JUDGING_HOOKS))
        self.need_reports |= max_warnings(config) is not None
        self._hooks = users_hooks(config, *_JUDGING_HOOKS, *_PRINTING_HOOKS)
        # Failures have been reported as cases, so any exit code but 0 is now a plugin's verdict.
        session.testsfailed = 0
        session.testscollected = max(session.testscollected, 1)
        gc.unfreeze()
        sys.stdout = sys.stderr = self.display
        self._offset = self._display_size()
        if reporter := config.pluginmanager.get_plugin("terminalreporter"):
            self._watch_totals(reporter)

    def show_warnings(self) -> None:
        """Set `remarks`, the text for the user, to pytest's output from its warnings summary on."""
        text = self._displayed_since(0)
        if summary := _WARNINGS_SUMMARY.search(text):
            self.remarks = [text[summary.start() :]]

    def farewell(self) -> Farewell:
        remarks = "\n".join(remark.strip("\n") for remark in self.remarks if _has_words(remark))
        return Farewell(remarks, self._hooks)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self) -> Generator[None, Any, Any]:
        return (yield from self._keeping_output())

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_terminal_summary(self) -> Generator[None, Any, Any]:
        self._offset = self._display_size()  # pytest has just listed the failures
        return (yield from self._keeping_output())

    def _keeping_output(self) -> Generator[None, Any, Any]:
        """Wrap a hook, and add what pytest has printed by its end to `remarks`, for the user."""
        try:
            return (yield)
        except pytest.exit.Exception as error:
            print(f"pytest.exit: {error.msg}", file=self.display)
            raise
        finally:
            self.remarks.append(self._displayed_since(self._offset))

    def _displayed_since(self, offset: int) -> str:
        text = os.pread(self.display.fileno(), self._display_size() - offset, offset)
        return text.decode(errors="backslashreplace")

    def _display_size(self) -> int:
        self.display.flush()
        return os.fstat(self.display.fileno()).st_size

    def _watch_totals(self, reporter: Any) -> None:
        """Set `need_reports` as soon as the user's code reads the terminal reporter's `stats`."""

        def read_stats(watched: Any) -> Any:
            caller = sys._getframe(1)
            if caller.f_code.co_name == "getreports":
                caller = sys._getframe(2)
            if not _is_known(caller.f_globals.get("__name__", "")):
                self.need_reports = True
            return vars(watched)["stats"]

        def write_stats(watched: Any, stats: Any) -> None:
            vars(watched)["stats"] = stats

        plain = type(reporter)
        members = {"stats": property(read_stats, write_stats)}
        reporter.__class__ = type(plain.__name__, (plain,), members)


def _has_words(remark: str) -> bool:
    """Return whether some output of pytest has a letter, and so is more than its progress line."""
    return any(character.isalpha() for character in remark)
