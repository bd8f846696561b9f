"""The scheduler as a state machine: no process, no thread and no clock."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulation import play
from sycl_e2e.model import cases as model
from sycl_e2e.model.cases import Case, Target
from sycl_e2e.model.ids import CaseId
from sycl_e2e.scheduling.estimate import Place, Work
from sycl_e2e.scheduling.nodes import Node
from sycl_e2e.scheduling.planner import simulate
from sycl_e2e.scheduling.scheduler import Policy, Scheduler
from sycl_e2e.suites.kernels.discovery import TRAITS
from sycl_e2e.suites.lit.discovery import SPLIT, WHOLE
from sycl_e2e.suites.pytest.grouping import TRAITS as PYTEST

SECONDS = st.sampled_from([0.0, 0.001, 0.05, 1.0, 3.0, 30.0])


def work(name, seconds, limits=(), traits=TRAITS["sycl"], **fields):
    test = model.Test(CaseId(name), "", traits)
    cases = [Case(test.name.below(str(n)), test) for n in range(len(seconds))]
    return Work(cases, list(seconds), (Place(Target(), tuple(limits)),), **fields)


def names(shards):
    return [shard and shard.name for shard in shards]


def test_an_exclusive_shard_goes_first_and_a_full_limit_is_passed_over():
    gpu = [("gpu", 1)]
    works = [
        work("a", [9], gpu),
        work("b", [8], gpu),
        work("c", [7]),
        work("solo", [1], alone=True),
    ]
    scheduler = Scheduler(works, [Node(3)], Policy())
    assert names(scheduler.take(worker, 0) for worker in range(2)) == ["solo", None]
    scheduler.release(0)
    assert names(scheduler.take(worker, 1) for worker in range(3)) == ["a", "c", None]
    scheduler.release(0)
    assert scheduler.take(2, 2).name == "b" and not scheduler.done
    scheduler.release(1)
    scheduler.release(2)
    assert scheduler.done


WORKS = st.lists(
    st.tuples(
        st.lists(SECONDS, min_size=1, max_size=12),
        st.lists(st.sampled_from([("gpu", 1), ("group", 2)]), unique=True),
        st.sampled_from([TRAITS["sycl"], SPLIT, WHOLE]),
        st.fixed_dictionaries(
            {
                "compile": SECONDS,
                "alone": st.sampled_from([False, False, False, True]),
                "pinned": st.sampled_from([None, None, 1, 3]),
                "trusted": st.booleans(),
            }
        ),
    ),
    min_size=1,
    max_size=7,
)


@given(WORKS, st.integers(1, 9), st.integers())
def test_however_wrong_the_costs_each_case_runs_once_within_its_limits(specs, workers, seed):
    works = {f"t{n}": work(f"t{n}", *spec[:3], **spec[3]) for n, spec in enumerate(specs)}
    rng = random.Random(seed)
    real = {case.id: rng.choice([0.01, 1, 20]) for w in works.values() for case in w.cases}
    steps = play(list(works.values()), workers, lambda _: 0.5, lambda case: real[case.id])
    assert sorted(case.id for _, case, _, _ in steps) == sorted(real)
    for _, case, began, _ in steps:
        running = [works[c.test.name] for _, c, start, end in steps if start <= began < end]
        assert len(running) == 1 or not any(other.alone for other in running)
        for limit in works[case.test.name].places[0].limits:
            assert sum(limit in other.places[0].limits for other in running) <= limit[1]


def span(works, workers, build, run):
    return max(end for *_, end in play(works, workers, build, run))


def test_an_idle_worker_takes_cases_only_if_that_pays_for_its_build():
    works = [work("long", [1.0], traits=WHOLE), work("t", [0.01] * 40, compile=0.1)]

    def workers_of_t(build):
        steps = play(works, 2, lambda cases: build * (len(cases[0].test.name) == 1), lambda _: 1.0)
        return len({worker for worker, case, _, _ in steps if case.test.name == "t"})

    assert (workers_of_t(build=0.4), workers_of_t(build=400)) == (2, 1)


def test_idle_workers_take_all_the_cases_of_a_slow_worker():
    works = [work("t", [0.01] * 48, traits=TRAITS["opencl"], compile=0.05)]
    steps = play(works, 6, lambda _: 0.0005, lambda _: 0.01, lambda worker: 1 + 199 * (worker == 0))
    assert max(end for *_, end in steps) < 1.5 * 2.1


def test_a_slow_fixture_is_not_set_up_again_by_idle_workers():
    works = [work("t", [0.01] * 50, traits=PYTEST, compile=0.01)]
    scheduler = Scheduler(works, [Node(1)], Policy(pack=False))
    backlog = scheduler.take(0, 0).backlog
    backlog.next_batch(0)
    backlog.next_case(0)
    (helper,) = scheduler.join(Node(1))
    assert scheduler.take(helper, 5) is None
    backlog.next_case(5.1)
    assert scheduler.take(helper, 5.1) is None


def test_reserved_cases_are_not_taken():
    scheduler = Scheduler([work("t", [1.0] * 8, traits=WHOLE)], [Node(1)], Policy())
    backlog = scheduler.take(0, 0).backlog
    backlog.next_batch(0)
    backlog.next_case(0)
    (helper,) = scheduler.join(Node(1))
    assert backlog.reserve(100) == 7 and scheduler.take(helper, 0) is None
    backlog.reserve(6)
    assert [case.variant for case in scheduler.take(helper, 0).cases] == ["7"]


def test_a_host_that_is_lost_during_a_turn_leaves_nothing_to_take():
    scheduler = Scheduler([work("t", [1.0] * 8, traits=PYTEST)], [Node(1)], Policy())
    backlog = scheduler.take(0, 0).backlog
    backlog.next_batch(0)
    backlog.next_case(0)
    backlog.reserve(3)
    scheduler.lose_node(0)
    scheduler.give_back(0, [], [])  # the worker is released only later
    shards = [scheduler.take(helper, 0) for helper in scheduler.join(Node(12))]
    taken = [case.variant for shard in shards if shard for case in shard.cases]
    assert sorted(taken) == list("01234567")


def test_tests_that_were_packed_as_tiny_are_shared_out_when_they_are_not():
    works = [work("big", [300.0], traits=WHOLE)]
    works += [work(f"t{n}", [0.001], traits=WHOLE) for n in range(40)]
    assert span(works, 8, lambda _: 0, lambda _: 1.0) <= 7


def test_what_has_not_started_is_cut_by_what_the_first_pieces_took():
    works = [work(name, [0.05] * 150, compile=1.0, trusted=False) for name in "abcdefgh"]

    def build(cases):
        return 1 + len(cases) * (0.7 if cases[0].test.name == "a" else 0.035)

    bound = (8 + 150 * 0.7 + 7 * 150 * 0.035 + 1200 * 0.015) / 8
    uncut = 1 + 150 * 0.7
    assert span(works, 8, build, lambda _: 0.015) < (bound + uncut) / 2


def test_the_halves_of_a_failed_build_go_to_idle_workers():
    scheduler = Scheduler([work("t", [0.01] * 8, compile=5.0, pinned=1)], [Node(2)], Policy())
    backlog = scheduler.take(0, 0).backlog
    assert len(backlog.next_batch(0)) == 8 and scheduler.take(1, 1) is None
    backlog.halve()
    halves = backlog.next_batch(5), scheduler.take(1, 5).cases
    assert [[case.variant for case in half] for half in halves] == [list("0123"), list("4567")]


def test_with_no_trustworthy_costs_every_test_is_tried_before_any_is_finished():
    works = [work("big", [0.1] * 160, compile=0.2, trusted=False)]
    works += [work(name, [0.1], compile=0.2, trusted=False) for name in "ab"]
    scheduler = Scheduler(works, [Node(3)], Policy())
    shards = [scheduler.take(worker, 0) for worker in range(3)]
    assert names(shards) == ["big (part 1)", "a", "b"] and len(shards[0].cases) < 160 / 3 / 2


def test_limits_hold_for_each_host_and_its_nodes_share_them():
    works = [work(name, [1], [("gpu", 1)]) for name in "abc"]
    scheduler = Scheduler(works, [Node(1, "x"), Node(1, "x"), Node(1, "y")], Policy())
    assert names(scheduler.take(worker, 0) for worker in range(3)) == ["a", None, "b"]


def test_what_a_lost_node_held_waits_for_a_newcomer_with_one_suspect_to_a_host():
    scheduler = Scheduler([work("a", [1, 1], pinned=1), work("b", [1])], [Node(2, "x")], Policy())
    for worker in range(2):
        backlog = scheduler.take(worker, 0).backlog
        backlog.next_batch(0)
        flying = backlog.next_case(0)
        if worker:
            scheduler.lose_node(worker)
    for worker, suspect in enumerate(("a/0", flying.id)):
        assert scheduler.give_back(worker, [suspect], []) == []
        scheduler.release(worker)
    assert scheduler.stranded and not scheduler.take(0, 1)
    taken = [scheduler.take(worker, 1) for worker in scheduler.join(Node(3, "y"))]
    assert sorted(shard.backlog.suspect for shard in taken if shard) == [False, True]
    assert not scheduler.stranded


def play_with_each_node_half_as_fast(works, seconds, count, workers):
    for slow in range(count):
        yield play(
            works,
            [Node(workers, str(host)) for host in range(count)],
            lambda _: 0,
            lambda c: seconds[c.test.name],
            lambda w: 1 + (w // workers == slow),  # noqa: B023
        )


def test_a_node_that_is_half_as_fast_does_not_set_the_length_of_the_run():
    seconds = {"long": 20.0} | {f"short{n}": 0.2 for n in range(300)}
    works = [work(name, [cost], traits=WHOLE) for name, cost in seconds.items()]
    for steps in play_with_each_node_half_as_fast(works, seconds, count=4, workers=1):
        assert len(steps) == len(seconds) and max(end for *_, end in steps) < 1.1 * 80 / 3.5


@pytest.mark.parametrize("seed", range(10))
def test_a_slow_node_is_found_out_with_fewer_short_tests_than_workers(seed):
    rng = random.Random(seed)
    seconds = {f"t{n}": rng.lognormvariate(0, 1.2) for n in range(100)}
    works = [work(name, [s * rng.uniform(0.8, 1.2)], traits=WHOLE) for name, s in seconds.items()]
    bound = max(*seconds.values(), sum(seconds.values()) / 30)
    for steps in play_with_each_node_half_as_fast(works, seconds, count=8, workers=4):
        assert max(end for *_, end in steps) < 1.15 * bound


@pytest.mark.parametrize("workers", [1, 2, 64])
def test_a_huge_test_runs_each_case_once_in_builds_of_the_usual_size(workers):
    rng = random.Random(0)
    huge = work("huge", [rng.uniform(0.001, 0.1) for _ in range(5000)], compile=1.0)
    shards = simulate([huge], [Node(workers)], Policy()).shards
    assert sorted(c.id for shard in shards for c in shard.cases) == sorted(c.id for c in huge.cases)
    assert max(len(shard.cases) for shard in shards) <= 160
