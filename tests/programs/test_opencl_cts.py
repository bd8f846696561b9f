"""`--opencl-cts`, on a program of our own that speaks as that suite's harness does."""

import json
import shlex

import pytest

from conftest import ROOT
from sycl_e2e.programs.described import opencl_cts

SCRIPT = f'#!/bin/sh\nexec python -S {ROOT}/tests/data/programs/harness.py cts "$@"\n'
LIST = """
# Title,program arguments
Basic,basic/test_basic t*
Sizes, basic/test_basic small one 5 all
CL_DEVICE_TYPE_CPU, Only on a CPU,basic/test_basic four
"""


@pytest.fixture
def cts(cli):
    cli.write("cts/basic/test_basic", SCRIPT).chmod(0o755)
    cli.write("cts/quick.csv", LIST)
    return cli


def verdicts(cli, *flags, **kwargs):
    found = cli.verdicts("--opencl-cts=cts/basic/test_basic", "-j1", *flags, **kwargs)
    return {name.rpartition("::")[2]: verdict for name, verdict in found.items()}


@pytest.mark.parametrize(("action", "verdict"), [("crash", "FAIL"), ("hang", "TIMEOUT")])
def test_a_crash_or_a_hang_costs_one_case_and_no_case_runs_twice(cts, action, verdict):
    env = {"DO_one": "skip", "DO_three": action}
    found = verdicts(cts, "--timeout=3", env=env, code=1)
    assert found == {"one": "UNSUPPORTED", "two": "PASS", "three": verdict, "four": "PASS"}
    assert (cts / "log").read_text().split()[1::2] == ["one", "two", "three", "four"]


def test_a_line_with_failed_fails_its_case_as_under_the_suites_own_script(cts):
    found = verdicts(cts, env={"SAY_two": "a part FAILED", "DO_one": "fail"}, code=1)
    assert found == {"one": "FAIL", "two": "FAIL", "three": "PASS", "four": "PASS"}


def test_a_total_of_failures_needs_a_failed_case(cts):
    found = verdicts(cts, env={"SAY_one": "FAILED 1 of 5 sub-tests."}, code=1)
    assert list(found.values()) == ["PASS", "PASS", "PASS", "UNRESOLVED"]


@pytest.mark.parametrize(
    ("name", "cases", "arguments"),
    [("test_conversions", "conversions", ""), ("test_vulkan", "a b", "test_vulkan a b")],
)
def test_programs_that_misread_names_get_the_arguments_that_they_need(cts, name, cases, arguments):
    cts.write(name, SCRIPT.replace("exec", 'echo "$@" > given\nexec')).chmod(0o755)
    cts("run", f"--opencl-cts={name}", "-j1", env={"NAMES": cases})
    assert (cts / "given").read_text().strip() == arguments


@pytest.mark.parametrize("end", ["all", "all 64", "all 64 randomize", "all -w"])
def test_all_is_a_type_of_device_where_the_harness_takes_it_for_one(end):
    assert opencl_cts._divide(["one", *end.split()], ["one", "two"]) == (["one"], end.split())


def test_partitions_on_different_devices_do_not_merge_and_a_failure_names_its_device(cts):
    cts.write("cts/other/test_other", SCRIPT).chmod(0o755)
    flags = ["--opencl-cts=cts/basic/test_basic -w", "--opencl-cts=cts/other/test_other"]
    for part in "12":
        env = {"CL_PLATFORM_INDEX": part}
        cts("run", *flags, f"--partition={part}/2", f"--record={part}.json", env=env)
    assert "differ" in cts("merge", "1.json", "2.json", code=1)
    cts("run", *flags, "--record=r.json", env=env | {"DO_one": "fail"}, code=1)
    for case in cts.json("r.json")["cases"]:
        if case["verdict"] == "FAIL":
            assert case["reproducer"].startswith("env CL_PLATFORM_INDEX=2 ")
            assert "Testing: 1 case" in cts.call(*shlex.split(case["reproducer"]))


def test_a_list_selects_cases_and_keeps_the_other_arguments(cts):
    ids = cts("list", "--opencl-cts=cts/quick.csv", env={"CL_DEVICE_TYPE": "cpu"}).splitlines()
    assert ids == [
        "basic/test_basic 't*'::two",
        "basic/test_basic 't*'::three",
        "basic/test_basic small one 5 all::one",
        "basic/test_basic four::four",
    ]
    (cts / "cts/quick.csv").write_text("\ufeff" + LIST.replace("\n", ",,\r\n"))  # a spreadsheet's
    flags = ["--opencl-cts=cts/quick.csv", "--record=r.json"]
    said = cts("run", *flags, env={"DO_one": "fail"}, code=1)
    assert "need CL_DEVICE_TYPE=CL_DEVICE_TYPE_CPU" in said
    (failed,) = [case for case in cts.json("r.json")["cases"] if case["verdict"] == "FAIL"]
    assert "Testing: 1 case" in cts.call(*shlex.split(failed["reproducer"]))


def test_results_are_written_as_the_harness_would_whatever_the_baseline_excuses(cts):
    flags = ["--opencl-cts=cts/quick.csv", "--opencl-cts-results=out"]
    env = {"DO_two": "crash", "DO_three": "skip"}
    cts.write("out/own.json", "{}")
    cts.write("out/old.sycl-e2e.json", "{}")
    cts("run", *flags, "--record=r.json", env=env, code=1)
    cts("baseline", "r.json", "-o", "baseline.txt")
    cts("run", *flags, "--baseline=baseline.txt", env=env)
    written = [json.loads(path.read_text()) for path in sorted((cts / "out").iterdir())]
    assert written == [
        {"cmd": "test_basic", "args": "", "results": {"two": "fail", "three": "skip"}},
        {"cmd": "test_basic", "args": "all 5 small", "results": {"one": "pass"}},
        {},
    ]


def test_a_program_that_is_missing_or_cannot_list_is_one_case(cts):
    (cts / "cts/test_old").symlink_to("/bin/true")
    cts.write("cts/quick.csv", "Old,test_old\nGL,gl/test_gl\n")
    found = cts.verdicts("--opencl-cts=cts/quick.csv", code=1)
    assert found == {"test_old::all": "PASS", "gl/test_gl::all": "UNRESOLVED"}


def test_what_cannot_be_kept_is_refused(cts):
    program = "--opencl-cts=cts/basic/test_basic"
    assert "CL_PLATFORM_INDEX" in cts("run", program, "--device=opencl:cpu", code=2)
    assert "end its name with .csv" in cts("list", f"--opencl-cts={cts.write('a.txt', '')}", code=2)
    assert "no test like 'x*'" in cts("list", f"{program} x*", code=2)
    cts.write("cts/quick.csv", "# one\nBasic;basic/test_basic\n")
    assert "quick.csv:2: expected `TITLE," in cts("list", "--opencl-cts=cts/quick.csv", code=2)
