"""Failures are grouped by what went wrong, and a title is true of its whole group."""

import pytest

from made_records import case, cases, run
from programs.steps import PLAIN, install
from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.reports.causes import causes
from sycl_e2e.results.record import Attempt
from sycl_e2e.store import records


def failed(id, output, reason=Reason.CRASH, **fields):
    return case(id, verdict=Verdict.FAIL, output=output, reason=reason, **fields)


def titles(*members):
    return [cause.title for cause in causes(run([list(members)]))]


@pytest.mark.parametrize(
    ("one", "other", "count"),
    [
        ("wrong at [3]: 1.5e-3, 0x7f", "wrong at [17, 2]: nan, 0xdead", 1),
        ("a.cpp:3: error: no member 'x' in S<int>", "b.cpp:9: error: no member 'y' in S<long>", 2),
        ("error: one.hpp: No such file\n1 error", "error: one.hpp: No such file\n7 errors", 1),
        ("error: one.hpp: No such file", "error: two_b.h: No such file", 2),
        ("a.cpp:3: Failure\nExpected 1", "a.cpp:4: Failure\nExpected 1", 2),
        ("a.cpp:3: Failure\nExpected 1", "a.cpp:3: Failure\nExpected two", 1),
        ("Exit Code: -11\nstarting", "Exit Code: -8\nstarting", 2),
        ("exited with code 1", "exited with code 3", 2),
        ("cannot open /tmp/a/b", "cannot open out/c", 1),
        ("plus gave up", "maximum gave up", 1),
        ("plus is not supported", "plus is not supported", 1),
        ("what(): CL_OUT_OF_RESOURCES", "what(): CL_INVALID_VALUE", 2),
        ("killed by SIGSEGV", "killed by SIGABRT", 2),
        ("Out of memory\nTest FAILED", "Mismatch at 3\nTest FAILED", 2),
        ("error: expected a type\n1 error generated", "error: too deep\n1 error generated", 2),
    ],
)
def test_failures_are_one_cause_only_if_their_facts_agree(one, other, count):
    assert len(titles(failed("t/plus", one), failed("t/maximum", other))) == count


def test_the_reason_divides_and_the_output_of_a_timeout_does_not():
    hung = [case(f"t/{w}", verdict=Verdict.TIMEOUT, output=f"at {w}ing") for w in ("add", "sort")]
    found = titles(failed("a", "no"), failed("b", "no", Reason.BUILD_ERROR), *hung)
    assert found == ["2 cases: TIMEOUT", "1 case: FAIL, crash: no", "1 case: FAIL, build error: no"]


def test_failures_come_before_larger_groups_that_did_not_run_or_passed_on_a_retry():
    retried = {"verdict": Verdict.FLAKYPASS, "earlier": (Attempt(Verdict.FAIL, 1, "race"),)}
    skipped = cases("s", 2, verdict=Verdict.SKIPPED, output="stopped")
    assert titles(*cases("r", 3, **retried), *skipped, failed("f", "no"), *cases("fine", 9)) == [
        "1 case: FAIL, crash: no",
        "2 cases: SKIPPED: stopped",
        "3 cases: FLAKYPASS: race",
    ]


def test_a_cause_names_a_host_only_if_it_has_all_the_cases():
    for other, common in {"one": "2 of 2 in t; all on one", "two": "2 of 2 in t"}.items():
        members = [failed("t/a", "lost", host="one"), failed("t/b", "lost", host=other)]
        assert [cause.common for cause in causes(run([members]))] == [common]


def test_a_cause_says_what_its_cases_have_in_common():
    members = [
        case(f"t/{op}/{dtype}", device=device)
        if (dtype, device) != ("half", "gpu")
        else failed(f"t/{op}/{dtype}", "lost", device=device)
        for op in ("plus", "maximum")
        for dtype in ("half", "int")
        for device in ("cpu", "gpu")
    ]
    (cause,) = causes(run([members]))
    assert cause.common == "2 of 8 in t; all with half; all on gpu"
    assert [name for name, _ in cause.cases] == ["t/maximum/half on gpu", "t/plus/half on gpu"]


def test_a_title_says_only_what_all_of_its_cases_say():
    members = [failed(f"t/{n}", f"lost {n} bytes at the end") for n in (1, 2)]
    assert titles(*members) == ["2 cases: FAIL, crash: lost ... bytes at the end"]


def groups_of_a_real_run(cli, *words, **options):
    cli("run", *words, "-j1", "--record=r.json", code=1, **options)
    found = causes(records.load(cli / "r.json"))
    return {cause.title: sorted(name[-2:] for name, _ in cause.cases) for cause in found}


def test_three_faults_planted_in_a_pytest_suite_are_three_causes(cli):
    cli.write(
        "test_a.py",
        """
        import pytest
        def helper(key): return {}[key]
        @pytest.mark.parametrize("n", [1, 22])
        def test_a(n): assert n == 0
        @pytest.mark.parametrize("n", [3])
        def test_b(n): assert n == 0
        def test_c1(): helper("one")
        def test_c2(): helper("two")
        """,
    )
    groups = groups_of_a_real_run(cli, "test_a.py")
    assert sorted(groups.values()) == [["1]", "2]"], ["3]"], ["c1", "c2"]]
    assert "2 cases: FAIL, wrong result: KeyError: ... (at test_a.py:2)" in groups


def test_faults_planted_in_a_lit_suite_are_told_apart_by_signal_and_assertion(cli):
    cli.write(
        "p.c",
        """
        #include <assert.h>
        #include <signal.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(int count, char **words) {
          int n = atoi(words[1]);
          fprintf(stderr, "starting\\n");
          assert(n != 101);
          assert(n != 102);
          raise(n);
        }
        """,
    )
    cli.call("gcc", "p.c", "-o", "p")
    numbers = {"a": 101, "b": 101, "c": 102, "d": 11, "e": 11, "f": 8, "g": 6}
    cli.lit_suite({f"{name}.test": f"RUN: {cli / 'p'} {n}" for name, n in numbers.items()})
    assert sorted(map(len, groups_of_a_real_run(cli, "s").values())) == [1, 1, 1, 2, 2]


def test_kernels_that_fail_at_different_checks_are_different_causes(cli):
    kernels = (
        "kernel void one(global int *x) { *x = 1; }\nkernel void two(global int *x) { *x = 2; }"
    )
    cli.write("k.cl", kernels)
    cli.write(
        "test_k.py",
        """
        import numpy as np
        from sycl_e2e import test
        @test("k.cl", "{name}", axes={"name": ["one", "two"], "n": [5, 6, 7]})
        def wrong(ctx, name, n):
            x = ctx.output(1, np.int32)
            ctx.launch(x, global_size=1, local_size=1)
            if n == 7:
                ctx.check(x, np.array([n]))
            ctx.check(x, np.array([n]))
        """,
    )
    groups = groups_of_a_real_run(cli, ".")
    assert sorted(groups.values()) == [["=5", "=6"], ["=5", "=6"], ["=7"], ["=7"]]


def test_faults_planted_in_a_googletest_program_are_told_apart(cli):
    env = {"DO_a1": "fail", "DO_a2": "fail", "DO_a3": "crash", "DO_b1": "crash"}
    groups = groups_of_a_real_run(cli, install(cli, "google"), PLAIN, env=env)
    assert sorted(groups.values()) == [["a1", "a2"], ["a3", "b1"]]
