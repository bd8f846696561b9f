"""Which cases a command is about."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sycl_e2e.errors import NothingSelectedError, UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import BUILTIN, locate
from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import PYTEST_ARGUMENTS
from sycl_e2e.model.ids import CaseId
from sycl_e2e.store.files import note
from sycl_e2e.suites import suite_root
from sycl_e2e.text import counted


@dataclass(frozen=True)
class Selection:
    """What the user asked for."""

    targets: Sequence[str] = ()  # paths, `path::case` or case ids
    filter: str | None = None
    filter_out: str | None = None
    tags: Sequence[str] = ()
    params: Mapping[str, Any] = field(default_factory=dict)
    arguments: Sequence[str] = ()  # see `SuiteOptions`
    narrow: Callable[[list[Case]], list[Case]] = list  # a front end's own filters


def parse_params(words: Iterable[str]) -> dict[str, str]:
    return {name: value for name, _, value in (word.partition("=") for word in words)}


def select(selection: Selection) -> tuple[Catalog, list[Case]]:
    ids = [target for target in selection.targets if _is_id(target)]
    targets = [_split(target) for target in selection.targets if target not in ids]
    project = locate([path for path, _ in targets])
    if not targets and project.folder == BUILTIN and PYTEST_ARGUMENTS in selection.params:
        raise UsageError("name the tests' folder before the --, as in `sycl-e2e run tests -- -k x`")
    if not targets and project.folder == BUILTIN and _hides_a_suite(Path.cwd()):
        note("there is no suite in this folder, so the built-in one is used; give a PATH for yours")
    catalog = Catalog(project, selection.params, selection.arguments)
    listed = [
        (_list(catalog, path), selector) for path, selector in targets or [(project.root, "")]
    ]
    groups = [_named(list(catalog.cases.values()), case_id) for case_id in ids]
    by_id = {case.id for group in groups for case in group}
    for cases, selector in listed:
        if selector:
            # Two kinds of test in one file may spell its name from different folders.
            files = dict.fromkeys((case.id.suite, case.id.file) for case in cases)
            groups.append(_named(cases, *(CaseId.of(*file, selector) for file in files)))
        elif not any(case.id in by_id for case in cases):  # or it only says where an id is from
            groups.append(cases)
    wanted = [case for group in groups for case in group if case.id not in catalog.deselected]
    if catalog.deselected and not wanted:
        raise UsageError("pytest's arguments deselect every case")
    matching = filtered(wanted, selection)
    kept = {case.id for case in selection.narrow(matching)}
    groups = [[case for case in group if case.id in kept] for group in groups]
    opt_in = project.config.opt_in
    chosen = {case.id for group in groups for case in in_tiers(group, opt_in, selection.tags)}
    return catalog, [case for case in catalog.cases.values() if case.id in chosen]


def _hides_a_suite(folder: Path) -> bool:
    return not folder.is_relative_to(BUILTIN) and any(map(suite_root, folder.glob("*/")))


def _list(catalog: Catalog, path: Path) -> list[Case]:
    cases = [case for inner in catalog.project.expand(path) for case in catalog.add(inner)]
    if not cases:
        raise UsageError(
            f"no tests in {path}: expected test_*.py files, tests of a lit suite or a CMake build "
            "folder. A test program needs --gtest or --catch2."
        )
    return cases


def _named(cases: list[Case], *names: str) -> list[Case]:
    found = [c for c in cases if c.id in names]
    found = found or [c for c in cases if any(map(c.id.is_under, names))]
    if not found:
        raise UsageError(f"no case is named '{names[0]}'; `sycl-e2e list` prints the ids")
    return found


def filtered(cases: list[Case], selection: Selection) -> list[Case]:
    keep, drop = _regex("--filter", selection.filter), _regex("--filter-out", selection.filter_out)
    kept = [c for c in cases if (not keep or keep(c.id)) and not (drop and drop(c.id))]
    if not kept:
        raise NothingSelectedError(f"the filter matches none of {counted(len(cases), 'case')}")
    return kept


def in_tiers(
    cases: list[Case], opt_in: Sequence[str], tags: Sequence[str], named: Iterable[str] = ()
) -> list[Case]:
    """The cases outside the opt-in tiers that were not asked for, or all if there are none."""
    if unknown := set(tags) - {"all", *opt_in}:
        tiers = ", ".join([*opt_in, "all"])
        raise UsageError(
            f"'{unknown.pop()}' is not an opt-in tag of this suite; choose from {tiers}"
        )
    held, named = set() if "all" in tags else set(opt_in) - set(tags), set(named)
    return [case for case in cases if held.isdisjoint(case.tags) or case.id in named] or cases


def _is_id(target: str) -> bool:
    spelled = CaseId(target)
    return bool(spelled.suite or (spelled.selector and not os.path.exists(spelled.file)))


def _split(target: str) -> tuple[Path, str]:
    spelled = CaseId(target)
    return (Path(target), "") if os.path.exists(target) else (Path(spelled.file), spelled.selector)


def _regex(flag: str, pattern: str | None) -> Callable[[str], object] | None:
    if not pattern:
        return None
    try:
        search = re.compile(pattern, re.IGNORECASE).search  # as in lit
    except re.error as error:
        raise UsageError(f"{flag} '{pattern}' is not a regular expression: {error}") from None
    return lambda case_id: case_id == pattern or search(case_id)
