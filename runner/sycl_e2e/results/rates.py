"""Exact statistics of failure rates."""

import math

_ALPHA = 0.05


def interval(failures: int, runs: int) -> tuple[float, float]:
    """Return the two-sided 95% Clopper-Pearson interval of a failure rate."""
    if not runs:
        return 0.0, 1.0
    if failures * 2 > runs:
        low, high = interval(runs - failures, runs)
        return 1 - high, 1 - low
    low = 0.0
    if failures:
        low = _rate_with_chance(1 - _ALPHA / 2, failures - 1, runs)
    return low, _rate_with_chance(_ALPHA / 2, failures, runs)


def runs_to_reject(rate: float) -> int:
    """Return the number of clean runs that has a chance under 5% if `rate` still holds."""
    if rate >= 1:
        return 1
    return math.ceil(math.log(_ALPHA) / math.log1p(-rate))


def describe(failures: int, runs: int) -> str:
    """Return a sentence that gives a measured failure rate and its 95% interval."""
    low, high = interval(failures, runs)
    if not failures:
        return f"no failure in {runs:,} runs; the rate could still be {_spelled(high)} (95% bound)"
    return (
        f"{failures:,} of {runs:,} runs failed: rate {_spelled(failures / runs)}, "
        f"95% interval {low:.3g} to {high:.3g}"
    )


def _spelled(rate: float) -> str:
    if rate < 0.1:
        return f"{rate:.3g} (1 in {1 / rate:,.0f})"
    return f"{rate:.3g}"


def _rate_with_chance(chance: float, failures: int, runs: int) -> float:
    """Find, by bisection, the rate at which at most so many failures have the given chance."""
    low = 0.0
    high = 1.0
    while high - low > high * 1e-10:
        middle = (low + high) / 2
        if _chance_of_at_most(failures, runs, middle) > chance:
            low = middle
        else:
            high = middle
    return high


def _chance_of_at_most(failures: int, runs: int, rate: float) -> float:
    mean = runs * rate
    spread = 10 * math.sqrt(mean) + 40  # terms further from the mean are too small to count
    fewest = max(0, int(mean - spread))
    most = min(failures, int(mean + spread))
    return math.fsum(_chance_of_exactly(count, runs, rate) for count in range(fewest, most + 1))


def _chance_of_exactly(failures: int, runs: int, rate: float) -> float:
    passes = runs - failures
    log_of_orders = math.lgamma(runs + 1) - math.lgamma(failures + 1) - math.lgamma(passes + 1)
    return math.exp(log_of_orders + failures * math.log(rate) + passes * math.log1p(-rate))
