"""Prices the selected cases, guessing from siblings where nothing was measured."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean, median

from msgspec import Struct

from sycl_e2e.model.cases import Case, Limit, Target, Test
from sycl_e2e.model.config import Config
from sycl_e2e.scheduling.costs import Costs, TestCost


class Place(Struct, frozen=True):
    """A target, and the limits that a shard there counts against."""

    target: Target
    limits: tuple[Limit, ...]


class Work(Struct, gc=False):
    """Cases of one test that are each to run once, with all that the scheduler needs to know."""

    cases: list[Case]
    seconds: list[float]
    places: tuple[Place, ...] = (Place(Target(), ()),)  # any one of them will do
    compile: float = 0.0
    startup: float = 0.0
    measured: bool = True
    trusted: bool = True  # measured on this very model of device
    pinned: int | None = None
    alone: bool = False

    @property
    def test(self) -> Test:
        return self.cases[0].test

    @property
    def total(self) -> float:
        return self.compile + sum(self.seconds)

    @property
    def longest(self) -> float:
        """What no cut can shorten."""
        return self.compile + max(self.seconds)


def longest_startup(works: Iterable[Work]) -> float:
    return max((work.startup for work in works), default=0.0)


def by_test(cases: Iterable[Case]) -> list[list[Case]]:
    grouped: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        grouped[case.test.name].append(case)
    return list(grouped.values())


def estimate(cases: Iterable[Case], costs: Costs, config: Config) -> list[Work]:
    """The work of a run whose devices are not known."""
    return list(map(Estimator(costs, config).work, by_test(cases)))


class Estimator:
    """Turns the cases of one test at a time into work."""

    def __init__(self, costs: Costs, config: Config) -> None:
        self._costs, self._config, self._folders = costs, config, _Folders(costs)

    def work(self, cases: list[Case], targets: Sequence[Target] = (Target(),)) -> Work:
        test, rule = cases[0].test, self._config.rule(cases[0].test.name)
        own, alone = test.limits, test.alone or bool(rule.alone)
        places = tuple(Place(t, (*own, *self._config.device_limits(t.devices))) for t in targets)
        models = [device.model for target in targets for device in target.devices]
        for model in (*models, *self._costs):  # its own device's costs, or else any other's
            known = self._costs.get(model)
            if known and (cost := known.tests.get(test.name)) and cost.cases:
                seconds, fixed = _priced(cases, cost)
                startup, measured, trusted = known.startup, True, model in models or not models
                break
        else:
            seconds, fixed = [self._guess(test)] * len(cases), test.traits.batch_guess
            startup, measured, trusted = 0.0, False, False
        pinned = 1 if test.traits.whole else rule.shards
        return Work(cases, seconds, places, fixed, startup, measured, trusted, pinned, alone)

    def _guess(self, test: Test) -> float:
        beside = None if test.traits.batch_guess else self._folders.typical(test.name)
        return test.traits.case_guess if beside is None else beside


def _priced(cases: list[Case], cost: TestCost) -> tuple[list[float], float]:
    """The seconds of each case, and of a build."""
    guess = cases[0].test.traits.batch_guess
    if not guess:  # it has no build, though it may have been measured in pieces that had
        return [cost.cases.get(case.variant, cost.total / len(cases)) for case in cases], 0.0
    if cases[0].variant and list(cost.cases) == [""]:  # measured whole, before it was split
        fixed = min(guess, cost.total / 2)
        return [(cost.total - fixed) / len(cases)] * len(cases), fixed
    sibling = median(cost.cases.values())
    return [cost.cases.get(case.variant, sibling) for case in cases], cost.compile


class _Folders:
    """The mean cost of the measured tests in a folder, for a new test beside them."""

    def __init__(self, costs: Costs) -> None:
        self._costs = costs
        self._means: dict[str | None, float] | None = None

    def typical(self, test: str) -> float | None:
        if self._means is None:
            totals: dict[str | None, list[float]] = defaultdict(list)
            for device in self._costs.values():
                for name, cost in device.tests.items():
                    totals[_folder(name)].append(cost.total)
                    totals[None].append(cost.total)
            self._means = {folder: fmean(seconds) for folder, seconds in totals.items()}
        return self._means.get(_folder(test), self._means.get(None))


def _folder(test: str) -> str:
    return test[: max(test.rfind("/"), test.rfind(":"), 0)]
