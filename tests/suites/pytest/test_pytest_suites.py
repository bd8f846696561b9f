"""Ordinary pytest suites, from our command line and from pytest's."""

import json
import shlex
import textwrap
from collections import Counter
from xml.etree import ElementTree

import pytest

from conftest import ROOT, eventually

# How each front end is asked for a record, and what goes before its other options and pytest's.
FRONT_ENDS = {
    "run": ("sycl-e2e run -j2 --record=r.json", ["--"]),
    "pytest": ("pytest --sycl-record=r.json", []),
    "xdist": ("pytest -n2 --sycl-record=r.json", []),
}
NOTE = """
import os, time, pytest
def note(text):
    with open(os.environ["TEST_FOLDER"] + "/log", "a") as log:
        log.write(text + "\\n")
"""
STARTS_ARE_NOTED = """
import sys
if "sycl_e2e.suites.pytest" in sys.orig_argv:
    open("log", "a").write("started\\n")
"""
KERNEL = """
import numpy as np
from sycl_e2e import test

@test("faults.cl", "sum FAULT=0")
def kernel(ctx):
    values, out = np.arange(8, dtype=np.int32), ctx.output(8, np.int32)
    ctx.launch(ctx.input(values), out, 0, global_size=8, local_size=8)
    ctx.check(out, values.sum())
"""
CONFTEST = """
import pytest
def pytest_addoption(parser):
    parser.addoption("--answer", type=int)
def pytest_collection_modifyitems(items):
    for item in items:
        if "held" in item.name:
            item.add_marker(pytest.mark.skip(reason="by the conftest"))
@pytest.fixture
def answer(request):
    return request.config.getoption("answer")
"""
VARIED = '''
"""
>>> 1 + 1
2
"""
import unittest, warnings, pytest
def test_option(answer, record_property):
    record_property("answer", answer)
    assert answer == 42
@pytest.mark.parametrize("x", ["a b", "c::d", "*", "é"])
def test_odd(x): assert x != "*"
def test_held(): assert False
def test_deselected(): assert False
@pytest.mark.xfail(reason="known")
def test_xfail(): assert False
@pytest.mark.xfail
def test_xpass(): pass
@pytest.mark.xfail(strict=True)
def test_strict(): pass
def test_warning(): warnings.warn("an error by the ini")
@pytest.fixture
def leaky():
    yield
    raise OSError("leak")
def test_teardown(leaky): pass
class TestUnit(unittest.TestCase):
    def test_skip(self): self.skipTest("no")
    def test_pass(self): pass
'''


@pytest.fixture
def cli(cli):
    """Other installed plugins only take time."""
    cli.env["PYTEST_ADDOPTS"] += " -pno:hypothesispytest"
    return cli


def run(cli, front_end, *paths, arguments=(), **kwargs):
    command, separator = FRONT_ENDS[front_end]
    return cli.call(*command.split(), *paths, *separator, *arguments, **kwargs)


def recorded(cli, name="r.json"):
    return {case["id"].partition("::")[2]: case for case in cli.json(name)["cases"]}


def verdicts(cli, name="r.json"):
    return {name: case["verdict"] for name, case in recorded(cli, name).items()}


def log(cli):
    return (cli / "log").read_text().splitlines()


def with_kernel(cli, name, more=""):
    file = cli.write(name, KERNEL + more)
    (file.parent / "faults.cl").write_text((ROOT / "tests/data/faults/faults.cl").read_text())


def varied_suite(cli):
    cli.write("pytest.ini", "[pytest]\naddopts = --doctest-modules\nfilterwarnings = error\n")
    cli.write("t/conftest.py", CONFTEST)
    cli.write("t/test_a.py", VARIED)
    cli.write("t/test_b.py", "import pytest\npytest.importorskip('no_such_module')")
    return ["--answer=42", "-k", "not deselected"]


def test_pytest_decides_the_ids_and_the_verdicts(cli):
    arguments = varied_suite(cli)
    listed = cli("list", "t", "--", *arguments).splitlines()
    collected = cli.call("pytest", "t", "--collect-only", "-q", *arguments).splitlines()
    assert listed == [*(line for line in collected if "::" in line), "t/test_b.py"]
    run(cli, "run", "t", arguments=arguments, code=1)
    assert verdicts(cli) == {
        **dict.fromkeys(["test_a", "test_option", "test_xpass", "TestUnit::test_pass"], "PASS"),
        **dict.fromkeys(["test_odd[a b]", "test_odd[c::d]", r"test_odd[\xe9]"], "PASS"),
        **dict.fromkeys(["test_odd[*]", "test_warning", "test_teardown"], "FAIL"),
        **dict.fromkeys(["test_held", "TestUnit::test_skip", ""], "UNSUPPORTED"),
        "test_xfail": "XFAIL",
        "test_strict": "XPASS",
    }
    assert recorded(cli)["test_held"]["output"] == "by the conftest"
    cli.call(*shlex.split(recorded(cli)["test_odd[*]"]["reproducer"]), code=1)
    assert [case["id"] for case in cli.history()[-1]["cases"]] == ["t/test_a.py::test_odd[*]"]
    assert cli("list", "t/test_a.py::test_odd").count("\n") == 4


@pytest.mark.parametrize("front_end", ["pytest", "xdist"])
def test_pytest_reports_the_same_with_our_options_as_without(cli, front_end):
    def junit(name):
        cases = ElementTree.parse(cli / name).findall(".//testcase")
        said = ((c.get("name"), {(e.tag, e.get("message")) for e in c.iter()}) for c in cases)
        return sorted(said)

    arguments = [*varied_suite(cli), "-o", "junit_family=xunit1"]
    cli.call("pytest", "t", *arguments, "--junitxml=plain.xml", code=1)
    output = run(cli, front_end, "t", arguments=[*arguments, "--junitxml=ours.xml"], code=1)
    assert junit("ours.xml") == junit("plain.xml")
    assert "1 xfailed, 1 xpassed, 1 error" in output and len(verdicts(cli)) == 15


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_an_ordinary_test_beside_a_kernel_test_counts(cli, front_end):
    with_kernel(cli, "t/test_a.py", "def test_x(): assert False\n")
    cli.write("t/test_b.py", "from sycl_e2e import oracle\ndef test_y(): assert oracle")
    run(cli, front_end, "t", code=1)
    assert verdicts(cli) == {"kernel": "PASS", "test_x": "FAIL", "test_y": "PASS"}
    assert "test_x" in cli("merge", "r.json", code=1)
    run(cli, front_end, "t/test_a.py::kernel", "t/test_b.py::test_y")
    assert verdicts(cli) == {"kernel": "PASS", "test_y": "PASS"}


def test_without_our_options_pytest_keeps_its_tests_and_their_failure_spoils_the_record(cli):
    with_kernel(cli, "t/test_a.py", "def test_x(): assert False\n")
    assert "1 failed, 1 passed" in cli.call("pytest", "t", code=1)
    (record,) = cli.path.glob(".sycl-e2e/runs/*.json")
    assert "pytest exited with code 1" in cli("merge", record, code=1)


def test_ordinary_tests_are_found_in_every_layout_and_only_then_is_pytest_started(cli):
    cli.write("sitecustomize.py", STARTS_ARE_NOTED)
    cli.env["PYTHONPATH"] = str(cli.path)
    with_kernel(cli, "s/test_k.py")
    sharded = "from sycl_e2e.lit import run_in_shards\nrun_in_shards(config, lit_config)"
    cli.lit_suite({"a.test": "RUN: true", "Inputs/test_data.py": "raise OSError"}, sharded)
    assert cli("list", ".").count("\n") == 2 and not (cli / "log").exists()
    cli.write(
        "s/checks.py", "import unittest\nclass Sums(unittest.TestCase):\n  def test_s(_): ..."
    )
    with_kernel(cli, "s/test_k.py", "from checks import Sums")
    assert "s/test_k.py::Sums::test_s" in cli("list", ".") and log(cli) == ["started"]
    cli.write("s/test_nested.py", "def test_x(): pass")
    cli.write("plain/y_test.py", "class TestY:\n    def test_y(self): pass")
    assert {"s/test_nested.py::test_x", "plain/y_test.py::TestY::test_y"} < {
        *cli("list", ".").splitlines()
    }
    cli.write("odd/pytest.ini", "[pytest]\npython_files = check_*.py\n")
    cli.write("odd/check_z.py", "def test_z(): pass")
    assert cli("list", "odd", "odd/check_z.py") == "check_z.py::test_z\n"


@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_crashes_hangs_retries_and_excuses(cli, front_end):
    tests = """
        def test_segv():
            print("last words")
            __import__("ctypes").string_at(0)
        def test_hang(): time.sleep(1000)
        def test_exit(): pytest.exit("bye", returncode=0)
        def test_known(): assert False
        def test_cured(): pass
        def test_fork(): os.fork()
        class TestFlaky:
            def test_flaky(self):
                assert not vars(self)
                self.used = note("flaky")
                assert open("log").read().count("flaky") == 2
    """
    cli.write("t/test_a.py", NOTE + textwrap.dedent(tests))
    config = """
        known_failures: [{case: '*_{known,cured}', reason: ours}]
        tests: [{match: '*::test_hang', timeout: 1.5}]  # a busy machine needs longer for an exit
    """
    cli.write("t/shard_config.yaml", textwrap.dedent(config))
    flags = ["--max-retries-per-test=1" if front_end == "run" else "--sycl-retries=1"]
    output = run(cli, front_end, "t", *flags, code=1)
    assert verdicts(cli) == {
        **{"test_segv": "FAIL", "test_hang": "TIMEOUT", "test_exit": "FAIL", "test_fork": "PASS"},
        **{"test_known": "XFAIL", "test_cured": "XPASS", "TestFlaky::test_flaky": "FLAKYPASS"},
    }
    said = {name: case.get("output") for name, case in recorded(cli).items()}
    assert "last words" in said["test_segv"] and "SIGSEGV" in said["test_segv"]
    assert "in test_hang" in said["test_hang"]
    assert front_end == "run" or "4 failed, 2 passed, 1 xfailed" in output
    assert not cli.processes()


FIXTURES = """
@pytest.fixture(scope="session")
def whole():
    note("+session"); yield; note("-session")
    assert not os.getenv("BREAK_SESSION")
@pytest.fixture(scope="module")
def costly(whole):
    note("+module"); time.sleep(float(os.getenv("PAUSE", 0))); yield; note("-module")
    assert not os.getenv("BREAK_MODULE")
"""
USES_THEM = "import pytest\n@pytest.mark.parametrize('n', range(4))\ndef test_n(costly, n): pass"


def test_a_module_fixture_is_a_shards_set_up_and_is_learned(cli):
    cli.write("t/conftest.py", NOTE + FIXTURES)
    cli.write("t/test_a.py", USES_THEM)
    cli.write("t/test_b.py", USES_THEM)
    cli("run", "t", "-j1", "--timeout=0.5", env={"PAUSE": "0.8"})
    assert log(cli) == ["+session", "+module", "-module", "+module", "-module", "-session"]
    cli("rebalance", "-j2")
    cost = cli.json("t/shard_costs.json")["devices"]["host"]["tests"]["t/test_a.py"]
    assert cost["compile"] >= 0.8 and max(cost["cases"].values()) < 0.4
    halves = [cli("list", "t", f"--partition={k}/2").splitlines() for k in (1, 2)]
    assert [len({name.partition("::")[0] for name in half}) for half in halves] == [1, 1]
    assert len(json.loads(cli("plan", "t", "-j2", "--json"))["partitions"][0]["shards"]) == 2


def test_a_failed_teardown_is_red_whatever_the_config_excuses(cli):
    cli.write("t/conftest.py", NOTE + FIXTURES)
    cli.write("t/test_a.py", USES_THEM)
    output = run(cli, "run", "t", env={"BREAK_SESSION": "1"}, code=1)
    assert "teardown failed at t/conftest.py" in output and set(verdicts(cli).values()) == {"PASS"}
    cli("merge", "r.json", code=1)
    assert "teardown failed" in run(cli, "pytest", "t", env={"BREAK_SESSION": "1"}, code=1)
    cli("quarantine", "add", "*", "--suite=t", "--tracker=t", "--reason=r", "--rate=0.5")
    cli("run", "t", "-j1", "--record=r.json", env={"BREAK_MODULE": "1"}, code=1)
    assert list(verdicts(cli).values()) == ["PASS", "PASS", "PASS", "FAIL"]


def test_stress_keeps_the_fixtures_and_quarantine_releases(cli):
    cli.write("t/conftest.py", NOTE + FIXTURES)
    cli.write(
        "t/test_a.py", "import os\nruns = []\ndef test_x(costly):\n"
        "    runs.append(1)\n    assert len(runs) % 5 or os.getenv('FIXED')"
    )  # fmt: skip
    assert "4 of 20 runs failed" in cli("stress", "t", "--count=20", "-j1", code=1)
    assert log(cli) == ["+session", "+module", "-module", "-session"]
    cli("quarantine", "add", "t/test_a.py::test_x", "--suite=t", "--tracker=t", "--reason=r", "--rate=0.2")  # fmt: skip
    assert "still failing" in cli("quarantine", "verify", "--suite=t", "-j1", code=1)
    assert "released" in cli("quarantine", "verify", "--suite=t", "-j1", env={"FIXED": "1"})


def test_partitions_of_both_front_ends_merge_and_pytests_junit_rebalances(cli):
    test = (
        "@pytest.mark.parametrize('n', ['1.5', 'a/b', 'c::d'])\ndef test_n(n): note(__name__ + n)\n"
    )
    cli.write("t/test_a.py", NOTE + test)
    cli.write("t/sub/test_b.py", NOTE + test + "class TestC:\n    def test_c(self): note('c')")
    cli("run", "t", "--partition=1/3", "--record=1.json")
    cli.call("pytest", "t", "--sycl-partition=2/3", "--sycl-record=2.json")
    cli.call("pytest", "t", "-n2", "--sycl-partition=3/3", "--sycl-record=3.json")
    assert list(Counter(log(cli)).values()) == [1] * 7
    assert "missing" in cli("merge", "1.json", "2.json", code=1)
    cli("merge", "1.json", "2.json", "3.json", "--record=all.json")
    assert "t/test_a.py" in cli("report", "all.json")
    cli.call("pytest", "t", "--junitxml=j.xml")
    assert "7 of 7 ids" in cli("rebalance", "j.xml", "--suite=t")
    cli("rebalance", "all.json", "--", "-k", "test_c")
    tests = cli.json("t/shard_costs.json")["devices"]["host"]["tests"]
    assert [len(tests[name]["cases"]) for name in sorted(tests)] == [4, 3]


@pytest.mark.parametrize(
    ("config", "mark"),
    [
        ("max_shards: {cpu: 1}", ""),
        ("tests: [{match: '*::test_x', alone: true}]", ""),
        ("", "@pytest.mark.xdist_group('g')"),
    ],
)
def test_limits_hold_for_fixtures_too(cli, config, mark):
    cli.write("t/conftest.py", NOTE + FIXTURES.replace("(whole)", "()"))
    for name in "ab":
        cli.write(f"t/test_{name}.py", f"import pytest\n{mark}\ndef test_x(costly): pass")
    cli.write("t/shard_config.yaml", config)
    cli("run", "t", "-j2", env={"PAUSE": "0.6"})
    assert log(cli) == ["+module", "-module"] * 2


def test_a_device_is_chosen_for_the_tests_and_marks_are_tiers(cli):
    test = "def test_x(): note(os.environ['ONEAPI_DEVICE_SELECTOR'])\n"
    cli.write("t/test_a.py", NOTE + test + "@pytest.mark.slow\ndef test_slow(): assert False")
    cli.write("t/shard_config.yaml", "opt_in: [slow]")
    cli("run", "t", "--device=opencl:cpu")
    assert log(cli) == ["opencl:cpu"]
    assert cli("list", "t", "--tag=slow").count("\n") == 2


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("pytest t --sycl-partition 9/2", 4, "must be K/M"),
        ("pytest t --sycl-partition 1/2 --pdb", 4, "debugger"),
        ("sycl-e2e run t -- --no-such-flag", 2, "unrecognized arguments: --no-such-flag"),
        ("sycl-e2e run t -- -k nothing", 2, "deselect every case"),
        ("sycl-e2e run t -- -q unstable", 2, "give paths before the --"),
        ("sycl-e2e run -q -- t", 0, ""),
        ("sycl-e2e run t -- -x", 0, "use --max-failures"),
        ("sycl-e2e run t broken", 2, "broken/test_b.py:1: ModuleNotFoundError"),
        ("sycl-e2e run t broken -- --continue-on-collection-errors", 1, "UNRESOLVED: broken/"),
        ("sycl-e2e run unstable", 2, "Ids must be the same in every process"),
        ("sycl-e2e run t -- --setup-only", 2, "--setup-only runs no test"),
        ("sycl-e2e run t -- --reruns=1 --max-suite-reruns=1", 2, "--max-suite-reruns cannot"),
        ("sycl-e2e run t --partition=1/2 -- -o max_warnings=1", 2, "warnings of other partitions"),
        ("sycl-e2e run t --partition=1/2 -- --max-warnings=0", 0, "PASS"),
        ("sycl-e2e run t -- --store-durations", 0, "use `sycl-e2e rebalance`"),
        ("sycl-e2e run t -- --collect-only", 2, "use `sycl-e2e list`"),
    ],
)
def test_misuse_is_named(cli, command, code, message):
    cli.write("t/test_a.py", "def test_x(): pass")
    cli.write("broken/test_b.py", "import nowhere")
    cli.write("unstable/test_c.py", NOTE + "@pytest.mark.parametrize('n', [os.getpid()])\ndef test_n(n): pass")  # fmt: skip
    assert message in cli.call(*command.split(), code=code)


def test_stress_counts_a_subtests_failure_once_and_a_later_skip_does_not_erase_it(cli):
    test = """
    def test_x(subtests, runs=[]):
        runs.append(1)
        if runs[3:]:
            pytest.skip("the driver has died")
        with subtests.test():
            assert runs[1:]
    def test_sound(): ...
    """
    cli.write("s/test_a.py", NOTE + textwrap.dedent(test))
    assert "1 of 3 runs failed" in cli("stress", "s", "-j1", "--count=5", code=1)


def test_a_run_that_is_stopped_in_its_last_teardown_is_red(cli):
    fixture = "@pytest.fixture(scope='session')\ndef slow(): yield; note('down'); time.sleep(100)\n"
    cli.write("s/test_a.py", f"{NOTE}{fixture}def test_x(slow): ...")
    run = cli.start("sycl-e2e", "run", "s", "--record=r.json")
    eventually((cli / "log").exists)
    run.terminate()
    assert "the run stopped" in run.communicate()[0] and run.returncode == 1
    cli("merge", "r.json", code=1)


def test_a_session_is_torn_down_when_a_kernels_wrong_result_retires_its_worker(cli):
    fixture = "@pytest.fixture(scope='session')\ndef held(): yield; note('down')\n"
    cli.write("s/test_a.py", f"{NOTE}{fixture}def test_x(held): ...")
    cli.write("s/faults.cl", (ROOT / "tests/data/faults/faults.cl").read_text())
    cli.write("s/test_b.py", KERNEL.replace("FAULT=0", "FAULT=1"))
    cli.write(
        "s/shard_config.yaml", "tests: [{match: '*test_a.py', alone: true}]"
    )  # so it is first
    cli("run", "s", "-j1", code=1)
    assert log(cli) == ["down"]
