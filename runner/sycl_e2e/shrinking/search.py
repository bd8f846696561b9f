"""Looks for a smaller run that fails in the same way."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sycl_e2e.shrinking.trace import Check, Trace, Trial

_CONFIRMATIONS = 10
_LEAST_PATIENCE = 0.5  # seconds for a trial of a failure that comes and goes
_PROGRAMS_PER_BUILD = 6


class Result(NamedTuple):
    """One run of a trial."""

    failure: Trace | None  # if it failed in the way that is sought
    passed: bool
    subcase: str | None  # in which it failed, in whatever way


class Search:
    """Most steps run the test's own function again, so its oracle says what is right."""

    def __init__(self, run: Callable[[Trial], Result], subcase: str | None, seconds: float) -> None:
        self._run, self.trial, self._seconds = run, Trial(subcase), seconds
        self._began, self._share = time.monotonic(), 1.0
        self._patience = 0.0  # how long a trial is repeated before it counts as a pass
        self.runs_per_failure = 1.0
        self.cut_short = False  # by the time limit

    @property
    def is_steady(self) -> bool:
        """Whether each run gives the same wrong result."""
        return not self._patience

    def confirm(self) -> Trace | None:
        """Runs the case as it was until it fails, and then learns how often it does."""
        self._share, runs = 0.5, 1
        while not (first := self._run(self.trial).failure):
            if self._is_late():
                return None
            runs += 1
        self._best, waited = first, time.monotonic() - self._began
        began, again = time.monotonic(), []
        # After a crash, each would take a new process and a new build.
        for _ in range(_CONFIRMATIONS if first.check else 0):
            again.append(self._run(self.trial).failure)
            if time.monotonic() > began + self._seconds / 20:
                break
        if runs > 1 or not all(other and _same_result(first, other) for other in again):
            self.runs_per_failure = (runs + len(again)) / (1 + sum(map(bool, again)))
            each = (time.monotonic() - began) / len(again) if again else waited / runs
            self._patience = max(5 * self.runs_per_failure * each, _LEAST_PATIENCE)
        return first

    def through_the_test(self) -> Trace:
        """The smallest subcase with the simplest values, or the smallest generated program."""
        self._share = 0.4
        if not self._best.program:
            self._choose_subcase()
        self._share = 1.0 if self._best.program else 0.7
        if self._best.program:
            self._reduce_program()
        # The last first: a draw may be made from earlier ones, which then no longer matter.
        for number, drawn in reversed(list(enumerate(self._best.draws))):
            self._simplify(number, 0, drawn.size)
        return self._best

    def with_fewer_groups(self, whole: Trace) -> Trace:
        """The test cannot judge these steps, so they must leave the results as they were."""
        self._share = 1.0
        if whole.program or len(whole.launches) != 1 or not whole.check:
            return whole
        for first, count in _group_ranges(whole, whole.check):
            if (cut := whole.with_groups(first, count)) and (failure := self._judge_cut(cut)):
                return replace(cut, check=_moved(failure, cut))
        return whole

    def _choose_subcase(self) -> None:
        def size(trace: Trace) -> tuple[int, int]:
            return len(trace.generated), trace.without_idle_launches().elements

        for name in self._best.subcases:
            failure = name != self.trial.subcase and self._fails(Trial(name))
            if failure and size(failure) < size(self._best):
                self.trial, self._best = Trial(name), failure
            if self._best.program:
                break

    def _simplify(self, number: int, start: int, stop: int) -> None:
        """Makes a span of values plain or, if the failure goes with them, each half of it."""
        draws = list(self._best.draws)
        if number >= len(draws) or start == stop:
            return
        for plain in (1, 0) if stop - start > 1 else (1, 2, 0, 3):
            if (self._best.draws[number].flat[start:stop] == plain).all():
                return
            draws[number] = draws[number].copy()
            draws[number].flat[start:stop] = plain
            if failure := self._fails(trial := replace(self.trial, draws=list(draws))):
                self.trial, self._best = trial, failure
                return
        if stop - start > 1 and not self._is_late():
            middle = (start + stop) // 2
            self._simplify(number, middle, stop)  # so that what is left is near the start
            self._simplify(number, start, middle)

    def _reduce_program(self) -> None:
        """After a success it goes on from the same place, as what came before is likely to pass."""
        place, width, progressed = 0, _PROGRAMS_PER_BUILD, False
        while not self._is_late():
            batch = list(itertools.islice(self._best.program.smaller(), place, place + width))
            if not batch and not progressed:
                return
            if not batch:
                place, progressed = 0, False
                continue
            result = self._until_failure(Trial(None, programs=batch))
            if result.passed:
                place += len(batch)
            elif result.subcase is None and batch[1:]:  # the compiler died, and cannot say of what
                width = 1
            elif result.failure and result.failure.program:
                self._best, progressed = result.failure, True
                place += _place_in_batch(result)
            else:
                place += _place_in_batch(result) + 1

    def _judge_cut(self, cut: Trace) -> Trace | None:
        """A cut that has once given the expected results is sound. So is one that changes none."""
        trial, failure, passed = Trial(None, replay=cut), None, False
        deadline = time.monotonic() + 4 * self._patience
        for runs in itertools.count(1):
            if self._is_late():
                break
            result = self._run(trial)
            failure, passed = failure or result.failure, passed or result.passed
            if failure and (passed or _is_unchanged(cut, failure)):
                self.runs_per_failure = max(self.runs_per_failure, runs if passed else 1)
                return failure
            if time.monotonic() > deadline:
                break
        return None

    def _fails(self, trial: Trial) -> Trace | None:
        failure = None if self._is_late() else self._until_failure(trial).failure
        return None if failure and failure.refusal else failure

    def _until_failure(self, trial: Trial) -> Result:
        result = self._run(trial)
        deadline = time.monotonic() + self._patience * max(len(trial.programs), 1)
        while result.passed and time.monotonic() < deadline and not self._is_late():
            result = self._run(trial)
        return result

    def _is_late(self) -> bool:
        late = time.monotonic() > self._began + self._share * self._seconds
        self.cut_short |= late
        return late


def _place_in_batch(result: Result) -> int:
    return int((result.subcase or "=0").rpartition("=")[2])


def _same_result(one: Trace, other: Trace) -> bool:
    results: list[Any] = [t.check and (t.check.start, t.check.got.tobytes()) for t in (one, other)]
    return bool(results[0] == results[1])


def _group_ranges(trace: Trace, check: Check) -> Iterator[tuple[int, int]]:
    """The group of the first wrong element alone, and then more and more from the start."""
    launch, place = trace.launches[0], check.start + int(check.wrong.argmax())
    if launch.groups > 1 and 0 <= place < check.memory.values.size:
        yield place * launch.groups // check.memory.values.size, 1
        counts = (2**power for power in range(1, (launch.groups - 1).bit_length()))
        yield from ((0, count) for count in counts if len(launch.group) == 1)


def _is_unchanged(cut: Trace, failure: Trace) -> bool:
    """A scalar may be a length that is now too long, and an unwritten result proves nothing."""
    check = cut.check
    if not check or any(isinstance(arg, np.generic) for arg in cut.launches[0].args):
        return False
    written = check.got != check.memory.values[check.start : check.stop]
    return bool(written[check.wrong].any()) and _same_result(cut, failure)


def _moved(failure: Trace, cut: Trace) -> Check | None:
    """The failure's own results, in the buffers of the trace that it was a replay of."""
    return cut.check and failure.check and replace(failure.check, memory=cut.check.memory)
