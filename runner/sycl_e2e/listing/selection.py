"""Which cases a command is about."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sycl_e2e.core.model import Case
from sycl_e2e.core.text import counted
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.project import locate


@dataclass(frozen=True)
class Selection:
    targets: Sequence[str] = ()  # paths, `path::case` or case ids
    filter: str | None = None
    filter_out: str | None = None
    tags: Sequence[str] = ()
    params: Mapping[str, str] = field(default_factory=dict)


def select(selection: Selection) -> tuple[Catalog, list[Case]]:
    ids = [target for target in selection.targets if _is_id(target)]
    targets = [_split(target) for target in selection.targets if target not in ids]
    catalog = Catalog.of(locate([path for path, _ in targets]), selection.params)
    cases = list(catalog.cases.values())
    if not cases:
        paths = ", ".join(map(str, catalog.project.paths))
        raise UsageError(f"no tests in {paths}: expected test_*.py files or a lit.cfg.py")
    named: set[str] = set()
    if ids or any(selector for _, selector in targets):
        cases, named = _targeted(cases, ids, targets)
    cases = filtered(cases, selection)
    return catalog, hold_back(cases, catalog.project.config.opt_in, selection.tags, named)


def filtered(cases: list[Case], selection: Selection) -> list[Case]:
    keep, drop = _regex("--filter", selection.filter), _regex("--filter-out", selection.filter_out)
    kept = [c for c in cases if (not keep or keep(c.id)) and not (drop and drop(c.id))]
    if not kept:
        raise UsageError(f"the filter matches none of {counted(len(cases), 'case')}")
    return kept


def hold_back(
    cases: list[Case], opt_in: Sequence[str], tags: Sequence[str], named: Iterable[str] = ()
) -> list[Case]:
    """Leave out the opt-in tiers that were not asked for, unless nothing else is selected."""
    if unknown := set(tags) - {"all", *opt_in}:
        tiers = ", ".join([*opt_in, "all"])
        raise UsageError(
            f"'{unknown.pop()}' is not an opt-in tag of this suite; choose from {tiers}"
        )
    held, named = set() if "all" in tags else set(opt_in) - set(tags), set(named)
    return [case for case in cases if held.isdisjoint(case.tags) or case.id in named] or cases


def _is_id(target: str) -> bool:
    return "::" in target and (" :: " in target or not os.path.exists(target.partition("::")[0]))


def _split(target: str) -> tuple[Path, str]:
    path, _, selector = (target, "", "") if os.path.exists(target) else target.partition("::")
    return Path(path), selector


def _targeted(
    cases: list[Case], ids: list[str], targets: list[tuple[Path, str]]
) -> tuple[list[Case], set[str]]:
    """The cases that the targets cover, and those of them that were named in full."""
    chosen: set[str] = set()
    prefixes = list(ids)
    for path, selector in targets:
        file = str(path.resolve() if path.is_dir() else path.parent.resolve() / path.name)
        inside = [case for case in cases if f"{case.test.path}/".startswith(f"{file}/")]
        if selector:
            name = inside[0].test.name if inside else str(path)
            prefixes.append(f"{name if ' :: ' in name else name.rpartition('::')[0]}::{selector}")
        elif not ids:  # beside ids, a plain path only says which suite they are from
            chosen.update(case.id for case in inside)
    for prefix in prefixes:
        under = (f"{prefix}/", f"{prefix}::")
        found = [case.id for case in cases if case.id == prefix or case.id.startswith(under)]
        if not found:
            raise UsageError(f"no case is named '{prefix}'; `sycl-e2e list` prints the ids")
        chosen.update([prefix] if prefix in found else found)
    return [case for case in cases if case.id in chosen], set(prefixes)


def _regex(flag: str, pattern: str | None) -> Callable[[str], object] | None:
    if not pattern:
        return None
    try:
        search = re.compile(pattern, re.IGNORECASE).search  # as in lit
    except re.error as error:
        raise UsageError(f"{flag} '{pattern}' is not a regular expression: {error}") from None
    return lambda case_id: case_id == pattern or search(case_id)
