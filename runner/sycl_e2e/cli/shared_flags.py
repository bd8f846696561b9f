"""Adds the flags that several commands have in common."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from sycl_e2e.cli.help import Parser
from sycl_e2e.cli.numbers import NATURAL, SECONDS, WORKERS
from sycl_e2e.results import SUBJECTS
from sycl_e2e.suites import KINDS


def selection(parser: Parser) -> None:
    add = parser.add_argument
    add(
        "targets", nargs="*", metavar="PATH", help="folders, files or ids; pytest's flags follow --"
    )
    add("--filter", metavar="RE", default=os.getenv("LIT_FILTER"), help="only ids that match")
    add("--filter-out", metavar="RE", default=os.getenv("LIT_FILTER_OUT"), help="no ids that match")
    hint = "only cases with such a label: CTest's, a Catch2 tag, or a tag of ours"
    add("-L", "--label-regex", action="append", default=[], metavar="RE", help=hint)
    hint = "no cases with such a label"
    add("-LE", "--label-exclude", action="append", default=[], metavar="RE", help=hint)
    hint = "only tests that the changes since this git revision can affect"
    add("--changed-since", metavar="REF", help=hint)
    add("--tag", action="append", default=[], help="add an opt-in tier, or 'all'")
    params(parser)


def params(parser: Parser) -> None:
    """Add `-D`, and the flags that each kind of test registers."""
    add = parser.add_argument
    add("-D", "--param", action="append", default=[], metavar="NAME=VALUE", help="for lit configs")
    for kind in KINDS:
        kind.add_flags(parser, command=parser.prog.split()[1])


def devices(add: Callable[..., object], hint: str) -> None:
    add("--device", action="append", default=[], dest="devices", metavar="FILTER", help=hint)


def compiler(add: Callable[..., object]) -> None:
    add("--compiler", metavar="PATH", help="a DPC++ to test, with its own runtime")
    add("--compiler-flags", default="", metavar="FLAGS", help="for every SYCL kernel")


def whole(add: Callable[..., object]) -> None:
    add("--whole", action="store_true", help="take every C++ test exactly as it is written")


def execution(parser: Parser) -> None:
    add = parser.add_argument
    hint = "how many cases run at once (default: what cores and memory allow)"
    add("-j", "--workers", "--threads", type=WORKERS, metavar="N", help=hint)
    devices(add, "such as opencl:cpu; `sycl-e2e devices` lists them")
    compiler(add)
    add("--pool", metavar="PATTERN", help="spread the cases over all devices that match")
    hint = "exits with 0 if the device works (default: a small kernel)"
    add("--device-check", metavar="COMMAND", help=hint)
    add("--device-reset", metavar="COMMAND", help="for a device that has failed its check")
    add("--timeout", type=SECONDS, metavar="S", help="per case; 0 for none")
    add("--seed", type=NATURAL, default=0, metavar="N", help="for the inputs (default: 0)")
    add("--subcase", metavar="NAME", help="only this subcase, as a failure names it")
    hint = "give each case, or each test, a fresh process"
    add("--isolate", choices=("case", "test", "none"), default="none", help=hint)
    whole(add)
    hint = "fail a case in which the device's sanitizer finds a bad access or a data race"
    add("--sanitize", choices=("address", "race"), help=hint)
    add("--jit-cache", action="store_true", help="reuse compiled kernels, skipping the compiler")


def cluster(parser: Parser) -> None:
    add = parser.add_argument
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler, or its file; -j is then per host")
    hint = "for a worker, when none is there (default: 300)"
    add("--cluster-wait", type=SECONDS, metavar="S", help=hint)


def partitions(parser: Parser) -> None:
    add = parser.add_argument
    add("--partition", metavar="K/M", help="one machine's share")
    count, number = os.getenv("LIT_NUM_SHARDS") or None, os.getenv("LIT_RUN_SHARD") or None
    add("--num-shards", type=WORKERS, metavar="M", default=count, help="lit's name for M")
    add("--run-shard", type=WORKERS, metavar="K", default=number, help="lit's name for K")


def outputs(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="FILE", help="lit's JSON")
    add("--xunit-xml-output", type=Path, metavar="FILE", help="JUnit XML")
    add("--record", type=Path, metavar="FILE", help="the record, for merge, report and rebalance")
    add("--time-trace-output", type=Path, metavar="FILE", help="a timeline for Perfetto")
    add("--opencl-cts-results", type=Path, metavar="FOLDER", help="OpenCL-CTS's own JSON")
    parser.add_argument("--fail-on-flaky", action="store_true", help="exit 1 on a FLAKYPASS")


def json(parser: Parser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def baseline(parser: Parser) -> None:
    hint = "excuse the failures listed there; any other difference is red"
    parser.add_argument("--baseline", type=Path, metavar="FILE", help=hint)


def allow_different(parser: Parser) -> None:
    parser.add_argument(
        "--allow-different",
        action="extend",
        type=_subjects,
        default=[],
        metavar="WHAT",
        help=f"join records that differ in this: {', '.join(SUBJECTS)}",
    )


def _subjects(text: str) -> list[str]:
    if not set(text.split(",")) <= set(SUBJECTS):
        raise argparse.ArgumentTypeError(f"'{text}' is not one of {', '.join(SUBJECTS)}")
    return text.split(",")
