"""Estimates the seconds of the selected cases, and guesses for those that were never measured."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import fmean, median

from msgspec import Struct
from msgspec.structs import replace

from sycl_e2e.model.cases import Case, Limit, Target, Test
from sycl_e2e.model.config import Config
from sycl_e2e.scheduling.costs import Costs, TestCost
from sycl_e2e.scheduling.units import by_unit

_LEAST_OF_A_HEADER = 0.05  # a member of a unit costs at least this part of the headers' time


class Place(Struct, frozen=True):
    """A target on which a shard can run, and the limits that the shard counts against there."""

    target: Target
    limits: tuple[Limit, ...]


class Work(Struct, gc=False):
    """Cases that may share a build and must each run once, with their costs and their places."""

    cases: list[Case]
    seconds: list[float]  # for each case
    places: tuple[Place, ...] = (Place(Target(), ()),)  # a shard runs in any one of these
    compile: float = 0.0  # the seconds that every build takes, whichever cases it holds
    startup: float = 0.0  # the seconds that a new worker needs before its first build
    measured: bool = True  # false if the seconds are only guesses
    trusted: bool = True  # measured on the same device model that will run the cases
    pinned: int | None = None  # the number of shards, if the scheduler may not choose it
    alone: bool = False  # nothing else may run on the host at the same time
    rank: int | None = None  # if given, works start in this order, and not the longest first

    @property
    def test(self) -> Test:
        """Return the test that the cases belong to. Of several tests, return the first."""
        return self.cases[0].test

    @property
    def is_unit(self) -> bool:
        return bool(self.test.joined) and len(self.cases) > 1

    @property
    def name(self) -> str:
        if self.is_unit:
            return f"{self.test.name} and {len(self.cases) - 1} joined"
        if self.test.source and self.cases[-1].test is not self.test:
            return self.test.source.name
        return self.test.name

    @property
    def total(self) -> float:
        """Return the seconds to build once and run all these cases."""
        return self.compile + sum(self.seconds)

    @property
    def longest(self) -> float:
        """Return the seconds of one build plus the longest case. No cut can shorten this."""
        return self.compile + max(self.seconds)


def longest_startup(works: Iterable[Work]) -> float:
    """Return the longest worker start-up, in seconds, that any of these works needs."""
    return max((work.startup for work in works), default=0.0)


def by_test(cases: Iterable[Case]) -> list[list[Case]]:
    """Group the cases into one list for each test, keeping their order."""
    grouped: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        grouped[case.test.name].append(case)
    return list(grouped.values())


def by_build(cases: Iterable[Case], config: Config) -> list[list[Case]]:
    """Group the cases that may be built together: those of one test, one source or one unit."""
    groups: dict[object, list[Case]] = defaultdict(list)
    joined = []
    for of_test in by_test(cases):
        test = of_test[0].test
        if test.joined:
            joined += of_test
        else:
            groups[_build_key(test, config)] += of_test
    return [*groups.values(), *by_unit(joined, config)]


def _build_key(test: Test, config: Config) -> object:
    """Return a value that is equal for the tests whose cases may be in one build."""
    if not test.source:
        return test.name
    rule = config.rule(test.name)
    if rule.shards or rule.isolate in ("test", "case"):  # such a rule is about one test alone
        return test.name
    return test.source, test.traits, rule.alone, rule.timeout, rule.retries


def estimate(cases: Iterable[Case], costs: Costs, config: Config) -> list[Work]:
    """Return a `Work` for each group that may share a build, not knowing the devices."""
    estimator = Estimator(costs, config)
    return [estimator.work(group) for group in by_build(cases, config)]


class Estimator:
    """Makes one `Work` at a time, from the known costs and the config."""

    def __init__(self, costs: Costs, config: Config) -> None:
        self._costs = costs
        self._config = config
        self._folders = _Folders(costs)

    def work(self, cases: list[Case], targets: Sequence[Target] = (Target(),)) -> Work:
        """Return the `Work` for a group of `by_build`, which may run on any of the targets."""
        if not cases[0].test.source:
            return self._work_of_a_test(cases, targets)
        works = [self._work_of_a_test(of_test, targets) for of_test in by_test(cases)]
        return replace(
            works[0],
            cases=[case for work in works for case in work.cases],
            seconds=[seconds for work in works for seconds in work.seconds],
            compile=median(work.compile for work in works),
            startup=longest_startup(works),
            measured=all(work.measured for work in works),
            trusted=all(work.trusted for work in works),
        )

    def _work_of_a_test(self, cases: list[Case], targets: Sequence[Target]) -> Work:
        """Return the `Work` for cases of one test or unit.

        Use the costs of the targets' own device models, or else of any other model, or else guess.
        """
        test = cases[0].test
        rule = self._config.rule(test.name)
        places = []
        own_models = []
        for target in targets:
            limits = (*test.limits, *self._config.device_limits(target.devices))
            places.append(Place(target, limits))
            for device in target.devices:
                own_models.append(device.model)

        model = self._first_model_with_cost(test, (*own_models, *self._costs))
        if model is None:
            seconds = [self._guess(test)] * len(cases)
            fixed = test.traits.batch_guess
            startup = 0.0
            trusted = False
        else:
            seconds, fixed = _seconds_from_cost(cases, self._costs[model].tests[test.name])
            startup = self._costs[model].startup
            trusted = model in own_models or not own_models

        pinned = rule.shards
        if test.joined:
            fixed = test.joined.header_seconds
            seconds = [self._member_seconds(case, own_models) for case in cases]
        if test.traits.whole:
            pinned = 1
        return Work(
            cases,
            seconds,
            tuple(places),
            compile=fixed,
            startup=startup,
            measured=model is not None,
            trusted=trusted,
            pinned=pinned,
            alone=test.alone or bool(rule.alone),
        )

    def _member_seconds(self, case: Case, own_models: list[str]) -> float:
        """Return the seconds that a test adds to a build that it shares with other tests.

        That is its time alone, less the time of the headers that all of them share. Prefer the
        costs that were measured on the device models in `own_models`.
        """
        joined = case.test.joined
        assert joined
        alone = joined.build_seconds + case.test.traits.case_guess
        if model := self._first_model_with_cost(case.test, (*own_models, *self._costs)):
            alone = self._costs[model].tests[case.test.name].total
        return max(alone - joined.header_seconds, _LEAST_OF_A_HEADER * joined.header_seconds)

    def _first_model_with_cost(self, test: Test, models: Iterable[str]) -> str | None:
        """Return the first of these device models on which the test was measured, or None."""
        for model in models:
            device = self._costs.get(model)
            if device is None:
                continue
            cost = device.tests.get(test.name)
            if cost is not None and cost.cases:
                return model
        return None

    def _guess(self, test: Test) -> float:
        """Guess the seconds of one case of a test that was never measured.

        A test with no separate build is assumed to be like the other tests in its folder.
        """
        if not test.traits.batch_guess:
            folder_mean = self._folders.typical(test.name)
            if folder_mean is not None:
                return folder_mean
        return test.traits.case_guess


def _seconds_from_cost(cases: list[Case], cost: TestCost) -> tuple[list[float], float]:
    """Return the seconds of each case, and the fixed seconds of a build, from a test's cost.

    A case that the cost does not list gets a guess that is based on the listed cases.
    """
    build_guess = cases[0].test.traits.batch_guess
    if not build_guess:
        # The test has no separate build now, though it may have had one when it was measured.
        seconds = [cost.cases.get(case.variant, cost.total / len(cases)) for case in cases]
        return seconds, 0.0
    if cases[0].variant and list(cost.cases) == [""]:
        # The test was measured as one case, before it was split.
        fixed = min(build_guess, cost.total / 2)
        seconds_per_case = (cost.total - fixed) / len(cases)
        return [seconds_per_case] * len(cases), fixed
    typical = median(cost.cases.values())
    return [cost.cases.get(case.variant, typical) for case in cases], cost.compile


class _Folders:
    """The mean cost of the measured tests in each folder, as a guess for a new test there."""

    def __init__(self, costs: Costs) -> None:
        self._costs = costs

    def typical(self, test: str) -> float | None:
        """Return the mean seconds of the measured tests in the same folder as this test.

        If that folder has none, return the mean of all tests, or None if nothing was measured.
        """
        overall_mean = self._means.get(None)
        return self._means.get(_folder(test), overall_mean)

    @cached_property
    def _means(self) -> dict[str | None, float]:
        """Return the mean seconds of a test by folder. The key None has the mean of all tests."""
        totals: dict[str | None, list[float]] = defaultdict(list)
        for device in self._costs.values():
            for name, cost in device.tests.items():
                totals[_folder(name)].append(cost.total)
                totals[None].append(cost.total)
        return {folder: fmean(seconds) for folder, seconds in totals.items()}


def _folder(test: str) -> str:
    """Return the part of a test's name before its last "/" or ":", or "" if it has neither."""
    end = max(test.rfind("/"), test.rfind(":"), 0)
    return test[:end]
