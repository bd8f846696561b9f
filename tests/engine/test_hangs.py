"""A device that hangs. Here the device is hung for as long as a file exists."""

import os
from pathlib import Path

import pytest

from conftest import CMAKE_HEAD, eventually, tool
from engine.test_green import kernel_test

# Each case logs its name. `$1` says how it hangs the device, and `$2` how it takes a hung one.
STEP = """\
cd "$TEST_FOLDER"; hung=hung$ONEAPI_DEVICE_SELECTOR
echo "$0 $ONEAPI_DEVICE_SELECTOR" >>log
case $1 in
  hangs) touch $hung; sleep 100;;
  crashes) touch $hung; kill -SEGV $$;;
  once) mkdir once && touch $hung && kill -SEGV $$;;
  quietly) touch $hung; exit 0;;
  fails) exit 1;;
esac
if [ -e $hung ]; then
  [ "$2" = waits ] && sleep 100
  exit 1
fi
"""
CHECK = "--device-check=echo $SYCL_E2E_DEVICE >>checks; ! test -e hung$ONEAPI_DEVICE_SELECTOR"
RESET = "--device-reset=echo $SYCL_E2E_DEVICE >>resets; rm hung$ONEAPI_DEVICE_SELECTOR"


def suite(cli, *acts, victims="waits"):
    cli.write("step", STEP)
    script = 'RUN: sh -c ". {}/step" {} {} {}'
    cli.lit_suite(
        {f"{n}.test": script.format(cli.path, n, act, victims) for n, act in enumerate(acts)}
    )


def run(cli, *flags, code=1, **how):
    output = cli("run", "s", "--record=r.json", *flags, code=code, **how)
    record = cli.json("r.json")
    assert (
        len({case["id"] for case in record["cases"]}) == record["assigned"] == len(record["cases"])
    )
    eventually(lambda: not cli.processes(), 10)
    return output, record, sorted(record["cases"], key=lambda case: case["id"])


def lines(cli, name):
    return (cli / name).read_text().splitlines() if (cli / name).exists() else []


def verdicts(cases):
    return " ".join(case["verdict"] for case in cases)


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize(
    ("act", "victims", "verdict"),
    [("hangs", "waits", "TIMEOUT"), ("crashes", "waits", "FAIL"), ("crashes", "fails", "FAIL")],
)
def test_only_the_culprit_is_red(cli, workers, act, victims, verdict):
    suite(cli, "ok", act, *["ok"] * 5, victims=victims)
    output, record, cases = run(cli, CHECK, RESET, f"-j{workers}", "--timeout=3")
    assert verdicts(cases) == f"PASS {verdict} PASS PASS PASS PASS PASS" and not record["problems"]
    assert cases[1]["message"] == "it hung the device" and "it hung the device" in output
    assert len(lines(cli, "resets")) == 2 and not (cli / "hung").exists()
    began = [line.strip() for line in lines(cli, "log")]
    for number, case in enumerate(cases):
        assert began.count(str(number)) <= 1 + len(case.get("lost", ()))
    assert "it hung the device" in cli("report", "r.json")


def test_a_run_of_failures_is_checked_and_the_victims_keep_their_lost_attempts(cli):
    suite(cli, "quietly", *["ok"] * 5, victims="fails")
    _, record, cases = run(cli, CHECK, RESET, "-j1")
    assert verdicts(cases) == "PASS " * 5 + "PASS"
    assert [len(case.get("lost", ())) for case in cases] == [0, 1, 1, 1, 0, 0]
    assert not any("earlier" in case for case in cases)  # a victim is not flaky
    (problem,) = record["problems"]
    assert problem.startswith("s :: 0.test was FAIL") and problem.endswith("it hung the device")


def test_ordinary_failures_cost_few_checks_and_no_reset(cli):
    suite(cli, "ok", "fails", "ok")
    run(cli, CHECK, RESET, "-j1")
    assert not lines(cli, "checks")
    suite(cli, *["fails"] * 30)
    _, record, cases = run(cli, CHECK, RESET, "-j1")
    assert {case["verdict"] for case in cases} == {"FAIL"} and not record["notes"]
    assert 1 <= len(lines(cli, "checks")) <= 5 and len(lines(cli, "log")) == 33
    assert not lines(cli, "resets")


def test_a_hang_that_does_not_come_again_is_red(cli):
    suite(cli, "ok", "once", "ok")
    _, record, cases = run(cli, CHECK, RESET, "-j1")
    assert verdicts(cases) == "PASS PASS PASS"
    assert "no case made it hang again" in record["problems"][0]


def test_a_quarantined_case_may_hang_the_device(cli):
    suite(cli, "ok", "crashes", "ok")
    cli("quarantine", "add", "s :: 1.test", "--suite=s", "--tracker=T", "--reason=r", "--rate=0.5")
    _, _, cases = run(cli, CHECK, RESET, "-j1", code=0)
    assert verdicts(cases) == "PASS QUARANTINED PASS"


@pytest.mark.parametrize("reset", [[], ["--device-reset=echo no; false"]])
def test_a_device_that_does_not_come_back_ends_the_run_red(cli, reset):
    suite(cli, "ok", "crashes", "ok", "ok")
    output, record, cases = run(cli, CHECK, *reset, "-j1")
    assert verdicts(cases) == "PASS FAIL SKIPPED SKIPPED"
    assert "The first of them to begin was s :: 1.test" in record["problems"][0]
    assert ("a reset that failed" if reset else "with no --device-reset") in output


def test_a_misspelled_check_resets_nothing(cli):
    suite(cli, "crashes")
    _, record, _ = run(cli, "--device-check=no-such-command", RESET)
    assert "cannot be checked" in record["problems"][0] and not lines(cli, "resets")


def test_a_check_that_hangs_has_failed_and_the_config_can_hold_both_commands(cli):
    suite(cli, "crashes", "ok")
    config = "device_check: '! test -e ../hung || sleep 100'\ndevice_reset: rm ../hung\n"
    cli.write("s/shard_config.yaml", config + "device_check_timeout: 1")
    output, _, cases = run(cli, "-j1")
    assert verdicts(cases) == "FAIL PASS" and "timed out after 1 s" in output


def test_in_a_pool_only_the_hung_device_is_reset_and_a_dead_ones_cases_move(cli):
    env = {"OCL_ICD_FILENAMES": tool("PoCL", "pocl/lib/libpocl.so"), "POCL_DEVICES": "cpu cpu"}
    suite(cli, "crashes", *["ok"] * 5)
    _, _, cases = run(cli, CHECK, RESET, "--pool=Portable*", "-j2", env=env)
    assert verdicts(cases) == "FAIL PASS PASS PASS PASS PASS"
    assert lines(cli, "resets") == [cases[0]["device"]] * 2
    assert cases[0]["message"] == f"it hung the device {cases[0]['device']}"
    suite(cli, "once", *["ok"] * 5)
    _, record, cases = run(cli, CHECK, "--pool=Portable*", "-j2", env=env, code=0)
    assert "was lost" in record["notes"][0] and cases[0]["lost"]


def test_the_dependants_of_a_victim_are_not_skipped(cli):
    cli.write(
        "s/test_a.py",
        """
        import os, pytest
        @pytest.mark.dependency()
        def test_0(): ...
        @pytest.mark.dependency(depends=["test_0"])
        def test_1():
            assert not os.path.exists("hung")
        @pytest.mark.dependency(depends=["test_1"])
        def test_2(): ...
        """,
    )
    cli.write("hung", "")
    _, _, cases = run(cli, CHECK, RESET)
    assert verdicts(cases) == "PASS PASS PASS"


def test_stress_counts_a_hang_and_goes_on(cli):
    suite(cli, "once")
    output = cli("stress", "s", CHECK, RESET, "-j1", "--count=5", code=1)
    assert "1 of 5 runs failed" in output and "the device hung" in output


@pytest.mark.parametrize(
    "command", ["sycl-e2e run s -j2 --timeout=5", "pytest s -n2 --sycl-timeout=5"]
)
def test_the_default_check_is_a_real_kernel(cli, command):
    body = "def a(ctx, n):\n    if n == 1:\n        open('hung', 'w').close()\n    go(ctx)"
    kernel_test(cli, f"@copy(axes={{'n': range(4)}})\n{body}")
    cli.write("s/shard_config.yaml", "device_reset: rm ../hung\ndevice_check_timeout: 6")
    env = cli.bad_device()
    assert "it hung the device opencl:cpu:0" in cli.call(*command.split(), env=env, code=1)
    cases = sorted(cli.history()[0]["cases"], key=lambda case: case["id"])
    assert verdicts(cases) == "PASS TIMEOUT PASS PASS"


@pytest.fixture
def freezer(cli):
    """A process in a frozen group of cgroup v1 is as hard to kill as one in a driver."""
    group = Path("/sys/fs/cgroup/freezer", f"sycl-e2e-{os.getpid()}")
    try:
        group.mkdir()
    except OSError:
        pytest.skip("this needs the right to use the freezer of cgroup v1")
    (group / "freezer.state").write_text("FROZEN")
    yield group / "cgroup.procs"
    (group / "freezer.state").write_text("THAWED")
    eventually(lambda: not (group / "cgroup.procs").read_text())
    group.rmdir()


def test_a_process_that_cannot_be_killed_does_not_hang_the_run(cli, freezer):
    cli.lit_suite({"a.test": f"RUN: sh -c 'echo $$ >{freezer}'", "b.test": "RUN: true"})
    freeze = f"open('{freezer}', 'w').write(str(os.getpid()))"
    cli.write("p/test_a.py", f"import os\ndef test_a(): {freeze}\ndef test_b(): ...")
    kernel_test(cli, f"@copy()\ndef a(ctx): {freeze}", "k/test_k.py")
    cli.write("c/freeze", f"echo $$ >{freezer}")
    cli.write(
        "c/CMakeLists.txt", f"{CMAKE_HEAD}add_test(a sh {cli.path}/c/freeze)\nadd_test(b true)"
    )
    cli.call(tool("CMake", "cpp/bin/cmake"), "-Sc", "-Bb")
    runs = [cli.start("sycl-e2e", "run", path, "-j1", "--timeout=2") for path in "spkb"]
    for process in runs:
        output = process.communicate(timeout=120)[0]
        assert process.returncode == 1 and "Timed Out: 1" in output, output
    assert len(freezer.read_text().split()) == 4
