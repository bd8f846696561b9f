"""Each way in which a program can end is accounted for, and shows what the program showed."""

import pytest

from programs.steps import STEPS, both, install, log, run, steps_run, unpassed

SILENT = {"SILENT": "1"}


@both
@pytest.mark.parametrize("excused", ["fail", "crash"])
def test_a_known_failure_does_not_hide_a_leak_of_another_case(cli, name, excused):
    cli.write("shard_config.yaml", "known_failures: [{case: '*a2', reason: r}]\n")
    cases = run(cli, name, code=1, a1="leak", a2=excused)
    assert unpassed(cases) == {"a2": "XFAIL"}
    assert "after a failure outside its cases" in cli.json("r.json")["problems"][0]


@pytest.mark.parametrize("action", ["crash", "exit", "hang"])
def test_what_a_catch2_case_printed_before_its_death_is_shown(cli, action):
    env = {"CERR_a2": "tile 7", "SAY_a1": "of another case"}
    flags = ["--timeout=3"] if action == "hang" else []
    cases = run(cli, "catch", *flags, code=1, env=env, a2=action)
    assert list(unpassed(cases)) == ["a2"] and steps_run(cli) == STEPS
    assert "tile 7" in cases["a2"]["output"] and "another case" not in cases["a2"]["output"]


@both
def test_a_case_may_take_the_standard_output_away(cli, name):
    assert unpassed(run(cli, name, code=1, a2="mute", b1="fail")) == {"b1": "FAIL"}
    assert steps_run(cli) == STEPS


@both
def test_late_output_is_read_and_a_child_that_stays_is_no_failure(cli, name):
    late = '[[ $* == *list* ]] && exec PROGRAM "$@"; sleep 600 & exec PROGRAM "$@" > >(%s)'
    cases = run(cli, name, code=1, script=late % "sleep 0.3; cat", a2="fail")
    assert unpassed(cases) == {"a2": "FAIL"} and "as told" in cases["a2"]["output"]


def test_a_crash_that_names_no_case_is_found_in_few_processes(cli):
    env = SILENT | {"MORE_CASES": "|".join(f"m{number}" for number in range(64)), "DO_m41": "crash"}
    found = cli.verdicts(install(cli, "google"), "--filter=More", "-j1", code=1, env=env)
    assert len(found) == 64
    assert {name for name, verdict in found.items() if verdict != "PASS"} == {"google::More.m41"}
    assert (cli / "log").read_text().count(" up\n") == 1 + 2 * 6


def test_a_crash_that_names_no_case_and_does_not_come_again_is_red(cli):
    assert unpassed(run(cli, "google", code=1, env=SILENT, a3="crash once")) == {}
    assert "not when they ran again" in cli.json("r.json")["problems"][0]


@pytest.mark.parametrize(("env", "most"), [({}, 1), (SILENT, 24)])
def test_a_program_that_always_dies_is_not_started_for_each_case(cli, env, most):
    env = env | {"MORE_CASES": "|".join(f"m{number}" for number in range(200)), "DO_up": "crash"}
    found = cli.verdicts(install(cli, "google"), "--filter=More", "-j1", code=1, env=env)
    assert len(found) == 200 and set(found.values()) <= {"FAIL", "UNRESOLVED"}
    assert (cli / "log").read_text().count(" up\n") <= most


def test_a_known_failure_does_not_hide_the_tear_down_of_a_program_with_no_printer(cli):
    cli.write("shard_config.yaml", "known_failures: [{case: '*a1', reason: r}]\n")
    cases = run(
        cli, "google", "--filter-out=[ab][234]|b1", code=1, env=SILENT, a1="fail", down="fail"
    )
    assert unpassed(cases) == {"a1": "UNRESOLVED"} and len(log(cli)) == 1
