"""Attacks the promise that green means that every selected case ran exactly once and was right.

`verdicts` runs random suites through random front ends, partitions, splits, retries and excuses,
and compares each exit code with a model. `mishaps` kills processes and fills disks.
`farm` delays, cuts off and kills the hosts of a cluster, and hangs their devices. It needs root.
`peers` compares with pytest, GoogleTest, Catch2, CTest and lit: see `tools/chaos peers --help`.
"""

import argparse
import multiprocessing
import os
import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from faults import farm, mishaps, verdicts
from sycl_e2e.process.machine import default_workers

_USUAL_ROUNDS = {"verdicts": 2000, "mishaps": 200, "farm": 200}
_FAULTS = {"mishaps": mishaps.FAULTS, "farm": farm.FAULTS}


def one_round(game: str, seed: int) -> tuple[str, bool]:
    faults = _FAULTS.get(game, [game])
    kind = faults[seed % len(faults)]
    with tempfile.TemporaryDirectory() as name:
        folder, rng = Path(name).resolve(), random.Random(seed)
        try:
            if game == "mishaps":
                mishaps.play(folder, kind, rng)
            elif game == "farm":
                farm.play(folder, kind, rng)
            else:
                kind = "green suites" if verdicts.play(folder, rng) else "red suites"
        except Exception as error:
            print(f"{game} --seed {seed} --rounds 1 ({kind}): {error}", flush=True)
            return kind, False
    return kind, True


def main() -> int:
    os.environ["PYTEST_ADDOPTS"] = "-p no:randomly"  # once installed, it shuffles every suite
    parser = argparse.ArgumentParser(prog="tools/chaos", description=__doc__)
    parser.add_argument("game", nargs="?", choices=_USUAL_ROUNDS, help="default: all")
    parser.add_argument("--rounds", type=int, help="default: 2,000 of verdicts, 200 of the others")
    parser.add_argument("--seed", type=int, default=0, help="of the first round")
    parser.add_argument("-j", type=int, default=default_workers(), help="rounds at once")
    args = parser.parse_args()
    results: Counter[tuple[str, bool]] = Counter()
    with ProcessPoolExecutor(args.j, multiprocessing.get_context("fork")) as pool:
        for game, usual in _USUAL_ROUNDS.items():
            seeds = range(args.seed, args.seed + (args.rounds or usual))
            if args.game in (None, game):
                results.update(pool.map(one_round, [game] * len(seeds), seeds))
    for kind in sorted({kind for kind, _ in results}):
        print(f"{kind:15} {results[kind, True]} held, {results[kind, False]} broke")
    return int(any(not held for _, held in results))


sys.exit(main())
