"""Exact statistics of failure rates."""

import math
from collections.abc import Callable

_ALPHA = 0.05


def interval(failures: int, runs: int) -> tuple[float, float]:
    """The two-sided 95% Clopper-Pearson interval."""
    if not runs:
        return 0.0, 1.0
    if failures * 2 > runs:
        low, high = interval(runs - failures, runs)
        return 1 - high, 1 - low
    low = _solve(lambda p: _at_most(failures - 1, runs, p), 1 - _ALPHA / 2) if failures else 0.0
    return low, _solve(lambda p: _at_most(failures, runs, p), _ALPHA / 2)


def runs_to_reject(rate: float) -> int:
    """How many clean runs would happen under 5% of the time if `rate` still held."""
    return 1 if rate >= 1 else math.ceil(math.log(_ALPHA) / math.log1p(-rate))


def describe(failures: int, runs: int) -> str:
    low, high = interval(failures, runs)
    if not failures:
        return f"no failure in {runs:,} runs; the rate could still be {_rate(high)} (95% bound)"
    return (
        f"{failures:,} of {runs:,} runs failed: rate {_rate(failures / runs)}, "
        f"95% interval {low:.3g} to {high:.3g}"
    )


def _rate(rate: float) -> str:
    return f"{rate:.3g} (1 in {1 / rate:,.0f})" if rate < 0.1 else f"{rate:.3g}"


def _at_most(count: int, runs: int, rate: float) -> float:
    # Terms further than this from the mean are below the precision of the sum.
    mean, spread = runs * rate, 10 * math.sqrt(runs * rate) + 40
    return math.fsum(
        math.exp(
            math.lgamma(runs + 1)
            - math.lgamma(k + 1)
            - math.lgamma(runs - k + 1)
            + k * math.log(rate)
            + (runs - k) * math.log1p(-rate)
        )
        for k in range(max(0, int(mean - spread)), min(count, int(mean + spread)) + 1)
    )


def _solve(falling: Callable[[float], float], target: float) -> float:
    low, high = 0.0, 1.0
    while high - low > high * 1e-10:
        middle = (low + high) / 2
        low, high = (middle, high) if falling(middle) > target else (low, middle)
    return high
