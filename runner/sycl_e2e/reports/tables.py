"""The tables of a report, for any format."""

from collections.abc import Sequence
from typing import NamedTuple

from sycl_e2e.reports.analysis import Analysis
from sycl_e2e.reports.comparison import Change, Comparison, differences
from sycl_e2e.reports.facts import MOST_IN_A_FACT
from sycl_e2e.reports.history_words import run_name, when
from sycl_e2e.reports.stories import State, Story
from sycl_e2e.reports.trend import RUNS_IN_TREND
from sycl_e2e.results import rates
from sycl_e2e.results.record import Record
from sycl_e2e.text import counted


class Table(NamedTuple):
    """A table whose rows hold numbers and end with a name. Each float is a number of seconds."""

    title: str
    header: Sequence[str]
    values: Sequence[Sequence[str | int | float]]

    def rows(self) -> list[list[str]]:
        """Return the values as text, with seconds rounded to two decimals."""
        return [[_cell_text(value) for value in row] for row in self.values]


def _cell_text(value: str | int | float) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return str(value)


def shard_table(record: Record) -> Table:
    """Return the table of a run's shards with their times and memory, longest first."""
    header = "Worker", "Predicted", "Measured", "Start-up", "Compile", "Run", "Peak MB", "Shard"
    values = [
        (
            shard.worker,
            shard.predicted_seconds,
            shard.wall_seconds,
            shard.startup_seconds,
            shard.compile_seconds,
            shard.run_seconds,
            round(shard.peak_memory_mb),
            f"{shard.name} on {shard.host}" if shard.host else shard.name,
        )
        for shard in sorted(record.shards, key=lambda shard: -shard.wall_seconds)
    ]
    return Table("Shards", header, values)


def unit_table(record: Record) -> Table:
    """Return the table of the translation units that a run has compiled, slowest first."""
    units = [step for step in record.steps if step.is_translation_unit]
    units.sort(key=lambda step: -step.seconds)
    values = [(step.seconds, step.name) for step in units]
    return Table("Slowest translation units", ("Seconds", "Object file"), values)


def time_table(analysis: Analysis) -> Table:
    """Return the table that divides a run's wall-clock into the lower bound and the losses."""
    parts = {"the lower bound": analysis.lower_bound}
    for loss, seconds in sorted(analysis.losses.items(), key=lambda item: -item[1]):
        parts[str(loss)] = seconds
    values = []
    for part, seconds in parts.items():
        if seconds >= 0.005 and analysis.wall:
            values.append((seconds, f"{seconds / analysis.wall:.0%}", part))
    return Table("Where the time went", ("Seconds", "Share", "Part"), values)


def history_tables(analysis: Analysis) -> list[Table]:
    """Return the tables of changed verdicts, changed times and flaky cases that have any rows."""
    record = analysis.record
    tables = [_name_table("No result", _without_result(record))]
    for title, texts in (("Problems", record.problems), ("Notes", record.notes)):
        if len(texts) > MOST_IN_A_FACT:
            tables.append(Table(title, (title,), [(text,) for text in texts]))
    if analysis.comparison:
        tables += _comparison_tables(analysis.comparison)
    tables += _story_tables(analysis)
    return [table for table in tables if table.values]


def flakes(analysis: Analysis) -> list[Story]:
    """Return the flaky cases, first those that have made the most runs red."""
    flaky = [story for story in analysis.stories.values() if story.state is State.FLAKY]
    return sorted(flaky, key=lambda story: (-story.red_runs, -story.failures / story.attempts))


def _without_result(record: Record) -> list[str]:
    """Return the selected cases of a killed run that have no result."""
    if not record.was_killed or record.partition != (1, 1):  # `merge` names those of a partition
        return []
    done = {case.id for case in record.cases}
    return [case_id for case_id in record.selected_cases if case_id not in done]


def _story_tables(analysis: Analysis) -> list[Table]:
    """Return the tables of the broken, the lately fixed and the flaky cases."""
    runs = analysis.history.runs
    recent = runs[-RUNS_IN_TREND:][0].started
    told = sorted(analysis.stories.values(), key=lambda story: -story.since.started)
    broken = [story for story in told if story.state is State.BROKEN and len(runs) > 1]
    fixed = [one for one in told if one.state is State.FIXED and one.since.started >= recent]
    header = "Red runs", "Failures", "Attempts", "Rate", "95% interval", "Flaky since", "Case"
    return [
        Table("Broken", ("Broken since", "Case"), [(run_name(s.since), s.name) for s in broken]),
        Table("Fixed", ("Fixed in", "Case"), [(run_name(s.since), s.name) for s in fixed]),
        Table("Flaky in the history", header, list(map(_flake_row, flakes(analysis)))),
    ]


def trend_table(analysis: Analysis) -> Table:
    """Return the table of the time that each recent run spent on the cases that they share."""
    values = []
    shared = 0
    if analysis.comparison:
        shared = analysis.comparison.trend_cases
        for record, compiling, running, untimed in analysis.comparison.trend:
            wall = record.wall_seconds or 0.0
            label = _run_label(record, analysis.record)
            if untimed:
                label += f", without {counted(untimed, 'case')} that did not pass"
            failed = sum(case.verdict.failed for case in record.cases)
            values.append((record.workers, wall, compiling, running, failed, label))
    header = "Workers", "Wall-clock", "Compile", "Run", "Failed", "Started"
    return Table(f"Trend, in seconds spent on {counted(shared, 'shared case')}", header, values)


def _run_label(record: Record, reported: Record) -> str:
    """Return when a run started, and the conditions in which it differs from the reported run."""
    if record is reported:
        return f"{when(record.started)}, this run"
    parts = [when(record.started)]
    if record.was_killed:
        parts.append("killed")
    for condition in differences(record, reported):
        if condition != "workers":  # which has its own column
            parts.append(f"other {condition}")
    return ", ".join(parts)


def change_table(title: str, changes: Sequence[Change], comparison: Comparison) -> Table:
    """Return a table of changed times. It has a range only if several earlier runs were timed."""
    if comparison.unlike:
        title += f", with a change of {' and '.join(comparison.unlike)}"
    has_range = any(len(change.before) > 1 for change in changes)
    header = ["Phase", "Before", "Now", "Ratio", "Test or case"]
    if has_range:
        header.insert(1, "Range")
    values = []
    for change in changes:
        ratio = f"{change.now / change.usual:.2f}x" if change.usual else "-"
        row: list[str | float] = [change.phase, change.usual, change.now, ratio, change.name]
        if has_range:
            row.insert(1, f"{min(change.before):.2f} to {max(change.before):.2f}")
        values.append(row)
    return Table(title, header, values)


def _comparison_tables(comparison: Comparison) -> list[Table]:
    """Return the tables of changed verdicts and changed times, even those with no rows."""
    return [
        _name_table("Newly failing", comparison.verdicts.newly_failing),
        _name_table("Mended", comparison.verdicts.mended),
        _name_table("No longer run", comparison.verdicts.no_longer_run),
        _name_table("Added", comparison.verdicts.added),
        change_table("Slower", comparison.slower, comparison),
        change_table("Faster", comparison.faster, comparison),
    ]


def _name_table(title: str, names: Sequence[str]) -> Table:
    """Return a table with one column, the names of some cases."""
    return Table(title, ("Case",), [(name,) for name in names])


def _flake_row(flake: Story) -> Sequence[str | int]:
    """Return a flaky case's row: its counts, its failure rate with an interval, and its name."""
    rate = flake.failures / flake.attempts
    low, high = rates.interval(flake.failures, flake.attempts)
    counts = flake.red_runs, flake.failures, flake.attempts
    return *counts, f"{rate:.3g}", f"{low:.2g} to {high:.2g}", run_name(flake.since), flake.name
