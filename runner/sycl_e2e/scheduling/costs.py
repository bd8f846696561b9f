"""Learns what start-up, compilation and each case cost, from records."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations
from statistics import median

from msgspec import Struct

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import Build, Record, Seconds

HOST = "host"  # the device model of tests that use no device
_SAMPLES = 7
_LEARNED = (Verdict.UNSUPPORTED, Verdict.XFAIL, Verdict.PASS)  # the last that a case has counts
_MODES = {"build-only": ", build-only", "run-only": ", run-only"}


class TestCost(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What one test costs on one device model."""

    cases: dict[str, Seconds]  # by variant; each includes its own share of the compilation
    compile: Seconds = 0.0  # what every build pays, whichever cases it holds

    @property
    def total(self) -> float:
        return self.compile + sum(self.cases.values())


class DeviceCosts(Struct, forbid_unknown_fields=True):
    """What one device model costs to open, and its tests by name."""

    startup: Seconds = 0.0
    tests: dict[str, TestCost] = {}


Costs = dict[str, DeviceCosts]  # by device model


class _Samples:
    """What was seen of one test on one device, newest first."""

    def __init__(self) -> None:
        self.runs: dict[Verdict, dict[str, list[float]]] = {}  # by variant
        self.builds: list[Build] = []


def learn(newest_first: Iterable[Record]) -> Costs:
    """Medians over the latest cases that ran to their end, in runs that used no cache."""
    samples: dict[str, dict[str, _Samples]] = defaultdict(lambda: defaultdict(_Samples))
    startups: dict[str, list[float]] = defaultdict(list)
    for record in newest_first:
        if record.cached:
            continue
        mode = mode_of(record.params)
        models = {shard.index: (shard.device_model or HOST) + mode for shard in record.shards}
        for shard in record.shards:
            if shard.startup_seconds and all(build.cases for build in shard.builds):
                startups[models[shard.index]].append(shard.startup_seconds)
            for build in shard.builds:
                samples[models[shard.index]][build.test].builds.append(build)
        for case in record.cases:
            if case.verdict in _LEARNED and not case.crashed and case.shard in models:
                runs = samples[models[case.shard]][case.test].runs.setdefault(case.verdict, {})
                runs.setdefault(case.variant, []).append(case.seconds)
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
    """Each case pays for its run, and for its share of the builds that held it."""
    fixed = fixed_compile_cost(samples.builds[:64])
    shares: dict[str, list[tuple[int, float]]] = defaultdict(list)
    for build in samples.builds:
        size = len(build.cases)
        for variant in build.cases:
            shares[variant].append((size, max(build.seconds - fixed, 0) / size))
    ordered = any(build.ordered for build in samples.builds)
    cases, runs = {}, {}
    for verdict in _LEARNED:
        runs.update(samples.runs.get(verdict, {}))
    for variant, seconds in runs.items():
        cases[variant] = _typical(seconds[:_SAMPLES])
        if seen := shares.get(variant, [])[:_SAMPLES]:
            # Statements differ widely, and the smallest piece says most about each. Kernels are
            # alike, and the largest build is least disturbed by the fixed cost.
            best = (min if ordered else max)(size for size, _ in seen)
            near = [share for size, share in seen if best / 1.5 <= size <= best * 1.5]
            cases[variant] += _typical(near)
    return TestCost(cases, fixed)


def fixed_compile_cost(builds: list[Build]) -> float:
    """Where a line through small and large builds meets size 0, or else a guess."""
    if not builds:
        return 0.0
    by_size = defaultdict(list)
    for build in builds:
        by_size[len(build.cases)].append(build.seconds)
    points = sorted((size, _typical(seconds)) for size, seconds in by_size.items())
    if points[0][0] == 0:
        return points[0][1]
    cheapest = min(seconds for _, seconds in points)
    intercepts = [
        short - small * (long - short) / (large - small)
        for (small, short), (large, long) in combinations(points, 2)
        if large >= 3 * small  # closer sizes would only amplify noise
    ]
    if intercepts:
        return min(max(median(intercepts), cheapest / 50), cheapest)
    return min(builds[0].compile_guess, 0.8 * cheapest)


def mode_of(params: Mapping[str, object]) -> str:
    """What follows a device's model in the name of costs that are for half of each test."""
    return _MODES.get(str(params.get("test-mode")), "")


def in_mode(costs: Costs, mode: str) -> Costs:
    """The costs of one mode, by device model, with those of whole tests to fall back on."""
    whole = {name: c for name, c in costs.items() if not name.endswith(tuple(_MODES.values()))}
    own = {name.removesuffix(mode): c for name, c in costs.items() if mode and name.endswith(mode)}
    measured = {test for device in own.values() for test in device.tests}
    rest = {
        name: DeviceCosts(c.startup, {t: cost for t, cost in c.tests.items() if t not in measured})
        for name, c in whole.items()
    }
    return overlay(rest, own) if own else whole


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
