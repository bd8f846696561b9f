"""The sentences of a report, each under its label."""

from collections.abc import Sequence

from sycl_e2e.reports.analysis import Analysis
from sycl_e2e.reports.comparison import ALL_CASES, Change, Comparison, conditions
from sycl_e2e.reports.history import commit_of
from sycl_e2e.reports.history_words import when
from sycl_e2e.reports.overruns import overruns
from sycl_e2e.reports.summary import LABELS
from sycl_e2e.results.record import Record
from sycl_e2e.text import counted

MOST_IN_A_FACT = 10


def facts(analysis: Analysis) -> dict[str, str]:
    """Return the sentences that sum up a run, by their labels and in the order to show them."""
    found = _outcome_facts(analysis.record)
    if analysis.comparison:
        found |= _comparison_facts(analysis.record, analysis.comparison)
    found |= _speed_facts(analysis)
    return {label: text for label, text in found.items() if text}


def _outcome_facts(record: Record) -> dict[str, str]:
    """Return the sentences on a run's verdicts, problems and devices. Some may be empty."""
    counts = record.counts()
    verdicts = ", ".join(
        f"{counts[verdict]:,} {label.lower()}"
        for verdict, label in LABELS.items()
        if counts[verdict]
    )
    if len(record.cases) < record.assigned:
        verdicts += f"; incomplete: {record.assigned - len(record.cases):,} have no result"
    found = {"Cases": verdicts or "none"}
    number, partitions = record.partition
    if (number, partitions) != (1, 1):
        found["Partition"] = f"only {number}/{partitions} of the plan"
    found["Stopped"] = "it was killed" if record.was_killed else record.stopped
    found["Problems"] = _first_few(record.problems)
    found["Notes"] = _first_few(record.notes)
    found["Commit"] = commit_of(record)
    found["Device"] = "; ".join(map(str, record.devices))
    return found


def _first_few(texts: Sequence[str]) -> str:
    shown = "; ".join(texts[:MOST_IN_A_FACT])
    if len(texts) > MOST_IN_A_FACT:
        return f"{shown}; and {len(texts) - MOST_IN_A_FACT:,} more, in the table"
    return shown


def _speed_facts(analysis: Analysis) -> dict[str, str]:
    """Return the sentences on how long a run took, and on what would shorten it."""
    record = analysis.record
    bound = analysis.bound
    if not record.shards:
        return {"Wall-clock": "this run timed no shard"}
    startup = sum(shard.startup_seconds for shard in record.shards)
    building = sum(step.seconds for step in record.steps)
    compiling = building + sum(shard.compile_seconds for shard in record.shards)
    running = sum(shard.run_seconds for shard in record.shards)
    idle = max(analysis.wall * record.workers - analysis.work - building, 0)
    found = {
        "Wall-clock": f"{analysis.wall:.2f} s on {counted(record.workers, 'worker')}, "
        f"predicted {record.predicted_seconds:.2f} s",
        "Efficiency": f"{analysis.efficiency:.0%}; the lower bound is {bound.seconds:.2f} s",
        "Worker time": f"start-up {startup:.1f} s, compile {compiling:.1f} s, "
        f"run {running:.1f} s, idle {idle:.1f} s",
    }
    if case := max(record.cases, key=lambda case: case.seconds, default=None):
        found["Longest"] = f"{case.id}, {case.seconds:.2f} s"
        setup = bound.longest_seconds - case.seconds
        if case is bound.longest and setup >= 0.005:
            found["Longest"] += f", after {setup:.2f} s of start-up and building"
        elif not case.verdict.green:
            found["Longest"] += f" ({case.verdict})"
    found["Overran"] = overruns(record)
    if advice := analysis.advice:
        found["Bottleneck"] = advice.bottleneck
        found["What to do"] = advice.cure
        if advice.gain:
            found["What to do"] += f" That would gain up to {advice.gain:.1f} s."
    return found


def _comparison_facts(record: Record, comparison: Comparison) -> dict[str, str]:
    """Return the sentences on how a run's verdicts and times differ from those of earlier runs."""
    previous = comparison.previous
    baseline = comparison.baseline
    verdicts = _verdict_sentence(comparison)
    if not baseline or previous is not baseline[0]:
        verdicts += _changed_conditions([previous], record)
    if not baseline:
        return {"Verdicts": verdicts}
    runs = "the run of"
    if len(baseline) > 1:
        runs = f"the median of {len(baseline)} runs up to"
    usual, now = comparison.overall
    times = ""
    if usual:
        times = f"{now / usual:.2f} times as long in all: {now:.1f} s, against {usual:.1f} s. "
    times += (
        f"{_count(comparison.slower):,} slower and {_count(comparison.faster):,} faster than in "
        f"{runs} {when(baseline[0].started)}, over {counted(comparison.timed, 'shared case')}."
    )
    if comparison.is_scaled:
        times += " Earlier totals are scaled to this run's cases and number of builds."
    return {"Verdicts": verdicts, "Times": times + _changed_conditions(baseline, record)}


def _count(changes: Sequence[Change]) -> int:
    """Count the tests and cases that have changed, and not their total."""
    return len({change.name for change in changes} - {ALL_CASES})


def _verdict_sentence(comparison: Comparison) -> str:
    changes, against = comparison.verdicts, f"the run of {when(comparison.previous.started)}"
    if not changes.were_compared:
        return "not compared, as no earlier run is on this device and in this mode."
    failing = f"{len(changes.newly_failing):,} newly failing"
    if changes.is_of_a_part:
        return f"{failing}, against {against}. This is only a part of a run, so it tells no more."
    return (
        f"{failing}, {len(changes.mended):,} mended, {len(changes.added):,} added and "
        f"{len(changes.no_longer_run):,} no longer run, against {against}."
    )


def _changed_conditions(earlier: Sequence[Record], record: Record) -> str:
    """Return a sentence to append on the conditions that differ from earlier runs, if any."""
    parts = []
    for condition, value in conditions(record).items():
        now = value or "none"
        earlier_values = [conditions(run)[condition] or "none" for run in earlier]
        distinct = list(dict.fromkeys(earlier_values))
        if distinct != [now]:
            parts.append(f"{condition} ({' or '.join(distinct)}, now {now})")
    if not parts:
        return ""
    return f" The runs differ in {' and '.join(parts)}."
