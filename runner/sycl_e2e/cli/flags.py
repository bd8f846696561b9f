"""Every flag of every subcommand. Imports nothing heavy, so that `--help` is instant."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sycl_e2e.cli import shared_flags
from sycl_e2e.cli.numbers import COUNT, NATURAL, SECONDS, WORKERS, number, rate
from sycl_e2e.cli.shared_flags import Parser


def _run(parser: Parser) -> None:
    shared_flags.selection(parser)
    hint = "build what the selected tests of a CMake build folder need, while they run"
    parser.add_argument("--build", action="store_true", help=hint)
    shared_flags.execution(parser)
    shared_flags.cluster(parser)
    shared_flags.partitions(parser)
    shared_flags.outputs(parser)
    shared_flags.baseline(parser)
    add = parser.add_argument
    add("-v", "--verbose", action="store_true", help="show the whole output of failures")
    add("-a", "--show-all", action="store_true", help="show every case's output")
    add("-s", "--succinct", action="store_true", help="print no line for a case that is green")
    add("-q", "--quiet", action="store_true", help="print only failures")
    add("--time-tests", action="store_true", help="list the slowest cases")
    add(
        "--max-time",
        type=number(float, 0.001, 1e6),
        metavar="S",
        help="stop, and fail, after this",
    )
    add("--max-failures", type=COUNT, metavar="N", help="stop after this many")
    add("--max-retries-per-test", type=NATURAL, default=0, metavar="N", help="for a failed case")
    add("--given-order", action="store_true", help="use one worker, and keep the order of the ids")
    add("--max-tests", type=COUNT, metavar="N", help="only the first cases")


def _list(parser: Parser) -> None:
    shared_flags.selection(parser)
    shared_flags.whole(parser.add_argument)
    shared_flags.partitions(parser)
    hint = "list as `run --build` would, with nothing built"
    parser.add_argument("--build", action="store_true", help=hint)
    hint = "say why --changed-since selects each case"
    parser.add_argument("-v", "--verbose", action="store_true", help=hint)


def _plan(parser: Parser) -> None:
    shared_flags.selection(parser)
    add = parser.add_argument
    add("-j", "--workers", type=WORKERS, metavar="N", help="on each machine")
    add("--num-shards", type=WORKERS, default=1, metavar="M", help="machines")
    add("--timings", type=Path, metavar="FILE", help="plan another tool's timings, with no suite")
    shared_flags.devices(add, "open it, to plan for what it supports")
    shared_flags.whole(add)
    shared_flags.compiler(add)
    add("--json", action="store_true")


def _rebalance(parser: Parser) -> None:
    add = parser.add_argument
    add("records", nargs="*", type=Path, metavar="RECORD", help="default: the local history")
    add("--timings", type=Path, action="append", default=[], metavar="FILE", help="like a RECORD")
    add(
        "-j",
        "--workers",
        type=WORKERS,
        metavar="N",
        help="default: as last time, or this machine's",
    )
    add("--suite", action="append", default=[], metavar="PATH", help="default: the records' suite")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--check", action="store_true", help="write nothing; exit 1 if it would gain over `margin`")
    add("--split", action="store_true", help="first split the tests that are worth it")
    parser.add_argument("--join", action="store_true", help="first join the small tests")
    shared_flags.params(parser)


def _split(parser: Parser) -> None:
    shared_flags.selection(parser)
    add = parser.add_argument
    add("-j", "--workers", type=WORKERS, metavar="N", help="pieces that run at once")
    add("--pieces", type=number(int, 2), default=4, metavar="N", help="in the proof (default: 4)")
    add("--timeout", type=SECONDS, metavar="S", help="per case; 0 for none")
    shared_flags.devices(add, "such as opencl:cpu")
    shared_flags.compiler(add)
    add("--json", action="store_true")


def _join(parser: Parser) -> None:
    shared_flags.selection(parser)
    add = parser.add_argument
    add("-j", "--workers", type=WORKERS, metavar="N", help="builds that run at once")
    add("--partition", metavar="K/M", default="1/1", help="prove only one machine's share")
    hint = "prove nothing, but copy the findings of a partition's config"
    add("--add", type=Path, action="append", metavar="CONFIG", help=hint)
    add("--again", action="store_true", help="also prove the tests that have not been edited")
    add("--timeout", type=SECONDS, metavar="S", help="per case; 0 for none")
    shared_flags.devices(add, "such as opencl:cpu")
    shared_flags.compiler(add)
    add("--json", action="store_true")


def _merge(parser: Parser) -> None:
    parser.add_argument("records", nargs="+", type=Path, metavar="RECORD")
    shared_flags.allow_different(parser)
    shared_flags.outputs(parser)
    shared_flags.baseline(parser)


def _baseline(parser: Parser) -> None:
    add = parser.add_argument
    add("records", nargs="+", type=Path, metavar="RECORD", help="of one run, or of its partitions")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the baseline to write")
    shared_flags.allow_different(parser)


def _report(parser: Parser) -> None:
    add = parser.add_argument
    hint = "files, or folders of them; the newest run is reported (default: the history)"
    add("records", nargs="*", type=Path, metavar="RECORD", help=hint)
    add("--html", type=Path, metavar="FILE", help="one self-contained page")
    add("--markdown", type=Path, metavar="FILE", help="for CI summaries")
    add(
        "--against",
        nargs="+",
        action="extend",
        type=Path,
        default=[],
        metavar="RECORD",
        help="compare with these (default: the history)",
    )
    add(
        "--fail-if-slower",
        type=number(float, 1, 1e6),
        metavar="RATIO",
        help="exit 1 on a new timeout, or if anything takes this many times as long",
    )
    add("-v", "--verbose", action="store_true", help="show every failure and every row")
    shared_flags.allow_different(parser)


def _stress(parser: Parser) -> None:
    shared_flags.selection(parser)
    shared_flags.execution(parser)
    shared_flags.cluster(parser)
    length = parser.add_mutually_exclusive_group(required=True).add_argument
    length("--count", type=COUNT, metavar="N", help="runs of each case")
    length(
        "--duration", type=number(float, 0.001, 1e6), metavar="S", help="not counting compilation"
    )
    add = parser.add_argument
    add("--until-fail", action="store_true", help="stop at the first failure")
    add("--same-inputs", action="store_true", help="default: fresh inputs for each run")
    add("--json", action="store_true")


def _replay(parser: Parser) -> None:
    add = parser.add_argument
    add("evidence", nargs="?", type=Path, metavar="FILE", help="default: the latest evidence")
    add("--count", type=COUNT, default=100, metavar="N", help="runs (default: 100)")
    shared_flags.devices(add, "default: the same one")
    shared_flags.compiler(add)


def _shrink(parser: Parser) -> None:
    add = parser.add_argument
    add("evidence", nargs="?", type=Path, metavar="EVIDENCE", help="default: the latest evidence")
    add("-o", "--output", type=Path, required=True, metavar="FILE.cpp", help="the program to write")
    seconds = number(float, 0.001, 1e6)
    add("--max-time", type=seconds, default=80, metavar="S", help="for the search (default: 80)")
    shared_flags.devices(add, "default: the same one")
    shared_flags.compiler(add)


def _bisect(parser: Parser) -> None:
    shared_flags.selection(parser)
    add = parser.add_argument_group("what to bisect").add_mutually_exclusive_group().add_argument
    add("--compilers", nargs="+", metavar="PATH", help="from a good one to a bad one")
    add("--drivers", nargs="+", metavar="PATH", help="OpenCL drivers: libraries or their folders")
    add("--env", nargs="+", metavar=("NAME", "VALUE"), help="the values of a variable")
    add("--passes", action="store_true", help="the LLVM passes of the driver and the compiler")
    add("--order", action="store_true", help="the cases that ran before this one")
    add("--git", action="store_true", help="judge one commit, with the codes of `git bisect run`")
    add = parser.add_argument_group("the failure").add_argument
    add("--rate", type=rate, help="how often it comes, such as 1 or 1/50 (default: measure that)")
    add("--expect", metavar="TEXT", help="a failure whose output lacks this is another one")
    hint = "runs in which it must first come (default: 1000)"
    add("--count", type=COUNT, default=1000, metavar="N", help=hint)
    hint = "seconds in which it must first come (default: 60)"
    add("--duration", type=number(float, 0.001, 1e6), default=60, metavar="S", help=hint)
    hint = "for --order: the run in which it came (default: the latest such run)"
    add("--record", dest="failed_run", type=Path, metavar="FILE", help=hint)
    shared_flags.execution(parser)


def _recheck(parser: Parser) -> None:
    shared_flags.selection(parser)
    add = parser.add_argument
    add("--count", type=COUNT, default=20, metavar="N", help="runs to pass (default: 20)")
    add("--edit", action="store_true", help="remove the cured known failures from the config")
    shared_flags.execution(parser)


def _command(commands: Any, name: str, summary: str, example: str) -> Parser:
    command: Parser = commands.add_parser(
        name,
        help=summary,
        description=summary,
        epilog=f"example:\n  sycl-e2e {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=name != example.split()[0],  # as released, only below `quarantine`
    )
    return command


def _quarantine(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    adding = _command(
        actions,
        "add",
        "let a flaky case fail without failing the run",
        "quarantine add test_gemm.py::tile --tracker BUG-1 --reason race --rate 3/30000",
    )
    add = adding.add_argument
    add("case", metavar="CASE", help="an id, or a pattern with *")
    add("--tracker", required=True, help="the bug's URL or number")
    add("--reason", required=True)
    add("--rate", type=rate, required=True, help="as stress measured it: 0.0001 or 3/30000")
    add("--device", metavar="PATTERN", help="default: all")
    add("--subcase", metavar="NAME", help="the subcase that the rate was measured on")
    add(
        "--failure",
        action="append",
        choices=("wrong result", "build error", "crash", "timeout"),
        help="what to excuse; default: all but a build error",
    )
    listing = _command(actions, "list", "show the entries, and flag stale ones", "quarantine list")
    verifying = _command(
        actions,
        "verify",
        "release the entries that have proved clean",
        "quarantine verify --duration 600",
    )
    add = verifying.add_argument
    add("case", nargs="?", metavar="CASE", help="default: every entry")
    add("--count", type=COUNT, metavar="N", help="at most this many runs of each case now")
    add("--duration", type=number(float, 0.001, 1e6), metavar="S", help="at most this long")
    shared_flags.execution(verifying)
    for action in (adding, listing, verifying):
        action.add_argument("--suite", action="append", default=[], metavar="PATH")
        shared_flags.params(action)


_COMMANDS: dict[str, tuple[str, Callable[[Parser], None]]] = {
    "run": ("run tests in parallel shards", _run),
    "list": ("print the ids of the selected cases", _list),
    "devices": (
        "list devices, drivers and features",
        lambda parser: shared_flags.compiler(parser.add_argument),
    ),
    "plan": ("show how a run would be cut, and its lower bound", _plan),
    "rebalance": ("learn costs from records, and store a plan", _rebalance),
    "split": ("find, prove and store where slow C++ tests can be cut", _split),
    "join": ("find, prove and store which small C++ tests can share a build", _join),
    "merge": ("check that partitions ran every case exactly once", _merge),
    "baseline": ("write down the cases that did not pass, for --baseline", _baseline),
    "report": ("show what broke, what got slower, and where the time went", _report),
    "stress": ("repeat cases to measure how often they fail", _stress),
    "replay": ("run a failure again from its evidence", _replay),
    "shrink": ("make a failure small, and write it as a standalone program", _shrink),
    "bisect": ("name the version, the pass or the earlier case that causes a failure", _bisect),
    "recheck": ("list the cases that are switched off or excused, and now pass", _recheck),
    "quarantine": ("track flaky cases without disabling them", _quarantine),
}


_EXAMPLES = {
    "run": "run tests -j8 --device cuda:gpu --xunit-xml-output junit.xml",
    "list": "list tests --filter 'scan.*half'",
    "devices": "devices --compiler ~/llvm/build/bin/clang++",
    "plan": "plan tests --workers 32",
    "rebalance": "rebalance records/*.json --workers 32",
    "split": "split Reduction/reduction_span.cpp",
    "join": "join sycl/test-e2e -j32",
    "merge": "merge records/*.json --xunit-xml-output junit.xml",
    "baseline": "baseline run.json -o baseline.txt",
    "report": "report --against main.json --fail-if-slower 1.3 --html report.html",
    "stress": "stress tests/test_gemm.py --count 10000",
    "replay": "replay .sycl-e2e/evidence/2c5ea2f230fa.npz",
    "shrink": "shrink .sycl-e2e/evidence/2c5ea2f230fa.npz -o bug.cpp",
    "bisect": "bisect tests/test_gemm.py::tile/half --compilers nightly/*/bin/clang++",
    "recheck": "recheck tests --device cuda:gpu",
    "quarantine": "quarantine list",
}


def parser() -> Parser:
    top = Parser(
        prog="sycl-e2e",
        description="Runs SYCL end-to-end tests in balanced shards.",
        epilog="Example: sycl-e2e run tests. "
        "Exit codes: 0 green; 1 a case failed or did not run; 2 a usage or set-up error.",
    )
    top.add_argument("--version", action="store_true", help="print the version")
    commands = top.add_subparsers(dest="command", metavar="COMMAND")
    for name, (summary, add_flags) in _COMMANDS.items():
        add_flags(_command(commands, name, summary, _EXAMPLES[name]))
    return top
