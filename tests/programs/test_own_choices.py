"""A program's own filters, flags and seeds hold, or are refused by name."""

import re
import shlex

import pytest

from programs.steps import STEPS, both, install, log, run, steps_run, unpassed, wrap


@pytest.mark.parametrize(
    ("name", "env", "script"),
    [
        ("google", {"GTEST_FILTER": "-B.*"}, None),
        ("google", {"BEFORE_INIT": "filter"}, None),
        ("google", {}, 'exec PROGRAM "--gtest_filter=-B.*" "$@"'),
        ("catch", {"BAZEL_TEST": "1", "TESTBRIDGE_TEST_ONLY": "A.*"}, None),
        ("catch", {}, 'exec PROGRAM "~B.*" --order=lex --durations=no "$@"'),
    ],
)
def test_the_programs_own_filter_selects(cli, name, env, script):
    assert list(run(cli, name, env=env, script=script, b1="fail")) == STEPS[:4]
    assert steps_run(cli) == STEPS[:4]


@pytest.mark.parametrize(
    "env", [{"GTEST_ALSO_RUN_DISABLED_TESTS": "1"}, {"AFTER_INIT": "disabled", "SILENT": "1"}]
)
def test_a_disabled_case_runs_if_the_program_wants_that(cli, env):
    flags = install(cli, "google"), "--filter=DISABLED|a1", "-j1"
    found = cli.verdicts(*flags, code=1, env=env | {"DO_off": "fail"})
    assert found == {"google::A.a1": "PASS", "google::Odd.DISABLED_off": "FAIL"}


@pytest.mark.parametrize(
    ("name", "env", "script", "said"),
    [
        ("google", {"AFTER_INIT": "filter"}, None, "does not keep to the filter"),
        ("catch", {}, 'exec PROGRAM A.a1,A.a2 "$@"', "does not keep to the filter"),
        ("google", {"GTEST_REPEAT": "2"}, None, "GTEST_REPEAT"),
        ("google", {"GTEST_TOTAL_SHARDS": "2"}, None, "GTEST_TOTAL_SHARDS"),
        ("catch", {"BAZEL_TEST": "1", "TEST_TOTAL_SHARDS": "2"}, None, "TEST_TOTAL_SHARDS"),
        ("google", {"MORE_CASES": "x|x"}, None, "'More.x' and 'More.x'"),
        ("google", {"MORE_CASES": "x-y|x_y"}, None, "'More.x-y' and 'More.x_y'"),
        ("catch", {"MORE_CASES": "Sum|sum"}, None, "'Sum' and 'sum'"),
    ],
)
def test_what_cannot_be_kept_is_refused_before_any_case_runs(cli, name, env, script, said):
    flag = wrap(cli, name, script or 'exec PROGRAM "$@"')
    assert said in cli("run", flag, code=2, env=env)
    assert not (cli / "log").exists()


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('AFTER_INIT=repeat exec PROGRAM "$@"', "--gtest_repeat"),
        ('GTEST_TOTAL_SHARDS=2 GTEST_SHARD_INDEX=0 exec PROGRAM "$@"', "GTEST_TOTAL_SHARDS"),
    ],
)
def test_what_shows_only_in_a_run_is_refused_there(cli, script, said):
    cases = run(cli, "google", code=1, script=script)
    assert {case["verdict"] for case in cases.values()} == {"UNRESOLVED"}
    assert said in cases["a2"]["output"]


@pytest.mark.parametrize(
    ("name", "env", "script"),
    [
        ("google", {"AFTER_INIT": "fail_fast"}, None),
        ("google", {"AFTER_INIT": "fail_fast", "SILENT": "1"}, None),
        ("catch", {}, 'exec PROGRAM --abort "$@"'),
    ],
)
def test_cases_that_were_passed_over_after_a_failure_still_run(cli, name, env, script):
    cases = run(cli, name, code=1, env=env, script=script, a1="fail", a3="fail", b3="skip")
    assert unpassed(cases) == {"a1": "FAIL", "a3": "FAIL", "b3": "UNSUPPORTED"}
    assert steps_run(cli) == STEPS


def test_a_listener_that_fails_a_passed_over_case_keeps_no_case_from_running(cli):
    env = {"AFTER_INIT": "fail_fast", "LISTENER_FAILS": "b3"}
    cases = run(cli, "google", code=1, env=env, a1="fail", b1="fail")
    assert unpassed(cases) == {"a1": "FAIL", "b1": "FAIL", "b3": "FAIL"}
    assert steps_run(cli) == STEPS


def test_a_skip_with_no_message_after_a_failure_runs_once(cli):
    cases = run(cli, "google", code=1, b2="fail", b3="bare skip")
    assert unpassed(cases) == {"b2": "FAIL", "b3": "UNSUPPORTED"} and steps_run(cli) == STEPS


@pytest.mark.parametrize("env", [{"BEFORE_INIT": "brief"}, {"AFTER_INIT": "color|no_time"}])
def test_the_look_of_the_output_changes_no_verdict(cli, env):
    cases = run(cli, "google", code=1, env=env, a2="fail", b1="crash")
    assert unpassed(cases) == {"a2": "FAIL", "b1": "FAIL"} and steps_run(cli) == STEPS
    assert "as told" in cases["a2"]["output"] and "x1b" not in cases["a2"]["output"]


@pytest.mark.parametrize(
    ("name", "cases", "hidden"),
    [
        ("google", ["größe", "x-y", "x*", "x"], []),
        ("catch", ["x*", "x**", "x+", "*", "*x", "exclude:x", "x", "y@[1]", "y@[2]"], ["X@[.]"]),
    ],
)
def test_a_name_selects_one_case(cli, name, cases, hidden):
    env = {"MORE_CASES": "|".join(cases + hidden)}
    flags = install(cli, name), "--filter-out=Odd|::[AB]\\.", "--isolate=case", "-j1"
    assert list(cli.verdicts(*flags, env=env).values()) == ["PASS"] * len(cases)
    ran = [line.split()[1] for line in (cli / "log").read_text().splitlines()]
    assert [step for step in ran if step not in ("up", "down", "end")] == cases


@both
def test_a_case_that_was_not_asked_for_makes_the_run_red(cli, name):
    extra = {"google": "--gtest_filter=A.a1:A.a2", "catch": ",A.a2"}[name]
    script = f'[[ $* == *list* ]] && exec PROGRAM "$@"; exec PROGRAM "$@" {extra}'
    said = cli("run", wrap(cli, name, script), "wrap::A.a1", code=1)
    assert "against the filter on its command line, such as A.a2" in said


@both
def test_a_failure_shows_its_seed_and_its_reproducer_repeats_that(cli, name):
    def seed_in(output):
        return re.search(r"(?:seeded to:|seed of) (\d+)", output)[1]

    env = {"AFTER_INIT": "shuffle", "DO_a2": "fail"}
    first = run(cli, name, code=1, env=env)["a2"]
    assert sorted(steps_run(cli)) == STEPS
    other = run(cli, name, "--seed=7", code=1, env=env)["a2"]
    again = cli.call(*shlex.split(other["reproducer"]), env=env, code=1)
    assert seed_in(first["output"]) != seed_in(other["output"]) == seed_in(again)


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("catch", 'OWN_SEED=42 exec PROGRAM "$@"'),
        ("catch", 'exec PROGRAM --rng-seed=42 "$@"'),
        ("google", 'exec PROGRAM --gtest_shuffle --gtest_random_seed=42 "$@"'),
    ],
)
def test_the_programs_own_seed_holds(cli, name, script):
    cases = run(cli, name, "--seed=7", code=1, script=script, a2="crash")
    assert unpassed(cases) == {"a2": "FAIL"} and sorted(steps_run(cli)) == STEPS
    assert cases["a2"]["output"].partition("\n")[0].endswith(" 42")


def test_merge_compares_the_program_behind_a_script(cli):
    flag = wrap(cli, "google", 'cd build && exec "./$NAME" "$@"')
    for part in (1, 2):
        flags = "--filter=A.a", f"--partition={part}/2", f"--record={part}.json"
        cli("run", flag, *flags, env={"NAME": "google"})
        with (cli / "build/google").open("a") as built:
            built.write("another build")
    assert len(log(cli)) == 4 and "content" in cli("merge", "1.json", "2.json", code=1)
