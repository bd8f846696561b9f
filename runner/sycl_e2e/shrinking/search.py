"""Looks for a smaller run that fails in the same way."""

import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sycl_e2e.shrinking.trace import Check, Trace, Trial

_CONFIRMATIONS = 10  # repeats of the first failure, to learn how often it comes
_PROGRAMS_PER_BUILD = 6

# Each step must end when this fraction of the time limit has passed since the search began.
_END_OF_FIRST_FAILURE = 0.5
_END_OF_SUBCASES = 0.4
_END_OF_VALUES = 0.7
_END_OF_SEARCH = 1.0
_SHARE_FOR_CONFIRMATIONS = 0.05  # of the time limit

# If a failure comes and goes, a trial is repeated for some time before it counts as a pass.
_LEAST_PATIENCE = 0.5  # seconds
_EXPECTED_FAILURES = 5  # the time is long enough for so many failures, at their known rate
_EXTRA_PATIENCE_FOR_GROUPS = 4  # a trace with fewer groups must be seen to pass and to fail

# What is tried in place of a test's random values, in order.
_SIMPLE_VALUES_FOR_A_SPAN = (1, 0)
_SIMPLE_VALUES_FOR_AN_ELEMENT = (1, 2, 0, 3)


class TrialResult(NamedTuple):
    """The result of one run of a trial."""

    failure: Trace | None  # if the run failed in the way that is sought
    passed: bool
    subcase: str | None  # the subcase that failed, in whatever way


class Search:
    """Shrinks one failure, step by step, within a time limit.

    Most steps run the test's own function again, so that its oracle says what is right.
    """

    def __init__(
        self, run: Callable[[Trial], TrialResult], subcase: str | None, seconds: float
    ) -> None:
        self._run = run
        self._seconds = seconds
        self._began = time.monotonic()
        self._end_of_step = _END_OF_SEARCH
        self._patience = 0.0  # seconds for which a trial is repeated before it counts as a pass
        self.trial = Trial(subcase)
        self.runs_per_failure = 1.0
        self.cut_short = False  # whether the time limit ended a step

    @property
    def is_steady(self) -> bool:
        """Return whether every run of the case has failed, with the same wrong result."""
        return not self._patience

    def confirm(self) -> Trace | None:
        """Run the unchanged case until it fails, and then measure how often it fails.

        Return the trace of the first failure, or None if there was no failure in time.

        A trace is the record of the case's buffers, launches and failed check.
        """
        self._end_of_step = _END_OF_FIRST_FAILURE
        runs = 1
        while not (first := self._run(self.trial).failure):
            if self._is_late():
                return None
            runs += 1
        self._best = first
        seconds_per_run = (time.monotonic() - self._began) / runs

        repeats: list[Trace | None] = []
        if first.check:  # after a crash, each repeat would take a new process and a new build
            began = time.monotonic()
            for _ in range(_CONFIRMATIONS):
                repeats.append(self._run(self.trial).failure)
                if time.monotonic() > began + self._seconds * _SHARE_FOR_CONFIRMATIONS:
                    break
            seconds_per_run = (time.monotonic() - began) / len(repeats)

        always_alike = all(repeat and _have_same_values(first, repeat) for repeat in repeats)
        if runs > 1 or not always_alike:
            failures = 1 + sum(repeat is not None for repeat in repeats)
            self.runs_per_failure = (runs + len(repeats)) / failures
            patience = _EXPECTED_FAILURES * self.runs_per_failure * seconds_per_run
            self._patience = max(patience, _LEAST_PATIENCE)
        return first

    def shrink_inputs(self) -> Trace:
        """Shrink the failure by running the test again, and return the smallest failing trace.

        Choose the smallest failing subcase, or reduce a generated kernel. Then replace the
        test's random values with simple ones.
        """
        if not self._best.program:
            self._end_of_step = _END_OF_SUBCASES
            self._choose_subcase()
        if self._best.program:  # the subcase that was just chosen may be a generated kernel
            self._end_of_step = _END_OF_SEARCH
            self._reduce_generated_kernel()
        else:
            self._end_of_step = _END_OF_VALUES
        # The last draw comes first. It may be made from earlier ones, which then no longer matter.
        for number, drawn in reversed(list(enumerate(self._best.draws))):
            self._simplify_values(number, 0, drawn.size)
        return self._best

    def with_fewer_groups(self, whole: Trace) -> Trace:
        """Return the recorded failure `whole`, with fewer work-groups if it still fails then.

        The test's function cannot judge this step, so the launch is replayed without it.
        """
        self._end_of_step = _END_OF_SEARCH
        if whole.program or len(whole.launches) != 1 or not whole.check:
            return whole
        for first, count in _group_ranges(whole, whole.check):
            smaller = whole.with_groups(first, count)
            if not smaller:
                continue
            failure = self._replay_until_convincing(smaller)
            if failure:
                return replace(smaller, check=_check_of_replay(failure, smaller))
        return whole

    def _choose_subcase(self) -> None:
        """Try the test's other subcases, and keep the smallest that fails in the same way."""
        for name in self._best.subcases:
            if name != self.trial.subcase:
                failure = self._usable_failure(Trial(name))
                if failure and _size(failure) < _size(self._best):
                    self.trial = Trial(name)
                    self._best = failure
            if self._best.program:
                break

    def _simplify_values(self, number: int, start: int, stop: int) -> None:
        """Set the elements `start:stop` of the test's random array `number` to a constant, like 0.

        If the case then no longer fails, try each half of the span in the same way.
        """
        draws = list(self._best.draws)
        if number >= len(draws) or start == stop:
            return
        is_one_element = stop - start == 1
        simple_values: tuple[int, ...] = _SIMPLE_VALUES_FOR_A_SPAN
        if is_one_element:
            simple_values = _SIMPLE_VALUES_FOR_AN_ELEMENT
        for value in simple_values:
            if (self._best.draws[number].flat[start:stop] == value).all():
                return
            draws[number] = draws[number].copy()
            draws[number].flat[start:stop] = value
            trial = replace(self.trial, draws=list(draws))
            failure = self._usable_failure(trial)
            if failure:
                self.trial = trial
                self._best = failure
                return
        if not is_one_element and not self._is_late():
            middle = (start + stop) // 2
            # The second half comes first, so that the values that matter end up near the start.
            self._simplify_values(number, middle, stop)
            self._simplify_values(number, start, middle)

    def _reduce_generated_kernel(self) -> None:
        """Replace the failing generated kernel with smaller ones, until no smaller one fails."""
        position = 0  # in the list of smaller kernels
        batch_size = _PROGRAMS_PER_BUILD
        progressed = False
        while not self._is_late():
            smaller = self._best.program.smaller()
            batch = list(itertools.islice(smaller, position, position + batch_size))
            if not batch:
                if not progressed:
                    return
                position = 0
                progressed = False
                continue
            result = self._run_until_failure(Trial(None, programs=batch))
            if result.passed:
                position += len(batch)
            elif result.subcase is None and len(batch) > 1:
                batch_size = 1  # the compiler died, and any kernel of the batch may be the cause
            elif result.failure and result.failure.program:
                self._best = result.failure
                progressed = True
                # Go on from the same position, as the steps before it will probably pass again.
                position += _position_in_batch(result)
            else:
                position += _position_in_batch(result) + 1

    def _replay_until_convincing(self, smaller: Trace) -> Trace | None:
        """Replay a trace with fewer work-groups, and return its failure if that is a real one.

        Removing groups may make the expected values invalid. So a failure counts only if another
        replay passes, or if the wrong values are the same as with all the groups.
        """
        trial = Trial(None, replay=smaller)
        failure = None
        has_passed = False
        deadline = time.monotonic() + _EXTRA_PATIENCE_FOR_GROUPS * self._patience
        runs = 0
        while not self._is_late():
            result = self._run(trial)
            runs += 1
            failure = failure or result.failure
            has_passed = has_passed or result.passed
            if failure and has_passed:
                self.runs_per_failure = max(self.runs_per_failure, runs)
                return failure
            if failure and _fails_as_before(smaller, failure):
                return failure
            if time.monotonic() > deadline:
                break
        return None

    def _usable_failure(self, trial: Trial) -> Trace | None:
        """Run the case with the changes in `trial`, and return the trace of its failure.

        Return None if time is up, if the case passes, or if no standalone C++ program could show
        the failure.
        """
        if self._is_late():
            return None
        failure = self._run_until_failure(trial).failure
        if failure and failure.refusal:
            return None
        return failure

    def _run_until_failure(self, trial: Trial) -> TrialResult:
        """Run the trial, and return its last result.

        If the failure comes and goes, repeat a passing trial for a limited time.
        """
        result = self._run(trial)
        deadline = time.monotonic() + self._patience * max(len(trial.programs), 1)
        while result.passed and time.monotonic() < deadline and not self._is_late():
            result = self._run(trial)
        return result

    def _is_late(self) -> bool:
        """Return whether the current step has used up its time. If so, also set `cut_short`."""
        late = time.monotonic() > self._began + self._end_of_step * self._seconds
        if late:
            self.cut_short = True
        return late


def _size(trace: Trace) -> tuple[int, int]:
    """Return a key that sorts traces by the length of generated source, and then by elements."""
    return len(trace.generated), trace.without_idle_launches().elements


def _position_in_batch(result: TrialResult) -> int:
    """Return the number of the generated kernel that failed, which is N in the subcase `program=N`.

    Return 0 if no subcase is known.
    """
    if not result.subcase:
        return 0
    _, _, number = result.subcase.rpartition("=")
    return int(number)


def _have_same_values(one: Trace, other: Trace) -> bool:
    """Return whether two failures checked the same elements and got the same bytes in them.

    Two failures without a check, such as crashes, count as the same.
    """
    if one.check is None or other.check is None:
        return one.check is None and other.check is None
    if one.check.start != other.check.start:
        return False
    return one.check.got.tobytes() == other.check.got.tobytes()


def _group_ranges(trace: Trace, check: Check) -> Iterator[tuple[int, int]]:
    """Yield the ranges of work-groups that may be enough to fail, as (first group, count).

    The first is the group of the first wrong element, alone. For a one-dimensional launch, the
    next are the first 2, 4, 8 groups and so on.
    """
    launch = trace.launches[0]
    first_wrong = check.start + int(check.wrong.argmax())
    elements = check.memory.values.size
    if launch.groups <= 1 or not 0 <= first_wrong < elements:
        return
    yield first_wrong * launch.groups // elements, 1
    if len(launch.group) == 1:
        count = 2
        while count < launch.groups:
            yield 0, count
            count *= 2


def _fails_as_before(smaller: Trace, failure: Trace) -> bool:
    """Return whether a replay with fewer work-groups wrote the same wrong values as the whole."""
    check = smaller.check
    if not check:
        return False
    if any(isinstance(arg, np.generic) for arg in smaller.launches[0].args):
        return False  # a scalar may be a length, which is now too long
    written = check.got != check.memory.values[check.start : check.stop]
    if not written[check.wrong].any():
        return False  # an element that no kernel wrote proves nothing
    return _have_same_values(smaller, failure)


def _check_of_replay(failure: Trace, replayed: Trace) -> Check | None:
    """Return the check that `failure` recorded, changed to refer to the buffer of `replayed`.

    `failure` is the trace that came from running the launches of `replayed` again. Return None if
    either trace has no check.
    """
    if not replayed.check or not failure.check:
        return None
    return replace(failure.check, memory=replayed.check.memory)
