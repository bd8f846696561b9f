"""Gives random and damaged inputs to the code that reads them. A seed always gives the same inputs.

`joiner` tries C++ sources and RUN lines, and builds a few programs both alone and joined.
`readers` tries the files that sycl-e2e reads, and the output of test programs and of sanitizers.
The exit code is 1 if an input causes an undocumented error, a hang or a wrong result.
"""

import argparse
import sys
import time
from pathlib import Path

from fuzzing import campaign, cmake_files, joined_programs, joiner, own_files, printouts, records

_FUZZERS = {
    "joiner": [*joiner.TARGETS, *joined_programs.TARGETS],
    "readers": [*own_files.TARGETS, *records.TARGETS, *cmake_files.TARGETS, *printouts.TARGETS],
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tools/fuzz", description=__doc__)
    parser.add_argument("fuzzer", choices=_FUZZERS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--target", help="try only this target")
    parser.add_argument(
        "--out", type=Path, default=Path(".sycl-e2e/fuzz"), help="the folder for failing inputs"
    )
    amount = parser.add_mutually_exclusive_group()
    amount.add_argument("--seconds", type=float, default=60, help="for all targets; default: 60")
    amount.add_argument("--inputs", type=int, help="for each target; a slow target gets fewer")
    amount.add_argument("--replay", type=Path, metavar="FILE", help="check a saved input again")
    return parser


def main() -> int:
    parser = _parser()
    args = parser.parse_args()
    by_name = {target.name: target for target in _FUZZERS[args.fuzzer]}
    chosen = args.target or (args.replay and campaign.target_of(args.replay))
    if chosen and chosen not in by_name:
        parser.error(f"there is no target '{chosen}'; there are {', '.join(by_name)}")
    if args.replay:
        failure = campaign.check(by_name[chosen], args.replay.read_bytes())
        print(failure.trace if failure else f"{args.replay} passes")
        return int(bool(failure))

    targets = [by_name[chosen]] if chosen else by_name.values()
    campaigns = [campaign.Campaign(target, args.seed, args.out) for target in targets]
    if args.inputs is None:
        campaign.run_for(campaigns, args.seconds)
    else:
        campaign.run_inputs(campaigns, args.inputs)
    for one in campaigns:
        print(one.summary())
    tried = sum(one.tried for one in campaigns)
    print(f"{tried:,} inputs in {time.process_time():.0f} s of CPU time, without the compiler's")
    return int(any(one.failed for one in campaigns))


sys.exit(main())
