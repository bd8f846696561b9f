"""Limits, devices and outputs mean the same through every front end."""

import itertools
import json
from collections import Counter

import pytest

from conftest import ROOT, eventually, slow, tool

SHARDED = "from sycl_e2e.lit import run_in_shards\nrun_in_shards(config, lit_config)\n"
GROUP = "lit_config.parallelism_groups['g'] = 2\nconfig.parallelism_group = 'g'\n"
QUARANTINE = "quarantine: [{case: '*', tracker: t, reason: r, date: 2026-12-25, rate: 0.9}]\n"
# A command on three workers, how it takes two devices, and how often it runs each case.
FRONT_ENDS = {
    "run": ("sycl-e2e run s -j3", "--device={0} --device={1}", 1),
    "lit": ("lit s -j3", "-Ddevice={0};{1}", 1),
    "pytest": ("pytest s -n3", "--sycl-device={0} --sycl-device={1}", 1),
    "stress": ("sycl-e2e stress s -j3 --count=2", "--device={0} --device={1}", 2),
    "verify": ("sycl-e2e quarantine verify --suite=s -j3", "--device={0} --device={1}", 2),
}
# What is set, whether it is of kernels or RUN lines, and the most cases that then run at once.
LIMITS = {
    "none": ("", "", "scripts", 3),
    "alone": ("tests: [{match: '*', alone: true}]\n", "", "scripts", 1),
    "group": ("", GROUP, "scripts", 2),
    "max_shards": ("max_shards: {opencl: 3, cpu: 2}\n", "", "kernels", 2),
    "group and max_shards": ("max_shards: {cpu: 1}\n", GROUP, "scripts on a device", 1),
}
ON_A_DEVICE = "from sycl_e2e.lit import configure_sycl\nconfigure_sycl(config, lit_config)\n"
# The first cases wait a while for company, so that a limit that is not kept does show.
MEET = """
    import os, sys, time
    def meet(name):
        def note(sign):
            with open(os.environ["TEST_FOLDER"] + "/log", "a+") as log:
                log.write(f"{sign} {name}\\n" if sign else "")
                log.seek(0)
                return log.read()
        note("+")
        deadline = time.time() + (int(os.getenv("PATIENCE", 2)) if "- " not in note("") else 0)
        while note("").count("+ ") < 3 and time.time() < deadline:
            time.sleep(0.02)
        note("-")
    if __name__ == "__main__":
        meet(sys.argv[1])
"""
KERNEL_TEST = """
    import numpy as np
    from meet import meet
    from sycl_e2e import test

    @test("faults.cl", "sum FAULT=0")
    def a(ctx):
        meet(f"{__name__[-1]}/{'fp16' in ctx.features}")
        values, out = np.arange(8, dtype=np.int32), ctx.output(8, np.int32)
        ctx.launch(ctx.input(values), out, 0, global_size=8, local_size=8)
        ctx.check(out, values.sum() + WRONG)
"""


def make_suite(cli, kind, config="", lit_config="", wrong=0):
    scripts = {f"{n}.test": f"RUN: python3 %S/meet.py {n}" for n in range(3) if kind != "kernels"}
    patience = "import os\nconfig.environment['PATIENCE'] = os.getenv('PATIENCE', '2')\n"
    cli.lit_suite(scripts, patience + ON_A_DEVICE * ("device" in kind) + lit_config + SHARDED)
    cli.write("s/meet.py", MEET)
    cli.write("s/shard_config.yaml", config)
    cli.write("s/faults.cl", (ROOT / "tests/data/faults/faults.cl").read_text())
    for n in range(3) if kind == "kernels" else ():
        cli.write(f"s/test_{n}.py", KERNEL_TEST.replace("WRONG", str(wrong)))


def log(cli):
    return [line.split() for line in (cli / "log").read_text().splitlines()]


@pytest.mark.parametrize("limit", LIMITS)
@pytest.mark.parametrize("front_end", FRONT_ENDS)
def test_limits(cli, front_end, limit):
    (command, _, runs), (config, lit_config, kind, most) = FRONT_ENDS[front_end], LIMITS[limit]
    if "device" in kind:
        tool("DPC++", "dpcpp/bin/icpx")
    make_suite(cli, kind, config + QUARANTINE, lit_config)
    cli.call(*command.split(), env={"PATIENCE": "60" if most == 3 else "2"})
    at_once = max(itertools.accumulate(1 if sign == "+" else -1 for sign, _ in log(cli)))
    assert at_once == 3 if most == 3 else at_once <= most
    assert list(Counter(name for sign, name in log(cli) if sign == "+").values()) == [runs] * 3


@pytest.mark.parametrize(
    "front_end", ["run", "lit", *map(slow, ("pytest", "stress", "verify", "replay"))]
)
def test_each_case_runs_on_each_device(cli, front_end):
    env = {"OCL_ICD_FILENAMES": tool("PoCL", "pocl/lib/libpocl.so"), "PATIENCE": "0"}
    command, devices, runs = FRONT_ENDS.get(
        front_end, ("sycl-e2e replay --count=1", FRONT_ENDS["run"][1], 2)
    )
    if front_end == "replay":
        make_suite(cli, "kernels", wrong=1)
        cli("run", "s/test_0.py", env=env, code=1)
        (cli / "log").unlink()
    make_suite(cli, "kernels", QUARANTINE)
    cli.call(*command.split(), *devices.format("opencl:cpu:0", "opencl:cpu:1").split(), env=env)
    tests = range(1 if front_end == "replay" else 3)
    expected = {f"{n}/{on_intel}": runs for n in tests for on_intel in (True, False)}
    assert Counter(name for sign, name in log(cli) if sign == "+") == expected


def test_plan_keeps_to_max_shards(cli):
    make_suite(cli, "kernels")
    free = json.loads(cli("plan", "s", "-j3", "--json"))["partitions"][0]["predicted_seconds"]
    make_suite(cli, "kernels", "max_shards: {cpu: 1}")
    limited = json.loads(cli("plan", "s", "-j3", "--json"))["partitions"][0]["predicted_seconds"]
    assert limited == pytest.approx(3 * free)


@pytest.mark.parametrize(
    ("command", "damage"),
    [
        ("sycl-e2e run s --record=r.json -j0", {}),
        ("sycl-e2e run s --record r.json --no-such-flag", {}),
        ("sycl-e2e run s --record=r.json", {"s/shard_config.yaml": "nonsense: 1"}),
        ("sycl-e2e merge gone.json --record=r.json", {}),
        ("lit s -Drecord=r.json -Dseed=x", {}),
        ("lit s -Drecord=r.json --filter=nothing", {}),
        ("pytest s --sycl-record=r.json --no-such-flag", {}),
        ("pytest s --sycl-record=r.json", {"s/conftest.py": "import nowhere"}),
        ("pytest s --sycl-record=r.json", {"s/test_b.py": "import nowhere"}),
    ],
)
def test_a_run_that_cannot_start_leaves_no_earlier_record(cli, command, damage):
    cli.lit_suite({"a.test": "RUN: true"}, SHARDED)
    cli("run", "s", "--record=r.json")
    for name, text in damage.items():
        cli.write(name, text)
    assert cli.start(*command.split()).wait(120) != 0
    assert not (cli / "r.json").exists()


@pytest.mark.parametrize(
    "command", ["lit s -j1 -Drecord=r.json", "pytest s -n1 --sycl-record=r.json"]
)
def test_a_killed_front_end_leaves_its_own_record(cli, command):
    cli.lit_suite({"a.test": "RUN: true", "b.test": "RUN: true"}, SHARDED)
    cli.call(*command.split())
    cli.write("s/b.test", "RUN: touch %S/up\nRUN: sleep 1000\n")
    runner = cli.start(*command.split())
    eventually((cli / "s/up").exists)
    runner.kill()
    assert "missing: s :: b.test" in cli("merge", "r.json", code=1)
    eventually(lambda: not cli.processes())


def test_lits_own_options_work(cli):
    tests = {"bad.test": "RUN: false", "solo.test": "RUN: true", "path.test": "RUN: on-the-path"}
    late = "config.test_format = lit.formats.ShTest()"
    cli.lit_suite(tests, SHARDED + late)
    cli.write("s/shard_config.yaml", "tests: [{match: solo.test, alone: true}]")
    cli.write("bin/on-the-path", "#!/bin/sh\n").chmod(0o755)
    lit = ("lit", "s", f"--path={cli / 'bin'}")
    assert "PASS: s :: path.test" in cli.call(*lit, code=1)
    again = cli.call(*lit, "--filter-failed", code=1)
    assert "FAIL: s :: bad.test (1 of 1)" in again
    assert "XFAIL: s :: bad.test" in cli.call(*lit, "--xfail=bad.test")
    assert cli.history()[-1]["assigned"] == 3
    assert "UNSUPPORTED: s :: bad.test" in cli.call(*lit, "--unsupported=bad.test")
    assert "(1 of 1)" in cli.call(*lit, "--max-tests=1", "--filter-out=bad")
    both_fail = ("lit", "s", "--filter=bad|path")  # so that their order does not matter
    assert "did not run" in cli.call(*both_fail, "-j1", "--max-failures=1", code=1)


def test_llvm_lits_config_map_is_followed(cli):
    cli.lit_suite(
        {"a.test": "RUN: test %word = built"},
        "config.substitutions.append(('%word', config.word))\n" + SHARDED,
    )
    site = cli.write(
        "build/lit.site.cfg.py",
        f"""
        config.word, config.test_source_root, config.test_exec_root = "built", "{cli / "s"}", "{cli / "build"}"
        lit_config.load_config(config, "{cli / "s/lit.cfg.py"}")
        """,
    )
    mapping = {"config_map": {str(cli / "s/lit.cfg.py"): str(site)}}
    cli.write("llvm-lit", f"from lit.main import main\nmain({mapping})")
    assert "PASS: s :: a.test" in cli.call("python", "llvm-lit", "s/a.test")
    assert "PASS: s :: a.test" in cli.call("lit", "build")


def tiered_suite(cli):
    tests = {f"{n}.test": "RUN: true" for n in range(4)} | {"bad.test": "RUN: false"}
    cli.lit_suite(tests | {f"slow{n}.test": "RUN: false" for n in range(4)}, SHARDED)
    cli.write("s/shard_config.yaml", "opt_in: [slow]\ntests: [{match: 'slow*', tags: [slow]}]")


def test_a_failed_case_of_an_opt_in_tier_is_rerun_as_failed(cli):
    tiered_suite(cli)
    cli.call("pytest", "s", "--sycl-tag=slow", code=1)
    cli.call("lit", "s", "-Dtag=slow", code=1)
    cli.write("s/bad.test", "RUN: true\n")
    assert "4 failed, 1 passed" in cli.call("pytest", "s", "--lf", code=1)
    assert "Failed: 4" in cli.call("lit", "s", "--filter-failed", code=1)


def test_tiers_go_before_pytest_split_and_only_whole_marks_ask_for_them(cli):
    tiered_suite(cli)
    (cli / "s/bad.test").unlink()
    assert "4 passed" in cli.call("pytest", "s", "-m", "not slow_io")
    for group in (1, 2):
        flags = ("--splits=2", f"--group={group}", f"--sycl-record={group}.json")
        assert "2 passed" in cli.call("pytest", "s", *flags)
    cli("merge", "1.json", "2.json")


def test_under_xdist_a_set_is_an_axis_and_shards_do_not_overlap_on_a_worker(cli):
    make_suite(cli, "kernels")
    text = (cli / "s/test_0.py").read_text().replace('=0")', '=0", axes={"x": set("abcdefgh")})')
    cli.write("s/test_0.py", text.replace("(ctx)", "(ctx, x)"))
    assert "10 passed" in cli.call("pytest", "s", "-n2", env={"PATIENCE": "0"})
    shards = sorted(cli.history()[0]["shards"], key=lambda s: (s["worker"], s["start"]))
    for a, b in itertools.pairwise(shards):
        assert a["worker"] != b["worker"] or a["start"] + a["wall_seconds"] <= b["start"] + 1e-3
