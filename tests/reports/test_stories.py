"""Broken, fixed and flaky are told apart, though the compiler changes every night."""

import random

import pytest

from made_records import case, device, nights, run
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports import timing
from sycl_e2e.reports.analysis import analyse


def analysed(newest, *earlier):
    return analyse(newest, earlier, lambda _: None)


@pytest.mark.parametrize(
    ("pattern", "state", "since"),
    [
        (".....x", "broken", 5),
        ("..xxxx", "broken", 2),
        ("xxxxxx", "broken", 0),
        ("..x...", "fixed", 3),
        ("..xxx..", "fixed", 5),
        ("..xxxx.......xxxx.....", "fixed", 17),
        ("..xxxx.......x", "broken", 13),
        ("..x..x.", "flaky", 2),
        ("..x...x", "flaky", 2),
        ("...r..", "flaky", 3),
        (".x.xx.x.xxx.x", "flaky", 1),
        (".x....x.....xxxxx", "broken", 12),
        (".xxxxx....x...x..", "flaky", 10),
        (".x.x.x" + "." * 30, "fixed", 6),
    ],
)
def test_the_pattern_of_verdicts_tells_the_story(pattern, state, since):
    story = analysed(*nights(a=pattern)).stories["a"]
    assert (story.state, story.since.commit) == (state, f"c{since}")


@pytest.mark.parametrize("rate", [0.1, 0.3, 0.6])
def test_random_failures_are_nearly_always_called_flaky(rate):
    rng = random.Random(0)
    patterns = {f"c{n}": rng.choices("x.", [rate, 1 - rate], k=60) for n in range(200)}
    states = [story.state for story in analysed(*nights(**patterns)).stories.values()]
    assert states.count("flaky") > 0.9 * len(states)


def test_flakes_are_ranked_by_red_runs_and_are_neither_newly_failing_nor_mended():
    analysis = analysed(*nights(retried="rrrrrr", rare=".x...x", often="x.x.x.", broken=".....x"))
    changes = analysis.comparison.verdicts
    assert (changes.newly_failing, changes.mended) == (["broken"], [])
    text = timing.text(analysis)
    rows = text.partition("Flaky in the history:\n")[2].partition("\n\n")[0].splitlines()[1:]
    assert [(row.split()[0], row.split()[-1]) for row in rows] == [
        ("3", "often"),
        ("2", "rare"),
        ("0", "retried"),
    ]
    assert "sycl-e2e quarantine add often --rate 3/6 " in text and "sycl-e2e bisect often\n" in text
    assert "known flakes: 1 of these 2 cases" in text


def test_a_rerun_of_one_case_has_fixed_nothing():
    history = nights(a="..xx", b="....", c="....")
    rerun = run([[case("a", verdict=Verdict.PASS)]], devices=[device()])
    assert analysed(rerun, *history).stories["a"].state == "broken"
