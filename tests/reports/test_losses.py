"""The lower bound of a finished run, where the rest of its time went, and the advice."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from made_records import case, cases, device, run
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.analysis import analyse
from sycl_e2e.reports.losses import Loss
from sycl_e2e.results.record import Attempt
from sycl_e2e.store import records


def analysed(record, *earlier):
    return analyse(record, earlier, lambda _: None)


def in_shards(count):
    """Twenty cases of one test on two workers. A build costs 2 s, and 0.05 s for each case."""
    all_cases = cases("t", 20)
    shards = [all_cases[n::count] for n in range(count)]
    return run(shards[::2], shards[1::2], build=2, each=0.05, startup=0.5)


def test_cutting_a_test_too_finely_lowers_the_efficiency():
    whole, halves, fine = in_shards(1), in_shards(2), in_shards(20)
    assert analysed(fine).efficiency < analysed(halves).efficiency / 1.3
    assert analysed(fine).advice.bottleneck == Loss.BUILDS
    assert analysed(in_shards(10)).lower_bound <= analysed(halves, whole).lower_bound
    # Builds of two sizes tell the fixed cost exactly, and then the plan makes no difference.
    bounds = [analysed(a, b).lower_bound for a, b in ((fine, whole), (whole, fine), (halves, fine))]
    assert bounds == pytest.approx([0.5 + (2 + 20 * 0.15) / 2] * 3)
    assert analysed(fine, whole).losses[Loss.BUILDS] == pytest.approx(19 * 2 / 2)


@given(
    st.lists(
        st.lists(
            st.tuples(st.floats(0.01, 50), st.sampled_from(Verdict), st.integers(0, 2)), min_size=1
        ),
        min_size=1,
    ),
    st.floats(0, 3),
    st.floats(0, 3),
)
def test_the_bound_and_the_losses_add_up_to_the_wall_clock(workers, build, startup):
    shards = [
        [
            [case(f"t{test}/{w}.{n}", seconds, verdict)]
            for n, (seconds, verdict, test) in enumerate(some)
        ]
        for w, some in enumerate(workers)
    ]
    found = analysed(run(*shards, build=build, startup=startup))
    assert min(found.losses.values()) >= 0
    assert found.lower_bound + sum(found.losses.values()) == pytest.approx(found.wall)


def late(record, seconds):
    for shard in record.shards:
        shard.start += seconds
    record.wall_seconds += seconds
    return record


def slack(record, seconds):
    record.shards[0].wall_seconds = record.wall_seconds = record.wall_seconds + seconds
    return record


RETRIED = {"verdict": Verdict.FLAKYPASS, "earlier": (Attempt(Verdict.FAIL, 7, ""),)}


@pytest.mark.parametrize(
    ("record", "loss", "seconds"),
    [
        (late(run([cases("a", 50)]), 3), Loss.STARTUP, 3),
        (slack(run([cases("a", 50)]), 4), Loss.OVERHEAD, 4),
        (run([cases("a", 90)], [cases("b", 10)]), Loss.IDLE, 4),
        (run([cases("a", 100)], [], waited_seconds=9), Loss.WAITING, 4.5),
        (run([cases("a", 50), [case("b", **RETRIED)]]), Loss.FAILURES, 7),
        # Three workers are idle for most of this run, and no plan would help.
        (
            run([[case("a", 60, Verdict.TIMEOUT)]], *([cases(t, 20)] for t in "bcd")),
            Loss.FAILURES,
            58,
        ),
    ],
)
def test_the_advice_follows_the_largest_loss(record, loss, seconds):
    advice = analysed(record).advice
    assert (advice.bottleneck, advice.gain) == (loss, pytest.approx(seconds))


def test_a_balanced_run_gets_no_advice():
    found = analysed(run([cases("a", 100)], [cases("b", 98)], startup=1))
    assert found.advice is None and found.lower_bound == pytest.approx(1 + 9.9)


@pytest.mark.parametrize("others", [[], [[]]])
def test_a_case_that_is_most_of_the_run_is_the_bottleneck(others):
    record = run([[case("long", 19)], cases("a", 10)], *others)
    advice = analyse(record, [], lambda id: f"Split {id}.").advice
    assert (advice.bottleneck, advice.cure, advice.shard) == ("long", "Split long.", 0)


def test_contention_needs_a_run_that_differs_only_in_its_workers():
    alone = run([cases("a", 50), cases("b", 50)], devices=[device()])
    crowded = run([cases("a", 50, 0.18)], [cases("b", 50, 0.18)], devices=[device()])
    advice = analysed(crowded, alone).advice
    assert advice.bottleneck.startswith("contention") and advice.gain == pytest.approx(4)
    alone.devices = [device("another")]
    assert analysed(crowded, alone).advice is None


def test_a_run_records_the_wait_for_a_limit_and_why_it_skipped(cli):
    group = "lit_config.parallelism_groups['one'] = 1\nconfig.parallelism_group = 'one'\n"
    cli.lit_suite({f"{n}.test": "RUN: sleep 0.2; false" for n in range(3)}, group)
    cli("run", "s", "-j3", "--max-failures=2", "--record=r.json", code=1)
    record = records.load(cli / "r.json")
    assert record.waited_seconds > 0.4  # two workers, while the first two tests slept
    assert record.cases[-1].output == "the run stopped: reached --max-failures"
    cli.lit_suite({})
    cli("run", "s", "-j2", "--record=r.json", code=1)
    assert records.load(cli / "r.json").waited_seconds == 0
