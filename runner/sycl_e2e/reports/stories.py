"""Tells from a case's verdicts in a history whether it is broken, fixed or flaky, and since when.

The compiler may change with every run, so only the pattern of the verdicts can tell.
"""

import itertools
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.history import ABSENT, VERDICTS, History, PastRun

_WRONG = (Verdict.FAIL, Verdict.TIMEOUT, Verdict.UNRESOLVED, Verdict.XPASS, Verdict.QUARANTINED)
_RIGHT = (Verdict.PASS, Verdict.FLAKYPASS)
_UNLIKELY = 0.01  # a streak with a smaller chance is not put down to flakiness
_SHORTEST_LASTING = 3  # failures in a row


class State(StrEnum):
    """The present state of a case that has failed in some run."""

    BROKEN = "broken"
    FIXED = "fixed"
    FLAKY = "flaky"


class Story(NamedTuple):
    """One case's state, the run in which that state began, and its counts if it is flaky."""

    name: str
    state: State
    since: PastRun  # in which it broke, was fixed, or first failed by chance
    has_passed: bool = True  # before it broke
    failures: int = 0  # these three are of a flaky case
    attempts: int = 0
    red_runs: int = 0
    reproducer: str = ""


class _Result(NamedTuple):
    run: PastRun
    verdict: Verdict
    retries: int

    @property
    def is_wrong(self) -> bool:
        return self.verdict in _WRONG

    @property
    def is_mixed(self) -> bool:
        """Return whether this one run shows or says that the case is flaky."""
        return self.verdict in (Verdict.FLAKYPASS, Verdict.QUARANTINED)


def stories(history: History) -> dict[str, Story]:
    """Return, by name, the story of each of the reported run's cases that has ever failed."""
    runs = whole_runs(history.runs)
    is_suspect = bytes(
        number < len(VERDICTS) and VERDICTS[number] in (*_WRONG, Verdict.FLAKYPASS)
        for number in range(ABSENT + 1)
    )
    suspects: set[int] = set()
    for run in runs:
        suspects.update(itertools.compress(itertools.count(), run.verdicts.translate(is_suspect)))
    found = {}
    for name, number in history.numbers.items():
        if number in suspects:
            story = _story(name, _results(number, runs))
            found[name] = story._replace(reproducer=history.reproducers.get(number, ""))
    return found


def whole_runs(runs: Sequence[PastRun]) -> list[PastRun]:
    """Leave out the reruns of a few cases, which break and fix nothing."""
    most = max(run.results for run in runs)
    return [run for run in runs if run.results > most / 2]


def _results(number: int, runs: Sequence[PastRun]) -> list[_Result]:
    """Return a case's passes and failures, oldest first."""
    results = [
        _Result(run, VERDICTS[run.verdicts[number]], run.retries.get(number, 0))
        for run in runs
        if run.verdicts[number] != ABSENT
    ]
    return [result for result in results if result.is_wrong or result.verdict in _RIGHT]


def _story(name: str, results: list[_Result]) -> Story:
    first = next(place for place, one in enumerate(results) if one.is_wrong or one.is_mixed)
    streaks = [list(group) for _, group in itertools.groupby(results[first:], lambda r: r.is_wrong)]
    last = streaks[-1]
    by_chance = _without_lasting_failures(streaks)
    is_lasting = last[0].is_wrong and (not by_chance or by_chance[-1] is not last)
    brief_failures = sum(streak[0].is_wrong for streak in by_chance)
    counted = list(itertools.chain.from_iterable(by_chance))
    if not is_lasting and (brief_failures > 1 or any(one.is_mixed for one in counted)):
        return _flaky_or_cured(name, counted)
    if last[0].is_wrong:
        return Story(name, State.BROKEN, last[0].run, has_passed=bool(first) or len(streaks) > 1)
    return Story(name, State.FIXED, last[0].run)


def _without_lasting_failures(streaks: list[list[_Result]]) -> list[list[_Result]]:
    """Leave out each streak of failures that is too long for the case's other results."""
    total = sum(map(len, streaks))
    wrong = sum(len(streak) for streak in streaks if streak[0].is_wrong)

    def is_lasting(streak: list[_Result]) -> bool:
        if len(streak) < _SHORTEST_LASTING or any(one.is_mixed for one in streak):
            return False
        rate_elsewhere = (wrong - len(streak) + 1) / (total - len(streak) + 2)
        return wrong == len(streak) or rate_elsewhere ** len(streak) < _UNLIKELY

    return [streak for streak in streaks if not (streak[0].is_wrong and is_lasting(streak))]


def _flaky_or_cured(name: str, results: list[_Result]) -> Story:
    """Return the story of a case that has failed by chance, and may have stopped doing so."""
    failing = [place for place, one in enumerate(results) if one.is_wrong or one.is_mixed]
    clean = results[failing[-1] + 1 :]
    rate_then = (len(failing) - 1) / (failing[-1] - failing[0] + 1)
    if clean and len(failing) > 2 and (1 - rate_then) ** len(clean) < _UNLIKELY / 10:
        return Story(name, State.FIXED, clean[0].run)
    results = results[failing[0] :]
    retries = sum(one.retries for one in results)
    return Story(
        name,
        State.FLAKY,
        results[0].run,
        failures=retries + sum(one.is_wrong for one in results),
        attempts=retries + len(results),
        red_runs=sum(one.verdict.failed for one in results),
    )
