"""Works out, from records alone, everything that the reports say about a run."""

from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

from sycl_e2e.reports import history_words
from sycl_e2e.reports.advice import Advice, Advise, advice
from sycl_e2e.reports.bound import Bound, measure
from sycl_e2e.reports.causes import Cause, causes
from sycl_e2e.reports.comparison import NOTABLE_RATIO, Comparison, compare
from sycl_e2e.reports.history import History, is_comparable
from sycl_e2e.reports.losses import Loss, losses
from sycl_e2e.reports.stories import State, Story, stories
from sycl_e2e.reports.trend import RUNS_IN_TREND
from sycl_e2e.results.record import Record

_OTHER_RUNS_KEPT = 4  # of reruns, and of runs on another device


class Analysis(Struct):
    """A run's failures and speed, and how it compares with earlier runs."""

    record: Record
    causes: list[Cause]
    wall: float
    bound: Bound
    losses: dict[Loss, float]  # with the bound, they add up to the wall-clock
    advice: Advice | None
    comparison: Comparison | None
    history: History
    stories: dict[str, Story]  # by name, of the cases that have ever failed

    def story_of(self, cause: Cause) -> str:
        """Return what the history says of a cause's example, and how many of its cases flake."""
        told = [self.stories[name] for name, _ in cause.cases if name in self.stories]
        example = self.stories.get(cause.cases[0][0])
        if not example or len(self.history.runs) == 1:
            return ""
        text = history_words.sentence(example)
        flaky = sum(story.state is State.FLAKY for story in told)
        if flaky and len(cause.cases) > 1:
            text += f"; known flakes: {flaky:,} of these {len(cause.cases):,} cases"
        return text

    @property
    def work(self) -> float:
        """Return the seconds that all shards took together."""
        return sum(shard.wall_seconds for shard in self.record.shards)

    @property
    def lower_bound(self) -> float:
        """Return the shortest wall-clock that any plan could have reached."""
        return self.bound.seconds

    @property
    def efficiency(self) -> float:
        """Return the lower bound as a share of the wall-clock, from 0 to 1."""
        if not self.wall:
            return 0.0
        return self.lower_bound / self.wall


def analyse(
    record: Record, newest_first: Iterable[Record], advise: Advise, ratio: float = NOTABLE_RATIO
) -> Analysis:
    """Analyse a run's failures and speed, and compare the run with earlier runs.

    A time counts as changed if it differs by a factor above `ratio`.
    """
    history = History(record)
    earlier = _read_into(history, newest_first)
    told = stories(history)
    flaky = {name for name, story in told.items() if story.state is State.FLAKY}
    last_end = max((shard.start + shard.wall_seconds for shard in record.shards), default=0)
    wall = record.wall_seconds or last_end
    bound = measure(record, earlier)
    # The bound uses the typical start-up, which may exceed that of the slowest worker.
    bound.seconds = min(bound.seconds, wall)
    lost = losses(record, bound, wall)
    comparison = compare(record, earlier, ratio, flaky)
    best_advice = None
    if record.shards:
        contention = comparison.contention if comparison else None
        best_advice = advice(record, wall, bound, lost, contention, advise)
    return Analysis(
        record=record,
        causes=causes(record),
        wall=wall,
        bound=bound,
        losses=lost,
        advice=best_advice,
        comparison=comparison,
        history=history,
        stories=told,
    )


def _read_into(history: History, newest_first: Iterable[Record]) -> list[Record]:
    """Add every run to the history, and return only the few whose times are worth comparing.

    All the records of a long history would not fit in memory.
    """
    kept: list[Record] = []
    counts: Counter[tuple[bool, bool]] = Counter()
    for record in newest_first:
        history.add(record)
        is_rerun = len(record.cases) <= len(history.subject.cases) / 2
        kind = is_comparable(record, history.subject), is_rerun
        counts[kind] += 1
        if counts[kind] <= (RUNS_IN_TREND if kind == (True, False) else _OTHER_RUNS_KEPT):
            kept.append(record)
    return kept
