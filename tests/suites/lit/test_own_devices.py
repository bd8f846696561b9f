"""A suite whose own config and format choose the devices, in the way of intel/llvm's."""

import pytest

from conftest import tool

FORMAT = """\
import lit.formats, lit.Test, lit.TestRunner as runner

class ForEachDevice(lit.formats.ShTest):
    def execute(self, test, lit_config):
        lines = [line[5:] for line in open(test.getSourcePath()) if line.startswith("RUN: ")]
        needs = set(test.path_in_suite[-1].split(".")[0].split("+")[1:])
        names = [n for n in test.config.sycl_devices if needs <= test.config.sycl_dev_features[n]]
        if not names:
            return lit.Test.Result(lit.Test.UNSUPPORTED, "no device")
        script = [
            f"%dbg(RUN: at line 1) env ONEAPI_DEVICE_SELECTOR={name} {line.strip()}"
            for line in lines
            for name in names
        ]
        return runner._runShTest(test, lit_config, False, script, runner.getTempPaths(test)[1])
"""
CONFIG = """\
import os, sys
sys.path.insert(0, os.path.dirname(__file__))
from own_format import ForEachDevice
config.test_format = ForEachDevice()
config.sycl_devices = lit_config.params.get("sycl_devices", "opencl:cpu;level_zero:gpu").split(";")
config.sycl_dev_features = {name: {*name.split(":"), "aspect-fp64"} for name in config.sycl_devices}
config.intel_driver_ver = {"level_zero:gpu": {"lin": 31294}}
"""
LOG = "RUN: sh -c 'echo $ONEAPI_DEVICE_SELECTOR >>$TEST_FOLDER/log'"
FAILS_ON = "RUN: sh -c 'echo $ONEAPI_DEVICE_SELECTOR | grep -vE \"{}\"'"


def suite(cli, tests, config=""):
    cli.lit_suite(tests | {"own_format.py": FORMAT}, CONFIG + config)


def test_the_record_has_the_configs_devices(cli):
    suite(cli, {"a.test": LOG})
    cli("run", "s", "--record=r.json")
    record = cli.json("r.json")
    found = [(one["id"], one["driver"], one["features"][-1]) for one in record["devices"]]
    assert found == [
        ("opencl:cpu:0", "", "aspect-fp64"),
        ("level_zero:gpu:0", "31294", "aspect-fp64"),
    ]
    assert "31294" in record["identity"]["toolchain"]["s"]


@pytest.mark.parametrize(
    ("fails_on", "excused", "verdict"),
    [
        ("cpu", "opencl:cpu", "QUARANTINED"),
        ("gpu", "level_zero", "QUARANTINED"),
        ("gpu", "opencl:cpu", "FAIL"),
        ("cpu|gpu", "opencl:cpu", "FAIL"),
    ],
)
def test_an_excuse_for_one_device_hides_no_failure_on_another(cli, fails_on, excused, verdict):
    suite(cli, {"a.test": FAILS_ON.format(fails_on)})
    flags = "--suite=s", "--tracker=T", "--reason=r", "--rate=0.1", f"--device={excused}"
    cli("quarantine", "add", "s :: a.test", *flags)
    cli("run", "s", code=int(verdict == "FAIL"))
    assert cli.history()[0]["cases"][0]["verdict"] == verdict


def test_a_pool_runs_each_test_once_on_a_device_that_it_can_use(cli):
    suite(cli, dict.fromkeys(("a+cpu.test", "b+gpu.test", "c.test", "d+hip.test"), LOG))
    cli("run", "s", "--pool=*", "-j2")
    cases = sorted(cli.history()[0]["cases"], key=lambda case: case["id"])
    assert [case["verdict"] for case in cases] == ["PASS", "PASS", "PASS", "UNSUPPORTED"]
    assert [case["device"] for case in cases[:2]] == ["opencl:cpu:0", "level_zero:gpu:0"]
    ran_on = (cli / "log").read_text().split()
    assert sorted(ran_on) == sorted(case["device"][:-2] for case in cases[:3])


def test_slots_hold(cli):
    step = "RUN: sh -c 'mkdir $TEST_FOLDER/busy && sleep 0.2 && rmdir $TEST_FOLDER/busy'"
    suite(cli, {f"{n}.test": step for n in range(4)})
    cli.write("s/shard_config.yaml", "max_shards: {gpu: 1}")
    wall, shards = cli.planned_seconds("s", "-j4", "--device=level_zero:gpu")
    assert len(shards) == 4 and wall == pytest.approx(sum(shards.values()))
    cli("run", "s", "-j4", "--device=level_zero:gpu")


def test_a_config_that_ignores_the_named_device_is_refused(cli):
    suite(cli, {"a.test": LOG}, "config.sycl_devices = ['opencl:cpu']")
    assert "was not obeyed" in cli("run", "s", "--device=level_zero:gpu", code=2)


def test_a_name_that_fits_two_cards_becomes_two_devices_of_a_pool(cli):
    cli.write("bin/clang++", "#!/bin/sh\necho DPC++ 7").chmod(0o755)
    card = "  Device [#0]:\n  Name : Arc\n  Driver : 1.6.3\n"
    listing = "[level_zero:gpu] a\n" * 2 + f"Platform [#1]:\n  Name : L0\n{card}{card}"
    cli.write("bin/sycl-ls", f"#!/bin/sh\necho '{listing}'").chmod(0o755)
    wait = "RUN: sh -c 'until [ $(wc -l <$TEST_FOLDER/log) = 2 ]; do sleep 0.05; done'"
    compiler = f"config.dpcpp_compiler = '{cli.path}/bin/clang++'"
    suite(cli, {f"{n}.test": f"{LOG}\n{wait}" for n in range(2)}, compiler)
    cli("run", "s", "--pool=Arc", "-j2", "--timeout=30")
    assert sorted((cli / "log").read_text().split()) == ["level_zero:0", "level_zero:1"]
    assert {device["compiler"] for device in cli.history()[0]["devices"]} == {"DPC++ 7"}


def test_the_default_check_is_built_by_the_suites_own_compiler(cli):
    compiler = tool("DPC++", "dpcpp/bin/icpx")
    environment = cli.bad_device() | {"LD_LIBRARY_PATH": tool("DPC++", "dpcpp/lib")}
    config = f"config.dpcpp_compiler = '{compiler}'\nconfig.environment.update({environment})"
    suite(
        cli, {"a.test": f"RUN: sh -c 'touch {cli.path}/hung; kill -ABRT $$'", "b.test": LOG}, config
    )
    cli.write("s/shard_config.yaml", "device_reset: rm ../hung\ndevice_check_timeout: 5")
    output = cli("run", "s", "-j1", "--device=opencl:cpu", code=1)
    assert (
        "a small kernel timed out after 5 s" in output
        and "it hung the device opencl:cpu:0" in output
    )
    assert "icpx" not in output and "2025.3" in cli.history()[0]["devices"][0]["compiler"]
