"""`sycl-e2e replay`: does a failure follow the input, or the timing?"""

from argparse import Namespace

from msgspec.structs import replace

from sycl_e2e.cli import stress
from sycl_e2e.cli.progress import StressProgress
from sycl_e2e.engine.coordinator import Coordinator
from sycl_e2e.errors import UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.listing.selection import Selection, select
from sycl_e2e.model.cases import Case
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.spec import RunSpec, Toolchain
from sycl_e2e.reports.console import say
from sycl_e2e.scheduling.repeats import Repeats, Tally
from sycl_e2e.store import evidence, files


def saved_case(args: Namespace) -> tuple[evidence.Evidence, Catalog, Case]:
    """Load the evidence file that a failed case has left: the named file, or else the newest.

    Return the evidence, a catalog with the failed run's device, compiler and seed, and the case.
    The flags may choose another device or compiler.
    """
    path = args.evidence or next(iter(evidence.newest_first()), None)
    if path is None:
        raise UsageError(
            "there is no evidence in this folder; a failing kernel test saves some, "
            "but one with a known failure only under `sycl-e2e stress --count 1`"
        )
    saved = evidence.load(path)
    toolchain = Toolchain(
        compiler=args.compiler or saved.compiler,
        compiler_flags=args.compiler_flags or ("" if args.compiler else saved.compiler_flags),
    )
    spec = RunSpec(
        toolchain=toolchain,
        devices=tuple(args.devices or [saved.device]),
        seed=saved.seed,
        subcase=saved.subcase,
        timeout=saved.timeout,
        evidence=False,
    )
    catalog, cases = select(Selection([CaseId.of("", saved.path, saved.selector)]), spec)
    return saved, catalog, cases[0]


def main(args: Namespace) -> int:
    saved, catalog, case = saved_case(args)
    say(f"Replaying {case.id}, subcase {saved.subcase or '(none)'}, seed {saved.seed}.")
    say(f"It failed with:\n{saved.message}\n")
    rounds = []
    for seed, same_inputs in ((saved.seed, True), (saved.seed + 1, False)):
        spec = replace(catalog.spec, seed=seed)
        with StressProgress() as progress:
            coordinator = Coordinator(catalog.with_spec(spec), progress.show)
            rounds.append(coordinator.stress([case], Repeats(args.count, same_inputs=same_inputs)))
        if coordinator.stop.reason:
            return 1
    for same, fresh in zip(*rounds, strict=True):
        if args.devices[1:]:
            say(f"On {same.device}:")
        say(f"The same inputs: {stress.result(same)}\nFresh inputs: {stress.result(fresh)}")
        if same.first_failure and same.first_failure.inputs not in ("", saved.inputs):
            files.warn(
                "the inputs differ from the saved ones: has the test changed, or avoided rng?"
            )
        if same.runs:
            say(_conclusion(same, fresh))
    return int(any(tally.failures or not tally.runs for tallies in rounds for tally in tallies))


def _conclusion(same: Tally, fresh: Tally) -> str:
    """Return a sentence on whether a failure depends on the input or on the timing.

    `same` counts the runs on the saved input, and `fresh` the runs on new random inputs.
    """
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
