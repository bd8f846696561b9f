"""Compares a run with earlier ones, over the cases that they share."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from msgspec import Struct

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports.times import Pair, Phase, Times
from sycl_e2e.results.record import Record

NOTABLE_RATIO = 1.5
ALL_CASES = "all shared cases"
_NOISE = 0.25  # seconds
_RUNS_COMPARED, _RUNS_IN_TREND = 7, 12
_UNRUN = (Verdict.SKIPPED, Verdict.UNSUPPORTED)


class Change(Struct):
    """A test or a case that took longer or shorter than it used to."""

    name: str
    phase: Phase
    before: list[float]  # in each run of the baseline
    now: float
    test: str = ""  # of a case

    @property
    def usual(self) -> float:
        return median(self.before)

    @property
    def size(self) -> float:
        return abs(self.now - self.usual)

    @property
    def beyond_noise(self) -> bool:
        """One odd run, such as the last attempt at this very change, does not widen the noise."""
        usual = self.usual
        spread = median(abs(seconds - usual) for seconds in self.before)
        return self.size > max(_NOISE, 3 * spread)

    def slower_than(self, ratio: float) -> bool:
        return self.now > ratio * self.usual and self.beyond_noise

    def faster_than(self, ratio: float) -> bool:
        return self.now < self.usual / ratio and self.beyond_noise


class TrendPoint(NamedTuple):
    """What the cases that all runs of a trend share took in one of them."""

    record: Record
    compile: float
    run: float

    @property
    def seconds(self) -> float:
        return self.compile + self.run


class Comparison(Struct, kw_only=True):
    """Verdicts against the previous run, and times against the runs that are most like this."""

    previous: Record
    newly_failing: list[str]
    mended: list[str]
    no_longer_run: list[str]
    baseline: list[Record]  # newest first
    unlike: list[str]  # the conditions in which those differ from this run
    timed: int  # cases that passed both now and in one of those
    changes: list[Change]  # largest first
    slower: list[Change]
    faster: list[Change]
    trend: list[TrendPoint]  # newest first
    trend_cases: int
    contention: tuple[int, Pair] | None  # the fewest workers seen, and the same work then and now


def conditions(record: Record) -> dict[str, str]:
    """What changes times though no test has changed, the weightiest first."""
    devices = record.devices
    return {
        "device": "; ".join(sorted({device.model for device in devices})),
        "cache": "on" if record.cached else "off",
        "workers": str(record.workers),
        "compiler": "; ".join(sorted({device.compiler for device in devices} - {""})),
        "runtime": "; ".join(sorted({device.runtime for device in devices} - {""})),
        "driver": "; ".join(sorted({device.driver for device in devices})),
        "parameters": " ".join(f"-D{key}={value}" for key, value in sorted(record.params.items())),
    }


def differences(then: Record, now: Record) -> list[str]:
    old, new = conditions(then), conditions(now)
    return [key for key in new if old[key] != new[key]]


def compare(record: Record, earlier: Sequence[Record], ratio: float) -> Comparison | None:
    """`earlier` is newest first. A rerun of a few cases counts only if there is nothing better."""
    if not earlier:
        return None
    now = Times(record, record)
    runs = [Times(run, record) for run in earlier]
    shared = [len(now.results.keys() & run.results.keys()) for run in runs]
    runs = [run for run, count in zip(runs, shared, strict=True) if count * 2 > max(shared)]
    if not runs:
        return None
    previous = min(runs, key=lambda r: ("device" in differences(r.record, record), _killed(r)))
    timed = [
        run
        for run in runs
        if not (_killed(now) or _killed(run) or run.cases.keys().isdisjoint(now.cases))
    ]
    alike = _baseline(record, timed)
    changes = sorted(_changes(now, alike), key=lambda change: -change.size)
    failing, mended, gone = _verdict_changes(now, previous)
    trend, trend_cases = _trend(now, timed)
    return Comparison(
        previous=previous.record,
        newly_failing=failing,
        mended=mended,
        no_longer_run=gone,
        baseline=[run.record for run in alike],
        unlike=differences(alike[0].record, record) if alike else [],
        timed=len(now.cases.keys() & set().union(*(run.cases for run in alike))),
        changes=changes,
        slower=concise([change for change in changes if change.slower_than(ratio)]),
        faster=concise([change for change in changes if change.faster_than(ratio)]),
        trend=trend,
        trend_cases=trend_cases,
        contention=_contention(now, timed),
    )


def concise(changes: Sequence[Change]) -> list[Change]:
    """A test speaks for its cases, but for one that makes most of its change."""
    sizes = {change.name: change.size for change in changes if change.phase is Phase.RUN}
    return [change for change in changes if change.size > sizes.get(change.test, 0) / 2]


def _killed(run: Times) -> bool:
    """Such a record has no builds, and would pass for one that compiled in no time."""
    return run.record.wall_seconds is None


def _baseline(record: Record, runs: Sequence[Times]) -> list[Times]:
    """The runs most like this. If none had as many workers, what workers change is noise."""

    def distance(run: Times) -> list[bool]:
        return [key in differences(run.record, record) for key in conditions(record)]

    if not runs:
        return []
    nearest = min(runs, key=distance).record
    free = {"workers"} if nearest.workers != record.workers else set()
    return [run for run in runs if set(differences(run.record, nearest)) <= free][:_RUNS_COMPARED]


def _verdict_changes(now: Times, then: Times) -> tuple[list[str], list[str], list[str]]:
    """What newly fails, what was mended, and what is no longer run."""
    failed = {name for name, case in then.results.items() if case.verdict.failed}
    failing = {name for name, case in now.results.items() if case.verdict.failed}
    ran = {name for name, case in now.results.items() if case.verdict not in _UNRUN}
    elsewhere = set(now.record.selected) - {case.id for case in now.record.cases}  # partitions
    gone = [
        name
        for name, case in then.results.items()
        if case.verdict not in _UNRUN and name not in ran and case.id not in elsewhere
    ]
    return sorted(failing - failed), sorted(failed & now.cases.keys()), sorted(gone)


def _changes(now: Times, baseline: Sequence[Times]) -> list[Change]:
    """Each test, each of their cases, and all together: a small change may be everywhere."""
    seen: dict[tuple[str, Phase], list[Pair]] = defaultdict(list)
    for then in baseline:
        pairs = now.against(then)
        for phase in Phase:
            if (tests := [pair for key, pair in pairs.items() if key[1] is phase])[1:]:
                pairs[ALL_CASES, phase] = sum(t[0] for t in tests), sum(t[1] for t in tests)
        for name, new in now.cases.items():
            if name != new.test and (old := then.cases.get(name)):
                pairs[name, Phase.RUN] = old.run, new.run
        for key, pair in pairs.items():
            seen[key].append(pair)
    changes = []
    for (name, phase), times in seen.items():
        if any(abs(old - new) > _NOISE for old, new in times):
            # An older run may share fewer cases than the newest, so its time is scaled to those.
            latest, case = times[0][1], now.cases.get(name)
            before = [old * latest / new if new else old for old, new in times]
            changes.append(Change(name, phase, before, latest, case.test if case else ""))
    return changes


def _trend(now: Times, runs: Sequence[Times]) -> tuple[list[TrendPoint], int]:
    shown, common = [now], set(now.cases)
    for run in runs[: _RUNS_IN_TREND - 1]:
        left = common & run.cases.keys()
        if len(shown) == 1 or len(left) * 2 > len(common):
            shown, common = [*shown, run], left
    points = [
        TrendPoint(
            run.record,
            sum(run.cases[name].compile for name in common),
            sum(run.cases[name].run for name in common),
        )
        for run in shown
    ]
    points.sort(key=lambda point: -point.record.started)
    return (points if shown[1:] else []), len(common)


def _contention(now: Times, runs: Sequence[Times]) -> tuple[int, Pair] | None:
    """Only a run that differs in nothing but its workers can show it."""
    fewer = [
        run
        for run in runs
        if run.record.workers < now.record.workers
        and differences(run.record, now.record) == ["workers"]
    ]
    if not fewer:
        return None
    then = min(fewer, key=lambda run: run.record.workers)
    pairs = now.against(then).values()
    return then.record.workers, (sum(old for old, _ in pairs), sum(new for _, new in pairs))
