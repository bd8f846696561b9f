"""Plants each fault in a copy of the suite, runs the ordinary cases on the device, and counts."""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from mutation.catalogue import LEGAL, MUTANTS, Mutant
from mutation.reduction import MUTANTS as OF_REDUCTION
from mutation.trials import Trial, cases_of, copy_suite, plant, type_of
from sycl_e2e.process.machine import default_workers

FLOATS = {"half", "bfloat16", "float", "double"}
SEEDS = 20
Kills = dict[str, bool]  # by type


def make_conventional(folder: Path) -> None:
    for file in (folder / "e2e").glob("*.py"):
        text = re.sub(r"\b(inputs|oracle)\.(?=\w+\()", "conventional.", file.read_text())
        text = text.replace("\nfrom sycl_e2e", "\nimport conventional\nfrom sycl_e2e", 1)
        text = text.replace('    if pattern == "full":\n', "    if True:\n")
        text = text.replace("(0.5 + ctx.rng.random(shape))", "ctx.rng.uniform(-1, 1, shape)")
        file.write_text(text)
    shutil.copy(Path(__file__).with_name("conventional.py"), folder / "e2e")


@contextmanager
def trial(mutant: Mutant | None, cases: Sequence[str], flags: Sequence[str]) -> Iterator[Trial]:
    with tempfile.TemporaryDirectory() as name:
        if mutant:
            plant(mutant, Path(name))
        else:
            copy_suite(Path(name))
        yield Trial(mutant.name if mutant else "the control", Path(name), cases, flags)


def try_mutant(
    mutant: Mutant, planted: Trial, control: dict[str, float], compare: bool
) -> tuple[Kills, Kills]:
    ours, theirs = planted.killed(control, hangs=mutant.hangs), {}
    if compare and FLOATS & ours.keys():
        make_conventional(planted.folder)
        floats = [case for case in planted.cases if type_of(case) in FLOATS]
        theirs = replace(planted, cases=floats).killed(control, hangs=mutant.hangs)
    survivors, slipped = (
        [t for t, dead in result.items() if not dead] for result in (ours, theirs)
    )
    line = f"{mutant.name:40} killed in {len(ours) - len(survivors)}/{len(ours)} types"
    line += f"  SURVIVED in {', '.join(survivors)}" * bool(survivors)
    print(line + f"  (the usual rule misses {', '.join(slipped)})" * bool(slipped), flush=True)
    return ours, theirs


def false_alarms(planted: Trial) -> int:
    output = planted.command("stress", f"--count={SEEDS}", "--json", "-j1")
    cases = json.loads(output)["cases"]
    alarms: int = sum(case["failures"] + SEEDS - case["runs"] for case in cases)
    print(
        f"legal: {planted.name:33} {alarms} alarms in {len(cases)} cases x {SEEDS} seeds",
        flush=True,
    )
    return alarms


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/mutants", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the subset that CI runs")
    parser.add_argument("--only", default="", metavar="RE", help="mutants whose name matches")
    parser.add_argument(
        "--reduction", metavar="COMPILER", help="the faults of the sycl::reduction tier instead"
    )
    args = parser.parse_args()
    compiler = args.reduction and os.path.abspath(shutil.which(args.reduction) or args.reduction)
    flags = [f"--compiler={compiler}"] if compiler else []
    mutants, legal = (
        [m for m in group if re.search(args.only, m.name) and (m.quick or not args.quick)]
        for group in ((OF_REDUCTION, []) if compiler else (MUTANTS, LEGAL))
    )
    if not mutants + legal:
        parser.error("no mutant is selected")
    cases = {mutant: cases_of(mutant) for mutant in mutants + legal}
    control = {}
    if wanted := sorted({case for mutant in mutants for case in cases[mutant]}):
        with trial(None, wanted, flags) as unmutated:
            control = unmutated.control()
        print(f"with no fault planted, {len(control)} cases pass", flush=True)

    def kills(mutant: Mutant) -> tuple[Kills, Kills]:
        with trial(mutant, cases[mutant], flags) as planted:
            return try_mutant(mutant, planted, control, not (args.quick or compiler))

    def alarms_of(variant: Mutant) -> int:
        with trial(variant, cases[variant], flags) as planted:
            return false_alarms(planted)

    with ThreadPoolExecutor(default_workers()) as pool:
        results = list(pool.map(kills, mutants))
        alarms = sum(pool.map(alarms_of, legal))
    ours = [dead for result, _ in results for dead in result.values()]
    theirs = [dead for _, result in results for dead in result.values()]
    print(f"\n{sum(ours)} of {len(ours)} (mutant, type) pairs killed; {alarms} false alarms")
    if theirs:
        print(
            f"{theirs.count(False)} of the {len(theirs)} floating-point pairs survive "
            "uniform random inputs under (n-1)*eps*sum|x|"
        )
    return int(not all(ours) or alarms > 0)


sys.exit(main())
