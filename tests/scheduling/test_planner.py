import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sycl_e2e.model import cases as model
from sycl_e2e.model.cases import Case
from sycl_e2e.model.config import Config, Rule
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.process import machine
from sycl_e2e.results.record import Build, CaseResult, Record, ShardResult
from sycl_e2e.scheduling import costs as c
from sycl_e2e.scheduling import planner
from sycl_e2e.scheduling.bounds import lower_bound, useful_workers
from sycl_e2e.scheduling.estimate import estimate
from sycl_e2e.scheduling.partitions import partition
from sycl_e2e.scheduling.stored_costs import without_noise
from sycl_e2e.suites.kernels.discovery import TRAITS
from sycl_e2e.suites.lit.discovery import SPLIT

SYCL = TRAITS["sycl"]
SECONDS = st.sampled_from([0.0, 0.001, 0.05, 1.0, 3.0, 100.0])
TESTS = st.lists(
    st.tuples(
        st.sampled_from([SYCL, SPLIT]),
        SECONDS,
        st.lists(SECONDS, min_size=1, max_size=12),
    ),
    min_size=1,
    max_size=8,
)


def suite(tests):
    cases, known = [], {}
    for number, (kind, fixed, seconds) in enumerate(tests):
        test = model.Test(CaseId(f"t{number}"), "", kind)
        cases += [Case(test.name.below(str(i)), test) for i in range(len(seconds))]
        known[test.name] = c.TestCost({str(i): s for i, s in enumerate(seconds)}, fixed)
    return cases, {"cpu": c.DeviceCosts(0.0, known)}


def plan(tests, workers, rules=()):
    return planner.plan(estimate(*suite(tests), Config(tests=list(rules))), workers)


def ids(cases):
    return sorted(case.id for case in cases)


@given(TESTS, st.integers(1, 40))
def test_a_plan_holds_every_case_once_and_is_no_worse_than_not_cutting(tests, workers):
    cases, costs = suite(tests)
    works = estimate(cases, costs, Config())
    result = planner.plan(works, workers)
    assert ids(case for shard in result.shards for case in shard.cases) == ids(cases)
    assert all(shard.cases for shard in result.shards)
    uncut = planner.makespan(sorted((work.total for work in works), reverse=True), workers)
    assert lower_bound(works, workers) - 1e-6 <= result.seconds <= uncut * 1.05 + 1e-6


@given(TESTS, st.integers(1, 30), st.integers())
def test_partitions_are_complete_disjoint_and_blind_to_discovery_order(tests, count, seed):
    cases, costs = suite(tests)
    parts = partition(cases, count, costs, Config())
    assert ids(case for part in parts for case in part) == ids(cases)
    assert sum(map(bool, parts)) == min(count, len(cases))
    order = {case.test.name: random.Random(f"{seed}{case.test.name}").random() for case in cases}
    shuffled = sorted(cases, key=lambda case: order[case.test.name])
    assert list(map(ids, partition(shuffled, count, costs, Config()))) == list(map(ids, parts))


def test_a_test_is_cut_only_while_that_shortens_the_run():
    assert plan([(SYCL, 1, [1.0] * 40)], 1).shard_counts == {}
    assert plan([(SYCL, 1, [1.0] * 40)], 4).shard_counts == {"t0": 4}
    assert plan([(SYCL, 1, [1.0] * 10), (SYCL, 1, [100.0])], 8).shard_counts == {}
    assert plan([(SPLIT, 100, [0.1] * 5)], 8).shard_counts == {}


def test_pieces_of_a_cpp_test_are_neighbours():
    shards = plan([(SPLIT, 1, [10.0] * 6)], 3).shards
    assert sorted([case.variant for case in s.cases] for s in shards) == [
        ["0", "1"],
        ["2", "3"],
        ["4", "5"],
    ]


def test_with_no_history_neighbours_spread_out():
    cases, _ = suite([(SYCL, 0, [0.0] * 100)])
    shards = planner.plan(estimate(cases, {}, Config()), 4).shards
    assert [sum(int(case.variant) < 4 for case in shard.cases) for shard in shards] == [1, 1, 1, 1]


def test_tiny_tests_are_packed_and_rules_are_obeyed():
    tests = [(SYCL, 0, [10.0] * 6), (SYCL, 0, [0.001]), *[(SYCL, 0, [0.001])] * 50]
    result = plan(tests, 2, [Rule("t0", shards=3), Rule("t1", alone=True)])
    assert [(len(s.cases), s.backlog.work.alone) for s in result.shards] == [
        (1, True),
        *[(2, False)] * 3,
        (50, False),
    ]


def test_more_workers_help_until_each_has_one_case():
    assert useful_workers(estimate(*suite([(SYCL, 1, [10.0] * 6)]), Config())) == 6
    assert useful_workers(estimate(*suite([(SYCL, 0, [10.0, 1, 1, 1])]), Config())) == 2


def record(seconds, verdict=Verdict.PASS, *, cases=1, build=None, cached=False, device="cpu"):
    variants = [str(i) for i in range(cases)]
    builds = [Build("t", "sycl", variants, build, 1.2)] if build else []
    shard = ShardResult(
        index=0, name="", worker=0, start=0, predicted_seconds=0, device_model=device, builds=builds
    )
    results = [
        CaseResult(CaseId(f"t/{variant}"), "t", verdict, seconds, shard=0) for variant in variants
    ]
    return Record(run="", started=0, suite=".", cached=cached, shards=[shard], cases=results)


@pytest.mark.parametrize(
    "noise",
    [
        record(500),
        record(0.01, Verdict.FAIL),
        record(120, Verdict.TIMEOUT),
        record(0, Verdict.UNSUPPORTED),
        record(0, Verdict.SKIPPED),
        record(0.01, cached=True),
        record(0.01, device="gpu"),
    ],
)
def test_one_odd_run_does_not_drag_an_estimate(noise):
    assert c.learn([noise, record(2)])["cpu"].tests["t"].cases == {"0": 2}


def test_the_fixed_cost_of_compiling_is_learned_from_builds_of_two_sizes():
    cost = c.learn([record(0, cases=10, build=4), record(0, cases=100, build=13)])["cpu"].tests["t"]
    assert cost.compile == pytest.approx(3)
    assert cost.total == pytest.approx(13)


def test_a_new_case_costs_what_its_siblings_do():
    cases, costs = suite([(SYCL, 1, [7.0, 7.0, 9.0])])
    new = Case(CaseId("t0/new"), cases[0].test)
    assert estimate([new], costs, Config())[0].seconds == [7.0]


def test_noise_changes_no_stored_cost_but_a_real_change_does():
    old = without_noise({}, c.learn([record(2)]))
    assert without_noise(old, c.learn([record(2.2)])) == old
    assert without_noise(old, c.learn([record(4)]))["cpu"].tests["t"].cases == {"0": 4}


@pytest.mark.parametrize(
    ("files", "workers"),
    [
        ({"a/cpu.max": "100000 100000"}, 1),
        ({"cpu,cpuacct/cpu.cfs_quota_us": "50000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}, 1),
        ({"a/b/memory.max": "1500000000"}, 1),
        ({"a/cpu.max": "max 100000", "a/memory.max": "max"}, 64),
    ],
)
def test_default_workers_respect_container_limits(tmp_path, monkeypatch, files, workers):
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64))
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {**files, "proc/self/cgroup": "0::/a/b\n3:cpu,cpuacct:/\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine.default_workers(tmp_path) == workers


def test_a_case_that_is_only_ever_unsupported_costs_nothing():
    assert c.learn([record(0, Verdict.UNSUPPORTED)])["cpu"].tests["t"].total == 0


def test_each_test_mode_has_costs_of_its_own_and_falls_back_on_the_whole():
    building = record(9, device="")
    building.params = {"test-mode": "build-only"}
    costs = c.learn([building, record(10)])

    def seconds(mode):
        own = c.in_mode(costs, c.mode_of({"test-mode": mode}))
        return estimate([Case(CaseId("t/0"), model.Test(CaseId("t"), "", SYCL))], own, Config())[
            0
        ].seconds

    assert list(map(seconds, ("full", "build-only", "run-only"))) == [[10], [9], [10]]
