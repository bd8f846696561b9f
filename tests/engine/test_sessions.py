"""Every process is accounted for."""

import random

import pytest

from sycl_e2e.model.spec import Isolation, Outputs
from sycl_e2e.results.merge import merge
from sycl_e2e.scheduling.repeats import Repeats
from sycl_e2e.store import records

SHARED = ["interpreter", "program", "discovered"]


@pytest.mark.parametrize("traits", ["own", "kernel", "dependent", *SHARED])
@pytest.mark.parametrize("workers", [1, 3])
def test_each_case_runs_exactly_once(engine, traits, workers):
    for name in "xyz":
        engine.write(traits, ", ".join(f"{name}{n}" for n in range(20)), name)
    assert engine.run(workers=workers).green
    assert len(engine.runs) == 60 and set(engine.runs.values()) == {1}


@pytest.mark.parametrize("traits", ["own", "kernel", "interpreter", "program"])
@pytest.mark.parametrize(
    ("act", "verdict"), [("crash", "FAIL"), ("die", "FAIL"), ("hang", "TIMEOUT")]
)
def test_a_lost_process_costs_one_case(engine, traits, act, verdict):
    engine.write(traits, f"a, b {act}, c")
    assert engine.verdicts() == f"PASS {verdict} PASS"
    assert engine.sessions == ["a b", "c"] and not engine.record.problems


@pytest.mark.parametrize("traits", ["own", *SHARED])
@pytest.mark.parametrize(
    ("act", "problem"), [("leak", "exited with code 1, although"), ("teardown", "teardown failed")]
)
def test_a_bad_end_is_red_though_every_case_passed(engine, traits, act, problem):
    engine.write(traits, f"a {act}, b")
    assert engine.verdicts(retries=2) == "PASS PASS"
    assert not engine.record.green and problem in engine.record.problems[0]


def test_a_session_that_does_not_say_how_it_ended_is_red(engine):
    engine.write("interpreter", "a mute")
    assert "did not say how it ended" in engine.run().problems[0]


@pytest.mark.parametrize("traits", SHARED)
def test_a_case_that_never_begins_is_unresolved(engine, traits):
    engine.write(traits, "a, b stillborn, c")
    assert engine.verdicts() == "PASS UNRESOLVED PASS"


def test_a_case_that_runs_twice_is_red(engine):
    engine.write("program", "a twice, b")
    assert "t.toy::a ran twice" in engine.run().problems[0]


@pytest.mark.parametrize("traits", SHARED)
@pytest.mark.parametrize("failure", ["fail", "crash", "die"])
@pytest.mark.parametrize("hidden", ["leak", "teardown", "sound"])
def test_an_excused_failure_explains_no_exit_code(engine, traits, failure, hidden):
    engine.write(traits, f"a {hidden}, b {failure}, c")
    engine.excuse("b")
    assert engine.verdicts() == "PASS XFAIL PASS"
    assert engine.record.green == (hidden == "sound")


def test_only_the_cases_in_doubt_run_again(engine):
    engine.write("program", "a, b crash, c, d")
    engine.excuse("b")
    assert engine.run().green and engine.sessions == ["a b", "c d", "a"]
    assert len(engine.record.cases) == 4 and "running 1 case again" in engine.record.notes[0]


@pytest.mark.parametrize("hidden", ["leak", "sound"])
def test_a_retried_failure_explains_no_exit_code(engine, hidden):
    engine.write("program", f"a {hidden}, b flaky=1, c")
    assert engine.verdicts(retries=1) == "PASS FLAKYPASS PASS"
    assert engine.sessions == ["a b c", "b", "a c"]
    assert engine.record.green == (hidden == "sound")


def test_a_case_that_fails_on_its_second_run_makes_the_run_red(engine):
    engine.write("program", "a tires, b fail")
    engine.excuse("b")
    assert "t.toy::a was FAIL when it ran again" in engine.run().problems[0]


def test_a_red_run_repeats_nothing_but_notes_its_doubt(engine):
    engine.write("program", "a, b fail")
    (doubt,) = engine.run().doubts
    assert doubt.failures == ["t.toy::b"] and engine.sessions == ["a b"]


def test_a_session_that_is_lost_with_another_kinds_crash_runs_again(engine):
    engine.write("interpreter", "a teardown, b", "first")
    engine.write("kernel", "k die", "second")
    engine.excuse("k")
    assert engine.run().problems == ["the teardown failed"]


def test_a_record_is_not_green_before_its_sessions_have_ended(engine, tmp_path):
    engine.write("interpreter", "a")
    coordinator, share = engine.coordinator(outputs=Outputs(tmp_path / "r.json"))
    on_disk = []
    coordinator._listener = lambda event: on_disk.append(records.load(tmp_path / "r.json"))
    assert coordinator.run(share).green
    _, after_the_last_case, at_the_end = on_disk
    assert len(after_the_last_case.cases) == 1 and not after_the_last_case.green
    assert "before its processes had ended" in merge([after_the_last_case]).problems[0]
    assert merge([at_the_end]).green


@pytest.mark.parametrize(("points", "green"), [(1, False), (2, True)])
def test_a_suite_judges_the_whole_run_from_all_its_sessions(engine, points, green):
    engine.write("interpreter", f"a points=1, b points={points}")
    record = engine.run(isolation=Isolation.CASE)
    assert record.green == green and record.reports == [f"{1 + points} points"]


def test_stress_counts_reruns_and_sees_how_sessions_end(engine):
    engine.write("program", "a rerun, b leak")
    coordinator, share = engine.coordinator()
    rerun, leak = coordinator.stress(share.cases, Repeats(5))
    assert (rerun.failures, leak.runs) == (5, 5) and coordinator.journal.problems


@pytest.mark.parametrize("seed", range(150))
def test_green_means_that_nothing_is_wrong_but_what_is_excused(engine, seed):
    rng = random.Random(seed)
    acts = {}
    for test in "xyz":
        choices = ["sound"] * 12 + ["fail", "crash", "die", "flaky=1"] * 2 + ["leak", "teardown"]
        own = {f"{test}{n}": rng.choice(choices) for n in range(rng.randint(1, 4))}
        traits = rng.choice([*SHARED, "dependent"])
        engine.write(traits, ", ".join(f"{name} {act}" for name, act in own.items()), test)
        acts |= own
    engine.excuse("none", *(name for name, act in acts.items() if act in ("fail", "crash", "die")))
    record = engine.run(workers=rng.randint(1, 3), retries=1, isolation=rng.choice(list(Isolation)))
    assert record.green == {"leak", "teardown"}.isdisjoint(acts.values())
    assert sorted(case.id.selector for case in record.cases) == sorted(acts)
