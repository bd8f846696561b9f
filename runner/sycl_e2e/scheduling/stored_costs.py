"""Keeps the committed costs still, so that noise makes no diff."""

from sycl_e2e.scheduling.costs import Costs, DeviceCosts, TestCost


def without_noise(old: Costs, new: Costs) -> Costs:
    """`new` as it should be stored: rounded, and equal to `old` where only noise differs."""
    stored = {}
    for model, after in new.items():
        before = old.get(model, DeviceCosts())
        drifted = _differs(_total(before), _total(after), 0.15, 1.0)
        noise = min(max(_total(before) / 50, 0.25), 3.0)  # seconds that no plan would notice
        tests = {}
        for name, cost in after.tests.items():
            known = before.tests.get(name)
            same = known and not drifted and not _changed(known, cost, noise)
            tests[name] = known if known and same else _rounded(cost)
        moved = model not in old or _differs(before.startup, after.startup, 0.5, 0.5)
        stored[model] = DeviceCosts(_round(after.startup) if moved else before.startup, tests)
    return stored


def _changed(old: TestCost, new: TestCost, noise: float) -> bool:
    return (
        old.cases.keys() != new.cases.keys()
        or _differs(old.total, new.total, 1 / 3, noise)
        or any(_differs(old.cases[name], now, 0.5, noise) for name, now in new.cases.items())
    )


def _differs(old: float, new: float, share: float, seconds: float) -> bool:
    return abs(new - old) > max(share * old, seconds)


def _total(costs: DeviceCosts) -> float:
    return sum(cost.total for cost in costs.tests.values())


def _round(seconds: float) -> float:
    return round(float(f"{seconds:.3g}"), 4)


def _rounded(cost: TestCost) -> TestCost:
    return TestCost({name: _round(s) for name, s in cost.cases.items()}, _round(cost.compile))
