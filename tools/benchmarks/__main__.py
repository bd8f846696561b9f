"""Measures the product beside its peers and limits. Figures are medians (least to most)."""

import argparse
import contextlib
import os
import tempfile
from pathlib import Path
from unittest import mock

from benchmarks import (
    bisecting,
    building,
    builtin,
    cluster,
    conformance,
    joined_faults,
    joining,
    oracle_sizes,
    overhead,
    planning,
    programs,
    pytest_suites,
    reporting,
    scripts,
    sharing,
    shrinking,
    speed,
    upstream,
)
from benchmarks.measure import Options

BENCHMARKS = {
    "suite": builtin.whole_suite,
    "cores": builtin.cores,
    "sharing": sharing.device,
    "latency": speed.latency,
    "opencl": speed.opencl,
    "stress": speed.stress,
    "scale": speed.scale,
    "page": reporting.page,
    "history": reporting.history,
    "simulation": planning.simulation,
    "planning": planning.speed,
    "timings": planning.stale_timings,
    "wrong-costs": planning.wrong_costs,
    "empty": scripts.empty,
    "misled": scripts.misled,
    "trivial": scripts.trivial,
    "sleeping": scripts.sleeping,
    "split": scripts.split,
    "googletest": programs.googletest,
    "empty-pytest": overhead.empty_pytest,
    "empty-googletest": overhead.empty_googletest,
    "million": overhead.million,
    "slow-worker": overhead.slow_worker,
    "numpy": overhead.numpy_suite,
    "by-case": conformance.by_case,
    "cluster": cluster.stale,
    "cluster-cost": cluster.overhead,
    "shrink": shrinking.driver_bugs,
    "bisect-rare": bisecting.rare_failure,
    "bisect-order": bisecting.polluter,
    "oracle": oracle_sizes.judging,
    "oracle-cost": oracle_sizes.cost,
    "oracle-verify": oracle_sizes.verifying,
    "fixtures": pytest_suites.fixtures,
    "dpnp": pytest_suites.dpnp,
    "dpnp-ids": pytest_suites.dpnp_ids,
}
WITH_A_SUITE = {
    "cuts": upstream.cuts,
    "pieces": upstream.pieces,
    "planted": upstream.planted,
    "joined": joining.against_lit,
    "units": joining.largest_units,
    "joined-faults": joined_faults.planted,
    "dialect": upstream.dialect,
    "build": building.with_the_tests,
    "changed": building.planted_faults,
    "opencl-cts": conformance.opencl_cts,
}
USUAL, BENCHMARKS = list(BENCHMARKS), BENCHMARKS | WITH_A_SUITE

parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(BENCHMARKS)}")
parser.add_argument("--repeats", type=int, default=3)
parser.add_argument("--timings", type=Path, help="a folder of pytest-split files, SERIES.DATE.json")
parser.add_argument("--keep", type=Path, help="a folder for records and proofs that are to stay")
parser.add_argument("--device", default="", metavar="FILTER", help="for the built-in suite")
parser.add_argument("--suite", type=Path, help="another project's suite; see docs/figures.md")
parser.add_argument("--slow", nargs="+", default=[], metavar="TEST", help="in --suite, to split")
parser.add_argument("--cxx-flags", default="", metavar="FLAGS", help="for the tests of --suite")
args = parser.parse_args()
if unknown := set(args.names) - BENCHMARKS.keys():
    parser.error(f"no benchmark is named {unknown.pop()}")
timings, keep, suite = (path and path.resolve() for path in (args.timings, args.keep, args.suite))
options = Options(args.repeats, timings, keep, args.device, suite, args.slow, args.cxx_flags)
# Every contender gets bytecode and buffering, as after an ordinary install.
for variable in ("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED"):
    os.environ.pop(variable, None)
os.environ["PYTEST_ADDOPTS"] = "-p no:randomly"  # once installed, it shuffles every suite
for name in args.names or USUAL:
    print(f"\n{name}: {BENCHMARKS[name].__doc__}", flush=True)
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.chdir(folder),
        mock.patch.dict(os.environ),
    ):
        BENCHMARKS[name](options)
