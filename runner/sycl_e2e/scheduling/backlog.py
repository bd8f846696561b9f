"""What one worker still has to do of its shard."""

from collections import deque
from collections.abc import Iterable

from sycl_e2e.model.cases import Case
from sycl_e2e.scheduling.batches import TINY, Batch, Cost
from sycl_e2e.scheduling.estimate import Place
from sycl_e2e.scheduling.speed import Speed

_LEAST_GAIN = 0.05  # seconds


class Backlog:
    """The worker claims each batch and each case just before it starts it.

    Whatever it has not claimed, the scheduler may give to another.
    """

    def __init__(self, batches: Iterable[Batch], place: Place, speed: Speed, now: float) -> None:
        self.place, self._speed, self._unbuilt = place, speed, deque(batches)
        # A shard's batches all have the same places, so the first speaks for them.
        self.work, self.pace = self._unbuilt[0].work, self._unbuilt[0].pace
        self._current = self._unbuilt[0].part(())
        self.suspect = self._current.suspect
        self._ready: deque[int] = deque()  # the cases of the current batch that have not started
        self._step: Cost | None = None  # of the build or case in flight
        self._since = now
        self._in_flight: list[int] = []  # a case, or none

    def next_batch(self, now: float) -> list[Case]:
        """The cases to build next, or none at the end of the shard."""
        self._ready.clear()
        if not self._unbuilt:
            return []
        batch = self._current = self._unbuilt.popleft()
        self._ready.extend(batch.positions)
        self._step, self._since = Cost(batch.cost.fixed, batch.cost.build), now
        return batch.cases

    def next_case(self, now: float) -> Case | None:
        """The next case of the batch. The step before it has ended, and corrects the estimates."""
        batch = self._current
        launching = batch.work.test.traits.launch_guess and len(self._ready) == len(batch.positions)
        if self._step and not launching:
            if batch.work.measured:
                self._speed.add(sum(self._step), now - self._since)
            batch.pace.learn(self._step, self._elapsed(now))
        self._step, self._since, self._in_flight = None, now, []
        if not self._ready:
            return None
        self._in_flight = [self._ready.popleft()]
        # A program that is launched for the batch starts with its first case.
        self._step = Cost(
            batch.cost.fixed if launching else 0, 0, batch.cost_of(self._in_flight).run
        )
        return batch.work.cases[self._in_flight[0]]

    def note_delay(self, now: float) -> None:
        """A step that is overdue already shows that the estimates were too low."""
        if self._step and not self._step_left(now):
            self._current.pace.learn(self._step, self._elapsed(now))
            self._step, self._since = (
                Cost(*(part and TINY for part in self._step))._replace(fixed=0),
                now,
            )

    def upcoming(self) -> list[Case]:
        return [self._current.work.cases[position] for position in self._ready]

    def halve(self) -> None:
        """The batch did not build. Its halves are built apart, here or by idle workers."""
        positions, middle = list(self._ready), len(self._ready) // 2
        halves = filter(None, (positions[middle:], positions[:middle]))
        self._unbuilt.extendleft(map(self._current.part, halves))
        self._ready.clear()

    def abandon(self) -> list[Batch]:
        """All that has no result, the case in flight included."""
        batches = [self._current.part([*self._in_flight, *self._ready]), *self._unbuilt]
        self._ready.clear()
        self._unbuilt.clear()
        return [batch for batch in batches if batch.positions]

    def seconds_left(self, now: float) -> float:
        step = self._current.pace.seconds(self._step or Cost())
        later = self._ready_seconds + sum(batch.seconds for batch in self._unbuilt)
        return max(step + later - self._elapsed(now), 0) * self._speed.slowness

    def _elapsed(self, now: float) -> float:
        """Of the step in flight. Like the estimates, it is in the seconds of a usual node."""
        return (now - self._since) / self._speed.slowness

    def _step_left(self, now: float) -> float:
        return max(self._current.pace.seconds(self._step or Cost()) - self._elapsed(now), 0)

    @property
    def _ready_seconds(self) -> float:
        return self._current.pace.seconds(Cost(run=self._current.cost_of(self._ready).run))

    @property
    def sample(self) -> Batch:
        """A batch that can start wherever this one's could."""
        return self._current

    def surrender(self, now: float, delay: float, thief: Speed) -> list[Batch]:
        """What is better done by an idle worker that needs `delay` seconds to start."""
        spare = len(self._unbuilt) - (self._step is None)
        if spare > 0:  # these cost no extra build
            return [self._unbuilt.pop() for _ in range((spare + 1) // 2)][::-1]
        work = self._current.work
        if self.work.pinned or work.pinned or work.test.traits.runs_ahead or not self._step:
            return []
        batch, ends = self._current, self._step_left(now) + self._ready_seconds
        theirs, saved, count, gain = delay + batch.fixed_seconds, 0.0, 0, 0.0
        slower = thief.slowness / self._speed.slowness
        for taken, position in enumerate(reversed(self._ready), 1):
            cost = batch.cost_of([position])
            theirs += batch.pace.seconds(cost)
            saved += batch.pace.seconds(Cost(run=cost.run))
            if min(saved, ends - theirs * slower) <= gain:
                break
            count, gain = taken, min(saved, ends - theirs * slower)
        if gain < _LEAST_GAIN + batch.fixed_seconds / 5:
            return []
        return [batch.part(sorted(self._ready.pop() for _ in range(count)))]
