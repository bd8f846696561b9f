"""`sycl-e2e recheck`: run the cases that are switched off or excused, and list those that work."""

import os
from argparse import Namespace
from collections.abc import Sequence

from msgspec.structs import replace

from sycl_e2e.cli import specs
from sycl_e2e.cli.progress import StressProgress
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.engine.stress import Wanted
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.config import editing
from sycl_e2e.listing.project import whole, writable
from sycl_e2e.listing.selection import select
from sycl_e2e.model.cases import Case, Target
from sycl_e2e.model.config import KnownFailure
from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.model.spec import RunSpec
from sycl_e2e.programs.environment import ALSO_RUN_DISABLED
from sycl_e2e.reports.console import say
from sycl_e2e.scheduling.repeats import Repeats, Tally
from sycl_e2e.store import files
from sycl_e2e.text import counted, one_line


def main(args: Namespace) -> int:
    spec = replace(specs.spec(args), evidence=False)
    catalog, cases = select(specs.selection(args), spec)
    marked = {case.id: why for case in cases if (why := _mark(catalog, case))}
    off_here = _off_here(catalog, [case for case in cases if case.id in marked])
    known = [one for one in catalog.project.config.known_failures if _can_show(spec, one)]

    def is_wanted(case: Case, target: Target) -> bool:
        is_known = any(entry.covers(case.id, target.devices) for entry in known)
        return is_known or (case.id, target.id) in off_here

    os.environ.update(ALSO_RUN_DISABLED)
    catalog, cases = select(specs.selection(args), replace(spec, runs_disabled=True))
    suspects = [one for one in cases if one.id in marked or any(e.names(one.id) for e in known)]
    tallies = _repeat(catalog, suspects, Repeats(args.count, most_failures=1), is_wanted)
    ran = [tally for tally in tallies if tally.runs]
    working = [tally for tally in ran if tally.runs >= args.count and not tally.failures]
    for tally in working:
        reasons = [one.reason for one in known if one.covers(tally.case.id, tally.devices)]
        why = "; ".join(filter(None, [marked.get(tally.case.id), *reasons]))
        place = f" on {tally.device}" if tally.device else ""
        say(one_line(f"{tally.case.id}{place}  ({why})"))
    say(
        f"Of {counted(len(ran), 'case')} switched off or excused here, {len(working):,} passed "
        f"all of {counted(args.count, 'run')}."
    )
    if args.edit:
        _remove_cured(catalog, tallies, args.count)
    return 0


def _can_show(spec: RunSpec, entry: KnownFailure) -> bool:
    """Return whether a run of this spec would show the known failure, if that were still there."""
    if spec.subcase:
        return False
    return bool(spec.toolchain.sanitize) == (Reason.SANITIZER in entry.reasons)


def _mark(catalog: Catalog, case: Case) -> str | None:
    return catalog.suite_of(case.test.name).switched_off(case)


def _off_here(catalog: Catalog, marked: list[Case]) -> set[tuple[str, str]]:
    """Run each marked case as it is. Return the id and the device wherever its mark applies."""
    found: set[tuple[str, str]] = set()
    for tally in _repeat(catalog, marked, Repeats(count=1)):
        passes_unexpectedly = tally.first_failure and tally.first_failure.verdict is Verdict.XPASS
        if tally.unsupported is not None or passes_unexpectedly:
            found.add((tally.case.id, tally.device))
    return found


def _repeat(
    catalog: Catalog, cases: Sequence[Case], repeats: Repeats, wanted: Wanted = None
) -> list[Tally]:
    if not cases:
        return []
    with StressProgress() as progress:
        coordinator = Coordinator(catalog, progress.show)
        tallies = coordinator.stress(cases, repeats, wanted)
    if coordinator.stop.reason:
        raise KeyboardInterrupt
    if coordinator.journal.problems:  # such as a process that crashed after its last case
        raise UsageError(f"no pass can be trusted: {coordinator.journal.problems[0]}")
    return tallies


def _remove_cured(catalog: Catalog, tallies: list[Tally], count: int) -> None:
    """Remove each known failure whose cases have all passed, in all of the suite's tiers."""
    project = writable(catalog.project)
    every_case = Catalog.of(whole([str(project.root)]), catalog.spec).cases | catalog.cases

    def is_cured(entry: KnownFailure) -> bool:
        # A pass proves nothing of a failure that does not always come.
        if not (entry.always and _can_show(catalog.spec, entry)):
            return False
        covered = [one for one in tallies if entry.covers(one.case.id, one.devices)]
        if not covered or any(one.failures or one.runs < count for one in covered):
            return False
        return {one.case.id for one in covered} == set(filter(entry.names, every_case))

    cured = [is_cured(entry) for entry in project.config.known_failures]
    if any(cured):
        with files.locked(project.folder), editing(project.config_path) as document:
            entries = zip(document["known_failures"], cured, strict=True)
            document["known_failures"] = [entry for entry, is_gone in entries if not is_gone]
    say(f"Removed {counted(sum(cured), 'known failure')} from {project.config_path.name}.")
