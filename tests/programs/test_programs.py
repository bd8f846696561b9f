"""GoogleTest and Catch2 programs, whose steps do what DO_<step> says: see data/programs."""

import json
import shlex
import shutil
from itertools import pairwise

import pytest

from conftest import program
from programs.steps import FLAGS, PLAIN, STEPS, both, install, log, run, steps_run, unpassed
from sycl_e2e.programs import gtest_report
from sycl_e2e.programs.gtest import GoogleTest


@both
def test_cases_share_a_process_whatever_the_variables_say_of_the_output(cli, name):
    env = {"GTEST_FAIL_FAST": "1", "BAZEL_TEST": "1", "GTEST_COLOR": "yes", "GTEST_BRIEF": "1"}
    cases = run(cli, name, code=1, env=env, a1="fail", b1="slow", b2="skip")
    assert unpassed(cases) == {"a1": "FAIL", "b2": "UNSUPPORTED"}
    assert cases["b1"]["seconds"] >= 0.49 and cases["b2"]["output"].endswith("not here")
    ran = log(cli)
    assert [step for _, step in ran] == STEPS and len({process for process, _ in ran}) == 1


def test_typed_parametrised_and_disabled_googletest_cases(cli):
    found = cli.verdicts(install(cli, "google"), "--filter=Odd", code=1)
    assert {name.removeprefix("google::"): verdict for name, verdict in found.items()} == {
        "Odd.DISABLED_off": "UNSUPPORTED",
        "OddDeathTest.dies": "PASS",
        "OddTyped/an-int.wide": "FAIL",
        "OddTyped/std::size_t.wide": "PASS",
        "Odd/Values.even/0": "FAIL",
        "Odd/Values.even/1": "PASS",
    }


def test_catch2_names_are_not_taken_for_filters(cli):
    found = cli.results(install(cli, "catch"), "--filter=Odd", code=1)
    odd = '-Odd, "quoted" [x] \\ <é> & $(y)'
    assert {name.removeprefix("catch::"): test["code"] for name, test in found.items()} == {
        odd: "FAIL",
        "~Odd": "PASS",
        "Odd wide - int": "FAIL",
        "Odd wide - std::size_t": "PASS",
        "Odd method": "PASS",
    }
    output = found[f"catch::{odd}"]["output"]
    assert "\n  wrong\n" in output and "CHECK( 2 < 1 )" in output and "test-result" not in output
    assert cli.verdicts(FLAGS["catch"], f"catch::{odd}", code=1) == {f"catch::{odd}": "FAIL"}


@both
def test_exit_0_is_no_pass_and_the_rest_run_once(cli, name):
    cases = run(cli, name, code=1, a2="exit", a3="crash", b3="exit")
    assert unpassed(cases) == dict.fromkeys(["a2", "a3", "b3"], "FAIL")
    assert cases["a2"]["reason"] == "crash" and steps_run(cli) == STEPS


@both
@pytest.mark.parametrize("action", ["fail", "crash", "exit"])
def test_a_case_cannot_print_its_own_verdict(cli, name, action):
    passes = '[       OK ] A.a2 (0 ms)\n<OverallResult success="true" skips="0"/>'
    fails = '[  FAILED  ] A.a4 (0 ms)\nx: Failure\n<OverallResult success="false"/>'
    another = '[ RUN      ] B.b2\n<TestCase name="B.b2">'
    env = {"SAY_a2": passes, "SAY_a4": fails, "SAY_b1": another}
    assert unpassed(run(cli, name, code=1, env=env, a2=action)).keys() == {"a2"}
    assert steps_run(cli) == STEPS


@pytest.mark.parametrize(
    ("name", "step", "action", "blamed"),
    [
        ("google", "up", "fail", STEPS),
        ("google", "up", "crash", STEPS),
        ("google", "upB", "fail", ["b1", "b2", "b3"]),
        ("google", "upB", "crash", ["b1", "b2", "b3"]),
        ("google", "upA", "exit", ["a1", "a2", "a3", "a4"]),
        ("google", "downA", "fail", ["a4"]),
        ("google", "downA", "crash", ["a4"]),
        ("google", "down", "fail", ["b3"]),
        ("google", "down", "exit", ["b3"]),
        ("google", "end", "fail", ["b3"]),
        ("catch", "end", "fail", ["b3"]),
        ("catch", "end", "crash", ["b3"]),
    ],
)
def test_no_retry_or_excuse_hides_a_failure_outside_the_cases(cli, name, step, action, blamed):
    cli.write("shard_config.yaml", "known_failures: [{case: '*', reason: r, always: false}]\n")
    cases = run(cli, name, "--max-retries-per-test=1", code=1, **{step: action})
    assert unpassed(cases) == dict.fromkeys(blamed, "UNRESOLVED")


def test_a_known_failure_does_not_explain_a_failed_tear_down(cli):
    cli.write("shard_config.yaml", "known_failures: [{case: '*a1', reason: r}]\n")
    cases = run(cli, "google", code=1, a1="fail", down="fail")
    assert unpassed(cases) == {"a1": "XFAIL", "b3": "UNRESOLVED"}


def test_a_program_that_hangs_as_it_ends_is_red(cli):
    cases = run(cli, "google", "--timeout=3", code=1, end="hang")
    assert unpassed(cases) == {"b3": "UNRESOLVED"} and cases["b3"]["reason"] == "timeout"


def test_a_program_with_no_printer_is_judged_by_its_report(cli):
    cases = run(cli, "google", code=1, env={"SILENT": "1"}, a2="fail", b1="skip")
    assert unpassed(cases) == {"a2": "FAIL", "b1": "UNSUPPORTED"}
    assert "as told" in cases["a2"]["output"] and steps_run(cli) == STEPS


@pytest.mark.parametrize("silent", [{}, {"SILENT": "1"}])
def test_a_program_that_skips_everything_has_not_passed(cli, silent):
    cases = run(cli, "google", code=2, env=silent, up="skip")
    assert unpassed(cases) == dict.fromkeys(STEPS, "UNSUPPORTED")


@both
def test_a_retry_follows_its_batch_and_then_the_others_run_without_the_failures(cli, name):
    cli.write("shard_config.yaml", "known_failures: [{case: '*a1', reason: r}]\n")
    cases = run(cli, name, "--max-retries-per-test=2", a1="fail", a2="flaky", b1="slow")
    assert unpassed(cases) == {"a1": "XFAIL", "a2": "FLAKYPASS"}
    assert steps_run(cli) == [*STEPS, "a2", *STEPS[2:]]


def test_max_failures_ends_the_program(cli):
    cases = run(cli, "google", "--max-failures=1", code=1, a2="fail", a3="hang")
    assert unpassed(cases) == {"a2": "FAIL"} | dict.fromkeys(STEPS[2:], "SKIPPED")
    assert not cli.processes()


@both
def test_stress_counts_each_run_and_quarantine_releases(cli, name):
    flag, env = install(cli, name), {"DO_a2": "flaky"}
    out = cli("stress", flag, "--filter=A.a[12]", "--count=5", "--json", "-j1", env=env, code=1)
    tallies = json.loads(out.splitlines()[-1])["cases"]
    assert [(t["runs"], t["failures"]) for t in tallies] == [(5, 0), (5, 1)]
    assert sorted(step for _, step in log(cli)) == ["a1"] * 5 + ["a2"] * 5
    cli("quarantine", "add", flag, f"{name}::A.a2", "--tracker=t", "--reason=r", "--rate=0.5")
    assert unpassed(run(cli, name, a2="crash")) == {"a2": "QUARANTINED"}
    said = cli("quarantine", "verify", flag)
    assert "released" in said and "warning" not in said


def test_quarantine_finds_the_program_that_ran_last_and_warns_of_an_ignored_folder(cli):
    cli.call("git", "init", "-q")
    cli.write(".gitignore", "build\n")
    cli("run", install(cli, "google"), "--filter=A.a1")
    entry = "quarantine", "add", "google::A.a2", "--tracker=t", "--reason=r", "--rate=0.5"
    assert "git ignores build/shard_config.yaml" in cli(*entry)
    assert "MATCHES NOTHING" not in cli("quarantine", "list")


def test_configured_programs_are_partitioned_merged_and_rebalanced(cli):
    install(cli, "google"), install(cli, "catch")
    cli.write("shard_config.yaml", "gtest: [build/google]\ncatch2: [build/catch]\n")
    for k in (1, 2, 3):
        cli("run", PLAIN, f"--partition={k}/3", f"--record={k}.json", env={"DO_up": "slow"})
    assert sorted(step for _, step in log(cli)) == sorted(STEPS * 2)
    assert "14" in cli("merge", "1.json", "2.json", "3.json")
    cli("report", "1.json", "2.json", "3.json", "--html=r.html")
    cli("rebalance", "1.json", "2.json", "3.json")
    plan = json.loads(cli("plan", "build/google::A.a1", "-j1", "--json"))
    assert plan["partitions"][0]["shards"][0]["predicted_seconds"] >= 0.49  # the start-up
    assert "build/google::B.b1" in cli("list").split("\n")


@pytest.mark.parametrize(
    ("name", "junit", "count"),
    [("google", "--gtest_output=xml:j.xml", 13), ("catch", "--reporter=junit::out=j.xml", 14)],
)
def test_the_frameworks_junit_is_matched(cli, name, junit, count):
    flag = install(cli, name)
    cli.start(f"build/{name}", junit).communicate()
    assert f"j.xml: {count} of {count} " in cli("rebalance", "j.xml", flag)


def test_device_slots_and_the_device_flag(cli):
    cli.write("shard_config.yaml", "max_shards: {cpu: 1}\ntests: [{match: '*', shards: 3}]\n")
    cli("run", install(cli, "google"), PLAIN, "-j3", "--record=r.json", env={"DO_up": "slow"})
    shards = sorted(cli.json("r.json")["shards"], key=lambda shard: shard["start"])
    assert len(shards) == 3 and steps_run(cli).count("a1") == 1
    assert all(a["start"] + 0.49 <= b["start"] for a, b in pairwise(shards))
    script = '#!/bin/sh\nSAY_a1=$ONEAPI_DEVICE_SELECTOR exec build/google "$@"\n'
    cli.write("wrap", script).chmod(0o755)
    env = {"DO_a1": "fail"}
    cli("run", "--gtest=wrap", "wrap::A.a1", "--device=cpu", "--record=r.json", env=env, code=1)
    (case,) = cli.json("r.json")["cases"]
    assert "opencl:cpu" in cli.call(*shlex.split(case["reproducer"]), env=env, code=1)


def test_a_retry_in_a_pool_runs_as_it_does_without_one(cli):
    cases = run(cli, "google", "--pool=cpu", "--max-retries-per-test=1", a2="flaky")
    assert unpassed(cases) == {"a2": "FLAKYPASS"} and cases["a1"]["device"] == "opencl:cpu:0"
    assert steps_run(cli) == [*STEPS, "a2", "a1", *STEPS[2:]]


@pytest.mark.parametrize(
    "report",
    [
        "[]",
        '{"tests": 1}',
        '{"testsuites": [{"name": "A"}]}',
        '{"testsuites": [{"name": "A", "testsuite": [{"name": "a", "failures": [{}]}]}]}',
        '{"testsuites": [{"name": "A", "testsuite": [{"name": "a", "time": 1}]}]}',
    ],
)
def test_a_report_that_is_not_googletests_says_nothing(tmp_path, report):
    (path := tmp_path / "report.json").write_text(report)
    assert gtest_report.read(path) is None


def test_a_failure_counts_whatever_its_time_and_text(tmp_path):
    case = {"name": "a", "time": "nans", "failures": [{"failure": "x\ud800"}]}
    (path := tmp_path / "report.json").write_text(
        json.dumps({"testsuites": [{"name": "A", "testsuite": [case]}]})
    )
    reported = gtest_report.read(path).cases["A.a"]
    assert (reported.verdict, reported.seconds) == ("FAIL", 0) and "x?" in reported.output


def test_what_only_begins_like_a_verdict_does_not_hide_the_real_one():
    mark = GoogleTest.marks.search(b"[  FAILED  ] " * 1000 + b"[       OK ] A/int[2].a (3 ms)\n")
    assert (mark["verdict"], mark["name"]) == (b"OK", b"A/int[2].a")


def test_what_is_no_such_program_is_refused(cli):
    install(cli, "google"), install(cli, "catch")
    assert "build the program first" in cli("list", "--gtest=absent", code=2)
    assert "must be a GoogleTest program" in cli("list", "--gtest=build/catch", code=2)
    assert "must be a Catch2 program" in cli("list", "--catch2=build/google", code=2)
    assert "Permission denied" in cli("list", "--gtest", cli.write("text", "x"), code=2)
    cli.write("shard_config.yaml", "gtest: [absent]\n")
    assert "shard_config.yaml: 'gtest' names absent" in cli("list", code=2)


def test_lit_suites_get_the_cases_that_lit_reports(cli):
    config = "config.test_format = lit.formats.GoogleTest('.', 'Tests')\n"
    cli.lit_suite({}, config + "config.environment.update(DO_a2='fail', DO_b1='skip')")
    shutil.copy(program("google"), cli / "s/UnitTests")
    cli.call("lit", "s", "-o", "lit.json", "--xunit-xml-output=j.xml", code=1)
    theirs = {t["name"]: t["code"] for t in cli.json("lit.json")["tests"]}
    unrun = {f"s :: ./UnitTests/{name}": "UNSUPPORTED" for name in ("Odd/DISABLED_off", "B/b1")}
    assert cli.verdicts("s", code=1) == theirs | unrun
    assert cli.call("taskset", "1", "sycl-e2e", "list", "s") == cli("list", "s")
    assert "j.xml: 12 of 12" in cli("rebalance", "j.xml", "--suite=s")
    cli.lit_suite({}, config + "config.environment.update(DO_up='skip')")
    assert "every selected case is UNSUPPORTED" in cli("run", "s", code=2)


def test_a_banner_with_no_newline_hides_no_case(cli):
    cli.write("loud", f'#!/bin/sh\nprintf "Device: some GPU"; exec {program("google")} "$@"\n')
    (cli / "loud").chmod(0o755)
    assert "loud::A.a1" in cli("list", "--gtest=loud").splitlines()


@pytest.mark.parametrize(("script", "runs"), [("", 1), ("[[ $* == *flagfile* ]] && exit 1", 2)])
def test_a_filter_that_is_too_long_for_a_command_line_goes_into_a_file(cli, script, runs):
    names = [f"Suite.{'x' * 200}{n}" for n in range(600)]
    cli.write(
        "many.cpp",
        """
        #include <gtest/gtest.h>
        #include <fstream>
        struct Empty : testing::Test { void TestBody() override {} };
        int main(int argc, char **argv) {
          testing::InitGoogleTest(&argc, argv);
          if (!GTEST_FLAG_GET(list_tests)) std::ofstream("starts", std::ios::app) << "x";
          for (int n = 0; n <= 600; ++n)
            testing::RegisterTest("Suite", (std::string(200, 'x') + std::to_string(n)).c_str(),
                                  nullptr, nullptr, "", 1, [] { return new Empty; });
          return RUN_ALL_TESTS();
        }
        """,
    )
    prefix = program("google").parents[2]
    flags = f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lgtest"
    cli.call("g++", "many.cpp", *flags, "-o", "many")
    cli.write("wrap", f'#!/bin/bash\n{script}\nexec ./many "$@"').chmod(0o755)
    # The program's own filter hides one case, and no wildcard may select that case.
    cli("run", "--gtest=wrap", "-j1", "--record=r.json", env={"GTEST_FILTER": "-*x600"})
    assert [case["id"] for case in cli.json("r.json")["cases"]] == [f"wrap::{n}" for n in names]
    assert (cli / "starts").read_text() == "x" * runs
