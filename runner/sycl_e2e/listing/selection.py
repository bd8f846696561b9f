"""Which cases a command is about."""

import functools
import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sycl_e2e.errors import NothingSelectedError, UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.filters import is_unwanted, is_wanted
from sycl_e2e.listing.project import BUILTIN, locate
from sycl_e2e.listing.specs import paths_in_spec
from sycl_e2e.model.cases import Case
from sycl_e2e.model.changes import Since
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.model.suite import StartWorkers
from sycl_e2e.store.files import note
from sycl_e2e.suites import KINDS, suite_root
from sycl_e2e.text import counted

_SHOWN_LABELS = 30
_BUILTIN_IS_USED = (
    "there is no suite in this folder, so the built-in one is used; give a PATH for yours"
)


@dataclass(frozen=True)
class Selection:
    """The cases that the user has asked for."""

    targets: Sequence[str] = ()  # paths, `path::case` or case ids
    filter: str | None = None
    filter_out: str | None = None
    tags: Sequence[str] = ()
    narrow: Callable[[list[Case]], list[Case]] = list  # a front end's own filters
    labels: Sequence[str] = ()  # patterns; a case is kept if each fits one of its labels
    labels_out: Sequence[str] = ()  # the same, for the cases that are left out


def parse_params(words: Iterable[str]) -> dict[str, str]:
    """Turn the `NAME=VALUE` words of `-D` into a dictionary."""
    return {name: value for name, _, value in (word.partition("=") for word in words)}


def select(
    selection: Selection, spec: RunSpec, start_workers: StartWorkers | None = None
) -> tuple[Catalog, list[Case]]:
    """List the selection's paths. Return all that was found, and the cases that are selected.

    A suite that is slow to list may call `start_workers` meanwhile.
    """
    targets = [*selection.targets, *_paths_selected_whole(selection, spec)]
    ids = [target for target in targets if _is_id(target)]
    paths = [_path_and_selector(target) for target in targets if target not in ids]
    project = locate([path for path, _ in paths])
    if not paths and project.folder == BUILTIN:
        if any(kind.claims_folder(Path.cwd(), spec) for kind in KINDS):
            project = locate([Path.cwd()])
        elif below := _suite_below(Path.cwd()):
            note(f"{_BUILTIN_IS_USED}, such as {below.name}")
    catalog = Catalog(project, spec, start_workers=start_workers)
    groups = _group_for_each_target(catalog, paths or [(project.root, "")], ids)
    wanted = [case for group in groups for case in group if case.id not in catalog.deselected]
    if catalog.deselected and not wanted:
        raise UsageError("pytest's arguments, or the preset, deselect every case")
    # The cases of a promise are not known yet, so the filters cannot leave it out.
    promises = _promises(catalog, wanted, selection)
    kept = {case.id for case in promises} | _passing(wanted, promises, selection, catalog)
    chosen = set()
    for group in groups:
        group = [case for case in group if case.id in kept]
        chosen |= {case.id for case in in_tiers(group, project.config.opt_in, selection.tags)}
    catalog.is_selected = functools.partial(_is_selected, catalog, selection, chosen)
    labels = (selection.labels, selection.labels_out)
    catalog.filters = repr((selection.filter, selection.filter_out, selection.tags, *labels))
    catalog.asked = targets, catalog.filters, selection.narrow is list, bool(catalog.deselected)
    cases = [case for case in catalog.cases.values() if case.id in chosen]
    if spec.in_given_order:
        given = dict.fromkeys(case.id for group in groups for case in group)
        cases = [catalog.cases[case_id] for case_id in given if case_id in chosen]
    if spec.changed_since is not None:
        cases = _affected(catalog, cases, spec.changed_since)
    return catalog, cases


def _promises(catalog: Catalog, cases: list[Case], selection: Selection) -> list[Case]:
    """Return the promises among the cases, without those whose own labels leave them out."""
    builder = catalog.builder()
    if not builder:
        return []
    promises = [case for case in cases if builder.is_promise(case.test.name)]
    return [
        case
        for case in promises
        if not builder.has_its_labels(case.test.name) or _has_labels(case, selection, catalog)
    ]


def _passing(
    cases: list[Case], promises: list[Case], selection: Selection, catalog: Catalog
) -> set[CaseId]:
    """Return the ids that pass the labels and the filters. None need pass if there are promises."""
    try:
        passing = selection.narrow(filtered(_labelled(cases, selection, catalog), selection))
    except NothingSelectedError:
        if not promises:
            raise
        return set()
    return {case.id for case in passing}


def _is_selected(catalog: Catalog, selection: Selection, chosen: set[CaseId], case: Case) -> bool:
    """Return whether a case is selected that a build has revealed. `chosen` has the promises."""
    held_tags = set(catalog.project.config.opt_in) - set(selection.tags)
    is_held = "all" not in selection.tags and not held_tags.isdisjoint(case.tags)
    if case.id in catalog.deselected or (is_held and case.test.name not in chosen):
        return False
    try:
        return bool(filtered([case], selection)) and _has_labels(case, selection, catalog)
    except NothingSelectedError:
        return False


def _affected(catalog: Catalog, cases: list[Case], revision: str) -> list[Case]:
    """Return the cases that the changes since a revision can affect, and tell the catalog why."""
    from sycl_e2e.listing import affected

    commit, reasons = affected.find(catalog, revision)
    kept = [case for case in cases if case.test.name in reasons]
    unaffected = {case.test.name for case in cases} - reasons.keys()
    catalog.changes = Since(revision, commit, len(unaffected))
    catalog.reasons = reasons
    return kept


def _paths_selected_whole(selection: Selection, spec: RunSpec) -> list[str]:
    """Return the paths of the programs that flags such as --gtest name, and that run in full.

    Leave out a program if an id on the command line selects only some of its cases.
    """
    narrowed = {os.path.abspath(CaseId(target).file or ".") for target in selection.targets}
    return [path for path in paths_in_spec(spec) if os.path.abspath(path) not in narrowed]


def _group_for_each_target(
    catalog: Catalog, paths: list[tuple[Path, str]], ids: list[str]
) -> list[list[Case]]:
    """Return a list of cases for each of the `ids` and `paths` on the command line.

    Each path comes with its selector, the text after `::`, which may be "". Leave out a plain path
    if one of the ids selects some of its cases.
    """
    listed = [(_list(catalog, path), selector) for path, selector in paths]
    groups = [_named(list(catalog.cases.values()), case_id) for case_id in ids]
    named_by_id = {case.id for group in groups for case in group}
    for cases, selector in listed:
        if selector:
            # Two kinds of test in one file may spell its name from different folders.
            files = dict.fromkeys((case.id.suite, case.id.file) for case in cases)
            groups.append(_named(cases, *(CaseId.of(*file, selector) for file in files)))
        elif not any(case.id in named_by_id for case in cases):  # or it only says where an id is
            groups.append(cases)
    return groups


def _suite_below(folder: Path) -> Path | None:
    """Return a subfolder that holds a suite, which the user may have meant to run."""
    if folder.is_relative_to(BUILTIN):
        return None
    return next(filter(suite_root, sorted(folder.glob("*/"))), None)


def _list(catalog: Catalog, path: Path) -> list[Case]:
    cases = [case for inner in catalog.project.expand(path) for case in catalog.add(inner)]
    if not cases:
        raise UsageError(
            f"no tests in {path}: expected test_*.py files, tests of a lit suite or a CMake build "
            "folder. A test program needs --gtest, --catch2, --opencl-cts or `harnesses`."
        )
    return cases


def _named(cases: list[Case], *names: str) -> list[Case]:
    """Return the cases whose id is one of the names, or else those whose id begins with one.

    Raise UsageError if there is no such case.
    """
    found = [c for c in cases if c.id in names]
    found = found or [c for c in cases if any(map(c.id.is_under, names))]
    if not found:
        raise UsageError(f"no case is named '{names[0]}'; `sycl-e2e list` prints the ids")
    return found


def filtered(cases: list[Case], selection: Selection) -> list[Case]:
    """Return the cases that pass --filter and --filter-out, or raise an error if none does."""
    kept = cases
    if wanted := _regex("--filter", selection.filter):
        kept = [case for case in kept if is_wanted(wanted, case)]
    if unwanted := _regex("--filter-out", selection.filter_out):
        kept = [case for case in kept if not is_unwanted(unwanted, case)]
    if not kept:
        raise NothingSelectedError(f"the filter matches none of {counted(len(cases), 'case')}")
    return kept


def _labelled(cases: list[Case], selection: Selection, catalog: Catalog) -> list[Case]:
    """Return the cases that pass -L and -LE, as ctest applies those, or raise an error."""
    if not (selection.labels or selection.labels_out):
        return cases
    kept = [case for case in cases if _has_labels(case, selection, catalog)]
    if not kept:
        known = {label for case in cases for label in catalog.suite_of(case.test.name).labels(case)}
        raise NothingSelectedError(
            f"-L and -LE leave none of {counted(len(cases), 'case')}, whose labels are: "
            f"{', '.join(sorted(known)[:_SHOWN_LABELS]) or 'none'}"
        )
    return kept


def _has_labels(case: Case, selection: Selection, catalog: Catalog) -> bool:
    """Return whether a case passes -L and -LE."""
    labels = list(catalog.suite_of(case.test.name).labels(case))
    wanted = [_compiled("-L", pattern) for pattern in selection.labels]
    unwanted = [_compiled("-LE", pattern) for pattern in selection.labels_out]
    is_left_out = unwanted and _all_fit(unwanted, labels)
    return _all_fit(wanted, labels) and not is_left_out


def _all_fit(patterns: list[re.Pattern[str]], labels: list[str]) -> bool:
    return all(any(map(pattern.search, labels)) for pattern in patterns)


def in_tiers(
    cases: list[Case], opt_in: Sequence[str], tags: Sequence[str], named: Iterable[str] = ()
) -> list[Case]:
    """Return the cases, without those that have an `opt_in` tag which `tags` does not ask for.

    Keep a case whose id is in `named`, and keep all the cases if none would be left.
    """
    if unknown := set(tags) - {"all", *opt_in}:
        tiers = ", ".join([*opt_in, "all"])
        raise UsageError(
            f"'{unknown.pop()}' is not an opt-in tag of this suite; choose from {tiers}"
        )
    if "all" in tags:
        return cases
    held = set(opt_in) - set(tags)
    named = set(named)
    return [case for case in cases if held.isdisjoint(case.tags) or case.id in named] or cases


def _is_id(target: str) -> bool:
    spelled = CaseId(target)
    return bool(spelled.suite or (spelled.selector and not os.path.exists(spelled.file)))


def _path_and_selector(target: str) -> tuple[Path, str]:
    if os.path.exists(target):
        return Path(target), ""
    return Path(CaseId(target).file), CaseId(target).selector


def _regex(flag: str, pattern: str | None) -> re.Pattern[str] | None:
    if not pattern:
        return None
    return _compiled(flag, pattern, re.IGNORECASE)  # as in lit


def _compiled(flag: str, pattern: str, options: int = 0) -> re.Pattern[str]:
    try:
        return re.compile(pattern, options)
    except re.error as error:
        raise UsageError(f"{flag} '{pattern}' is not a regular expression: {error}") from None
