"""Learns what start-up, compilation and each case cost, from records."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from statistics import median

from msgspec import Struct

from sycl_e2e.model.cases import Kind, Verdict
from sycl_e2e.results.record import Build, Record, Seconds

HOST = "host"  # the device model of tests that use no device
# The part of a compilation that every shard pays, until builds of different sizes show it.
COMPILE_GUESS = {Kind.SYCL: 1.2, Kind.OPENCL: 0.05, Kind.SCRIPT: 0.0, Kind.SPLIT: 5.0}
_SAMPLES = 7


class TestCost(Struct, omit_defaults=True, forbid_unknown_fields=True):
    cases: dict[str, Seconds]  # by variant; each includes its own share of the compilation
    compile: Seconds = 0.0

    @property
    def total(self) -> float:
        return self.compile + sum(self.cases.values())


class DeviceCosts(Struct, forbid_unknown_fields=True):
    startup: Seconds = 0.0
    tests: dict[str, TestCost] = {}


Costs = dict[str, DeviceCosts]  # by device model


class _Samples:
    """What was seen of one test on one device, newest first."""

    def __init__(self) -> None:
        self.passed: dict[str, list[float]] = defaultdict(list)
        self.expected_failures: dict[str, list[float]] = defaultdict(list)
        self.builds: list[Build] = []


def learn(newest_first: Iterable[Record]) -> Costs:
    """Medians over the latest cases that ran to their end, in runs that used no cache."""
    samples: dict[str, dict[str, _Samples]] = defaultdict(lambda: defaultdict(_Samples))
    startups: dict[str, list[float]] = defaultdict(list)
    for record in newest_first:
        if record.cached:
            continue
        models = {shard.index: shard.device_model or HOST for shard in record.shards}
        for shard in record.shards:
            if shard.startup_seconds:
                startups[models[shard.index]].append(shard.startup_seconds)
            for build in shard.builds:
                samples[models[shard.index]][build.test].builds.append(build)
        for case in record.cases:
            usable = case.verdict in (Verdict.PASS, Verdict.XFAIL) and not case.crashed
            if usable and case.shard in models:
                test = samples[models[case.shard]][case.test]
                seen = test.passed if case.verdict is Verdict.PASS else test.expected_failures
                seen[case.variant].append(case.seconds)
    return {
        model: DeviceCosts(
            _typical(startups[model] or [0.0]),
            {name: cost for name, test in tests.items() if (cost := _test_cost(test)).cases},
        )
        for model, tests in samples.items()
    }


def _typical(seconds: list[float]) -> float:
    """The median. Of only two that are far apart, the slow one is taken for the outlier."""
    low, high = min(seconds), max(seconds)
    return low if len(seconds) == 2 and high > 2 * low else median(seconds)


def _test_cost(samples: _Samples) -> TestCost:
    fixed = _fixed_compile_cost(samples.builds[:64])
    shares: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for build in samples.builds:
        size = len(build.cases)
        for variant in build.cases:
            shares[variant].append((size, max(build.seconds - fixed, 0) / size))
    split = any(build.kind is Kind.SPLIT for build in samples.builds)
    cases = {}
    for variant, seconds in (samples.expected_failures | samples.passed).items():
        cases[variant] = _typical(seconds[:_SAMPLES])
        if seen := shares.get(variant, [])[:_SAMPLES]:
            # Statements differ widely, and the smallest piece says most about each. Kernels are
            # alike, and the largest build is least disturbed by the fixed cost.
            best = (min if split else max)(size for size, _ in seen)
            near = [share for size, share in seen if best / 1.5 <= size <= best * 1.5]
            cases[variant] += _typical(near)
    return TestCost(cases, fixed)


def _fixed_compile_cost(builds: list[Build]) -> float:
    if not builds:
        return 0.0
    by_size = defaultdict(list)
    for build in builds:
        by_size[len(build.cases)].append(build.seconds)
    points = sorted((size, _typical(seconds)) for size, seconds in by_size.items())
    cheapest = min(seconds for _, seconds in points)
    intercepts = [
        short - small * (long - short) / (large - small)
        for (small, short), (large, long) in combinations(points, 2)
        if large >= 3 * small  # closer sizes would only amplify noise
    ]
    if intercepts:
        return min(max(median(intercepts), cheapest / 50), cheapest)
    return min(COMPILE_GUESS[builds[0].kind], 0.8 * cheapest)


def overlay(old: Costs, new: Costs) -> Costs:
    """`new`, with `old` wherever it says nothing. New devices come first."""
    merged = {}
    for model in new | old:
        before, after = old.get(model, DeviceCosts()), new.get(model, DeviceCosts())
        tests = dict(before.tests)
        for name, cost in after.tests.items():
            known = tests.get(name, cost)
            # A rerun of one case must not rewrite what a whole test showed about compiling.
            partial = len(cost.cases) * 2 < len(known.cases)
            tests[name] = TestCost(known.cases | cost.cases, (known if partial else cost).compile)
        merged[model] = DeviceCosts(after.startup or before.startup, tests)
    return merged


def settle(old: Costs, new: Costs) -> Costs:
    """`new` as it should be stored: rounded, and equal to `old` where only noise differs."""
    settled = {}
    for model, after in new.items():
        before = old.get(model, DeviceCosts())
        drifted = _differs(_total(before), _total(after), 0.15, 1.0)
        trifle = min(max(_total(before) / 50, 0.25), 3.0)  # seconds that no plan would notice
        tests = {}
        for name, cost in after.tests.items():
            known = before.tests.get(name)
            same = known and not drifted and not _changed(known, cost, trifle)
            tests[name] = known if known and same else _rounded(cost)
        moved = model not in old or _differs(before.startup, after.startup, 0.5, 0.5)
        settled[model] = DeviceCosts(_round(after.startup) if moved else before.startup, tests)
    return settled


def _changed(old: TestCost, new: TestCost, trifle: float) -> bool:
    return (
        old.cases.keys() != new.cases.keys()
        or _differs(old.total, new.total, 1 / 3, trifle)
        or any(_differs(old.cases[name], now, 0.5, trifle) for name, now in new.cases.items())
    )


def _differs(old: float, new: float, share: float, seconds: float) -> bool:
    return abs(new - old) > max(share * old, seconds)


def _total(costs: DeviceCosts) -> float:
    return sum(cost.total for cost in costs.tests.values())


def _round(seconds: float) -> float:
    return round(float(f"{seconds:.3g}"), 4)


def _rounded(cost: TestCost) -> TestCost:
    return TestCost({name: _round(s) for name, s in cost.cases.items()}, _round(cost.compile))
