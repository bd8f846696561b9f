"""What one worker still has to do of its shard."""

import itertools
import math
from collections import deque
from collections.abc import Iterable

from sycl_e2e.model.cases import Case
from sycl_e2e.scheduling.batches import TINY, Batch
from sycl_e2e.scheduling.estimate import Place
from sycl_e2e.scheduling.pace import Cost
from sycl_e2e.scheduling.speed import Speed

# Moving built cases to another worker costs a second build. The move must shorten the shard by
# this many seconds, plus the fixed seconds of a build divided by `_BUILD_DIVISOR`.
_LEAST_GAIN = 0.05
_BUILD_DIVISOR = 5
_NOISE_SECONDS = 0.02  # a delay of about this length does not show that a worker is slow


class Backlog:
    """The batches and cases of one shard that have not finished.

    The worker claims each batch and each case just before it starts it. The scheduler may give
    anything that is not claimed to another worker. A "step" is one build, or the run of one case.
    """

    def __init__(self, batches: Iterable[Batch], place: Place, speed: Speed, now: float) -> None:
        self.place = place
        self._speed = speed
        self._unbuilt = deque(batches)
        # All batches of a shard have the same places, so the first batch can stand for all.
        first = self._unbuilt[0]
        self.work = first.work
        self.pace = first.pace
        self.suspect = first.suspect
        self._current = first.part(())
        self._ready: deque[int] = deque()  # the cases of the current batch that have not started
        self._in_flight: list[int] = []  # the case that is running, if there is one
        self._step: Cost | None = None  # the cost of the step that is running
        self._step_start = now
        self._reserved = 0  # how many of the ready cases may run before they are claimed
        self._build_seconds = 0.0  # of the current batch's build, or of its program's launch
        self._is_launching = False  # the running case is the first, and includes a launch
        # The real and the estimated seconds of the current batch's cases that have ended:
        self._ended_seconds = 0.0
        self._ended_cost = 0.0

    def next_batch(self, now: float) -> list[Case]:
        """Claim the next batch and return its cases to build. Return [] at the end of the shard."""
        self._clear_ready()
        self._in_flight = []
        self._is_launching = False
        self._ended_seconds = self._ended_cost = 0.0
        if not self._unbuilt:
            return []
        batch = self._unbuilt.popleft()
        self._current = batch
        self._ready.extend(batch.positions)
        self._step = Cost(batch.cost.fixed, batch.cost.build)
        self._step_start = now
        return batch.cases

    def next_case(self, now: float) -> Case | None:
        """Claim and return the next case of the current batch, or None at the end of the batch.

        The worker calls this when a build or a case has ended. That step's time corrects the
        estimates.
        """
        batch = self._current
        # A batch that launches a program in place of a build pays for that in its first case.
        is_first_case = len(self._ready) == len(batch.positions)
        will_launch = is_first_case and bool(batch.work.test.traits.launch_guess)
        if not will_launch:
            self._learn_from_step(now)

        self._is_launching = will_launch
        self._step = None
        self._step_start = now
        self._in_flight = []
        if not self._ready:
            return None

        position = self._ready.popleft()
        self._in_flight = [position]
        self._reserved = max(self._reserved - 1, 0)
        launch_seconds = 0.0
        if will_launch:
            launch_seconds = batch.cost.fixed
        self._step = Cost(fixed=launch_seconds, run=batch.cost_of([position]).run)
        return batch.work.cases[position]

    def _learn_from_step(self, now: float) -> None:
        """Correct the estimates with the time of the build or the case that has just ended."""
        if self._step is None:
            return
        seconds = self._elapsed(now)
        if self._current.work.measured:
            self._speed.add(sum(self._step), now - self._step_start)
        if self._in_flight and not self._is_launching:
            self._ended_seconds += seconds
            self._ended_cost += self._step.run
        else:
            self._build_seconds = seconds
        if not self._is_launching:  # a slow launch says nothing of the other cases
            self._current.pace.learn(self._step, seconds)

    def note_delay(self, now: float) -> None:
        """Raise the test's estimates now if the running build or case is already overdue."""
        if self._step is None or self._is_launching or self._step_left(now) > 0:
            return
        self._current.pace.learn(self._step, self._elapsed(now))
        # The prediction is used up, so any further time counts as pure delay. A tiny cost
        # remains, to tell the pace whether the delay belongs to a build or to a run.
        build = 0.0
        run = 0.0
        if self._step.build:
            build = TINY
        if self._step.run:
            run = TINY
        self._step = Cost(build=build, run=run)
        self._step_start = now

    def upcoming(self) -> list[Case]:
        """Return the cases of the current batch that have not started, without claiming them."""
        return [self._current.work.cases[position] for position in self._ready]

    def reserve(self, count: int) -> int:
        """Keep up to `count` of the next cases from other workers, and return how many are kept."""
        self._reserved = min(count, len(self._ready))
        return self._reserved

    def halve(self) -> None:
        """Replace the current batch, which failed to build, with its two halves.

        Each half is then built separately, by this worker or by an idle one.
        """
        positions = list(self._ready)
        middle = len(positions) // 2
        for half in (positions[middle:], positions[:middle]):
            if half:
                self._unbuilt.appendleft(self._current.part(half))
        self._clear_ready()

    def abandon(self) -> list[Batch]:
        """Remove and return, as batches, every case that has no result, even the running one."""
        unfinished = self._current.part([*self._in_flight, *self._ready])
        batches = [unfinished, *self._unbuilt]
        self._clear_ready()
        self._unbuilt.clear()
        return [batch for batch in batches if batch.positions]

    def _clear_ready(self) -> None:
        self._ready.clear()
        self._reserved = 0

    def seconds_left(self, now: float) -> float:
        """Return the seconds that this worker is expected to need to finish its shard."""
        step = self._current.pace.seconds(self._step or Cost())
        later = self._ready_seconds + sum(batch.seconds for batch in self._unbuilt)
        return max(step + later - self._elapsed(now), 0) * self._speed.slowness

    @property
    def sample(self) -> Batch:
        """Return one batch of this shard, to ask on which nodes the shard's cases could run."""
        return self._current

    def hand_over(self, now: float, helper_startup: float, helper_speed: Speed) -> list[Batch]:
        """Remove and return the batches that an idle worker (the helper) should take over.

        Return [] if a move would not save time. The helper needs `helper_startup` seconds to start.
        """
        spare = len(self._unbuilt)
        if self._step is None:
            spare -= 1  # this worker is about to claim the next batch
        if spare > 0:
            # Batches that are not built yet cost no extra build. Give away the later half.
            later_half = [self._unbuilt.pop() for _ in range(math.ceil(spare / 2))]
            later_half.reverse()
            return later_half

        work = self._current.work
        if self.work.pinned or work.pinned or work.test.traits.runs_ahead or self._step is None:
            return []
        count, gain = self._best_move(now, helper_startup, helper_speed)
        if gain < _LEAST_GAIN + self._current.fixed_seconds / _BUILD_DIVISOR:
            return []
        positions = [self._ready.pop() for _ in range(count)]
        return [self._current.part(sorted(positions))]

    def _best_move(
        self, now: float, helper_startup: float, helper_speed: Speed
    ) -> tuple[int, float]:
        """Return how many of the batch's last cases an idle worker should take, and the gain.

        The gain is how many seconds sooner the batch would end. The idle worker (the helper) must
        build those cases again.
        """
        batch = self._current
        lag = self._lag(now)
        fixed_seconds = batch.fixed_seconds
        if batch.work.test.traits.launch_guess:
            # A slow case may be setting up a shared fixture. The helper would have to repeat that.
            lag = 1.0
            launch_seconds = self._elapsed(now) if self._is_launching else self._build_seconds
            fixed_seconds = max(fixed_seconds, launch_seconds)
        elif self._ready_seconds * lag < self._build_seconds:
            lag = 1.0  # a second build might take as long as the first
        seconds_without_help = self._step_left(now) + self._ready_seconds * lag
        helper_slowness = helper_speed.slowness / self._speed.slowness
        helper_seconds = helper_startup + fixed_seconds
        saved_here = 0.0
        best_count = 0
        best_gain = 0.0
        movable = itertools.islice(reversed(self._ready), len(self._ready) - self._reserved)
        for count, position in enumerate(movable, 1):
            cost = batch.cost_of([position])
            helper_seconds += batch.pace.seconds(cost)
            saved_here += batch.pace.seconds(Cost(run=cost.run)) * lag
            # The batch ends when the later of the two workers ends.
            gain = min(saved_here, seconds_without_help - helper_seconds * helper_slowness)
            if gain <= best_gain:
                break
            best_count = count
            best_gain = gain
        return best_count, best_gain

    def _lag(self, now: float) -> float:
        """Return the factor by which this worker is slower than usual on the batch's cases.

        The running case counts as soon as it is overdue. The result is at least 1.
        """
        taken = self._ended_seconds
        cost = self._ended_cost
        if self._in_flight and self._step and not self._step_left(now):
            taken += self._elapsed(now)
            cost += self._step.run
        usual = self._current.pace.seconds(Cost(run=cost))
        return max((taken + _NOISE_SECONDS) / (usual + _NOISE_SECONDS), 1)

    def _elapsed(self, now: float) -> float:
        """Return how long the running build or case has taken, scaled to a node of usual speed."""
        return (now - self._step_start) / self._speed.slowness

    def _step_left(self, now: float) -> float:
        """Return the expected seconds until the running build or case ends, or 0 if overdue."""
        expected = self._current.pace.seconds(self._step or Cost())
        return max(expected - self._elapsed(now), 0)

    @property
    def _ready_seconds(self) -> float:
        """Return the expected seconds to run the current batch's cases that have not started."""
        run = self._current.cost_of(self._ready).run
        return self._current.pace.seconds(Cost(run=run))
