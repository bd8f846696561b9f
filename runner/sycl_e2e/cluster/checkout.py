"""Finds the client's tests on another host, and says which version of them is there."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.ids import CaseId
from sycl_e2e.store import sources


class Checkout:
    """Made on the client, and sent to each host."""

    def __init__(self, catalog: Catalog, ids: Sequence[CaseId]) -> None:
        self._folder = Path.cwd()
        self._ids = list(ids)
        self._project = catalog.project
        self._added = catalog.added
        self._spec = catalog.spec
        self._listed = set(catalog.cases)
        files = (Path(catalog.cases[name].test.path).absolute() for name in ids)
        self._sample = next((file for file in files if self._folder in file.parents), None)
        self._content, self._commit = self._version(catalog)

    def enter(self) -> Catalog:
        """Move this process into the host's checkout and list it. Refuse one that differs."""
        if not (self._sample and self._here(self._sample).exists()) and self._folder.is_dir():
            os.chdir(self._folder)
        if self._sample and not self._here(self._sample).exists():
            raise UsageError(
                f"it lacks {self._sample}; start the Dask worker in a copy of that checkout"
            )
        project = dataclasses.replace(
            self._project,
            folder=self._here(self._project.folder),
            paths=list(map(self._here, self._project.paths)),
            site=self._project.site and self._here(self._project.site),
        )
        catalog = Catalog(project, self._spec)
        for path, only_kind in self._added:
            catalog.add(self._here(path), only_kind)
        if difference := self._difference(catalog):
            raise UsageError(
                f"its checkout in {Path.cwd()} differs from the client's: {difference}"
            )
        return catalog

    def _here(self, path: Path) -> Path:
        """Return where a path of the client's checkout is in this host's checkout."""
        if not path.is_relative_to(self._folder):
            return path
        return Path.cwd() / path.relative_to(self._folder)

    def _difference(self, catalog: Catalog) -> str | None:
        """Return how the host's tests differ from the client's, or None if they do not."""
        if odd := self._listed ^ catalog.cases.keys():
            side = "the client" if min(odd) in self._listed else "the host"
            return f"only {side} lists {min(odd)}"
        content, commit = self._version(catalog)
        if commit and self._commit and commit != self._commit:
            return f"it is at {commit}, not {self._commit}"
        if content != self._content:
            return "the tests' files are not the same"
        return None

    def _version(self, catalog: Catalog) -> tuple[str, str]:
        """Return a digest of the selected tests' files, and the git commit that they are from."""
        project = catalog.project
        return catalog.fingerprint(self._ids), sources.commit(
            project.root, project.paths, all_edits=True
        )
