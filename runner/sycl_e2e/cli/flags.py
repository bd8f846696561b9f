"""The parser of the command line. This imports little, so that `--help` is quick."""

from collections.abc import Container

from sycl_e2e.cli.help import Parser, add_command

# Each command's summary and example, in the order of the help: running, speed, and failures.
_COMMANDS = {
    "run": (
        "run tests in parallel shards",
        "run tests -j8 --device cuda:gpu --xunit-xml-output junit.xml",
    ),
    "list": ("print the ids of the selected cases", "list tests --filter 'scan.*half'"),
    "devices": (
        "list devices, drivers and features",
        "devices --compiler ~/llvm/build/bin/clang++",
    ),
    "report": (
        "show what broke, what got slower, and where the time went",
        "report --against main.json --fail-if-slower 1.3 --html report.html",
    ),
    "plan": ("show how a run would be cut, and its lower bound", "plan tests --workers 32"),
    "rebalance": (
        "learn costs from records, and store a plan",
        "rebalance records/*.json --workers 32",
    ),
    "split": (
        "find, prove and store where slow C++ tests can be cut",
        "split Reduction/reduction_span.cpp",
    ),
    "join": (
        "find, prove and store which small C++ tests can share a build",
        "join sycl/test-e2e -j32",
    ),
    "merge": (
        "check that partitions ran every case exactly once",
        "merge records/*.json --xunit-xml-output junit.xml",
    ),
    "baseline": (
        "write down the cases that did not pass, for --baseline",
        "baseline run.json -o baseline.txt",
    ),
    "stress": (
        "repeat cases to measure how often they fail",
        "stress tests/test_gemm.py --count 10000",
    ),
    "replay": (
        "run a failure again from its evidence",
        "replay .sycl-e2e/evidence/2c5ea2f230fa.npz",
    ),
    "quarantine": ("track flaky cases without disabling them", "quarantine list"),
    "recheck": (
        "list the cases that are switched off or excused, and now pass",
        "recheck tests --device cuda:gpu",
    ),
    "bisect": (
        "name the version, the pass or the earlier case that causes a failure",
        "bisect tests/test_gemm.py::tile/half --compilers nightly/*/bin/clang++",
    ),
    "shrink": (
        "make a failure small, and write it as a standalone program",
        "shrink .sycl-e2e/evidence/2c5ea2f230fa.npz -o bug.cpp",
    ),
    "completion": (
        "print a script that completes commands and flags in your shell",
        "completion bash",
    ),
}


def parser(words: Container[str] = _COMMANDS) -> Parser:
    """Return the parser. Only a command whose name is among the `words` gets its flags."""
    top = Parser(
        prog="sycl-e2e",
        description="Runs lit, pytest, CMake, conformance and SYCL kernel tests in parallel.",
        epilog="Example: sycl-e2e run tests. "
        "Exit codes: 0 green; 1 a case failed or did not run; 2 a usage or set-up error.",
    )
    top.add_argument("--version", action="store_true", help="print the version")
    commands = top.add_subparsers(dest="command", metavar="COMMAND")
    for name, (summary, example) in _COMMANDS.items():
        command = add_command(commands, name, summary, example)
        if name in words:
            from sycl_e2e.cli import command_flags

            getattr(command_flags, f"of_{name}")(command)
    return top
