"""Carries a case's reports and warnings from one pytest to another. This runs inside pytest."""

import pickle
import warnings
from typing import Any, NamedTuple

import pytest


class RecordedWarning(NamedTuple):
    """A warning, without any class that only the process which ran the test has imported."""

    message: str
    category: type[Warning]
    filename: str
    line: int
    when: str  # "collect" or "runtest"
    node_id: str

    @classmethod
    def of(cls, warning: warnings.WarningMessage, when: str, node_id: str) -> "RecordedWarning":
        message = str(warning.message)
        category = next(filter(_is_everywhere, warning.category.__mro__), Warning)
        if category is not warning.category:
            message = f"{warning.category.__name__}: {message}"
        return cls(message, category, warning.filename, warning.lineno, when, node_id)

    def replay(self, config: pytest.Config) -> None:
        """Tell this pytest's plugins of the warning."""
        warning = warnings.WarningMessage(self.message, self.category, self.filename, self.line)
        arguments = {"warning_message": warning, "when": self.when, "nodeid": self.node_id}
        config.hook.pytest_warning_recorded.call_historic(kwargs={**arguments, "location": None})


class CaseReports(NamedTuple):
    """All that pytest said of one case."""

    reports: list[pytest.TestReport]
    warnings: list[RecordedWarning]

    def pack(self, config: pytest.Config) -> bytes:
        plain = [_plain_report(config, report) for report in self.reports]
        return pickle.dumps((plain, self.warnings))

    @classmethod
    def unpack(cls, config: pytest.Config, packed: bytes) -> "CaseReports":
        plain, recorded = pickle.loads(packed)
        restore = config.hook.pytest_report_from_serializable
        return cls([restore(config=config, data=data) for data in plain], recorded)

    def replay(self, config: pytest.Config, hook: Any) -> None:
        """Report a case that ran in another process to this pytest's plugins, with its warnings.

        `hook` calls the reporting hooks. It is `config.hook`, or the item's own `ihook`.
        """
        if self.reports:
            place = {"nodeid": self.reports[0].nodeid, "location": self.reports[0].location}
            hook.pytest_runtest_logstart(**place)
            for report in self.reports:
                hook.pytest_runtest_logreport(report=report)
            hook.pytest_runtest_logfinish(**place)
        for warning in self.warnings:
            warning.replay(config)


def _is_everywhere(category: type) -> bool:
    return issubclass(category, Warning) and category.__module__ in ("builtins", "pytest")


def _plain_report(config: pytest.Config, report: pytest.TestReport) -> dict[str, object]:
    data = config.hook.pytest_report_to_serializable(config=config, report=report)
    data["user_properties"] = list(map(_plain_property, report.user_properties))
    return {name: value for name, value in data.items() if _can_send(name, value)}


def _plain_property(named_value: tuple[str, object]) -> tuple[str, object]:
    name, value = named_value
    if type(value) in (bool, int, float):
        return str(name), value
    return str(name), str(value)


def _can_send(name: str, value: object) -> bool:
    """Return whether a report's attribute can be pickled. A hook may have added anything."""
    if name in ("keywords", "sections", "location") or isinstance(value, str | int | float | None):
        return True
    try:
        pickle.dumps(value)
    except Exception:
        return False
    return True
