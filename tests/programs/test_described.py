"""Programs whose harness the config describes."""

import shlex

import pytest

from conftest import ROOT
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.programs.described import reports
from sycl_e2e.programs.described.description import Description, JsonLayout
from sycl_e2e.programs.described.printout import Printout

DESCRIPTIONS = {
    "code": "run: ['{case}'], results: exit code, skip_code: 77",
    "junit": "run: ['--out={file}', '{cases}'], results: junit",
    "tap": "run: ['{cases}'], separator: ',', results: tap",
    "json": "run: ['--out={file}', '{cases}'], results: json, json: {cases: run.tests, name: id}",
    "lines": r"""run: ['{cases}'], results: lines, lines: {passed: '^\[good] (?P<name>.*)',
        failed: '^\[bad] (?P<name>.*)', skipped: '^\[skip] (?P<name>.*)'}""",
}
LISTING = r"listing: [--list], name_pattern: '^\t(?P<name>.*)'"
each_style = pytest.mark.parametrize("style", DESCRIPTIONS)


def describe(cli, style, keys=None, listing=LISTING):
    script = f'#!/bin/sh\nexec python -S {ROOT}/tests/data/programs/harness.py {style} "$@"\n'
    cli.write("bin/check", script).chmod(0o755)
    entry = f"programs: [bin/ch*], {listing}, {keys or DESCRIPTIONS[style]}"
    cli.write("shard_config.yaml", f"harnesses:\n  - {{{entry}}}\n")


def run(cli, *flags, code=0, env=None, **actions):
    env = {f"DO_{name}": action for name, action in actions.items()} | (env or {})
    said = cli("run", "-j1", "--record=r.json", *flags, code=code, env=env)
    cases = {case["id"].removeprefix("bin/check::"): case for case in cli.json("r.json")["cases"]}
    return cases, said


def unpassed(cases):
    return {name: case["verdict"] for name, case in cases.items() if case["verdict"] != "PASS"}


@each_style
def test_each_format_gives_each_case_its_verdict_in_one_run(cli, style):
    describe(cli, style)
    cases, _ = run(cli, code=1, two="fail", three="skip")
    assert unpassed(cases) == {"two": "FAIL", "three": "UNSUPPORTED"} and len(cases) == 4
    processes, names = zip(*map(str.split, (cli / "log").read_text().splitlines()), strict=True)
    assert sorted(names) == sorted(cases)
    assert len(set(processes)) == (4 if style == "code" else 1)
    again = cli.call(*shlex.split(cases["two"]["reproducer"]), env={"DO_two": "fail"}, code=1)
    assert "Testing: 1 case" in again and "this is two" in again


@each_style
def test_a_crash_costs_one_case(cli, style):
    describe(cli, style)
    cases, said = run(cli, code=1, two="crash")
    assert unpassed(cases) == {"two": "FAIL"} and "SIGABRT" in cases["two"]["output"]
    assert not cli.json("r.json")["problems"], said


@pytest.mark.parametrize("style", ["junit", "lines"])
@pytest.mark.parametrize("action", ["silent", "exit"])
def test_a_case_with_no_result_is_never_a_pass(cli, style, action):
    describe(cli, style)
    cases, _ = run(cli, code=1, three=action)
    assert unpassed(cases) == {"three": "UNRESOLVED"}


def test_a_failure_that_no_case_explains_is_red_even_behind_an_excuse(cli):
    describe(cli, "json")
    assert unpassed(run(cli, code=1, env={"EXIT_CODE": "3"})[0]) == {"four": "UNRESOLVED"}
    with (cli / "shard_config.yaml").open("a") as config:
        config.write("known_failures: [{case: '*::one', reason: bug}]\n")
    assert unpassed(run(cli, one="fail")[0]) == {"one": "XFAIL"}
    assert "when it ran again" in run(cli, code=1, one="fail", env={"EXIT_CODE": "1"})[1]


def test_a_program_that_ignores_the_names_is_red(cli):
    describe(cli, "lines")
    _, said = run(cli, "--filter=one", code=1, env={"IGNORE_NAMES": "1"})
    assert "against the filter" in said


def test_partitions_of_a_described_program_merge(cli):
    describe(cli, "tap")
    for part in "12":
        cli("run", f"--partition={part}/2", f"--record={part}.json")
    assert "Each of 4 cases ran exactly once" in cli("merge", "1.json", "2.json")


def test_a_wrong_description_shows_the_command_and_what_it_printed(cli):
    describe(cli, "json", listing="listing: [--list], name_pattern: '^- (?P<name>.*)'")
    said = cli("list", code=2)
    assert "bin/check --list` did not list" in said and "The cases:" in said
    describe(cli, "json", DESCRIPTIONS["json"].replace("run.tests", "tests"))
    cases, _ = run(cli, "--filter=one", code=1)
    output = cases["one"]["output"]
    assert "no key 'tests', but run" in output and "bin/check --out=" in output
    assert "this is one" in output and cases["one"]["verdict"] == "UNRESOLVED"


@pytest.mark.parametrize(
    ("keys", "cure"),
    [
        ("run: [x], results: tap", "needs either {cases}"),
        ("run: ['--only={cases}'], results: tap", "give a 'separator'"),
        ("run: ['{cases}'], results: junit", "needs {file}"),
        ("run: ['{cases}'], results: exit code", "write {case}"),
        ("run: ['{cases}'], results: tap, skip_code: 77", "'skip_code' can judge only one"),
        ("run: ['{case}'], results: tap, variables: {A=B: x}", "write NAME: VALUE"),
        ("run: ['{cases}'], results: lines", "a pattern for 'passed'"),
        ("run: ['{cases}'], results: lines, lines: {passed: ok}", "'passed' needs a group"),
        ("run: ['{case}'], results: tap, lines: {failed: '('}", "not a regular expression"),
        ("run: ['{case}'], results: xml", "write one of exit code, junit"),
    ],
)
def test_a_description_that_cannot_work_is_refused(cli, keys, cure):
    describe(cli, "tap", keys)
    said = cli("list", code=2)
    assert "shard_config.yaml" in said and cure in said


def test_an_exit_code_alone_is_refused_if_a_wrong_name_gives_0_too(cli):
    describe(cli, "code")
    assert "pattern for 'passed'" in cli("list", env={"EXIT_CODE": "0"}, code=2)
    describe(cli, "lines", "run: ['{case}'], results: exit code, lines: {passed: good}")
    assert unpassed(run(cli, code=1, two="silent")[0]) == {"two": "UNRESOLVED"}


def test_a_case_that_began_and_gave_no_result_does_not_run_again(cli):
    keys = DESCRIPTIONS["lines"].replace("{passed", "{begin: '^this is (?P<name>.*)', passed")
    describe(cli, "lines", keys)
    cases, _ = run(cli, code=1, one="silent", two="silent", four="fail")
    assert unpassed(cases) == {"one": "UNRESOLVED", "two": "UNRESOLVED", "four": "FAIL"}
    assert len((cli / "log").read_text().splitlines()) == 4


def test_no_program_is_dropped_for_being_named_twice_or_being_a_link(cli):
    describe(cli, "tap")
    (cli / "bin/check_too").symlink_to("check")
    assert len(cli("list").splitlines()) == 8
    with (cli / "shard_config.yaml").open("a") as config:
        config.write(f"  - {{programs: [bin/check], {LISTING}, {DESCRIPTIONS['junit']}}}\n")
    assert "bin/check is named with two harnesses" in cli("list", code=2)


def read_tap(text, *names):
    printout = Printout(Description(programs=[], listing=[], run=[], results="tap"), names)
    for byte in text.encode():
        printout.read(bytes([byte]))
    printout.close()
    return printout


def test_tap_is_read_as_its_specification_says():
    text = (
        "TAP version 14\r\n1..5\r\n    not ok 1 - inner\r\nok 1 - a \\# b\r\n"
        "not ok 2 c # todo later\r\nnot ok 3 d # SKIP no excuse\r\n  ---\r\n  got: 1\r\n"
        "ok 4 - 2d\r\nnot ok 5 - 2d"
    )
    printout = read_tap(text, "a # b", "c", "d", "2d")
    verdicts = [case.verdict for case in printout.cases.values()]
    assert verdicts == [Verdict.PASS, Verdict.XFAIL, Verdict.FAIL, Verdict.FAIL]
    assert "got: 1" in printout.cases["d"].text.text()
    assert not printout.tap_fault() and not printout.others
    assert "two plans" in read_tap("1..2\nok 1 a\n1..1\n", "a").tap_fault()
    assert "out of sequence" in read_tap("1..2\nok 1 a\nok 1 b\n", "a", "b").tap_fault()
    assert read_tap("1..0 # SKIP no GPU\n", "a").cases["a"].verdict is Verdict.UNSUPPORTED
    assert "no plan" in read_tap("ok 1 a\n", "a").tap_fault()
    assert "1..2" in read_tap("1..2\nok 1 a\n", "a").tap_fault()
    assert "Bail out!" in read_tap("1..1\nok 1 a\nBail out! no device\n", "a").tap_fault()


def test_of_two_results_for_one_name_the_worse_counts():
    twice = b'{"a": "fail", "a": "PASS", "b": {"status": "odd"}}'
    cases = reports.from_json(twice, JsonLayout()).cases
    assert [case.verdict for case in cases.values()] == [Verdict.FAIL, Verdict.FAIL]
    xml = b"""<testsuites><testsuite><error message="set-up"/>
        <testcase classname="A" name="a"><error/></testcase><testcase classname="A" name="a"/>
        <testcase name="b" status="notrun" time="1,5"/></testsuite></testsuites>"""
    report = reports.from_junit(xml, {"A.a"})
    verdicts = {name: case.verdict for name, case in report.cases.items()}
    assert verdicts == {"A.a": Verdict.FAIL, "b": Verdict.UNSUPPORTED}
    assert report.failures_outside == "set-up"


def test_half_of_a_surrogate_pair_does_not_reach_the_record():
    data = rb'{"cases": {"\ud800": "\ud800"}, "seed": "\ud800"}'
    report = reports.from_json(data, JsonLayout("cases", properties=["seed"]))
    assert report.cases["?"].output.endswith("'?'")
    assert report.properties == (("seed", "?"),)
