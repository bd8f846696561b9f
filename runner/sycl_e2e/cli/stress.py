"""`sycl-e2e stress`: how often does it fail?"""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence

from sycl_e2e.cli import running, selecting
from sycl_e2e.engine.preparation import on_devices
from sycl_e2e.engine.stress import Repeats, Stress, Tally
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import select
from sycl_e2e.reports.console import say
from sycl_e2e.reports.progress import StatusLine
from sycl_e2e.results import rates


def main(args: Namespace) -> int:
    catalog, cases = select(selecting.selection(args))
    repeats = Repeats(running.workers(args), args.same_inputs, args.duration, args.until_fail)
    with running.engine(
        catalog, cases, running.settings(args), repeats.workers, stressing=True
    ) as engine:
        placed, _ = on_devices(cases, args.device, engine.first)
        tallies = [Tally(case, args.count) for case in placed]
        repeat(tallies, repeats, engine)
    stream = sys.stderr if args.json else sys.stdout
    for tally in tallies:
        if tally.first_failure:
            say(f"First failure of {_name(tally, args)}:\n{tally.first_failure}\n", stream)
    for tally in tallies:
        say(f"{_name(tally, args)}: {result(tally)}", stream)
    if args.json:
        say(json.dumps({"cases": [_as_json(tally, _name(tally, args)) for tally in tallies]}))
    if all(tally.unsupported is not None for tally in tallies):
        raise UsageError("every selected case is UNSUPPORTED")
    unrun = any(not tally.runs and tally.unsupported is None for tally in tallies)
    return int(any(tally.failures for tally in tallies) or unrun or bool(engine.stop.reason))


def repeat(tallies: Sequence[Tally], repeats: Repeats, engine: running.Engine) -> None:
    with StatusLine() as status:
        for _ in Stress(tallies, repeats, engine.stop).run(engine.first):
            runs, failures = sum(t.runs for t in tallies), sum(t.failures for t in tallies)
            status.show(f"{runs:,} runs, {failures:,} failed")


def result(tally: Tally) -> str:
    if tally.unsupported is not None:
        return f"UNSUPPORTED: {tally.unsupported}"
    return rates.describe(tally.failures, tally.runs) if tally.runs else "not run"


def _name(tally: Tally, args: Namespace) -> str:
    several = len(args.device) > 1 and tally.case.device
    return f"{tally.case.id} on {tally.case.device}" if several else tally.case.id


def _as_json(tally: Tally, name: str) -> dict[str, object]:
    low, high = rates.interval(tally.failures, tally.runs)
    return {
        "name": name,
        "runs": tally.runs,
        "failures": tally.failures,
        "rate_low": low,
        "rate_high": high,
    }
