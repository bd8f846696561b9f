"""`sycl-e2e bisect` on real suites, drivers and compilers."""

import signal
import subprocess

import pytest

from conftest import ROOT, eventually, slow, tool
from programs.steps import install
from sycl_e2e.queues import bundled

BUGS = ROOT / "examples/driver_bugs/test_bugs.py"
LEVEL = """
import os, random
def test_it():
    level = int(os.environ["LEVEL"])
    if level == 4:
        raise OSError("something else is broken")
    assert level < 6 or random.random() > {rate}, "it is too high"
"""
POLLUTED = """
import pytest
seen = set()
@pytest.mark.parametrize("n", range(6))
def test_other(n):
    seen.add(n)
def test_victim():
    assert not {1, 4} <= seen
"""


def answer(cli, *words, **options):
    return cli("bisect", *words, stderr=subprocess.DEVNULL, **options).splitlines()


def test_a_rare_failure_is_placed_and_leaves_no_history(cli):
    cli.write("test_level.py", LEVEL.format(rate=0.2))
    lines = answer(cli, "test_level.py::test_it", "-j1", "--env", "LEVEL", *"34567")
    # By design this may be wrong once in 200 times, and then names the step after.
    assert lines[-1] in ("The first bad step is LEVEL=6", "The first bad step is LEVEL=7")
    assert "% sure" in lines[-2]
    assert not (cli / ".sycl-e2e").exists()


def test_the_ends_of_the_list_are_checked(cli):
    cli.write("test_level.py", LEVEL.format(rate=1))
    words = "bisect", "test_level.py::test_it", "--count=5", "--rate=1", "--env", "LEVEL"
    assert "is not bad: it passed 5 runs" in cli(*words, "7", "1", code=2)
    assert "no step is good: LEVEL=6" in cli(*words, "6", "7", code=2)
    assert "at least two" in cli(*words, "7", code=2)
    assert cli(*words, *"346").endswith("LEVEL=6, or a skipped one before it: LEVEL=4\n")


def test_a_variable_reaches_a_lit_test_that_is_expected_to_fail(cli):
    cli.lit_suite({"a.test": "XFAIL: *\nRUN: sh -c 'test $LEVEL -lt 3'"})
    lines = answer(cli, "s/a.test", "--env", "LEVEL", *"1234")
    assert lines[-1] == "The first bad step is LEVEL=3"


def test_compilers_are_bisected_and_one_that_cannot_build_is_skipped(cli):
    config = "config.substitutions.append(('%cxx', lit_config.params.get('dpcpp_compiler', '')))"
    source = "// RUN: %cxx %s -o %t\n// RUN: %t\nint main() { return BUG; }"
    cli.lit_suite({"a.cpp": source}, config)
    flags = {
        "a/clang++": "-DBUG=0",
        "b/clang++": "",
        "c/clang++": "-DBUG=0",
        "d/clang++": "-DBUG=1",
    }
    for name, flag in flags.items():
        cli.write(name, f'#!/bin/sh\nexec g++ {flag} "$@"\n').chmod(0o755)
    compilers = [cli / name for name in flags]
    lines = answer(cli, "s/a.cpp", "--rate=1", "--compilers", *compilers[:3], compilers[3])
    assert lines[-1] == f"The first bad step is {compilers[3]}"
    lines = answer(cli, "s/a.cpp", "--rate=1", "--compilers", *compilers[:2], compilers[3])
    assert lines[0] == f"Skipped: {compilers[1]}"


def test_drivers_are_bisected(cli):
    pocl, intel = tool("PoCL", "pocl/lib/libpocl.so"), bundled.cpu_driver()
    for case, drivers in {
        "intel_wide_broadcast": (pocl, intel),
        "pocl_divergent_break": (intel, pocl),
    }.items():
        lines = answer(cli, f"{BUGS}::opencl/{case}", "--rate=1", "--drivers", *drivers)
        assert lines[-1] == f"The first bad step is {drivers[1]}"


def test_the_drivers_pass_is_named(cli):
    lines = answer(cli, f"{BUGS}::opencl/intel_divergent_loop", "--passes", "--rate=1")
    assert lines[-1].startswith("The first bad pass is ") and lines[-1].endswith("of the driver")


@pytest.mark.parametrize("compiler", [slow("dpcpp/bin/icpx")])
def test_the_compilers_pass_is_named(cli, compiler):
    """The kernel is "wrong" once the compiler has found that `three` is a constant."""
    cli.suite("folded")
    words = "folded/test_folded.py::folded", "--passes", "--rate=1"
    assert "cannot be reached" in answer(cli, *words, code=1)[-1]
    lines = answer(cli, *words, f"--compiler={tool('icpx', compiler)}")
    assert lines[-1].endswith("of the SYCL compiler")


def test_the_cheap_questions_name_the_layer(cli):
    env = {"OCL_ICD_FILENAMES": tool("PoCL", "pocl/lib/libpocl.so")}
    lines = answer(cli, f"{BUGS}::opencl/intel_divergent_loop", "--rate=1", env=env)
    assert any(line.startswith("On Portable") and line.endswith("it passes.") for line in lines)
    assert "in the driver's optimiser" in lines[-1]
    folded = cli.suite("folded") / "test_folded.py::folded"
    lines = answer(cli, folded, "--rate=1", env=env)
    assert "in the SYCL compiler's optimiser; try" in lines[-1]
    lines = answer(cli, folded, "--rate=1")
    assert "in the SYCL compiler's optimiser, or in how the driver builds" in lines[-1]


@pytest.mark.parametrize("has_history", [True, False])
def test_two_polluters_are_found_and_the_command_shows_the_failure(cli, has_history):
    cli.write("test_p.py", POLLUTED)
    words = "test_p.py::test_victim", "--count=2"
    if has_history:
        output = cli("run", "test_p.py", "-j1", "--max-retries-per-test=1")
        words = output.partition("run: sycl-e2e bisect ")[2].splitlines()[0].split()
    *_, command, last = answer(cli, *words)
    assert last == "It fails after test_p.py::test_other[1], test_p.py::test_other[4]"
    output = cli.call("bash", "-c", command.removeprefix("reproduce:"), code=1)
    assert "FAIL: test_p.py::test_victim (3 of 3)" in output
    assert len(cli.history()) == 1 + has_history


def test_the_given_order_is_kept(cli):
    ids = [f"{ROOT}/e2e/test_opencl.py::work_group/reduce/plus/{t}" for t in ("int64", "int32")]
    cli("run", "--given-order", *ids, "--record=r.json")
    assert [case["id"].rpartition("/")[2] for case in cli.json("r.json")["cases"]] == [
        "int64",
        "int32",
    ]


def test_git_bisect_run_finds_the_commit(cli):
    git = "git", "-c", "user.name=a", "-c", "user.email=a@example.org"
    cli.call("git", "init", "-q")
    for number, body in enumerate(["pass", "pass", "(", "pass", "assert 0", "assert 0"]):
        cli.write("test_a.py", f"# {number}\ndef test_it():\n    {body}\n")
        cli.call("git", "add", "test_a.py")
        cli.call(*git, "commit", "-qm", f"commit number {number}")
    cli.call("git", "bisect", "start", "HEAD", "HEAD~5")
    words = "sycl-e2e", "bisect", "test_a.py::test_it", "--git"
    output = cli.call("git", "bisect", "run", *words, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert "commit number 4" in output.partition("is the first bad commit")[2]
    assert "skip: " in output
    cli.call(*words, "--no-such-flag", code=128)


def test_an_interrupted_search_says_what_it_knows_and_leaves_no_process(cli):
    script = (
        "sh -c 'test $LEVEL != 3 || { touch $TEST_FOLDER/began; sleep 600; }; test $LEVEL -lt 4'"
    )
    cli.lit_suite({"a.test": f"RUN: {script}"})
    words = "sycl-e2e", "bisect", "s/a.test", "--rate=1", "--env", "LEVEL", *"12345"
    process = cli.start(*words)
    eventually((cli / "began").exists)
    process.send_signal(signal.SIGINT)
    output = process.communicate(timeout=60)[0]
    assert output.endswith("So far LEVEL=1 is good, and LEVEL=5 is bad.\n")
    assert process.returncode == 1
    eventually(lambda: not cli.processes())


def test_a_case_of_a_program_is_bisected(cli):
    flag = install(cli, "google")
    lines = answer(cli, flag, "--filter=A.a2", "--rate=1", "--env", "DO_a2", "", "fail")
    assert lines[-1] == "The first bad step is DO_a2=fail"


def test_only_a_failure_with_the_expected_text_is_bad_even_under_xfail(cli):
    body = "assert os.environ['TEXT'] == 'good', 'got ' + os.environ['TEXT']"
    cli.write("test_a.py", f"import os\ndef test_it(): {body}")
    words = "test_a.py::test_it", "--rate=1", "--expect=got 2", "--env", "TEXT", "good", "1", "2"
    assert answer(cli, *words)[0] == "Skipped: TEXT=1"
    cli.write("test_a.py", "import pytest\n@pytest.mark.xfail\ndef test_it(): assert 0")
    cli("bisect", "test_a.py::test_it", "--git", code=1)


def test_a_file_that_an_earlier_case_leaves_is_not_taken_for_a_failure_alone(cli):
    cli.lit_suite({"a.test": "RUN: touch %S/dirt", "b.test": "RUN: test ! -e %S/dirt"})
    assert "left something behind" in answer(cli, "s/b.test", "--order", code=1)[-1]
