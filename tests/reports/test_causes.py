"""Failures are grouped by what went wrong, whatever the names and numbers in their messages."""

import pytest

from made_records import case, cases, run
from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.reports.causes import causes
from sycl_e2e.results.record import Attempt


def failed(id, output, reason=Reason.CRASH, **fields):
    return case(id, verdict=Verdict.FAIL, output=output, reason=reason, **fields)


def titles(*members):
    return [cause.title for cause in causes(run([list(members)]))]


@pytest.mark.parametrize(
    ("one", "other", "count"),
    [
        ("wrong at [3]: 1.5e-3, 0x7f", "wrong at [17, 2]: nan, 0xdead", 1),
        ("a.cpp:3: error: no member 'x' in S<int>", "b.cpp:9: error: no member 'y' in S<long>", 1),
        ("error: one.hpp: No such file\n1 error", "error: two_b.h: No such file\n7 errors", 1),
        ("cannot open /tmp/a/b", "cannot open out/c", 1),
        ("plus gave up", "maximum gave up", 1),
        ("plus is not supported", "plus is not supported", 1),
        ("what(): CL_OUT_OF_RESOURCES", "what(): CL_INVALID_VALUE", 2),
        ("killed by SIGSEGV", "killed by SIGABRT", 2),
        ("Out of memory\nTest FAILED", "Mismatch at 3\nTest FAILED", 2),
        ("error: expected a type\n1 error generated", "error: too deep\n1 error generated", 2),
    ],
)
def test_messages_agree_apart_from_names_and_numbers(one, other, count):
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
