"""Says which part of a project has been listed, so that a case's absence can be judged."""

import os
from collections.abc import Collection
from pathlib import Path

from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.ids import CaseId
from sycl_e2e.suites import suite_root


def left_out(catalog: Catalog, selected: Collection[CaseId]) -> list[CaseId]:
    """Return the ids of the catalog's cases that a filter or a missing `--tag` has left out."""
    existing = {*catalog.cases, *map(CaseId, catalog.deselected)}
    return sorted(existing.difference(selected))


def searched(catalog: Catalog) -> list[CaseId] | None:
    """Return the files and folders that were listed in full, spelled as in ids.

    Return None if the catalog holds all that the project's config names.
    """
    # With `only_kind`, a front end has collected the tests, by rules that we do not know.
    paths = {_real(path) for path, only_kind in catalog.added if not only_kind}
    project = catalog.project
    if project.config_path.exists() and paths.issuperset(map(_real, project.suites)):
        return None
    whole_suites = [path for path in paths if suite_root(path) == path]
    files = {(case.id.suite, case.id.file, case.test.path) for case in catalog.cases.values()}
    names = set()
    for suite, file, source in files:
        real_source = _real(Path(source))
        for path in paths.intersection([real_source, *real_source.parents]):
            if name := _spelled(path, file, real_source):
                names.add(CaseId.of(suite, name))
        # A CTest test has no file, and a lit test's file may lie outside its build folder.
        if suite and len(whole_suites) == len(paths):
            names.add(CaseId.of(suite, "."))
    return sorted(names)


def _spelled(path: Path, file: str, source: Path) -> str | None:
    """Return `path`, which is a test's `source` file or a folder above it, as ids write it.

    `file` is how ids write that source. Return None if `file` is not the end of its path.
    """
    if path == source and Path(file).name == source.name:
        return file
    parts = Path(file).parts
    if not parts or source.parts[-len(parts) :] != parts:
        return None
    levels_up = len(source.parts) - len(path.parts)
    return os.path.join(*parts[:-levels_up] or ["."])


def _real(path: Path) -> Path:
    """Return the path with the links among its folders resolved. A test's file may be a link."""
    if path.is_dir():
        return path.resolve()
    return path.parent.resolve() / path.name
