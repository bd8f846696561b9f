"""Finds the items that may depend on each other. This runs inside pytest."""

import functools
import sys
from collections.abc import Iterable

import pytest

# The marks of pytest-order, pytest-ordering and pytest-depends. They reach across files.
_ORDER_MARKS = frozenset(("order", "run", "first", "second", "last", "second_to_last", "depends"))
_TYING_MARKS = _ORDER_MARKS | {"dependency", "incremental", "xdist_group"}
_WIDE_SCOPES = ("session", "package")


class Ties:
    """Names the ties of each item. Files with a tie in common must run in one process."""

    def __init__(self, config: pytest.Config, items: Iterable[pytest.Item]) -> None:
        self._has_plugin = "pytest_dependency" in sys.modules
        self._all_are_marked = False
        self._crosses_files = False  # whether pytest-dependency may look into another file
        if self._has_plugin:
            self._all_are_marked = _marks_all(config)
            self._crosses_files = any(map(_may_depend_on_another_file, items))

    def of(self, item: pytest.Item, marks: tuple[str, ...]) -> tuple[str, ...]:
        """Return a label for each way in which a pytest item may depend on other items.

        `marks` are the names of the item's marks, such as "order" or "xdist_group". Files whose
        items have a label in common must run in one process. An independent item has no label.
        """
        uses_dependency = self._all_are_marked or (self._has_plugin and _can_call_depends(item))
        if not uses_dependency and _TYING_MARKS.isdisjoint(marks):
            return ()
        ties = [f"file {item.path}"]
        if self._crosses_files and (uses_dependency or "dependency" in marks):
            ties.append("dependency")
        if not _ORDER_MARKS.isdisjoint(marks):
            ties += ["order", "dependency"]  # pytest-order can sort by dependencies
        for mark in item.iter_markers("xdist_group"):
            name = mark.args[0] if mark.args else mark.kwargs.get("name", "default")
            ties.append(f"xdist_group {name}")
        return tuple(ties)


def _marks_all(config: pytest.Config) -> bool:
    try:
        return bool(config.getini("automark_dependency"))
    except ValueError:  # the plugin is imported, but switched off
        return False


def _may_depend_on_another_file(item: pytest.Item) -> bool:
    mark = item.get_closest_marker("dependency")
    if mark and mark.kwargs.get("scope") in _WIDE_SCOPES:
        return True
    return _can_call_depends(item)


def _can_call_depends(item: pytest.Item) -> bool:
    return _imports_depends(item.parent or item)


@functools.cache
def _imports_depends(collector: pytest.Item | pytest.Collector) -> bool:
    """Return whether a collector's module has pytest-dependency's `depends`, to call in a test."""
    plugin = sys.modules["pytest_dependency"]
    module = collector.getparent(pytest.Module)
    if not (module and "_obj" in vars(module)):  # a doctest's module is imported in another way
        return False
    return any(value is plugin or value is plugin.depends for value in vars(module.obj).values())
