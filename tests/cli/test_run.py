"""`sycl-e2e run` on the real device, with kernels that really misbehave."""

import os
import shlex
import signal
from xml.etree import ElementTree

import pytest

from conftest import eventually, slow, tool

CASE = "test_faults.py::group_sum/"
VERDICTS = {
    **dict.fromkeys(("first", "between", "last"), "PASS"),
    **dict.fromkeys(("wrong", "segfault", "uncompilable", "abort"), "FAIL"),
    **{"hang": "TIMEOUT", "unsupported": "UNSUPPORTED", "known": "XFAIL"},
}
EXPECTED = {CASE + name: verdict for name, verdict in VERDICTS.items()}
SOUND = ("faults", "--filter", "first|between|last")


def test_each_fault_costs_only_its_own_case(cli):
    cli.suite("faults")
    results = cli.results("faults", "-j1", "--timeout=3", "--xunit-xml-output=junit.xml", code=1)
    assert {name: test["code"] for name, test in results.items()} == EXPECTED
    output = {name.removeprefix(CASE): test["output"] for name, test in results.items()}
    assert "SIGSEGV" in output["segfault"] and "--subcase size=4" in output["segfault"]
    assert "SIGABRT" in output["abort"]
    assert "faults.cl:12" in output["uncompilable"]
    assert "lacks sg-3" in output["unsupported"]
    for part in ("size=4", "first wrong index: [1, 1]", "got:", "expected:", "allowed error: 0"):
        assert part in output["wrong"]
    again = cli.call(*shlex.split(output["wrong"].rpartition("reproduce:")[2]), code=1)
    assert output["wrong"].partition("evidence")[0] in again
    cli("run", *SOUND, "--subcase=size=4", "--record=part.json")
    assert "only part of each case" in cli("merge", "part.json", code=1)
    junit = ElementTree.parse(cli / "junit.xml").getroot()
    assert [junit[0].get(count) for count in ("tests", "failures", "skipped")] == ["10", "5", "1"]
    assert not cli.processes()


def test_lit_gives_the_same_verdicts_and_makes_one_run(cli):
    cli.suite("faults")
    output = cli.call("lit", "-v", "-j2", "faults", "--timeout=3", "-o", "lit.json", code=1)
    assert f"reproduce:     sycl-e2e run -v faults/{CASE}wrong" in output
    (record,) = cli.history()
    assert {case["id"]: case["verdict"] for case in record["cases"]} == EXPECTED
    attached = {
        test["name"].rpartition("/")[2]: test["code"] for test in cli.json("lit.json")["tests"]
    }
    assert VERDICTS.items() <= attached.items()


@pytest.mark.parametrize(
    "flags", [["-n2"], slow([]), slow(["-n2", "--dist=worksteal"])], ids=" ".join
)
def test_pytest_gives_the_same_verdicts_and_loses_no_worker(cli, flags):
    cli.suite("faults")
    cli.write("faults/test_ordinary.py", "import dpctl\ndef test_plain(): dpctl.get_devices()\n")
    output = cli.call("pytest", "faults", *flags, "--sycl-timeout=3", "--junitxml=j.xml", code=1)
    assert "5 failed, 4 passed, 1 skipped, 1 xfailed" in output
    assert "sycl-e2e shards" in output and "node down" not in output
    (record,) = cli.history()
    expected = EXPECTED | {"faults/test_ordinary.py::test_plain": "PASS"}
    assert {case["id"]: case["verdict"] for case in record["cases"]} == expected
    assert len(ElementTree.parse(cli / "j.xml").findall(".//testcase")) == 11


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_runner_leaves_no_process_and_keeps_its_results(cli, number):
    cli.suite("faults")
    flags = ("-j1", "--filter=first|hang|last", "--record=record.json")
    runner = cli.start("sycl-e2e", "run", "faults", *flags)
    while "PASS" not in runner.stdout.readline():
        assert runner.poll() is None
    runner.send_signal(number)
    assert runner.wait(60) == (-number if number == signal.SIGKILL else 1)
    eventually(lambda: not cli.processes())
    for record in (cli.json("record.json"), *cli.history()):
        assert [case["id"] for case in record["cases"] if case["verdict"] == "PASS"] == [
            CASE + "first"
        ]
    assert "missing" in cli("merge", "record.json", code=1) or number != signal.SIGKILL


def test_cases_left_unrun_are_not_green(cli):
    cli.suite("faults")
    late = cli.verdicts("faults", "-j1", "--filter=hang|last", "--max-time=3", code=1)
    assert set(late.values()) == {"SKIPPED"}
    early = cli.verdicts("faults", "-j1", "--filter=wrong|hang", "--max-failures=1", code=1)
    assert early == {CASE + "wrong": "FAIL", CASE + "hang": "SKIPPED"}


@pytest.mark.parametrize(
    ("flags", "env", "message"),
    [
        (["--filter=nothing"], {}, "matches none"),
        (["--filter=("], {}, "not a regular expression"),
        (["--filter=unsupported"], {}, "every selected case is UNSUPPORTED"),
        (["--device=cuda:gpu"], {}, "no device matches 'cuda:gpu'"),
        ([], {"ONEAPI_DEVICE_SELECTOR": "level_zero:fpga"}, "ONEAPI_DEVICE_SELECTOR"),
        (["--partition=3/2"], {}, "K/M"),
        (["--tag=nope"], {}, "not an opt-in tag"),
        ([CASE + "nope"], {}, "no case is named"),
    ],
)
def test_usage_errors_exit_2(cli, flags, env, message):
    cli.suite("faults")
    assert message in cli("run", "faults", *flags, env=env, code=2)


def test_the_record_has_the_timings_and_the_device(cli):
    cli.suite("faults")
    output = cli(
        "run", *SOUND, "--seed=7", "--record=r.json", "--time-tests", "--time-trace-output=t.json"
    )
    assert "(3 of 3)" in output and "Slowest Tests" in output and "\033" not in output
    record = cli.json("r.json")
    assert record == cli.history()[0]
    assert (record["version"], record["seed"]) == (3, 7) and record["devices"][0]["driver"]
    for shard in record["shards"]:
        assert shard["wall_seconds"] >= shard["compile_seconds"] + shard["run_seconds"] > 0
        assert shard["cpu_seconds"] > 0 and shard["peak_memory_mb"] > 50
        assert len(shard["builds"]) == 1
    assert sum(e["ph"] == "X" for e in cli.json("t.json")["traceEvents"]) == len(record["shards"])


def test_a_history_that_cannot_be_written_only_warns(cli):
    cli.suite("faults")
    cli.write(".sycl-e2e", "a file is in the way")
    assert cli("run", *SOUND, "-q").count("\n") == 1


def test_a_terminal_gets_a_bar(cli):
    cli.suite("faults")
    ours, theirs = os.openpty()
    runner = cli.start("sycl-e2e", "run", *SOUND, stdout=theirs, env={"TERM": "xterm"})
    assert runner.wait(120) == 0
    screen = os.read(ours, 1 << 20).decode(errors="replace")
    assert "ETA" in screen and "PASS:" not in screen


def test_a_cured_known_failure_is_xpass_and_another_driver_is_not_covered(cli):
    cli.suite("faults")
    entries = "known_failures:\n- {case: '*/first', reason: r}\n- {case: '*/wrong', driver: '1.*', reason: r}"
    cli.write("faults/shard_config.yaml", entries)
    verdicts = cli.verdicts("faults", "--filter=first|wrong", code=1)
    assert verdicts == {CASE + "first": "XPASS", CASE + "wrong": "FAIL"}


def test_a_known_compile_failure_costs_its_shard_no_second_compilation(cli):
    cli.suite("faults")
    entry = "known_failures: [{case: '*/uncompilable', compiles: false, reason: r}]"
    cli.write("faults/shard_config.yaml", entry)
    cli("run", "faults", "-j1", "--filter=first|uncompilable|last")
    assert [b["cases"] for s in cli.history()[0]["shards"] for b in s["builds"]] == [
        ["first", "last"]
    ]


@pytest.mark.slow
def test_the_users_own_driver_is_a_second_device(cli):
    cli.suite("faults")
    env = {"OCL_ICD_FILENAMES": tool("PoCL", "pocl/lib/libpocl.so")}
    listing = cli("devices", env=env)
    assert "(default)\n  name" in listing and listing.index("Intel") < listing.index("Portable")
    both = ("--device=opencl:cpu:0", "--device=opencl:cpu:1")
    verdicts = cli.verdicts(f"faults/{CASE}first", *both, env=env)
    assert verdicts == {f"{CASE}first on opencl:cpu:{n}": "PASS" for n in (0, 1)}
