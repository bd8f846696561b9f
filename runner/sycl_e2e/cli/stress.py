"""`sycl-e2e stress`: how often does it fail?"""

import json
import sys
from argparse import Namespace

from sycl_e2e.cli import specs
from sycl_e2e.cli.progress import StressProgress
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.engine.stress import by_cause
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import select
from sycl_e2e.model.cases import GENERATED
from sycl_e2e.reports.console import say
from sycl_e2e.results import rates
from sycl_e2e.scheduling.repeats import Repeats, Tally
from sycl_e2e.store.files import note
from sycl_e2e.text import counted


def main(args: Namespace) -> int:
    catalog, cases = select(specs.selection(args), specs.spec(args))
    if catalog.changes and not cases:
        note(catalog.changes.sentence(is_all=True))
        return 0
    if args.tag == [GENERATED]:  # or the default tier would take nearly all of the time
        cases = [case for case in cases if GENERATED in case.tags] or cases
    repeats = Repeats(args.count, args.duration, args.until_fail, args.same_inputs)
    with StressProgress() as progress:
        coordinator = Coordinator(catalog, progress.show, cluster=specs.cluster(args))
        tallies = coordinator.stress(cases, repeats)
    _print_results(tallies, as_json=args.json)
    runnable = [tally for tally in tallies if tally.unsupported is None or tally.runs]
    if not runnable:
        raise UsageError("every selected case is UNSUPPORTED")
    if coordinator.stop.reason or coordinator.journal.problems:
        return 1
    return int(any(tally.failures or tally.runs < (args.count or 1) for tally in runnable))


def _print_results(tallies: list[Tally], *, as_json: bool) -> None:
    several_devices = len({tally.device for tally in tallies} - {""}) > 1

    def name_of(case_id: str, device: str) -> str:
        if several_devices and device:
            return f"{case_id} on {device}"
        return str(case_id)

    named = {name_of(tally.case.id, tally.device): tally for tally in tallies}
    stream = sys.stderr if as_json else sys.stdout
    for name, tally in named.items():
        if tally.first_failure and not tally.findings:
            say(f"First failure of {name}:\n{tally.first_failure.output}\n", stream)
    for findings in by_cause(tallies):
        first = findings[0]
        example = name_of(first.id, first.device)
        say(f"{counted(len(findings), 'failure')} of one cause, as in {example}:", stream)
        say(f"{first.output}\nreproduce:     {first.reproducer}\n", stream)
    for name, tally in named.items():
        say(f"{name}: {result(tally)}", stream)
    if as_json:
        say(json.dumps({"cases": [_as_json(name, tally) for name, tally in named.items()]}))


def result(tally: Tally) -> str:
    """Describe how often a repeated case failed, or why the case did not run."""
    parts = []
    if tally.runs:
        parts.append(rates.describe(tally.failures, tally.runs))
    if tally.unsupported is not None:
        parts.append(f"UNSUPPORTED: {tally.unsupported}")
    return "; then ".join(parts) or "not run"


def _as_json(name: str, tally: Tally) -> dict[str, object]:
    low, high = rates.interval(tally.failures, tally.runs)
    counts = {"name": name, "runs": tally.runs, "failures": tally.failures}
    return counts | {"rate_low": low, "rate_high": high}
