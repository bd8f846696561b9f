"""Finds the tests that some changed files can affect. When in doubt, a test is affected."""

import functools
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.changes import Dependencies
from sycl_e2e.model.ids import CaseId
from sycl_e2e.store import changed_files
from sycl_e2e.text import matches

_WORD = re.compile(r"[\w.+-]+")


class Affected(NamedTuple):
    """The tests that the changes since a commit can affect."""

    commit: str
    reasons: dict[CaseId, str]  # by test


def find(catalog: Catalog, revision: str) -> Affected:
    """Return which of the catalog's tests are affected by the changes since a git revision."""
    tests = [cases[0].test for cases in catalog.tests.values()]
    folders = {catalog.suite_of(test.name).source_folder(test).resolve() for test in tests}
    changes = changed_files.since(revision, Path(os.path.commonpath(folders)))
    reasons: dict[CaseId, str] = {}
    if changes.paths:
        needs = {test.name: catalog.suite_of(test.name).dependencies(test) for test in tests}
        reasons = _Reasons(catalog, changes, needs).by_test()
    return Affected(changes.commit, reasons)


class _Reasons:
    """Says for each test why it is affected."""

    def __init__(
        self, catalog: Catalog, changes: changed_files.Changes, needs: dict[CaseId, Dependencies]
    ) -> None:
        self._project = catalog.project
        self._changes = changes
        self._needs = needs
        self._by_real_path = {Path(os.path.realpath(path)): path for path in changes.paths}
        self._patterns = {path: self._patterns_for(path) for path in changes.paths}
        self._unruled = [path for path, patterns in self._patterns.items() if patterns is None]
        self._words_in = functools.cache(_words_in)

    def by_test(self) -> dict[CaseId, str]:
        known = set[Path]()
        for needs in self._needs.values():
            known.update(self._changed_among(needs.files))
        stray = [path for path in self._unruled if path not in known]
        reasons = {}
        for name, needs in self._needs.items():
            why = self._own_reason(name, needs)
            if stray and not why:
                why = f"{self._shown(stray[0])} has changed, and nothing is known to depend on it"
            if why:
                reasons[name] = why
        return reasons

    def _own_reason(self, test: CaseId, needs: Dependencies) -> str | None:
        if changed := self._changed_among(needs.files):
            return f"it depends on {self._shown(changed[0])}"
        for path, patterns in self._patterns.items():
            for pattern in patterns or ():
                if matches(pattern, test) or matches(pattern, test.in_suite):
                    return f"the config says that {self._shown(path)} affects it"
        if not self._unruled:
            return None
        if needs.unknown:
            return needs.unknown
        if not needs.is_exact:  # a file may be found in a way that we do not follow
            for file in sorted(needs.files):
                if named := self._words_in(file) & self._changed_names:
                    return f"{self._shown(file)} names {min(named)}, which may have changed"
        return None

    @functools.cached_property
    def _changed_names(self) -> set[str]:
        return changed_files.with_users(self._changes.top, self._unruled)

    def _changed_among(self, files: Iterable[Path]) -> list[Path]:
        return sorted(self._by_real_path[file] for file in self._by_real_path.keys() & files)

    def _patterns_for(self, path: Path) -> list[str] | None:
        """Return the tests that the config says a file affects, or None if no rule is for it."""
        name = os.path.relpath(path, self._project.folder)
        rules = [
            rule
            for rule in self._project.config.changes
            if any(matches(pattern, name) for pattern in rule.paths)
        ]
        if not rules:
            return None
        return [pattern for rule in rules for pattern in rule.affect]

    def _shown(self, path: Path) -> str:
        return os.path.relpath(path, self._changes.top)


def _words_in(file: Path) -> frozenset[str]:
    """Return the words of a file that could name a file or a module."""
    try:
        words = set(_WORD.findall(file.read_text(errors="replace")))
    except OSError:
        return frozenset()
    return frozenset(words.union(word.rpartition(".")[2] for word in words))
