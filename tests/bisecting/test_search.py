"""The searches themselves, on simulated steps."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sycl_e2e.bisecting.odds import Measured, Stated, runs_needed
from sycl_e2e.bisecting.search import Finding, Search, smallest_cause


def searched(count, first_bad, rate, rng, at_once=1, skipped=()):
    """Measure the rate as `bisect` does, and then search."""
    failures = runs = 0
    while failures < (5 if failures == runs else 10):
        runs, failures = runs + 1, failures + (rng.random() < rate)

    def one(step, runs):
        if step in skipped:
            return Finding.SKIPPED
        fails = step >= first_bad and rng.random() > (1 - rate) ** runs
        return Finding.BAD if fails else Finding.GOOD

    search = Search(count - 1, Measured(failures, runs))
    search.run(lambda steps, runs: [one(step, runs) for step in steps], at_once)
    return search


@pytest.mark.parametrize("rate", [0.002, 0.02, 0.5, 0.9])
@pytest.mark.parametrize("at_once", [1, 4])
def test_the_answer_is_wrong_less_than_one_time_in_a_hundred(rate, at_once):
    rng = random.Random(1)
    trials = [rng.randrange(1, 32) for _ in range(1000 if rate > 0.01 else 300)]
    searches = [searched(32, first, rate, rng, at_once) for first in trials]
    wrong = sum(search.bad != first for search, first in zip(searches, trials, strict=True))
    assert wrong < len(trials) / 100
    assert all(0 < search.doubt < 0.01 for search in searches)


@given(st.integers(0, 19), st.sets(st.integers(0, 18)), st.integers(1, 5))
def test_only_skipped_steps_lie_between_the_good_and_the_bad_one(first_bad, skipped, at_once):
    search = searched(20, first_bad, 1, random.Random(0), at_once, skipped)
    usable = [step for step in range(20) if step not in skipped]
    assert search.bad == min(step for step in usable if step >= first_bad)
    assert search.good == max((step for step in usable if step < first_bad), default=None)


def test_a_measured_rate_needs_more_runs_than_the_same_rate_for_certain():
    assert runs_needed(Stated(1), 0.01) == 1
    assert runs_needed(Stated(0.02), 0.01) == 228
    assert 228 < runs_needed(Measured(100, 5000), 0.01) < runs_needed(Measured(2, 100), 0.01)


@given(st.sets(st.integers(0, 999), min_size=1, max_size=3))
def test_each_polluter_among_a_thousand_takes_eleven_runs(polluters):
    runs = []

    def fails_after(cases):
        runs.append(cases)
        assert cases == sorted(set(cases))
        return polluters <= set(cases)

    assert smallest_cause(1000, fails_after) == sorted(polluters)
    assert len(runs) <= 11 * len(polluters)
