"""The command line of `tools/chaos peers`."""

import argparse
import functools
import importlib.util
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from faults import peers
from faults.peers import commands, programs, rounds
from faults.peers.suite import KINDS, catalog

_SHOWN_BUGS = 6


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/chaos peers", description=peers.__doc__)
    add = parser.add_argument
    add("--rounds", type=int, default=3000, help="default: 3,000")
    add("--seed", type=int, default=0, help="of the first round")
    add("--kind", choices=list(KINDS), help="default: all")
    add("--feature", action="append", default=[], help="only this, from the catalog of --kind")
    add("--keep", type=Path, metavar="FOLDER", help="for the files of each broken round")
    add("--product", type=Path, metavar="BIN_FOLDER", help="of another installation to test")
    add("-j", type=int, default=len(os.sched_getaffinity(0)) + 1, help="rounds at once")
    args = parser.parse_args()
    for feature in args.feature:
        if not args.kind or feature not in catalog(args.kind).features:
            parser.error(f"--feature {feature} needs a --kind whose catalog has that feature")
    if args.product and not (args.product / "python").exists():
        parser.error(f"{args.product} has no python; name the bin folder of an environment")
    if args.kind != "pytest" and not programs.CTEST.exists():
        parser.error("GoogleTest, Catch2 and CMake are missing; run tools/install-test-tools")
    return args


def restart(product: Path | None) -> int:
    """Run this command again in the product's Python, with a folder for compiled modules.

    Without that folder, every pytest would compile its plugins anew where it cannot write to them.
    """
    python = Path(sys.executable)
    if product:
        python = product.absolute() / "python"
    with tempfile.TemporaryDirectory() as bytecode:
        env = os.environ | {"PEERS_RESTARTED": "1", "PYTHONPYCACHEPREFIX": bytecode}
        env.pop("PYTHONDONTWRITEBYTECODE", None)
        return subprocess.call([python, "-P", "-m", "faults.peers", *sys.argv[1:]], env=env)


def prepare(kinds: list[str]) -> None:
    """Check for pytest's plugins, build the C++ programs, and import what the rounds share."""
    missing = [name for name in commands.PLUGINS.values() if not importlib.util.find_spec(name)]
    if missing and "pytest" in kinds:
        sys.exit(f"{sys.executable} lacks {', '.join(missing)}; install or add them to PYTHONPATH")
    for kind in kinds:
        for feature in catalog(kind).features.values():
            for program in feature.programs.values():
                programs.built(program)
    commands.warm_up()


def print_broken(outcome: rounds.Outcome) -> None:
    print(f"peers --kind {outcome.kind} --seed {outcome.seed} --rounds 1 ({outcome.about})")
    for bug in outcome.bugs[:_SHOWN_BUGS]:
        print(f"    {bug}", flush=True)


def print_summary(outcomes: list[rounds.Outcome]) -> None:
    for kind in KINDS:
        played = [outcome for outcome in outcomes if outcome.kind == kind]
        if not played:
            continue
        broke = sum(1 for outcome in played if outcome.bugs)
        green = sum(1 for outcome in played if outcome.was_green)
        seconds = sum(outcome.cpu_seconds for outcome in played) / len(played)
        print(
            f"{kind:7} {len(played) - broke} held, {broke} broke; "
            f"{green} green by their own runner; {seconds:.2f} CPU seconds a round"
        )
    print("Rounds with an allowed difference:")
    for rule, count in Counter(rule for each in outcomes for rule in each.rules).most_common():
        print(f"{count:7} {rule}")


def main() -> int:
    args = parse_arguments()
    if "PEERS_RESTARTED" not in os.environ:
        return restart(args.product)
    prepare([kind for kind in KINDS if args.kind in (None, kind)])
    ask_for_help = [str(Path(sys.executable).parent / "sycl-e2e"), "run", "--help"]
    run_help = subprocess.check_output(ask_for_help, text=True)
    options = rounds.Options(args.kind, args.feature, args.keep, run_help)
    play = functools.partial(rounds.play, options=options)
    outcomes = []
    with ProcessPoolExecutor(args.j, multiprocessing.get_context("fork")) as pool:
        for outcome in pool.map(play, range(args.seed, args.seed + args.rounds)):
            outcomes.append(outcome)
            if outcome.bugs:
                print_broken(outcome)
    print_summary(outcomes)
    return int(any(outcome.bugs for outcome in outcomes))


sys.exit(main())
