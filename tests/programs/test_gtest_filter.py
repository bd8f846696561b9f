import fnmatch
import random

import pytest

from sycl_e2e.programs.gtest_filter import short_patterns

KNOWN = [f"{suite}.passes/{n}" for suite in ("A", "B", "Long") for n in range(1500)]
KNOWN += ["A.passes/1é", "A.with-dash"]


def selected_by(patterns):
    names = [name.encode() for name in KNOWN]  # as in GoogleTest, `?` is one byte
    found = set(patterns) & set(KNOWN)
    for pattern in set(patterns) - found:
        found |= {name.decode() for name in fnmatch.filter(names, pattern.encode())}
    return found


@pytest.mark.parametrize("seed", range(10))
def test_the_patterns_select_the_wanted_cases_and_no_others(seed):
    rng = random.Random(seed)
    start, end = sorted(rng.sample(range(len(KNOWN) + 1), 2))
    wanted = set(KNOWN[start:end]) ^ set(rng.sample(KNOWN, seed))
    assert selected_by(short_patterns(wanted, KNOWN)) == wanted


def test_a_whole_suite_needs_few_patterns():
    wanted = [name for name in KNOWN if name.startswith("B.")]
    patterns = short_patterns(wanted, KNOWN)
    assert {"B.passes/???", "B.passes/1???"} <= set(patterns) and len(patterns) == 102


def test_no_wildcard_selects_a_name_of_as_many_bytes():
    wanted = [f"A.passes/{n}" for n in range(100, 200)] + ["A.with-dash"]
    assert selected_by(short_patterns(wanted, KNOWN)) == set(wanted)
