"""Finds the first bad one of some ordered steps, if a bad step does not fail every time.

A failure proves that a step is bad, so the answer is wrong only if the good step just before it is
bad too. So the search runs each step only a few times, and then runs that one step many times.
"""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from sycl_e2e.bisecting.odds import MOST_DOUBT, Odds, runs_needed

_QUICK_DOUBT = 0.2


class Finding(Enum):
    """The result of running the case at one step, such as one compiler version."""

    GOOD = auto()
    BAD = auto()
    SKIPPED = auto()  # the step cannot run the case, or fails in another way


Try = Callable[[Sequence[int], int], Sequence[Finding]]  # runs each of the steps so many times


@dataclass
class Search:
    """The state of a search for the first bad step. The step `bad` is known to fail."""

    bad: int
    odds: Odds
    passes: dict[int, int] = field(default_factory=dict)  # of each step that has not failed
    skipped: set[int] = field(default_factory=set)
    doubt: float = 0.0  # the chance that the answer is wrong

    @property
    def good(self) -> int | None:
        """Return the last step before `bad` that has only passed, if there is one."""
        return max((step for step in self.passes if step < self.bad), default=None)

    def run(self, try_steps: Try, at_once: int) -> None:
        """Go on until `bad` is the first bad step, apart from skipped ones just before it."""
        quick_runs = runs_needed(self.odds, _QUICK_DOUBT)
        allowed_doubt = MOST_DOUBT
        while True:
            if steps := self._next_steps(at_once):
                self._learn(steps, quick_runs, try_steps)
                continue
            if (good := self.good) is None:
                return
            if not self.odds.chance_of_passing(quick_runs):
                return
            # Each attempt at a proof may go wrong, so together they share the allowed doubt. The
            # step's earlier passes do not count, since the step was chosen for those.
            allowed_doubt /= 2
            runs = runs_needed(self.odds, allowed_doubt)
            self.doubt += self.odds.chance_of_passing(runs)
            self._learn([good], runs, try_steps)
            if good == self.good:
                return

    def _next_steps(self, at_once: int) -> list[int]:
        """Return steps that divide the open range evenly. The first step is tried before all."""
        good = self.good
        start = 0 if good is None else good + 1
        open_steps = [step for step in range(start, self.bad) if step not in self.skipped]
        if good is None or len(open_steps) <= 1:
            return open_steps[:1]
        parts = min(at_once, len(open_steps)) + 1
        return sorted({open_steps[len(open_steps) * part // parts] for part in range(1, parts)})

    def _learn(self, steps: Sequence[int], runs: int, try_steps: Try) -> None:
        for step, finding in zip(steps, try_steps(steps, runs), strict=True):
            passes = self.passes.pop(step, 0)
            if finding is Finding.GOOD:
                self.passes[step] = passes + runs
            elif finding is Finding.BAD:
                self.bad = min(self.bad, step)
            else:
                self.skipped.add(step)


def smallest_cause(count: int, fails_after: Callable[[list[int]], bool]) -> list[int]:
    """Return the earlier cases, of `count`, without any one of which the failure does not come.

    The failure must come after all of the cases, and not after none. `fails_after` runs some.
    """
    needed: list[int] = []
    while count:
        # Find the shortest start of the list that is enough. Its last case is then needed.
        last = bisect.bisect_left(
            range(count - 1), True, key=lambda end: fails_after([*range(end + 1), *needed])
        )
        needed.insert(0, last)
        count = last
        if count and fails_after(needed):
            break
    return needed
