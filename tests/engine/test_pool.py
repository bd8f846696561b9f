"""`--pool`, on two PoCL devices."""

import shutil
from collections import Counter
from pathlib import Path

import pytest

from conftest import tool
from engine.test_green import DIALECT, SHARDED, kernel_test

POCL = ("opencl:cpu:1", "opencl:cpu:2")


@pytest.fixture
def env():
    return {"OCL_ICD_FILENAMES": tool("PoCL", "pocl/lib/libpocl.so"), "POCL_DEVICES": "cpu cpu"}


def placed(cli):
    return {
        case["id"]: (case["verdict"], case.get("device")) for case in cli.history()[-1]["cases"]
    }


@pytest.mark.parametrize(
    "command",
    [
        "sycl-e2e run s -j4 --pool=Portable*",
        "lit s -j4 -Dpool=Portable*",
        "pytest s -n2 --sycl-pool=Portable*",
    ],
)
def test_each_case_runs_once_within_the_slots_of_each_device(cli, env, command):
    for n in range(6):
        kernel_test(cli, "@copy()\ndef a(ctx): time.sleep(0.2); go(ctx)", f"s/test_{n}.py")
    cli.lit_suite({}, SHARDED)
    cli.write("s/shard_config.yaml", "max_shards: {cpu: 1}")
    cli.call(*command.split(), env=env)
    (record,) = cli.history()
    assert len(record["cases"]) == 6 and set(placed(cli).values()) == {("PASS", d) for d in POCL}
    device = {case["shard"]: case["device"] for case in record["cases"]}
    for shard in record["shards"]:
        beside = (
            s
            for s in record["shards"]
            if 0 <= shard["start"] - s["start"] < s["wall_seconds"] - 0.01
        )
        assert max(Counter(device[other["index"]] for other in beside).values()) == 1


def test_a_case_goes_to_a_device_that_supports_it(cli, env):
    needs = {"half": ["fp16"], "any": [], "none": ["sg-3"]}
    kernel_test(
        cli,
        f"@copy(axes={{'n': {list(needs)}}}, requires=lambda p: {needs}[p.n])\ndef a(ctx, n): go(ctx)",
    )
    cli("run", "s", "--pool=cpu", "-j3", env=env)
    results = placed(cli)
    assert results["test_a.py::a/half"] == ("PASS", "opencl:cpu:0")
    assert [results[f"test_a.py::a/{name}"][0] for name in ("any", "none")] == [
        "PASS",
        "UNSUPPORTED",
    ]
    assert "no device matches 'gpu'" in cli("run", "s", "--pool=gpu", code=2)
    assert "choose one" in cli("run", "s", "--pool=cpu", "--device=cpu", code=2)


def test_the_cases_of_a_lost_device_go_to_the_others(cli, env):
    """Once a case has run on the second device, that crashes, and no new process sees it."""
    kernel_test(
        cli,
        """
        os.register_at_fork(after_in_child=lambda: os.path.exists("lost") and os.environ.update(POCL_DEVICES="cpu"))
        @copy(axes={"n": range(6)})
        def a(ctx, n):
            if ctx._queue.device.id == "opencl:cpu:2":
                open("lost", "w").close()
                os.abort()
            while not os.path.exists("lost"):
                time.sleep(0.05)
            go(ctx)
        """,
    )
    cli.write("s/shard_config.yaml", "tests: [{match: '*', shards: 2}]")
    assert "the device opencl:cpu:2 was lost" in cli("run", "s", "--pool=Portable*", "-j2", env=env)
    assert list(placed(cli).values()) == [("PASS", POCL[0])] * 6
    assert "was lost" in cli.history()[0]["notes"][0]


def test_a_run_test_sees_only_its_own_device(cli):
    """DPC++ 2025.3 does not list PoCL, but lists a second copy of its own driver."""
    driver = next(Path(tool("DPC++", "dpcpp/lib")).rglob("libintelocl.so")).resolve()
    (cli / "copy").mkdir()
    for file in driver.parent.iterdir():
        (cli / "copy" / file.name).symlink_to(file)
    cli.write("vendors/0.icd", str(driver))
    cli.write("vendors/1.icd", str(shutil.copy(driver, cli / "copy/driver.so")))
    env = {"OCL_ICD_VENDORS": str(cli / "vendors"), "CUDA_VISIBLE_DEVICES": "3"}
    lister = tool("sycl-ls", "dpcpp/bin/sycl-ls")
    lines = "".join(
        f"RUN: {how} {lister} | grep -c ^.opencl | grep -x 1\n"
        for how in ("", "%{run}", "%{run-unfiltered-devices}")
    )
    lines += "RUN: sh -c 'sleep 0.3; echo on $ONEAPI_DEVICE_SELECTOR/$CUDA_VISIBLE_DEVICES'"
    cli.lit_suite({f"{n}.cpp": lines for n in range(4)}, DIALECT)
    cli("run", "s", "--pool=cpu", "-j2", env=env)
    cases = cli.history()[0]["cases"]
    assert len(cases) == 4 and len({case["device"] for case in cases}) == 2
    assert all(f"on opencl:{case['device'][-1]}/3" in case["output"] for case in cases)
    second = max(case["device"] for case in cases)
    cli(
        "run",
        "s/0.cpp",
        "--pool=cpu",
        env=env | {"ONEAPI_DEVICE_SELECTOR": f"opencl:{second[-1]}"},
    )
    assert [device["id"] for device in cli.history()[1]["devices"]] == [second]
    (cli / "copy/driver.so").unlink()


def test_stress_counts_the_run_that_loses_a_device(cli, env):
    kernel_test(
        cli,
        """
        os.register_at_fork(after_in_child=lambda: os.path.exists("lost") and os.environ.update(POCL_DEVICES="cpu"))
        @copy()
        def a(ctx, runs=[]):
            runs.append(1)
            if runs[2:]:
                open("lost", "w").close()
                os.abort()
            go(ctx)
        """,
    )
    output = cli("stress", "s", f"--pool={POCL[1]}", "-j1", "--count=9", env=env, code=1)
    assert "1 of 3 runs failed" in output and "the device was lost" in output
