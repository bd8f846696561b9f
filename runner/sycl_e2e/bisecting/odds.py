"""How often a step must pass before it is believed. One failure is enough to call a step bad."""

import math
from dataclasses import dataclass
from typing import Protocol

MOST_DOUBT = 0.01  # the chance of a wrong answer stays below this


class Odds(Protocol):
    """The failure rate of a bad step, either stated by the user or measured."""

    def chance_of_passing(self, runs: int) -> float:
        """Return the chance that a bad step passes this many runs in a row."""


@dataclass(frozen=True)
class Stated:
    """A rate that the user has given."""

    rate: float

    def chance_of_passing(self, runs: int) -> float:
        return float((1 - self.rate) ** runs)


@dataclass(frozen=True)
class Measured:
    """A rate that was measured. The chance allows for the error of that measurement."""

    failures: int
    runs: int

    def chance_of_passing(self, runs: int) -> float:
        # The mean of (1 - rate) ** runs, for a rate distributed as Beta(failures, passes + 1).
        passes = self.runs - self.failures + 1
        after = _log_beta(self.failures, passes + runs)
        return math.exp(after - _log_beta(self.failures, passes))


def runs_needed(odds: Odds, doubt: float) -> int:
    """Return the fewest runs that a bad step passes with a chance of at most `doubt`."""
    too_few, enough = 0, 1
    while odds.chance_of_passing(enough) > doubt:
        too_few, enough = enough, 2 * enough
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if odds.chance_of_passing(middle) > doubt:
            too_few = middle
        else:
            enough = middle
    return enough


def _log_beta(a: int, b: int) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
