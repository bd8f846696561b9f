"""Plants each fault in a copy of the suite, runs the ordinary cases on the device, and counts."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mutation.catalogue import ALL, LEGAL, MUTANTS, Mutant
from sycl_e2e.engine.machine import default_workers

ROOT = Path(__file__).resolve().parents[2]
FLOATS = {"half", "bfloat16", "float", "double"}
SEEDS = 20


def plant(mutant: Mutant, folder: Path) -> None:
    shutil.copytree(
        ROOT / "e2e", folder / "e2e", ignore=shutil.ignore_patterns("cpp", "lit.*", "__*")
    )
    shutil.copy(ROOT / "shard_config.yaml", folder)
    file = folder / "e2e" / mutant.file
    pattern = r"\s+".join(map(re.escape, mutant.old.split()))  # however the lines are wrapped
    text, count = re.subn(pattern, lambda _: mutant.new, file.read_text())
    if not count:
        sys.exit(f"{mutant.name}: {mutant.file} no longer holds `{mutant.old}`")
    file.write_text(f"#include <sycl/group_barrier.hpp>\n{text}" if file.suffix == ".cpp" else text)


def make_conventional(folder: Path) -> None:
    for file in (folder / "e2e").glob("*.py"):
        text = re.sub(r"\b(inputs|oracle)\.(?=\w+\()", "conventional.", file.read_text())
        text = text.replace("import numpy as np", "import numpy as np\nimport conventional")
        text = text.replace('    if pattern == "full":\n', "    if True:\n")
        text = text.replace("(0.5 + ctx.rng.random(shape))", "ctx.rng.uniform(-1, 1, shape)")
        file.write_text(text)
    shutil.copy(Path(__file__).with_name("conventional.py"), folder / "e2e")


def command(folder: Path, mutant: Mutant, types: str, *words: str) -> str:
    typed = f"(?=.*/({types})(/|$))" if types != ALL else ""
    selection = [
        "--filter",
        f"^{typed}.*{mutant.cases}",
        "--filter-out",
        "/(plus|m.*|bit_.*)/bool/",
    ]
    done = subprocess.run(
        ["sycl-e2e", *words, *selection, "-j1", "--timeout=5"],
        cwd=folder,
        capture_output=True,
        text=True,
    )
    if done.returncode not in (0, 1):
        sys.exit(f"{mutant.name}: {done.stderr}")
    return done.stdout


def killed(folder: Path, mutant: Mutant, types: str) -> dict[str, bool]:
    """For each type, whether one of its cases failed for the right reason."""
    command(folder, mutant, types, "run", "-q", "-o", "results.json")
    by_type: dict[str, bool] = defaultdict(bool)
    for case in json.loads((folder / "results.json").read_text())["tests"]:
        if case["code"] == "UNRESOLVED" or case["output"].startswith("compilation failed"):
            sys.exit(f"{mutant.name} broke the test instead:\n{case['name']}\n{case['output']}")
        if case["code"] in ("PASS", "FAIL", "TIMEOUT"):
            dtype = next(
                (part for part in case["name"].split("/") if part in ALL.split("|")), "any"
            )
            by_type[dtype] |= case["code"] != "PASS"
    if not by_type:
        sys.exit(f"{mutant.name}: no case ran")
    return by_type


def try_mutant(mutant: Mutant, compare: bool) -> tuple[dict[str, bool], dict[str, bool]]:
    with tempfile.TemporaryDirectory() as name:
        plant(mutant, Path(name))
        ours, theirs = killed(Path(name), mutant, mutant.types), {}
        if compare and (floats := FLOATS & ours.keys()):
            make_conventional(Path(name))
            theirs = killed(Path(name), mutant, "|".join(floats))
    survivors, slipped = (
        [t for t, dead in result.items() if not dead] for result in (ours, theirs)
    )
    line = f"{mutant.name:40} killed in {len(ours) - len(survivors)}/{len(ours)} types"
    line += f"  SURVIVED in {', '.join(survivors)}" * bool(survivors)
    print(line + f"  (the usual rule misses {', '.join(slipped)})" * bool(slipped), flush=True)
    return ours, theirs


def false_alarms(variant: Mutant) -> int:
    with tempfile.TemporaryDirectory() as name:
        plant(variant, Path(name))
        output = command(Path(name), variant, variant.types, "stress", f"--count={SEEDS}", "--json")
    cases = json.loads(output)["cases"]
    alarms: int = sum(case["failures"] + SEEDS - case["runs"] for case in cases)
    print(
        f"legal: {variant.name:33} {alarms} alarms in {len(cases)} cases x {SEEDS} seeds",
        flush=True,
    )
    return alarms


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/mutants", description=__doc__)
    parser.add_argument("--quick", action="store_true", help="the subset that CI runs")
    parser.add_argument("--only", default="", metavar="RE", help="mutants whose name matches")
    args = parser.parse_args()
    mutants, legal = (
        [m for m in group if re.search(args.only, m.name) and (m.quick or not args.quick)]
        for group in (MUTANTS, LEGAL)
    )
    with ThreadPoolExecutor(default_workers()) as pool:
        results = list(pool.map(lambda mutant: try_mutant(mutant, not args.quick), mutants))
        alarms = sum(pool.map(false_alarms, legal))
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
