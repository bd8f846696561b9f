"""Says which of a project's files each CTest test depends on, for --changed-since."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from sycl_e2e.model.changes import Dependencies
from sycl_e2e.model.suite import SuiteSetup
from sycl_e2e.store import build_file
from sycl_e2e.suites.ctest.building.codemodel import Codemodel
from sycl_e2e.suites.ctest.building.inputs import TargetReader
from sycl_e2e.suites.ctest.building.needs import Needs
from sycl_e2e.suites.ctest.folder import BuildFolder
from sycl_e2e.suites.ctest.listing import Entry


class Dependents:
    """Knows the inputs that are stored, and those of the targets that are built here."""

    def __init__(self, model: Codemodel, folder: BuildFolder, setup: SuiteSetup) -> None:
        self._model = model
        self._folder = folder
        self._needs = Needs(model, folder)
        reader = TargetReader(model)
        stored = build_file.load(setup.root / build_file.NAME).inputs.by_target()
        self._valid = set(reader.still_valid(stored))
        self._last_known = [stored]
        # All partitions must select alike, and each may have built something else.
        if not setup.spec.is_partitioned:
            built, behind = reader.as_built()
            self._valid |= built.keys() - behind
            self._last_known.append(built)
        self._files_of = functools.cache(self._find_files)

    def of(self, entries: Mapping[str, Entry]) -> Dependencies:
        """Return what some tests depend on together."""
        named = []
        for name, entry in entries.items():
            command = entry.command or self._folder.written_commands.get(name, [])
            named.append(replace(entry, command=command))
        need = self._needs.of(named)
        files = set(need.files) | self._model.scripts
        unknown = ""
        for name in sorted(self._model.closure(need.targets)):
            files |= self._files_of(name)
            if self._model.targets[name].has_own_commands:
                unknown = f"the target {name} has commands of its own, which may read anything"
            elif name not in self._valid:
                unknown = unknown or f"the inputs of the target {name} are not known yet"
        if need.is_open or not need.targets:
            unknown = "it runs a script or a tool, which may read anything"
        return Dependencies(files, unknown, is_exact=True)

    def _find_files(self, target: str) -> set[Path]:
        files = {source.resolve() for source in self._model.targets[target].sources}
        for by_target in self._last_known:
            if inputs := by_target.get(target):
                files.update(Path(os.path.normpath(self._model.sources / f)) for f in inputs.files)
        return files
