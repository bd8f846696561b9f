"""Retries, stress, replay and quarantine, on seeded faults."""

import json
import math
import signal
from xml.etree import ElementTree

import numpy as np
import pytest

from conftest import ROOT
from sycl_e2e.results import rates

CASE = "test_flaky.py::flaky"


def flaky_suite(cli, goes_wrong, axes="{}"):
    """The real kernel gives a wrong sum whenever the expression holds."""
    cli.write("s/faults.cl", (ROOT / "tests/data/faults/faults.cl").read_text())
    cli.write(
        "s/test_flaky.py",
        f"""
        import itertools, os
        import numpy as np
        from sycl_e2e import test
        calls = itertools.count()

        @test("faults.cl", ["sum FAULT=0", "sum FAULT=1"], axes={axes}, tags="concurrency")
        def flaky(ctx, **_):
            assert int(os.environ["DPCPP_CPU_NUM_CUS"]) > 1
            for size in ctx.subcases(size=[8]):
                values, out = ctx.rng.integers(1, 101, size, np.int32), ctx.output(size, np.int32)
                kernel = int({goes_wrong})
                ctx.launch(ctx.input(values), out, 0, global_size=8, local_size=8, kernel=kernel)
                ctx.check(out, values.sum())
        """,
    )


def stress(cli, *flags, **kwargs):
    cli.call("sh", "-c", 'sycl-e2e stress --json "$@" > out.json', "", *flags, **kwargs)
    return cli.json("out.json")["cases"]


@pytest.mark.parametrize(("failures", "runs"), [(0, 10), (1, 10), (7, 20), (19, 20), (3, 500)])
def test_the_interval_leaves_2_5_percent_in_each_tail(failures, runs):
    def chance(counts, rate):
        return sum(math.comb(runs, k) * rate**k * (1 - rate) ** (runs - k) for k in counts)

    low, high = rates.interval(failures, runs)
    assert chance(range(failures + 1), high) == pytest.approx(0.025)
    assert chance(range(failures, runs + 1), low) == pytest.approx(0.025 if failures else 1)


def test_one_in_ten_thousand_takes_about_thirty_thousand_clean_runs():
    assert rates.runs_to_reject(1e-4) == 29956


def test_a_retry_is_alone_in_a_fresh_process_and_every_attempt_is_kept(cli):
    flaky_suite(cli, "next(calls) == 1", '{"n": [1, 2, 3]}')
    flags = ("s", "-j1", "--max-retries-per-test=2", "--xunit-xml-output=j.xml")
    results = cli.results(*flags, env={"DPCPP_CPU_NUM_CUS": "1"})
    assert [result["code"] for result in results.values()] == ["PASS", "FLAKYPASS", "PASS"]
    output = results[f"{CASE}/n=2"]["output"]
    assert "first wrong index" in output and "failed beside other cases and passed alone" in output
    assert len(ElementTree.parse(cli / "j.xml").findall(".//flakyFailure")) == 1
    cli("run", *flags, "--fail-on-flaky", code=1)
    assert "Flaky in the history" in cli("report")


def test_retries_get_the_same_inputs(cli):
    flaky_suite(cli, "True")
    cli("run", "s", "--max-retries-per-test=2", "--xunit-xml-output=j.xml", code=1)
    (case,) = cli.history()[0]["cases"]
    assert [attempt["output"] for attempt in case["earlier"]] == [case["output"]] * 2
    assert len(ElementTree.parse(cli / "j.xml").findall(".//rerunFailure")) == 2


def test_one_core_gets_a_warning(cli):
    flaky_suite(cli, "False")
    assert "only one core" in cli.call("taskset", "-c", "0", "sycl-e2e", "run", "s")


def test_stress_measures_a_seeded_rate_and_replay_blames_the_input(cli):
    flaky_suite(cli, "values[0] <= 5")
    (case,) = stress(cli, "s", "--count=2000", "--subcase=size=8", code=1)
    assert (case["name"], case["runs"]) == (CASE, 2000)
    assert case["rate_low"] < 0.05 < case["rate_high"] < 0.07
    assert "follows the input: this one fails every time, and others pass" in cli("replay", code=1)
    saved = np.load(next((cli / ".sycl-e2e/evidence").iterdir()))
    assert saved["input1"][0] <= 5 and saved["got"][5] == saved["expected"] + 1
    assert stress(cli, "s", "--count=2000", "--until-fail", code=1)[0]["runs"] < 500
    clean = cli("stress", "s", "--count=50", "--same-inputs")
    assert "no failure in 50 runs; the rate could still be 0.0711" in clean


def test_replay_blames_the_timing(cli):
    flaky_suite(cli, "next(calls) % 4 == 0")
    cli("run", "s", code=1)
    assert "follows the timing: the same input both passes and fails" in cli("replay", code=1)


def test_stress_survives_crashes_and_hangs(cli):
    cli.suite("faults")
    cases = stress(
        cli, "faults", "--filter=first|segfault|hang", "--count=2", "--timeout=2", code=1
    )
    assert [(case["runs"], case["failures"]) for case in cases] == [(2, 0), (2, 2), (2, 2)]


def test_stress_reports_on_ctrl_c(cli):
    cli.lit_suite({"a.test": "RUN: true"})
    runner = cli.start("sycl-e2e", "stress", "s", "--duration=600", "--json")
    assert "runs, 0 failed" in runner.stdout.readline()
    runner.send_signal(signal.SIGINT)
    assert json.loads(runner.communicate()[0].splitlines()[-1])["cases"][0]["runs"] > 0


def test_run_tests_are_compiled_once_and_copies_keep_apart(cli):
    cli.write("g++", '#!/bin/sh\necho >> "$TEST_FOLDER/compilations"\nexec g++ "$@"\n').chmod(0o755)
    build = f"// RUN: {cli / 'g++'} %s -o %t.out\n// RUN: %t.out\n"
    cli.lit_suite(
        {
            "apart.cpp": build
            + "// RUN: sh -c 'mkdir %t.d && sleep 0.05 && rmdir %t.d'\nint main() {}",
            "retry.cpp": build + "// RUN: sh -c 'rm %t.x || { touch %t.x; false; }'\nint main() {}",
        }
    )
    assert stress(cli, "s/apart.cpp", "--count=12", "-j3")[0]["runs"] == 12
    assert cli.verdicts("s/retry.cpp", "--max-retries-per-test=1") == {
        "s :: retry.cpp": "FLAKYPASS"
    }
    assert (cli / "compilations").read_text() == "\n" * 2


def test_quarantine_from_failure_to_release(cli):
    flaky_suite(cli, "True")
    config = cli.write("s/shard_config.yaml", "# mine\nversion: 1\n")
    cli("run", "s", code=1)
    entry = ("--tracker=BUG-1", "--reason=it: races", "--rate=1/100")
    assert "matches no case" in cli("quarantine", "add", "nothing", *entry, code=2)
    assert "299 clean runs" in cli("quarantine", "add", CASE, *entry)
    assert cli.verdicts("s") == {CASE: "QUARANTINED"}
    assert "still failing" in cli("quarantine", "verify", code=1)
    flaky_suite(cli, "False")
    assert "99 clean runs remain" in cli("quarantine", "verify", "--count=200", code=1)
    assert "99 clean runs remain" in cli("quarantine", "list")
    assert "released; 299 clean runs" in cli("quarantine", "verify")
    assert config.read_text() == "# mine\nversion: 1\n"


def test_stale_entries_are_flagged_and_other_devices_are_not_covered(cli):
    flaky_suite(cli, "True")
    rest = "tracker: t, reason: r, date: 2020-01-01, rate: 0.5"
    cli.write(
        "s/shard_config.yaml",
        f"quarantine:\n- {{case: gone, {rest}}}\n- {{case: '*', device: gpu, {rest}}}",
    )
    assert "gone  [OVERDUE]  [MATCHES NOTHING]" in cli("quarantine", "list", "--suite=s")
    assert cli.verdicts("s", code=1) == {CASE: "FAIL"}
    assert cli("quarantine", "verify", code=1).count("kept") == 2
