"""The sentences of a report, each under its label."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sycl_e2e.reports.analysis import Analysis
from sycl_e2e.reports.comparison import Comparison, conditions
from sycl_e2e.reports.summary import LABELS
from sycl_e2e.results.record import Record
from sycl_e2e.text import counted


def facts(analysis: Analysis) -> dict[str, str]:
    """Return the sentences that sum up a run, by their labels and in the order to show them."""
    found = _outcome_facts(analysis.record)
    if analysis.comparison:
        found |= _comparison_facts(analysis.record, analysis.comparison)
    found |= _speed_facts(analysis)
    return {label: text for label, text in found.items() if text}


def when(record: Record) -> str:
    """Return the date and time at which a run started, as text in UTC."""
    return f"{datetime.fromtimestamp(record.started, UTC):%Y-%m-%d %H:%M} UTC"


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
    found["Problems"] = "; ".join(record.problems[:10])
    found["Notes"] = "; ".join(record.notes[:10])
    found["Device"] = "; ".join(map(str, record.devices))
    return found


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
    if case := bound.longest:
        found["Longest"] = f"{case.id}, {case.seconds:.2f} s"
        setup = bound.longest_seconds - case.seconds
        if setup >= 0.005:
            found["Longest"] += f", after {setup:.2f} s of start-up and building"
    if advice := analysis.advice:
        found["Bottleneck"] = advice.bottleneck
        found["What to do"] = f"{advice.cure} That would gain up to {advice.gain:.1f} s."
    return found


def _comparison_facts(record: Record, comparison: Comparison) -> dict[str, str]:
    """Return the sentences on how a run's verdicts and times differ from those of earlier runs."""
    previous = comparison.previous
    baseline = comparison.baseline
    verdicts = (
        f"{len(comparison.newly_failing):,} newly failing, {len(comparison.mended):,} mended and "
        f"{len(comparison.no_longer_run):,} no longer run, against the run of {when(previous)}."
    )
    if not baseline or previous is not baseline[0]:
        verdicts += _changed_conditions([previous], record)
    if not baseline:
        return {"Verdicts": verdicts}
    runs = "the run of"
    if len(baseline) > 1:
        runs = f"the median of {len(baseline)} runs up to"
    times = (
        f"{len(comparison.slower):,} slower and {len(comparison.faster):,} faster than in {runs} "
        f"{when(baseline[0])}, over {counted(comparison.timed, 'shared case')}."
    )
    return {"Verdicts": verdicts, "Times": times + _changed_conditions(baseline, record)}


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
