"""Damages what test programs and sanitizers print, their reports, and OpenCL-CTS's lists."""

import functools
import random
from collections.abc import Callable
from pathlib import Path
from unittest import mock

from msgspec.structs import replace

from fuzzing import damage
from fuzzing import printed_samples as samples
from fuzzing.campaign import Target
from sycl_e2e.errors import UsageError
from sycl_e2e.model.outcomes import Outcome, Verdict
from sycl_e2e.process.commands import Command
from sycl_e2e.process.ending import Ending
from sycl_e2e.programs import catch2_v2, framework, gtest
from sycl_e2e.programs.described import opencl_cts
from sycl_e2e.programs.described.description import Description, JsonLayout
from sycl_e2e.programs.described.harness import DescribedHarness
from sycl_e2e.programs.harness import Harness
from sycl_e2e.sanitizers import findings

_PROGRAM = Command(["absent"], {})
_ENDINGS = [Ending(0), Ending(0), Ending(1), Ending(1), Ending(-11), Ending(-9, timeout=5)]
_JUNIT = Description(programs=[], listing=[], run=["{file}", "{cases}"], results="junit")
_XML_WORDS = [
    "<a>",
    "</a>",
    "&a;",
    "&#1114112;",
    "<!DOCTYPE a [<!ENTITY a 'b'>]>",
    "utf-16",
    "big5",
]
_GTEST_WORDS = [
    *(
        "[ RUN      ] ",
        "[       OK ] ",
        ", where ",
        " (1 ms)",
        "\x1b[m",
        "DISABLED_",
        ": Failure\n",
    ),
    *("Note: This is test shard 1 of 2.\n", "Repeating all tests (iteration 1)"),
]


def _follow(harness: Harness, console: bytes, report: bytes) -> bool:
    """Check the outcomes for a program's output and report. Return whether any is a pass."""
    rng = random.Random(console + report)
    names = samples.NAMES
    if rng.random() < 0.3:
        names = rng.sample(names, rng.randint(1, len(names)))
    follower = harness.follow(_PROGRAM, names)
    size = rng.choice((61, 4096, 65536))
    outcomes: list[tuple[str, Outcome]] = []
    for start in range(0, len(console), size):
        follower.read(console[start : start + size])
        outcomes += follower.take_outcomes().items()
    Path("report").write_bytes(report)
    follower.close(rng.choice(_ENDINGS), harness.read_report(Path("report")))
    outcomes += follower.take_outcomes().items()

    accounted = [name for name, _ in outcomes] + follower.suspects
    assert len(set(accounted)) == len(accounted) and set(accounted) <= set(names), accounted
    for _, outcome in outcomes:
        assert 0 <= outcome.seconds <= 1e9, outcome.seconds  # a record holds no other time
        f"{outcome.output}{outcome.message}{outcome.properties}".encode()
        "".join(text for pair in outcome.properties for text in pair).encode()
    return any(outcome.verdict is Verdict.PASS for _, outcome in outcomes)


def _console(harness: Harness) -> Callable[[bytes], bool]:
    """Return a check of console output, from a program that writes no report."""
    return lambda data: _follow(harness, data, b"")


def _report(harness: Harness, console: str = "") -> Callable[[bytes], bool]:
    """Return a check of a report, from a program that prints a random part of `console`."""

    def check(data: bytes) -> bool:
        end = random.Random(data).choice((0, len(data) % (len(console) + 1), len(console)))
        return _follow(harness, console[:end].encode(), data)

    return check


def _check_listing(load: Callable[[Command], object], data: bytes) -> bool:
    def ask(program: Command, *arguments: str) -> framework.Listing:
        text = data.decode(errors="replace")
        if any(framework.NO_SUCH_CASE in word or word == "[.]" for word in arguments):
            text = ""
        elif "--list-tests" in arguments:  # Catch2 then gives each name's tags too
            text = "".join(f"  {line}\n      [tag]\n" for line in text.splitlines())
        return framework.Listing(text, Ending(0))

    try:
        with mock.patch.object(framework, "ask", ask):
            load(_PROGRAM)
    except UsageError:
        return False
    return True


def _load_gtest(program: Command) -> None:
    harness = gtest.GoogleTest()
    harness.command(program, harness.names(program), Path("report"), 0)


def _load_catch2(program: Command) -> None:
    harness, names = catch2_v2.load(program)
    harness.command(program, names, Path("report"), 0)
    for name in names:
        harness.labels(program, name)


def _cts_harness(arguments: tuple[str, ...]) -> Harness:
    """Return the harness of an OpenCL-CTS program that has the samples' cases."""
    with (
        mock.patch.object(opencl_cts, "list_cases", lambda *_: samples.NAMES),
        mock.patch("sycl_e2e.programs.recognition.may_know_flag", lambda *_: True),
    ):
        return opencl_cts.load(_PROGRAM, arguments)[0]


def _check_cts_list(data: bytes) -> bool:
    Path("list.csv").write_bytes(data)
    try:
        for row in opencl_cts.read_list(Path("list.csv"), {"CL_DEVICE_TYPE": "gpu"})[:5]:
            _cts_harness(row.arguments)
    except UsageError:
        return False
    return True


def _check_compute_sanitizer(data: bytes) -> bool:
    reports = findings.of_compute_sanitizer(data.decode(errors="replace"))
    if reports:
        findings.fail_with_reports(Outcome(Verdict.PASS), "compute-sanitizer", reports)
    assert reports or b"\n========= Invalid" not in data
    return bool(reports)


def _check_dpcpp_sanitizer(data: bytes) -> bool:
    output = findings.without_false_races(data.decode(errors="replace"), [range(16)])
    outcome = Outcome(Verdict.PASS, output=output)
    findings.fail_if_dpcpp_reported(outcome)
    assert outcome.verdict is Verdict.FAIL or b"\n====ERROR: DeviceSanitizer: " not in data
    return outcome.verdict is Verdict.FAIL


def _described(**changes: object) -> Harness:
    return DescribedHarness(replace(_JUNIT, **changes), samples.NAMES)


TARGETS = [
    Target(
        "gtest-listing",
        damage.of_text([samples.GTEST_LISTING]),
        functools.partial(_check_listing, _load_gtest),
    ),
    Target(
        "gtest-console",
        damage.of_text([samples.GTEST_CONSOLE], _GTEST_WORDS),
        _console(gtest.GoogleTest()),
    ),
    Target(
        "gtest-report",
        damage.of_json([samples.GTEST_REPORT], ["SUPPRESSED", "SKIPPED"]),
        _report(gtest.GoogleTest(), samples.GTEST_CONSOLE),
    ),
    Target(
        "catch2-listing",
        damage.of_text([samples.CATCH2_NAMES]),
        functools.partial(_check_listing, _load_catch2),
    ),
    Target(
        "catch2-console",
        damage.of_text([samples.CATCH2_XML], _XML_WORDS),
        _console(catch2_v2.Catch2Version2({})),
    ),
    Target("cts-list", damage.of_text([samples.CTS_LIST], ["*", "all", " -t "]), _check_cts_list),
    Target("cts-console", damage.of_text([samples.CTS_CONSOLE]), _console(_cts_harness(()))),
    Target(
        "cts-results",
        damage.of_json([samples.CTS_RESULTS], samples.NAMES),
        _report(_cts_harness(()), samples.CTS_CONSOLE),
    ),
    Target("junit", damage.of_text([samples.JUNIT], _XML_WORDS), _report(_described())),
    Target(
        "tap",
        damage.of_text([samples.TAP], ["Bail out!\n", "1..0 # SKIP\n", "not "]),
        _console(_described(results="tap")),
    ),
    Target(
        "json-results",
        damage.of_json([samples.JSON_LIST]),
        _report(_described(results="json", json=JsonLayout("run.tests", properties=["seed"]))),
    ),
    Target(
        "compute-sanitizer", damage.of_text([samples.COMPUTE_SANITIZER]), _check_compute_sanitizer
    ),
    Target(
        "dpcpp-sanitizer",
        damage.of_text([samples.DPCPP_SANITIZER], ["<", ">", "std::"]),
        _check_dpcpp_sanitizer,
    ),
]
