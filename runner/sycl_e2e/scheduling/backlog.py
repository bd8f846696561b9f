"""What one worker still has to do of its shard."""

from collections import deque
from collections.abc import Iterable

from sycl_e2e.model.cases import Case
from sycl_e2e.scheduling.batches import Batch, Ratio
from sycl_e2e.scheduling.estimate import Place

_LEAST_GAIN = 0.05  # seconds


class Backlog:
    """The worker claims each batch and each case just before it starts it.

    Whatever it has not claimed, the scheduler may give to another.
    """

    def __init__(self, batches: Iterable[Batch], place: Place, now: float) -> None:
        self.place, self._unbuilt = place, deque(batches)
        # A shard's batches all have the same places, so the first speaks for them.
        self.work, self.pace = self._unbuilt[0].work, self._unbuilt[0].pace
        self._current = self._unbuilt[0].part(())
        self._ready: deque[int] = deque()  # the cases of the current batch that have not started
        self._step: tuple[Ratio, float] | None = None  # the build or case in flight, as predicted
        self._since = now
        self._in_flight: list[int] = []  # a case, or none

    def next_batch(self, now: float) -> list[Case]:
        """The cases to build next, or none at the end of the shard."""
        self._ready.clear()
        if not self._unbuilt:
            return []
        batch = self._current = self._unbuilt.popleft()
        self._ready.extend(batch.positions)
        self._step, self._since = (batch.pace.build, batch.build), now
        return batch.cases

    def next_case(self, now: float) -> Case | None:
        """The next case of the batch. The step before it has ended, and corrects the estimates."""
        batch = self._current
        launching = batch.work.test.traits.launch_guess and len(self._ready) == len(batch.positions)
        if self._step and not launching:
            ratio, predicted = self._step
            ratio.add(predicted, now - self._since)
        self._step, self._since, self._in_flight = None, now, []
        if not self._ready:
            return None
        position = self._ready.popleft()
        self._in_flight = [position]
        self._step = self._current.pace.run, self._current.part([position]).run
        if launching:  # the program starts with its first case
            self._step = batch.pace.build, batch.build + self._step[1]
        return self._current.work.cases[position]

    def note_delay(self, now: float) -> None:
        """A step that is overdue already shows that the estimates were too low."""
        if self._step and now - self._since > self._step[0].value * self._step[1]:
            ratio, predicted = self._step
            ratio.add(predicted, now - self._since)
            self._step, self._since = (ratio, 0.0), now

    def upcoming(self) -> list[Case]:
        return self._current.part(self._ready).cases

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
        step = self._step[0].value * self._step[1] if self._step else 0.0
        ready = self._current.pace.seconds(0, self._current.part(self._ready).run)
        return max(step + ready + sum(b.seconds for b in self._unbuilt) - (now - self._since), 0)

    def surrender(self, now: float, delay: float) -> list[Batch]:
        """What is better done by an idle worker that needs `delay` seconds to start."""
        spare = len(self._unbuilt) - (self._step is None)
        if spare > 0:  # these cost no extra build
            return [self._unbuilt.pop() for _ in range((spare + 1) // 2)][::-1]
        work = self._current.work
        if self.work.pinned or work.pinned or work.test.traits.runs_ahead or not self._step:
            return []
        batch, ready = self._current, list(self._ready)
        busy = max(self._step[0].value * self._step[1] - (now - self._since), 0)
        ends = busy + batch.pace.seconds(0, batch.part(ready).run)
        theirs, saved, count, gain = delay + batch.fixed_seconds, 0.0, 0, 0.0
        for taken, position in enumerate(reversed(ready), 1):
            case = batch.part([position])
            theirs += case.seconds - case.fixed_seconds
            saved += case.pace.seconds(0, case.run)
            if min(saved, ends - theirs) <= gain:
                break
            count, gain = taken, min(saved, ends - theirs)
        if gain < _LEAST_GAIN + batch.fixed_seconds / 5:
            return []
        return [batch.part(sorted(self._ready.pop() for _ in range(count)))]
