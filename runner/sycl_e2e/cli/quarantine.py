"""`sycl-e2e quarantine`: keep flaky cases running, and release them only on evidence."""

import datetime
from argparse import Namespace
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sycl_e2e.cli import specs, stress
from sycl_e2e.cli.progress import StressProgress
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.config import editing
from sycl_e2e.listing.project import whole, writable
from sycl_e2e.listing.specs import paths_in_spec, with_recorded_params
from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import CONFIG_FILE, Quarantine
from sycl_e2e.model.outcomes import Reason
from sycl_e2e.process.stopping import StopReason
from sycl_e2e.reports.console import say
from sycl_e2e.results.rates import runs_to_reject
from sycl_e2e.scheduling.repeats import Repeats, Tally
from sycl_e2e.store import files, records
from sycl_e2e.text import counted, is_wild


def main(args: Namespace) -> int:
    return {"add": _add, "list": _list, "verify": _verify}[args.action](args, _catalog(args))


def _catalog(args: Namespace) -> Catalog:
    """List the suite that the flags name, or this folder's, or else the one that ran last."""
    spec = specs.spec(args)
    paths = args.suite or paths_in_spec(spec)
    if not (paths or Path(CONFIG_FILE).exists()) and (latest := next(records.history(), None)):
        paths = records.suite_of(latest)
        spec = replace(with_recorded_params(spec, latest.params), params=spec.params)
    return Catalog.of(whole(paths), spec)


def _matching(entry: Quarantine, catalog: Catalog) -> list[Case]:
    return [case for case in catalog.cases.values() if entry.names(case.id)]


def _add(args: Namespace, catalog: Catalog) -> int:
    fields = {
        "case": args.case,
        "exact": (args.case in catalog.cases and is_wild(args.case)) or None,
        "device": args.device,
        "subcase": args.subcase,
        "failure": args.failure,
        "tracker": args.tracker,
        "reason": args.reason,
        "date": datetime.date.today(),
        "rate": float(f"{args.rate:.3g}"),
    }
    fields = {name: value for name, value in fields.items() if value is not None}
    entry = Quarantine(**fields)
    if not (cases := _matching(entry, catalog)):
        raise UsageError(
            f"'{args.case}' matches no case in {catalog.project.name}; "
            "`sycl-e2e list` prints the ids, and --suite, --gtest and so on name other tests"
        )
    if args.device and all(case.id.suite for case in cases):
        files.warn("--device applies to a lit test only if its suite calls configure_sycl")
    if args.subcase and not any(case.test.traits.has_subcases for case in cases):
        raise UsageError("only kernel cases have subcases; leave out --subcase")
    _rewrite(catalog, entry, fields)
    needed = runs_to_reject(entry.rate)
    say(f"Quarantined {counted(len(cases), 'case')}. Release takes {needed:,} clean runs.")
    if not args.failure:
        say("The entry excuses a wrong result, a crash or a timeout; --failure narrows that.")
    return 0


def _list(args: Namespace, catalog: Catalog) -> int:
    config = catalog.project.config
    if not config.quarantine:
        say("Nothing is quarantined.")
    for entry in config.quarantine:
        age = (datetime.date.today() - entry.date).days
        title = _title(entry)
        if entry in config.overdue(datetime.date.today()):
            title += "  [OVERDUE]"
        if not _matching(entry, catalog):
            title += "  [MATCHES NOTHING]"
        say(title)
        say(f"  {entry.reason} ({entry.tracker})")
        say(f"  since {entry.date} ({counted(age, 'day')}), rate {entry.rate:g}, {_owed(entry)}")
    return 0


def _verify(args: Namespace, catalog: Catalog) -> int:
    entries = [
        entry
        for entry in catalog.project.config.quarantine
        if args.case is None or args.case in entry.patterns or entry.names(args.case)
    ]
    if not entries:
        raise UsageError("no such entry; `sycl-e2e quarantine list` shows them")
    released = 0
    for entry in entries:
        tallies, interrupted = _repeat(args, catalog, entry)
        released += _conclude(catalog, entry, tallies)
        if interrupted:
            break
    return int(released < len(entries))


def _repeat(args: Namespace, catalog: Catalog, entry: Quarantine) -> tuple[list[Tally], bool]:
    """Run the cases of a quarantine entry repeatedly, to see whether they still fail.

    Return each case's counts of runs and failures, and whether the user pressed Ctrl-C.
    """
    if args.subcase not in (None, entry.subcase):
        raise UsageError("verify must run what the rate was measured on; leave out --subcase")
    if catalog.spec.params.get("test-mode") == "build-only":
        raise UsageError("verify must run the tests; leave out -D test-mode=build-only")
    cases = _matching(entry, catalog)
    remaining = max(runs_to_reject(entry.rate) - entry.clean_runs, 1)
    seed = catalog.spec.seed + entry.clean_runs  # no input counts twice
    spec = replace(catalog.spec, subcase=entry.subcase, seed=seed)
    repeats = Repeats(min(remaining, args.count or remaining), args.duration, until_fail=True)
    with StressProgress() as progress:
        coordinator = Coordinator(catalog.with_spec(spec), progress.show)
        tallies = coordinator.stress(
            cases, repeats, lambda case, target: entry.covers(case.id, target.devices)
        )
    if coordinator.journal.problems and not any(tally.failures for tally in tallies):
        raise UsageError(f"{_title(entry)} cannot be verified: {coordinator.journal.problems[0]}")
    return tallies, coordinator.stop.reason is StopReason.INTERRUPTED


def _conclude(catalog: Catalog, entry: Quarantine, tallies: list[Tally]) -> bool:
    """Update a quarantine entry in the config file from the results of repeating its cases.

    A failure resets the entry's count of clean runs to 0. Once there are enough clean runs, remove
    the entry. Return whether the entry was removed.
    """
    title = _title(entry)
    for tally in tallies:
        if not (failure := tally.first_failure):
            continue
        if failure.reason in {Reason.BROKEN_TEST, Reason.BUILD_ERROR} - entry.reasons:
            raise UsageError(f"{title} cannot be verified: {failure.output}")
        _rewrite(catalog, entry, {"clean_runs": 0})
        say(f"{failure.output}\n{tally.case.id}: {stress.result(tally)}")
        say(f"{title}: still failing; {_owed(replace(entry, clean_runs=0))}")
        return False
    unrun = [tally.case.id for tally in tallies if tally.unsupported is not None]
    if unrun or not tallies:
        what = f"{unrun[0]} does not run" if unrun else "it matches nothing that runs"
        say(f"{title}: kept, as {what} on this device; see --device, or narrow the entry")
        return False
    entry = replace(entry, clean_runs=entry.clean_runs + min(tally.runs for tally in tallies))
    if entry.clean_runs < runs_to_reject(entry.rate):
        _rewrite(catalog, entry, {"clean_runs": entry.clean_runs})
        say(f"{title}: {counted(entry.clean_runs, 'clean run')} so far; {_owed(entry)}")
        return False
    _rewrite(catalog, entry, None)
    clean = counted(entry.clean_runs, "clean run")
    say(f"{title}: released; {clean} reject the rate {entry.rate:g} with 95% confidence")
    return True


def _title(entry: Quarantine) -> str:
    title = ", ".join(entry.patterns)
    if entry.device != "*":
        title += f" on {entry.device}"
    return title


def _owed(entry: Quarantine) -> str:
    """Say how many more clean runs it takes to release a quarantine entry."""
    return f"{max(runs_to_reject(entry.rate) - entry.clean_runs, 1):,} clean runs remain"


def _rewrite(catalog: Catalog, entry: Quarantine, fields: dict[str, Any] | None) -> None:
    """Add a quarantine entry to the config file or update it, or with no `fields` remove it."""
    project = writable(catalog.project)
    with files.locked(project.folder), editing(project.config_path) as document:
        entries = document.get("quarantine") or []
        usual = {"case": None, "device": "*", "driver": "*", "subcase": None, "failure": None}
        scopes = [[stored.get(key) or value for key, value in usual.items()] for stored in entries]
        scope = [getattr(entry, key) for key in usual]
        if scope not in scopes:
            if fields and "case" in fields:
                document["quarantine"] = [*entries, fields]
        elif fields is None:
            del entries[scopes.index(scope)]
            if not entries:
                del document["quarantine"]
        else:
            stored = entries[scopes.index(scope)]
            for name, value in {"clean_runs": 0, **fields}.items():
                if stored.get(name, 0) != value:
                    stored[name] = value
