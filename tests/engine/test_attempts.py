"""Which process a case runs in: isolation, retries, builds and order."""

import pytest

import toy_kind
from sycl_e2e.model.spec import Isolation


@pytest.mark.parametrize("traits", ["kernel", "interpreter", "program", "discovered"])
@pytest.mark.parametrize(
    ("isolation", "sessions"),
    [(Isolation.CASE, ["a", "b", "c", "d"]), (Isolation.TEST, ["a b", "c d"])],
)
def test_isolation_gives_fresh_processes(engine, traits, isolation, sessions):
    engine.write(traits, "a, b", "x")
    engine.write(traits, "c, d", "y")
    assert engine.run(isolation=isolation).green and sorted(engine.sessions) == sessions


def test_the_config_sets_isolation_timeout_and_retries_for_one_test(engine):
    engine.write("interpreter", "a, b slow=1", "x")
    engine.write("interpreter", "c, d slow=1", "y")
    engine.configure("timeout: 9\ntests: [{match: x.toy, isolate: case, timeout: 5, retries: 1}]")
    assert engine.verdicts() == "PASS FLAKYPASS PASS TIMEOUT"
    assert engine.sessions == ["a", "b", "b", "c d"]
    _, b, _, d = engine.record.cases
    assert (b.earlier[0].output, d.output) == ("limit 5", "limit 9")


def test_the_timeout_flag_wins_over_a_rule_and_a_rule_over_the_retries_flag(engine):
    engine.write("own", "a slow=1")
    engine.configure("tests: [{match: '*', timeout: 5, retries: 0}]")
    (case,) = engine.run(timeout=7, retries=3).cases
    assert (case.verdict, case.output) == ("TIMEOUT", "limit 7")


@pytest.mark.parametrize("traits", ["kernel", "interpreter", "program"])
def test_a_retry_has_a_fresh_process(engine, traits):
    engine.write(traits, "a fail poison, b, c")
    engine.run(retries=1)
    assert [case.verdict.green for case in engine.record.cases] == [False, True, True]
    assert "a" in engine.sessions


def test_the_reruns_of_a_suites_own_tool_make_a_case_flaky(engine):
    engine.write("interpreter", "a rerun")
    assert engine.verdicts() == "FLAKYPASS" and engine.runs["a"] == 1


def test_a_failure_in_a_process_that_only_we_share_is_confirmed_alone(engine):
    engine.write("discovered", "a poison, b, c fail")
    assert engine.verdicts() == "PASS PASS FAIL"
    assert engine.sessions == ["a b c", "b", "c"]
    assert "Processes are shared" in engine.events[0].header[0]
    finding, suggestion = engine.record.notes
    assert finding == "t.toy::b failed in a shared process, and not alone"
    assert "run: sycl-e2e bisect --order t.toy::b" in suggestion


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        ({}, False),
        ({"workers": 2}, True),
        ({"retries": 1}, True),
        ({"isolation": Isolation.TEST}, True),
    ],
)
def test_the_header_says_when_cases_may_not_share_their_usual_process(engine, spec, said):
    engine.write("interpreter", "a, b")
    engine.run(**spec)
    assert any("processes" in line for line in engine.events[0].header) == said


@pytest.mark.parametrize("spec", [{"workers": 3}, {"isolation": Isolation.CASE}])
def test_dependent_cases_stay_together(engine, spec):
    engine.write("dependent", "a, b needs=a, c needs=b fail")
    assert engine.verdicts(**spec) == "PASS PASS FAIL" and engine.sessions == ["a b c"]


@pytest.mark.parametrize("loss", ["crash", "die", "needs=a flaky=1"])
def test_a_dependent_case_gets_what_it_needs_in_a_new_process(engine, loss):
    engine.write("dependent", f"a, b {loss}, c needs=a fail")
    assert engine.verdicts(retries=1).endswith("FAIL")
    assert engine.sessions[-1].startswith("a ")


def test_one_worker_keeps_the_order_of_the_suites_own_runner(engine):
    engine.write("interpreter", "a position=1, d position=4", "x")
    engine.write("interpreter", "b position=2, c position=3, e position=5, f position=6", "y")
    engine.write("interpreter", "first", "z")
    engine.configure("tests: [{match: y.toy, alone: true}]")
    engine.run()
    (engine._folder / "new.toy").write_text("interpreter\nlast position=7")  # it has no costs
    engine.run()
    assert engine.sessions == ["first a b c d e f", "first a b c d e f last"]


def test_a_failed_build_is_halved_until_the_cases_at_fault_stand_alone(engine):
    engine.write("kernel", "a, b unbuildable, c, d")
    assert engine.verdicts() == "PASS FAIL PASS PASS"
    assert ["b"] in toy_kind.BUILDS and ["c", "d"] in toy_kind.BUILDS


def test_a_batch_that_fails_to_build_everywhere_is_only_sampled(engine):
    engine.write("kernel", ", ".join(f"c{n} unbuildable" for n in range(60)))
    assert set(engine.verdicts().split()) == {"FAIL", "SKIPPED"} and len(toy_kind.BUILDS) < 10


@pytest.mark.parametrize("name", ["a", "broken"])
def test_a_test_that_fails_to_build_spares_the_other_tests_of_its_source(engine, name):
    engine.write("sharing", ", ".join(f"c{n} unbuildable" for n in range(60)), name)
    engine.write("sharing", "x, y", "z")
    assert engine.verdicts().endswith("PASS PASS")
    assert len(toy_kind.BUILDS[0]) == 62


def test_after_a_crash_only_the_cases_left_are_built_again(engine):
    engine.write("kernel", "a, b die, c, d")
    engine.run()
    assert toy_kind.BUILDS == [["a", "b", "c", "d"], ["c", "d"]]


def test_a_stopped_run_skips_the_rest_and_is_red(engine):
    engine.write("own", "a fail, b, c")
    assert engine.verdicts(max_failures=1) == "FAIL SKIPPED SKIPPED"


def test_the_reproducer_has_the_seed_the_timeout_and_the_drivers_variables(engine, monkeypatch):
    monkeypatch.setenv("CL_CONFIG_CPU_TARGET_ARCH", "core avx2")
    monkeypatch.setenv("SYCL_UPLOAD_TOKEN", "hush")
    engine.write("own", "a fail")
    command = engine.run(seed=3, timeout=5).cases[0].reproducer
    assert command.startswith("env ") and "'CL_CONFIG_CPU_TARGET_ARCH=core avx2'" in command
    assert command.endswith("run -v t.toy::a --seed=3 --timeout=5 -- --for-the-tool")
    assert "hush" not in command
