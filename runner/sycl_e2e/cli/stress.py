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
from sycl_e2e.text import counted


def main(args: Namespace) -> int:
    catalog, cases = select(specs.selection(args), specs.spec(args))
    if args.tag == [GENERATED]:  # or the default tier would take nearly all of the time
        cases = [case for case in cases if GENERATED in case.tags] or cases
    repeats = Repeats(args.count, args.duration, args.until_fail, args.same_inputs)
    with StressProgress() as progress:
        coordinator = Coordinator(catalog, progress.show, cluster=specs.cluster(args))
        tallies = coordinator.stress(cases, repeats)
    several = len({tally.device for tally in tallies} - {""}) > 1
    named = {t.case.id + (f" on {t.device}" if several and t.device else ""): t for t in tallies}
    stream = sys.stderr if args.json else sys.stdout
    for name, tally in named.items():
        if tally.first_failure and not tally.findings:
            say(f"First failure of {name}:\n{tally.first_failure.output}\n", stream)
    for first, *others in by_cause(tallies):
        where = first.id + (f" on {first.device}" if several else "")
        say(f"{counted(len(others) + 1, 'failure')} of one cause, as in {where}:", stream)
        say(f"{first.output}\nreproduce:     {first.reproducer}\n", stream)
    for name, tally in named.items():
        say(f"{name}: {result(tally)}", stream)
    if args.json:
        say(json.dumps({"cases": [_as_json(*pair) for pair in named.items()]}))
    if not (runnable := [tally for tally in tallies if tally.unsupported is None or tally.runs]):
        raise UsageError("every selected case is UNSUPPORTED")
    wanting = any(t.failures or t.runs < (args.count or 1) for t in runnable)
    return 1 if wanting or coordinator.stop.reason or coordinator.journal.problems else 0


def result(tally: Tally) -> str:
    parts = [rates.describe(tally.failures, tally.runs)] if tally.runs else []
    parts += [] if tally.unsupported is None else [f"UNSUPPORTED: {tally.unsupported}"]
    return "; then ".join(parts) or "not run"


def _as_json(name: str, tally: Tally) -> dict[str, object]:
    low, high = rates.interval(tally.failures, tally.runs)
    counts = {"name": name, "runs": tally.runs, "failures": tally.failures}
    return counts | {"rate_low": low, "rate_high": high}
