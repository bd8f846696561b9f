"""Compares a run with earlier ones, over the cases that they share."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from statistics import median

from msgspec import Struct

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.history import is_comparable, software_of
from sycl_e2e.reports.times import Pair, Phase, Times
from sycl_e2e.reports.trend import TrendPoint, trend
from sycl_e2e.reports.verdict_changes import VerdictChanges, verdict_changes
from sycl_e2e.results.record import Record

NOTABLE_RATIO = 1.5
ALL_CASES = "all shared cases"
_NOISE = 0.25  # seconds
_NOISE_OF_SET_UP = 1.0  # opening a device and importing vary much more
_RUNS_COMPARED = 7


class Change(Struct):
    """A test or a case that took longer or shorter than it used to."""

    name: str
    phase: Phase
    before: list[float]  # in each run of the baseline
    now: float
    test: str = ""  # for a case, its test; empty for a test

    @property
    def usual(self) -> float:
        """Return the median of the earlier times."""
        return median(self.before)

    @property
    def size(self) -> float:
        """Return how many seconds lie between this run's time and the usual time."""
        return abs(self.now - self.usual)

    @property
    def beyond_noise(self) -> bool:
        """Return whether the change is larger than the usual variation between runs.

        The variation is a median, so that one odd earlier run cannot hide a change.
        """
        usual = self.usual
        spread = median(abs(seconds - usual) for seconds in self.before)
        least = _NOISE_OF_SET_UP if self.phase is Phase.SET_UP else _NOISE
        return self.size > max(least, 3 * spread)

    def slower_than(self, ratio: float) -> bool:
        """Return whether the time has grown by a factor above `ratio`, and beyond noise."""
        if self.phase is Phase.TIMEOUT:
            return True
        return self.now > ratio * self.usual and self.beyond_noise

    def faster_than(self, ratio: float) -> bool:
        """Return whether the time has shrunk by a factor above `ratio`, and beyond noise."""
        is_shorter = self.now < self.usual / ratio and self.phase is not Phase.TIMEOUT
        return is_shorter and self.beyond_noise


class Comparison(Struct, kw_only=True):
    """A run's verdicts against the previous run, and its times against the most similar runs."""

    previous: Record
    verdicts: VerdictChanges
    baseline: list[Record]  # newest first
    unlike: list[str]  # the conditions in which the baseline differs from this run
    timed: int  # cases that passed both now and in a run of the baseline
    overall: Pair  # the usual and the present seconds of those cases, with their builds
    is_scaled: bool  # whether an earlier time was scaled, to other cases or another cut
    changes: list[Change]  # largest first
    slower: list[Change]
    faster: list[Change]
    trend: list[TrendPoint]  # newest first
    trend_cases: int
    contention: tuple[int, Pair] | None  # the fewest workers seen, and the same work then and now


def conditions(record: Record) -> dict[str, str]:
    """Return the conditions of a run that affect its times, with the most important first."""
    devices = record.devices
    return {
        "device": "; ".join(sorted({device.model for device in devices})),
        "cache": "on" if record.cached else "off",
        "workers": str(record.workers),
        **{part: software_of(record, part) for part in ("compiler", "runtime", "driver")},
        "parameters": " ".join(f"-D{key}={value}" for key, value in sorted(record.params.items())),
    }


def differences(then: Record, now: Record) -> list[str]:
    """Return the names of the conditions in which two runs differ."""
    old = conditions(then)
    new = conditions(now)
    return [key for key in new if old[key] != new[key]]


def compare(
    record: Record, earlier: Sequence[Record], ratio: float, flaky: Collection[str]
) -> Comparison | None:
    """Compare a run's verdicts and times with earlier runs, which are given newest first.

    Return None if no earlier run shares a case with this run. A time counts as slower or faster
    if it differs by a factor above `ratio`.
    """
    if not earlier:
        return None
    now = Times(record, record)
    runs = _sharing_most_cases(now, [Times(run, record) for run in earlier])
    if not runs:
        return None
    previous = _previous(record, runs)
    timed = _with_comparable_times(now, runs)
    baseline = _baseline(record, timed)
    unlike = []
    if baseline:
        unlike = differences(baseline[0].record, record)
    baseline_cases: set[str] = set()
    for run in baseline:
        baseline_cases.update(run.cases)
    changes = _changes(now, baseline) + _new_timeouts(now, baseline or [previous])
    changes.sort(key=lambda change: -change.size)
    verdicts = verdict_changes(now, previous, flaky)
    ever_seen = set().union(*(run.results for run in runs))
    verdicts.added = [name for name in verdicts.added if name not in ever_seen]
    points, trend_cases = trend(now, runs)
    return Comparison(
        previous=previous.record,
        verdicts=verdicts,
        baseline=[run.record for run in baseline],
        unlike=unlike,
        timed=len(now.cases.keys() & baseline_cases),
        overall=_overall(now, baseline),
        is_scaled=any(_is_scaled(now, then, baseline[0]) for then in baseline),
        changes=changes,
        slower=concise([change for change in changes if change.slower_than(ratio)]),
        faster=concise([change for change in changes if change.faster_than(ratio)]),
        trend=points,
        trend_cases=trend_cases,
        contention=_contention(now, timed),
    )


def concise(changes: Sequence[Change]) -> list[Change]:
    """Return the changed times, without those of cases that their test's change already shows.

    Keep a case if it makes up more than half of the change in its test's running time, or if
    it timed out.
    """
    sizes = {change.name: change.size for change in changes if change.phase is Phase.RUN}
    return [
        change
        for change in changes
        if change.phase is Phase.TIMEOUT or change.size > sizes.get(change.test, 0) / 2
    ]


def _sharing_most_cases(now: Times, runs: Sequence[Times]) -> list[Times]:
    """Return the runs that share over half as many cases with `now` as the best of them does.

    A rerun of a few cases then counts only if there is nothing better.
    """
    shared = [len(now.results.keys() & run.results.keys()) for run in runs]
    half_of_best = max(shared) / 2
    return [run for run, count in zip(runs, shared, strict=True) if count > half_of_best]


def _previous(record: Record, runs: Sequence[Times]) -> Times:
    """Return the earlier run whose verdicts to compare with the record's.

    That is the newest of `runs`, preferring one on the same device, and then one that finished.
    """

    def drawbacks(run: Times) -> tuple[bool, bool]:
        return not is_comparable(run.record, record), _was_killed(run)

    return min(runs, key=drawbacks)


def _with_comparable_times(now: Times, runs: Sequence[Times]) -> list[Times]:
    """Return the finished runs in which a case passed that also passed now.

    The record of a killed run has no builds, so it would seem to have compiled in no time.
    """
    if _was_killed(now):
        return []
    return [run for run in runs if not _was_killed(run) and run.cases.keys() & now.cases.keys()]


def _was_killed(run: Times) -> bool:
    return run.record.wall_seconds is None


def _baseline(record: Record, runs: Sequence[Times]) -> list[Times]:
    """Return the earlier runs to compare times with: the newest few that are most like the record.

    If the closest run had another number of workers, runs with any number of workers count.
    """

    def distance(run: Times) -> list[bool]:
        return [key in differences(run.record, record) for key in conditions(record)]

    if not runs:
        return []
    nearest = min(runs, key=distance).record
    may_differ = set()
    if nearest.workers != record.workers:
        may_differ.add("workers")
    similar = [run for run in runs if set(differences(run.record, nearest)) <= may_differ]
    return similar[:_RUNS_COMPARED]


def _changes(now: Times, baseline: Sequence[Times]) -> list[Change]:
    """Return the times of this run that differ noticeably from an earlier run in `baseline`."""
    # Most times have not moved, and to keep them all would take much memory.
    moved = {
        key
        for then in baseline
        for key, (old, new) in _paired_times(now, then)
        if abs(old - new) > _NOISE
    }
    history: dict[tuple[str, Phase], list[Pair]] = defaultdict(list)
    for then in baseline:
        for key, pair in _paired_times(now, then):
            if key in moved:
                history[key].append(pair)
    changes = []
    for (name, phase), pairs in history.items():
        _, latest = pairs[0]
        before = []
        for old, new in pairs:
            if new:
                # An older run may share fewer cases than the newest, so its time is scaled up.
                before.append(old * latest / new)
            else:
                before.append(old)
        change = Change(name, phase, before, latest)
        if name in now.cases:
            change.test = now.cases[name].test
        changes.append(change)
    return changes


def _new_timeouts(now: Times, runs: Sequence[Times]) -> list[Change]:
    """Return a change for each case that has timed out, and had passed in the newest of `runs`."""
    changes = []
    for name, case in now.results.items():
        if case.verdict is Verdict.TIMEOUT and name in runs[0].cases:
            before = [then.results[name].seconds for then in runs if name in then.cases]
            changes.append(Change(name, Phase.TIMEOUT, before, case.seconds))
    return changes


def _overall(now: Times, baseline: Sequence[Times]) -> Pair:
    """Return the usual and the present seconds of all shared cases together."""
    totals = [_total(now.against(then).values()) for then in baseline]
    totals = [(old, new) for old, new in totals if new]
    if not totals:
        return 0.0, 0.0
    _, latest = totals[0]
    return median(old * latest / new for old, new in totals), latest


def _is_scaled(now: Times, then: Times, newest: Times) -> bool:
    """Return whether the times of `then` cannot be used as they were measured."""
    if now.cases.keys() & then.cases.keys() != now.cases.keys() & newest.cases.keys():
        return True
    tests = now.builds.keys() & then.builds.keys()
    return any(len(now.builds[test]) != len(then.builds[test]) for test in tests)


def _paired_times(now: Times, then: Times) -> Iterator[tuple[tuple[str, Phase], Pair]]:
    """Yield the earlier and the present time of each test, each case, and all tests together.

    The total shows a change that is small in each test, but is in all of them.
    """
    pairs = now.against(then)
    earlier_steps = {step.name: step.seconds for step in then.record.steps}
    for step in now.record.steps:
        if step.name in earlier_steps:
            pairs[step.name, Phase.COMPILE] = earlier_steps[step.name], step.seconds
    for phase in Phase:
        tests = [pair for (_, its_phase), pair in pairs.items() if its_phase is phase]
        if len(tests) > 1:
            pairs[ALL_CASES, phase] = _total(tests)
    pairs |= now.set_up_against(then)
    yield from pairs.items()
    for name, new in now.cases.items():
        if name != new.test and name in then.cases:
            yield (name, Phase.RUN), (then.cases[name].run, new.run)


def _total(pairs: Collection[Pair]) -> Pair:
    """Add up the earlier times, and the present times."""
    return sum(old for old, _ in pairs), sum(new for _, new in pairs)


def _contention(now: Times, runs: Sequence[Times]) -> tuple[int, Pair] | None:
    """Return the fewest workers of an earlier run, and the time of the same work then and now.

    Return None unless an earlier run had fewer workers and differed in nothing else.
    """
    fewer = [
        run
        for run in runs
        if run.record.workers < now.record.workers
        and differences(run.record, now.record) == ["workers"]
    ]
    if not fewer:
        return None
    then = min(fewer, key=lambda run: run.record.workers)
    return then.record.workers, _total(now.against(then).values())
