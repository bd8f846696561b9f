"""The tables of a report, for any format."""

from collections.abc import Sequence
from typing import NamedTuple

from sycl_e2e.reports.analysis import Analysis, Flake
from sycl_e2e.reports.comparison import Change, Comparison, differences
from sycl_e2e.reports.facts import when
from sycl_e2e.results import rates
from sycl_e2e.results.record import Record
from sycl_e2e.text import counted


class Table(NamedTuple):
    """Numbers first, and a name last. A float is in seconds."""

    title: str
    header: Sequence[str]
    values: Sequence[Sequence[str | int | float]]

    def rows(self) -> list[list[str]]:
        return [
            [f"{v:.2f}" if isinstance(v, float) else str(v) for v in row] for row in self.values
        ]


def shard_table(record: Record) -> Table:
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


def time_table(analysis: Analysis) -> Table:
    parts = {"the lower bound": analysis.lower_bound} | {
        str(loss): seconds
        for loss, seconds in sorted(analysis.losses.items(), key=lambda item: -item[1])
    }
    values = [
        (seconds, f"{seconds / analysis.wall:.0%}", part)
        for part, seconds in parts.items()
        if seconds >= 0.005 and analysis.wall
    ]
    return Table("Where the time went", ("Seconds", "Share", "Part"), values)


def history_tables(analysis: Analysis) -> list[Table]:
    tables = _changes(analysis.comparison) if analysis.comparison else []
    header = "Failures", "Attempts", "Rate", "95% interval", "Case"
    tables.append(Table("Flaky in the history", header, list(map(_flake, analysis.flakes))))
    return [table for table in tables if table.values]


def trend_table(analysis: Analysis) -> Table:
    comparison, values = analysis.comparison, []
    for record, compiling, running in comparison.trend if comparison else ():
        other = [what for what in differences(record, analysis.record) if what != "workers"]
        note = (
            ", this run"
            if record is analysis.record
            else "".join(f", other {what}" for what in other)
        )
        wall = record.wall_seconds or 0.0
        values.append((record.workers, wall, compiling, running, when(record) + note))
    cases = counted(comparison.trend_cases if comparison else 0, "shared case")
    header = "Workers", "Wall-clock", "Compile", "Run", "Started"
    return Table(f"Trend, in seconds spent on {cases}", header, values)


def change_table(title: str, changes: Sequence[Change], comparison: Comparison) -> Table:
    if comparison.unlike:
        title += f", with a change of {' and '.join(comparison.unlike)}"
    values = []
    for change in changes:
        spread = f"{min(change.before):.2f} to {max(change.before):.2f}"
        ratio = f"{change.now / change.usual:.2f}x" if change.usual else "-"
        values.append((change.phase, spread, change.usual, change.now, ratio, change.name))
    header = "Phase", "Range", "Before", "Now", "Ratio", "Test or case"
    if any(change.before[1:] for change in changes):
        return Table(title, header, values)
    return Table(title, (header[0], *header[2:]), [(row[0], *row[2:]) for row in values])


def _changes(comparison: Comparison) -> list[Table]:
    names = {
        "Newly failing": comparison.newly_failing,
        "Mended": comparison.mended,
        "No longer run": comparison.no_longer_run,
    }
    return [
        *(Table(title, ("Case",), [(name,) for name in some]) for title, some in names.items()),
        change_table("Slower", comparison.slower, comparison),
        change_table("Faster", comparison.faster, comparison),
    ]


def _flake(flake: Flake) -> Sequence[str | int]:
    low, high = rates.interval(flake.failures, flake.runs)
    rate, interval = f"{flake.failures / flake.runs:.3g}", f"{low:.2g} to {high:.2g}"
    return flake.failures, flake.runs, rate, interval, flake.name
