"""`sycl-e2e replay`: does a failure follow the input, or the timing?"""

from argparse import Namespace

from msgspec.structs import replace

from sycl_e2e.cli import running, stress
from sycl_e2e.engine.preparation import on_devices
from sycl_e2e.engine.stress import Repeats, Tally
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.cases import Settings
from sycl_e2e.reports.console import say
from sycl_e2e.store import evidence, files


def main(args: Namespace) -> int:
    path = args.evidence or next(iter(evidence.newest_first(files.STATE / "evidence")), None)
    if path is None:
        raise UsageError("there is no evidence in this folder; a wrong result saves some")
    saved = evidence.load(path)
    catalog, cases = select(Selection([f"{saved.path}::{saved.selector}"]))
    say(f"Replaying {cases[0].id}, subcase {saved.subcase or '(none)'}, seed {saved.seed}.")
    say(f"It failed with:\n{saved.message}\n")
    tallies = []
    for seed, same_inputs in ((saved.seed, True), (saved.seed + 1, False)):
        with running.engine(
            catalog, cases, Settings(seed, saved.subcase), 1, stressing=True
        ) as engine:
            engine.first.settings = replace(engine.first.settings, evidence=None)
            placed, _ = on_devices(cases, args.device or [saved.device], engine.first)
            tallies.append(Tally(placed[0], args.count))
            stress.repeat(tallies[-1:], Repeats(1, same_inputs), engine)
        say(f"{'The same' if same_inputs else 'Fresh'} inputs: {stress.result(tallies[-1])}")
        if engine.stop.reason or not tallies[-1].runs:
            return 1
    same, fresh = tallies
    if same.inputs and same.inputs != saved.inputs:
        files.warn(
            "the inputs differ from the saved ones: has the test changed, or avoided ctx.rng?"
        )
    say(_conclusion(same, fresh))
    return int(bool(same.failures or fresh.failures))


def _conclusion(same: Tally, fresh: Tally) -> str:
    if same.failures == same.runs:
        scope = (
            "and so does every other input" if fresh.failures == fresh.runs else "and others pass"
        )
        return f"The failure follows the input: this one fails every time, {scope}."
    if same.failures:
        return "The failure follows the timing: the same input both passes and fails."
    return (
        "The saved input passes now, so the failure follows the timing or the cases that ran "
        "before it, unless the code has changed. `sycl-e2e stress` can look for longer."
    )
