"""The flags of each command. The function `of_NAME` adds those of the command NAME."""

from pathlib import Path

from sycl_e2e.cli import shared_flags
from sycl_e2e.cli.help import Parser, add_command
from sycl_e2e.cli.numbers import COUNT, NATURAL, SECONDS, WORKERS, number, rate


def of_run(parser: Parser) -> None:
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


def of_list(parser: Parser) -> None:
    shared_flags.selection(parser)
    shared_flags.whole(parser.add_argument)
    shared_flags.partitions(parser)
    hint = "list as `run --build` would, with nothing built"
    parser.add_argument("--build", action="store_true", help=hint)
    hint = "say why --changed-since selects each case"
    parser.add_argument("-v", "--verbose", action="store_true", help=hint)


def of_plan(parser: Parser) -> None:
    shared_flags.selection(parser)
    add = parser.add_argument
    add("-j", "--workers", type=WORKERS, metavar="N", help="on each machine")
    add("--num-shards", type=WORKERS, default=1, metavar="M", help="machines")
    add("--timings", type=Path, metavar="FILE", help="plan another tool's timings, with no suite")
    shared_flags.devices(add, "open it, to plan for what it supports")
    shared_flags.whole(add)
    shared_flags.compiler(add)
    shared_flags.json(parser)


def of_rebalance(parser: Parser) -> None:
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


def of_split(parser: Parser) -> None:
    shared_flags.selection(parser)
    add = parser.add_argument
    add("-j", "--workers", type=WORKERS, metavar="N", help="pieces that run at once")
    add("--pieces", type=number(int, 2), default=4, metavar="N", help="in the proof (default: 4)")
    add("--timeout", type=SECONDS, metavar="S", help="per case; 0 for none")
    shared_flags.devices(add, "such as opencl:cpu")
    shared_flags.compiler(add)
    shared_flags.json(parser)


def of_join(parser: Parser) -> None:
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
    shared_flags.json(parser)


def of_merge(parser: Parser) -> None:
    parser.add_argument("records", nargs="+", type=Path, metavar="RECORD")
    shared_flags.allow_different(parser)
    shared_flags.outputs(parser)
    shared_flags.baseline(parser)


def of_baseline(parser: Parser) -> None:
    add = parser.add_argument
    add("records", nargs="+", type=Path, metavar="RECORD", help="of one run, or of its partitions")
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the baseline to write")
    shared_flags.allow_different(parser)


def of_report(parser: Parser) -> None:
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


def of_stress(parser: Parser) -> None:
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
    shared_flags.json(parser)


def of_replay(parser: Parser) -> None:
    add = parser.add_argument
    add("evidence", nargs="?", type=Path, metavar="FILE", help="default: the latest evidence")
    add("--count", type=COUNT, default=100, metavar="N", help="runs (default: 100)")
    shared_flags.devices(add, "default: the same one")
    shared_flags.compiler(add)


def of_shrink(parser: Parser) -> None:
    add = parser.add_argument
    add("evidence", nargs="?", type=Path, metavar="EVIDENCE", help="default: the latest evidence")
    add("-o", "--output", type=Path, required=True, metavar="FILE.cpp", help="the program to write")
    seconds = number(float, 0.001, 1e6)
    add("--max-time", type=seconds, default=80, metavar="S", help="for the search (default: 80)")
    shared_flags.devices(add, "default: the same one")
    shared_flags.compiler(add)


def of_bisect(parser: Parser) -> None:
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


def of_recheck(parser: Parser) -> None:
    shared_flags.selection(parser)
    add = parser.add_argument
    add("--count", type=COUNT, default=20, metavar="N", help="runs to pass (default: 20)")
    add("--edit", action="store_true", help="remove the cured known failures from the config")
    shared_flags.execution(parser)


def of_quarantine(parser: Parser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    adding = add_command(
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
    listing = add_command(
        actions, "list", "show the entries, and flag stale ones", "quarantine list"
    )
    verifying = add_command(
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


def of_devices(parser: Parser) -> None:
    shared_flags.compiler(parser.add_argument)


def of_completion(parser: Parser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "tcsh"))
