"""Other tools' timing files: odd entries, and how their names find cases."""

import json
import re
from pathlib import Path
from types import SimpleNamespace

import lit.reports
import lit.Test
import lit.TestTimes
import pytest

from sycl_e2e.errors import UsageError
from sycl_e2e.listing import names
from sycl_e2e.model import cases as model
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.junit import junit
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.store import timings
from sycl_e2e.suites.kernels.discovery import TRAITS
from sycl_e2e.suites.lit.discovery import WHOLE


def seconds(path, text):
    return {timing.name: timing.seconds for timing in timings.parse(path, text)}


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("2.5 a\nnan b\n\n3.1e+0\nCut off here", "b, as 'nan'.*line 4.*line 5"),
        ('{"a": 2.5, "b": -1, "": 3}', "b, as '-1'.*entry 3"),
        ('{"a": 2.5, "b": NaN}', "b, as 'nan'"),
        ('{"a": 2.5, "b": true}', "b, as 'True'"),
        ('[["a", 2.5], ["b", "slow"], ["c"], 7, [1, 2]]', "b, as 'slow'.*entry 3.*entry 4.*1 more"),
        ('{"tests": [{"name": "a", "elapsed": 2.5}, {"name": "b", "elapsed": []}, {"elapsed": 1}]}', "of b.*entry 3"),
        ('<a><testcase name="a" time="2.5"/><testcase name="b" time="1,234"/><testcase classname="c" name=""/></a>', "'1,234'.*<testcase> 3"),
        ('{"job": {"default": {"a": 2.5, "b": "?"}, "slow": 3}}', r"b, as '\?'.*of job"),
    ],
)  # fmt: skip
def test_odd_entries_are_left_out_by_name(tmp_path, capsys, text, note):
    assert seconds(tmp_path, text) == {"a": 2.5, "b": None}
    assert re.search(f"{tmp_path}: left out .*{note}", capsys.readouterr().err)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,5 a\n2 b\n3,25 c", "line 1: the comma in '1,5'"),
        ('<a><testcase name="a" time="0"/><testcase name="b" time="1.234,5"/></a>', "comma"),
        ("Dear reader,\nhello", "no usable timing: see line 1"),
        ('{"a": {"b": 1}}', "no usable timing"),
        ("<html/>", "no <testcase>"),
        ('<Catch2TestRun><TestCase name="a"/></Catch2TestRun>', "--durations yes"),
    ],
)
def test_an_ambiguous_or_useless_file_is_an_error(text, message):
    with pytest.raises(UsageError, match=f"^times.*{message}"):
        timings.parse(Path("times"), text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            """{"tests": 2, "time": "9s", "testsuites": [{"name": "S", "testsuite": [
            {"name": "a", "result": "COMPLETED", "time": "2.5s"},
            {"name": "b", "result": "COMPLETED", "time": "0s", "failures": [{}]}]}]}""",
            [("S::a", 2.5, True), ("S::b", 0, False)],
        ),
        (
            """<Catch2TestRun name="p">
            <TestCase name="a"><OverallResult success="true" durationInSeconds="2.5"/></TestCase>
            <TestCase name="b"><OverallResult success="false" durationInSeconds="1"/></TestCase>
            </Catch2TestRun>""",
            [("p.global::a", 2.5, True), ("p.global::b", 1, False)],
        ),
        ("a b 3 2.5\r\nc 1 1\r\n---\r\nc\r\n", [("a b", 2.5, True), ("c", 1, False)]),
    ],
)
def test_the_timings_of_googletest_catch2_and_ctest_are_read(text, expected):
    found = timings.parse(Path("times"), text)
    assert [(one.name, one.seconds, one.passed) for one in found] == expected


def test_a_repeated_name_without_times_is_not_free(tmp_path):
    assert seconds(tmp_path, '<a><testcase name="a"/><testcase name="a"/></a>') == {"a": None}


def test_pytorchs_jobs_give_a_median_and_not_a_sum(tmp_path, capsys):
    jobs = {"cpu": {"default": {"a": 1, "b": 0}, "slow": {"a": 90}}, "gpu": {"default": {"a": 2}}}
    assert seconds(tmp_path, json.dumps(jobs)) == {"a": 2, "b": 0}
    assert "median" in capsys.readouterr().err


def test_empty_files_are_skipped_only_among_others(cli):
    cli.lit_suite({"a.test": "RUN: true"})
    empty = [cli.write(f"{n}.out", text) for n, text in enumerate(["", "{}", "<testsuites/>"])]
    assert "holds no timings" in cli("rebalance", *empty, "--suite=s", code=2)
    output = cli("rebalance", *empty, cli.write("times", "7 a.test"), "--suite=s")
    assert output.count("left out, as it holds no timings") == 3
    assert "7.0" in (cli / "s/shard_costs.json").read_text()


def kernel(file, rest):
    test = model.Test(CaseId(f"{file}::{rest.partition('/')[0]}"), f"/repo/{file}", TRAITS["sycl"])
    return model.Case(CaseId(f"{file}::{rest}"), test)


def script(file, rest=""):
    test = model.Test(CaseId(f"v1.0 :: {file}"), f"/repo/e2e/{file}", WHOLE)
    return model.Case(CaseId(test.name + rest), test)


# Several differ only in punctuation, or in a folder.
CASES = [
    kernel("e2e/test_a.py", "t/n=1"),
    kernel("e2e/test_a.py", "t/n=-1"),
    kernel("e2e/test_a.py", "t/x=1.5/sycl::half"),
    kernel("e2e/test_a.py", "plain"),
    kernel("e2e/sub.d/test_a.py", "t/n=1"),
    script("a.cpp"),
    script("a_cpp"),
    script("sub.d/a.cpp"),
    script("sub.d/b.cpp", "::f<sycl::half>(4 / 2.0)"),
]
TIMES = {case.id: number for number, case in enumerate(CASES, 1)}


def matched(text, cases=CASES):
    pairs = names.match(timings.parse(Path("times"), text), cases)
    return {case.id: timing.seconds for case, timing in pairs}


@pytest.mark.parametrize("slashes_split", [False, True])
def test_what_lit_writes_matches(tmp_path, slashes_split):
    config = SimpleNamespace(name="v1.0", available_features=())
    suite, tests = lit.Test.TestSuite("v1.0", str(tmp_path), str(tmp_path), config), []
    for case in CASES:
        path = case.id.removeprefix("e2e/").removeprefix("v1.0 :: ")
        folders = -1 if slashes_split else path.partition("::")[0].count("/")
        tests.append(lit.Test.Test(suite, tuple(path.split("/", folders)), config))
        tests[-1].setResult(lit.Test.Result(lit.Test.PASS, "", TIMES[case.id]))
    lit.reports.JsonReport(str(tmp_path / "lit.json")).write_results(tests, 1)
    lit.reports.XunitReport(str(tmp_path / "lit.xml")).write_results(tests, 1)
    suite.test_times = None
    lit.TestTimes.record_test_times(tests, None)
    for file in ("lit.json", "lit.xml", ".lit_test_times.txt"):
        assert matched((tmp_path / file).read_text()) == TIMES, file


@pytest.mark.parametrize("devices", [[""], ["opencl:cpu:0", "cuda:gpu:0"]])
def test_our_own_junit_matches(devices):
    results = [
        CaseResult(case.id, case.test.name, Verdict.PASS, TIMES[case.id], device)
        for case in CASES
        for device in devices
    ]
    assert matched(junit(Record(run="r", started=0, suite=".", cases=results)).decode()) == TIMES


def test_the_junit_of_the_first_release_matches():
    text = """<testsuites skipped="0"><testsuite name="e2e/test_a.py">
        <testcase classname="e2e/test_a.py" name="t/n=-1" time="2.000"/></testsuite><testsuite name="v1.0">
        <testcase classname="v1.0" name="sub.d/a.cpp" time="8.000"/></testsuite></testsuites>"""
    assert matched(text) == {"e2e/test_a.py::t/n=-1": 2, "v1.0 :: sub.d/a.cpp": 8}


@pytest.mark.parametrize("rootdir", [".", "s", "s/sub"])
def test_what_pytest_writes_matches_from_any_rootdir(cli, rootdir):
    shards = "from sycl_e2e.lit import run_in_shards\nrun_in_shards(config, lit_config)"
    cli.lit_suite({"sub/a.test": "RUN: true", "sub/k.cl": ""}, shards)
    cli.write(
        "s/sub/test_k.py",
        "from sycl_e2e import test\n"
        "@test('k.cl', 'k', axes={'n': [1, -1, 'a::b', 'c[d::e]']}, requires='sg-3')\ndef t(ctx, n): pass\n",
    )
    files = ("--junitxml=j.xml", "--store-durations", "--durations-path=d.json")
    cli.call("pytest", "s/sub", f"--rootdir={rootdir}", *files)
    assert cli("rebalance", "j.xml", "d.json", "--suite=s").count("5 of 5 ids matched") == 2


def test_a_name_that_is_only_like_a_case_matches_nothing():
    assert matched('{"e2e/test_a.py::t/n=+1": 1, "other/test_a.py::plain": 1, "a-cpp": 1}') == {}


def test_a_name_that_fits_two_cases_needs_its_neighbours_to_decide():
    assert matched("1 test_a.py::t/n=1") == {}
    assert matched("1 test_a.py::t/n=1\n4 test_a.py::plain") == {CASES[0].id: 1, CASES[3].id: 4}


def test_the_name_of_a_deleted_test_is_not_given_to_its_namesake_in_another_folder():
    text = "1 test_a.py::t/n=1\n2 test_a.py::t/n=-1\n4 test_a.py::plain"
    assert matched(text, CASES[1:]) == {CASES[1].id: 2, CASES[3].id: 4}
