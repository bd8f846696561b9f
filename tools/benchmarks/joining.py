"""Joining, on a random sample of a suite in intel/llvm's dialect.

With --keep, the copy of the suite, the sample and the proofs stay in that folder for the next run.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import Options, show, timed
from benchmarks.scripts import SYCL
from sycl_e2e.listing import config as config_file
from sycl_e2e.store import records

_SAMPLE_SIZE = 120
_DRAWN_AT_ONCE = 20


def prepare(options: Options) -> list[str]:
    """Copy the suite to `s`, draw the sample and prove it. Return the sample's paths."""
    if options.keep:
        options.keep.mkdir(parents=True, exist_ok=True)
        os.chdir(options.keep)
    if not Path("s").exists():
        if not options.suite:
            sys.exit("name the suite's folder with --suite")
        shutil.copytree(options.suite, "s", ignore=shutil.ignore_patterns("Output", "shard_*"))
        Path("s/lit.cfg.py").write_text(f"config.name = 's'\n{SYCL}")
    flags = f"-Dcxx_flags={options.cxx_flags}"
    if not Path("sample.txt").exists():
        Path("sample.txt").write_text("\n".join(_draw(flags)))
    sample = Path("sample.txt").read_text().split()
    subprocess.run(["sycl-e2e", "join", "-j2", flags, *sample], check=True)
    return sample


def results(*command: str) -> dict[str, tuple[str, float]]:
    """Run lit or sycl-e2e, and return the verdict and the seconds of each test, by its path."""
    Path("results.json").unlink(missing_ok=True)
    subprocess.run([*command, "-o", "results.json"], capture_output=True)
    return _read_results()


def _read_results() -> dict[str, tuple[str, float]]:
    tests = json.loads(Path("results.json").read_text())["tests"]
    return {test["name"].replace(" :: ", "/"): (test["code"], test["elapsed"]) for test in tests}


def _draw(flags: str) -> list[str]:
    """Return the first tests that pass under lit, in a random order of the whole suite."""
    dry = results("lit", "--no-execute", "-j1", "s")
    order = sorted(path for path, (verdict, _) in dry.items() if verdict != "UNSUPPORTED")
    random.Random(0).shuffle(order)
    passing: list[str] = []
    while order and len(passing) < _SAMPLE_SIZE:
        some, order = order[:_DRAWN_AT_ONCE], order[_DRAWN_AT_ONCE:]
        found = results("lit", "-j2", "--timeout=900", flags, *some)
        passing += [path for path in some if found[path][0] == "PASS"]
    return passing[:_SAMPLE_SIZE]


def against_lit(options: Options) -> None:
    """120 random tests of --suite that pass under lit, joined, against lit. Both have history."""
    sample = prepare(options)
    flags = f"-Dcxx_flags={options.cxx_flags}"
    timed("sycl-e2e", "rebalance", "-j2")
    lit = timed("lit", "-j2", flags, "-o", "results.json", *sample, codes=(0, 1))
    by_lit = _read_results()
    shutil.copy("results.json", "lit.json")
    ours = timed("sycl-e2e", "run", "-j2", flags, "-o", "results.json", *sample, codes=(0, 1))
    by_us = _read_results()
    record = next(records.history())
    print(f"  lit {lit.wall:.0f} s ({lit.cpu:.0f} CPU), ours {ours.wall:.0f} s", *record.notes)
    differing = [path for path in sample if by_lit[path][0] != by_us[path][0]]
    show(f"verdicts of {len(sample)} that differ {differing}", [len(differing)], at_most=0)
    show("our time / lit's", [ours.wall / lit.wall], at_most=0.5)

    joined = [case.id.replace(" :: ", "/") for case in record.cases if case.spared_build_seconds]
    builds = [build for shard in record.shards for build in shard.builds if build.members]
    building = sum(build.seconds for build in builds)
    under_lit = sum(by_lit[path][1] for path in joined)
    running = sum(by_us[path][1] for path in joined)
    show("share of the tests that ran from units", [len(joined) / len(sample)])
    show("their share of lit's time", [under_lit / sum(seconds for _, seconds in by_lit.values())])
    show("their time / their time under lit", [(building + running) / under_lit])
    show("their compile time / that under lit", [building / (under_lit - running)], at_most=0.25)


def largest_units(options: Options) -> None:
    """Builds the joined tests of the sample on one worker, which makes the largest units."""
    sample = prepare(options)
    joins = config_file.load(Path("s/shard_config.yaml")).joins
    joined = [path for path in sample if joins[path.replace("/", " :: ", 1)].group]
    flags = [f"-Dcxx_flags={options.cxx_flags}", "-Dtest-mode=build-only"]
    timed("sycl-e2e", "run", "-j1", *flags, *joined, codes=(0, 1))  # some cannot only build
    record = next(records.history())
    for shard in record.shards:
        if len(shard.builds) > 1:
            print(f"  {len(shard.builds):3} tests in {shard.cpu_seconds:.0f} CPU seconds")
    peak = max(shard.peak_memory_mb for shard in record.shards)
    show("most memory of any compiler", [peak], "MB", at_most=2048)
