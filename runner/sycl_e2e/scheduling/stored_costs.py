"""Prepares costs to be committed, so that noise in the measurements does not change the file."""

from sycl_e2e.scheduling.costs import Costs, DeviceCosts, TestCost

# A change is real only if it is larger than both a fraction of the old value and some seconds.
_DEVICE_FRACTION = 0.15  # for the total of all tests on a device model
_DEVICE_SECONDS = 1.0
_STARTUP_FRACTION = 0.5
_STARTUP_SECONDS = 0.5
_TEST_FRACTION = 1 / 3
_CASE_FRACTION = 0.5
# For a test or a case, the seconds are the device's total divided by this, within these bounds.
# No plan would notice a smaller change.
_NOISE_DIVISOR = 50
_LEAST_NOISE_SECONDS = 0.25
_MOST_NOISE_SECONDS = 3.0


def without_noise(old: Costs, new: Costs) -> Costs:
    """Return the `new` costs, rounded, but keep each `old` value that differs only by noise."""
    stored = {}
    for model, after in new.items():
        before = old.get(model, DeviceCosts())
        startup = before.startup
        startup_changed = _differs(startup, after.startup, _STARTUP_FRACTION, _STARTUP_SECONDS)
        if model not in old or startup_changed:
            startup = _round(after.startup)
        stored[model] = DeviceCosts(startup, _tests_to_store(before, after))
    return stored


def _tests_to_store(old: DeviceCosts, new: DeviceCosts) -> dict[str, TestCost]:
    """Return a cost for each test in `new`: the old cost if it changed little, else the new one.

    If the total of all tests has changed much, use the new cost of every test.
    """
    old_total = _total(old)
    total_changed = _differs(old_total, _total(new), _DEVICE_FRACTION, _DEVICE_SECONDS)
    noise_seconds = max(old_total / _NOISE_DIVISOR, _LEAST_NOISE_SECONDS)
    noise_seconds = min(noise_seconds, _MOST_NOISE_SECONDS)
    tests = {}
    for name, cost in new.tests.items():
        known = old.tests.get(name)
        if known is None or total_changed or _changed(known, cost, noise_seconds):
            tests[name] = _rounded(cost)
        else:
            tests[name] = known
    return tests


def _changed(old: TestCost, new: TestCost, noise_seconds: float) -> bool:
    """Return whether a test has other cases now, or its total or any case's cost moved much."""
    if old.cases.keys() != new.cases.keys():
        return True
    if _differs(old.total, new.total, _TEST_FRACTION, noise_seconds):
        return True
    return any(
        _differs(old.cases[variant], seconds, _CASE_FRACTION, noise_seconds)
        for variant, seconds in new.cases.items()
    )


def _differs(old: float, new: float, fraction: float, seconds: float) -> bool:
    """Return whether two times differ by more than both `fraction` of `old` and `seconds`."""
    return abs(new - old) > max(fraction * old, seconds)


def _total(costs: DeviceCosts) -> float:
    """Return the seconds of all the tests on one device model together."""
    return sum(cost.total for cost in costs.tests.values())


def _round(seconds: float) -> float:
    """Round to three significant digits, and to at most four decimal places."""
    return round(float(f"{seconds:.3g}"), 4)


def _rounded(cost: TestCost) -> TestCost:
    """Return a copy of a test's cost with every time rounded for storing."""
    cases = {variant: _round(seconds) for variant, seconds in cost.cases.items()}
    return TestCost(cases, _round(cost.compile))
