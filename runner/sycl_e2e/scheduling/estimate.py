"""Prices the selected cases, guessing from siblings where nothing was measured."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, median

from msgspec import Struct

from sycl_e2e.model.cases import Case, Device, Kind, Test
from sycl_e2e.model.config import Config
from sycl_e2e.scheduling.costs import COMPILE_GUESS, Costs, TestCost

_CASE_GUESS = {Kind.SYCL: 0.05, Kind.OPENCL: 0.03, Kind.SCRIPT: 1.0, Kind.SPLIT: 20.0}
DevicesOf = Callable[[Case], Sequence[Device]]


class Work(Struct, gc=False):
    """One test's selected cases on one device, with all that the planner needs to know."""

    cases: list[Case]
    seconds: list[float]
    compile: float = 0.0
    startup: float = 0.0
    measured: bool = True
    pinned: int | None = None
    alone: bool = False
    limits: tuple[tuple[str, int], ...] = ()

    @property
    def test(self) -> Test:
        return self.cases[0].test

    @property
    def total(self) -> float:
        return self.compile + sum(self.seconds)


def estimate(
    cases: Iterable[Case], costs: Costs, config: Config, devices_of: DevicesOf = lambda case: ()
) -> list[Work]:
    grouped: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        grouped[case.test.name, case.device].append(case)
    folders = _Folders(costs)
    return [
        _price(group, costs, config, devices_of(group[0]), folders) for group in grouped.values()
    ]


def _price(
    cases: list[Case], costs: Costs, config: Config, devices: Sequence[Device], folders: "_Folders"
) -> Work:
    test = cases[0].test
    rule = config.rule(test.name)
    cost, startup = _lookup(costs, test.name, devices)
    if cost and test.kind is Kind.SPLIT and "" in cost.cases and len(cost.cases) == 1:
        # Measured whole, before it was split.
        fixed = min(COMPILE_GUESS[Kind.SPLIT], cost.total / 2)
        cost = TestCost({"": (cost.total - fixed) / len(cases)}, fixed)
    if cost is None:
        guess = folders.typical(test.name) if test.kind is Kind.SCRIPT else None
        seconds = [_CASE_GUESS[test.kind] if guess is None else guess] * len(cases)
    elif test.kind is Kind.SCRIPT:
        seconds = [cost.cases.get("", cost.total)]
    else:
        sibling = median(cost.cases.values())
        seconds = [cost.cases.get(case.variant, sibling) for case in cases]
    fixed = cost.compile if cost and test.kind is not Kind.SCRIPT else COMPILE_GUESS[test.kind]
    limits = (test.limit, config.device_limit(devices) if devices else None)
    return Work(
        cases,
        seconds,
        fixed,
        startup,
        cost is not None,
        rule.shards,
        rule.alone,
        tuple(filter(None, limits)),
    )


def _lookup(costs: Costs, test: str, devices: Sequence[Device]) -> tuple[TestCost | None, float]:
    """The test's cost on its own device, or else on the first that has one."""
    for model in (*(device.model for device in devices), *costs):
        if (known := costs.get(model)) and (cost := known.tests.get(test)) and cost.cases:
            return cost, known.startup
    return None, 0.0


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
    return test[: max(test.rfind("/"), test.rfind("::"), 0)]
