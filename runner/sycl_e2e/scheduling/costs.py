"""Learns what start-up, compilation and each case cost, from the records of earlier runs."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations
from statistics import median

from msgspec import Struct

from sycl_e2e.model.outcomes import Seconds, Verdict
from sycl_e2e.results.record import Build, Record

HOST = "host"  # the device model of tests that use no device

# The verdicts whose times are learned. If a case has had several, the last in this tuple counts.
_LEARNED = (Verdict.UNSUPPORTED, Verdict.XFAIL, Verdict.PASS)
# What is added to the name of a device model for costs that cover only half of each test.
_MODE_SUFFIXES = {"build-only": ", build-only", "run-only": ", run-only"}

_CASE_SAMPLES = 7  # how many of the newest times of a case are used
_BUILD_SAMPLES = 64  # how many of the newest builds of a test give its fixed cost
_OUTLIER_FACTOR = 2  # of just two times, one that is this many times the other is an outlier
_SIMILAR_SIZE_FACTOR = 1.5  # builds whose sizes are within this factor count as alike
_DISTINCT_SIZE_FACTOR = 3  # a line through builds of closer sizes would only amplify noise
_LEAST_FIXED_DIVISOR = 50  # a fitted fixed cost is at least the fastest build divided by this
_MOST_GUESSED_FRACTION = 0.8  # a guessed fixed cost is at most this part of the fastest build


class TestCost(Struct, omit_defaults=True, forbid_unknown_fields=True):
    """What one test costs on one device model."""

    cases: dict[str, Seconds]  # by variant; each includes its own share of the compilation
    compile: Seconds = 0.0  # what every build pays, whichever cases it holds

    @property
    def total(self) -> float:
        """Return the seconds to build the test once and run all its cases."""
        return self.compile + sum(self.cases.values())


class DeviceCosts(Struct, forbid_unknown_fields=True):
    """What one device model costs to open, and the costs of its tests by name."""

    startup: Seconds = 0.0
    tests: dict[str, TestCost] = {}


Costs = dict[str, DeviceCosts]  # by device model


class _Samples:
    """The recorded times of one test on one device model, newest first."""

    def __init__(self) -> None:
        self.runs: dict[Verdict, dict[str, list[float]]] = {}  # by verdict, then by variant
        self.builds: list[Build] = []


def learn(newest_first: Iterable[Record]) -> Costs:
    """Return the costs that the records of earlier runs show, as medians of the newest times.

    Ignore cases that failed or crashed, and runs that used a cache.
    """
    samples: dict[str, dict[str, _Samples]] = defaultdict(lambda: defaultdict(_Samples))
    startups: dict[str, list[float]] = defaultdict(list)
    for record in newest_first:
        if not record.cached:
            _collect_times(record, samples, startups)

    costs = {}
    for model, samples_by_test in samples.items():
        tests = {}
        for name, test_samples in samples_by_test.items():
            cost = _test_cost(test_samples)
            if cost.cases:
                tests[name] = cost
        startup = _typical(startups[model] or [0.0])
        costs[model] = DeviceCosts(startup, tests)
    return costs


def _collect_times(
    record: Record, samples: dict[str, dict[str, _Samples]], startups: dict[str, list[float]]
) -> None:
    """Add the record's build and case times to `samples`, and its start-up times to `startups`.

    Both are keyed by device model, and must create missing entries themselves.
    """
    mode = mode_of(record.params)
    model_of_shard = {shard.index: (shard.device_model or HOST) + mode for shard in record.shards}
    for shard in record.shards:
        model = model_of_shard[shard.index]
        # A build with no cases is the start of a test program, not of the worker.
        if shard.startup_seconds and all(build.cases for build in shard.builds):
            startups[model].append(shard.startup_seconds)
        for build in shard.builds:
            if not build.members:
                samples[model][build.test].builds.append(build)
    for case in record.cases:
        if case.verdict in _LEARNED and not case.crashed and case.shard in model_of_shard:
            test_samples = samples[model_of_shard[case.shard]][case.test]
            runs = test_samples.runs.setdefault(case.verdict, {})
            # A joined test's cost is what it would take alone, as the next run may be --whole.
            runs.setdefault(case.variant, []).append(case.seconds + case.spared_build_seconds)


def _typical(seconds: list[float]) -> float:
    """Return the median time. If there are only two times, far apart, return the shorter."""
    shortest = min(seconds)
    if len(seconds) == 2 and max(seconds) > _OUTLIER_FACTOR * shortest:
        return shortest
    return median(seconds)


def _test_cost(samples: _Samples) -> TestCost:
    """Return a test's cost from its recorded times.

    The cost of each case is its typical run time, plus its share of the builds that held it.
    """
    fixed = fixed_compile_cost(samples.builds[:_BUILD_SAMPLES])
    build_shares: dict[str, list[tuple[int, float]]] = defaultdict(list)  # by variant
    for build in samples.builds:
        size = build.whole_size
        for variant in build.cases:
            seconds_per_case = max(build.whole_seconds - fixed, 0) / size
            build_shares[variant].append((size, seconds_per_case))
    ordered = any(build.ordered for build in samples.builds)

    runs = {}
    for verdict in _LEARNED:
        runs.update(samples.runs.get(verdict, {}))
    cases = {}
    for variant, seconds in runs.items():
        cases[variant] = _typical(seconds[:_CASE_SAMPLES])
        if variant in build_shares:
            cases[variant] += _typical_build_share(build_shares[variant][:_CASE_SAMPLES], ordered)
    return TestCost(cases, fixed)


def _typical_build_share(shares: list[tuple[int, float]], ordered: bool) -> float:
    """Return the seconds that one case typically adds to a build.

    `shares` has a pair for each build that held the case: its number of cases, and its seconds
    per case. Use the smallest builds of an `ordered` test, and the largest builds of any other.
    """
    sizes = [size for size, _ in shares]
    # Kernels are alike, and the largest build is least disturbed by the fixed cost.
    best_size = max(sizes)
    if ordered:
        # C++ statements differ widely, so the smallest build says most about each one.
        best_size = min(sizes)
    smallest = best_size / _SIMILAR_SIZE_FACTOR
    largest = best_size * _SIMILAR_SIZE_FACTOR
    return _typical([seconds for size, seconds in shares if smallest <= size <= largest])


def fixed_compile_cost(builds: list[Build], *, all_if_unknown: bool = False) -> float:
    """Estimate the seconds that a build of one test would take if it held no cases.

    Extend the line through its small and large builds to size 0. If the sizes are too close
    together for that, use the guess that was recorded with the builds. With `all_if_unknown`, use
    all the seconds of the fastest build in place of that guess.
    """
    if not builds:
        return 0.0
    seconds_by_size = defaultdict(list)
    for build in builds:
        seconds_by_size[build.whole_size].append(build.whole_seconds)
    typical_by_size = {size: _typical(seconds) for size, seconds in seconds_by_size.items()}
    if 0 in typical_by_size:
        return typical_by_size[0]

    intercepts = []
    for small, large in combinations(sorted(typical_by_size), 2):
        if large >= _DISTINCT_SIZE_FACTOR * small:
            extra_seconds = typical_by_size[large] - typical_by_size[small]
            intercepts.append(typical_by_size[small] - small * extra_seconds / (large - small))
    fastest = min(typical_by_size.values())
    if not intercepts and all_if_unknown:
        return fastest
    if not intercepts:
        return min(builds[0].compile_guess, _MOST_GUESSED_FRACTION * fastest)
    fitted = max(median(intercepts), fastest / _LEAST_FIXED_DIVISOR)
    return min(fitted, fastest)


def mode_of(params: Mapping[str, object]) -> str:
    """Return the suffix for the `test-mode` in `params`, such as ", build-only", or else "".

    A run that only builds, or only runs, stores its costs under the device model plus this suffix.
    """
    return _MODE_SUFFIXES.get(str(params.get("test-mode")), "")


def in_mode(costs: Costs, mode: str) -> Costs:
    """Return the costs to use in one test mode, by plain device model.

    `mode` is a suffix from `mode_of`. A test that was never measured in this mode keeps the cost
    of an ordinary run, which both builds and runs it.
    """
    suffixes = tuple(_MODE_SUFFIXES.values())
    ordinary = {}
    of_mode = {}
    for name, device in costs.items():
        if not name.endswith(suffixes):
            ordinary[name] = device
        if mode and name.endswith(mode):
            of_mode[name.removesuffix(mode)] = device
    if not of_mode:
        return ordinary

    measured: set[str] = set()
    for device in of_mode.values():
        measured.update(device.tests)
    fallback = {}
    for name, device in ordinary.items():
        tests = {test: cost for test, cost in device.tests.items() if test not in measured}
        fallback[name] = DeviceCosts(device.startup, tests)
    return overlay(fallback, of_mode)


def overlay(old: Costs, new: Costs) -> Costs:
    """Merge two sets of costs, case by case. Prefer `new`, and list its device models first."""
    merged = {}
    for model in new | old:
        before = old.get(model, DeviceCosts())
        after = new.get(model, DeviceCosts())
        tests = dict(before.tests)
        for name, cost in after.tests.items():
            known = tests.get(name, cost)
            compile_seconds = cost.compile
            if len(cost.cases) * 2 < len(known.cases):
                # A rerun of a few cases must not replace what the whole test showed about builds.
                compile_seconds = known.compile
            tests[name] = TestCost(known.cases | cost.cases, compile_seconds)
        merged[model] = DeviceCosts(after.startup or before.startup, tests)
    return merged
