"""The report as one self-contained page. The page's script draws the parts that can be long."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path

import jinja2
import msgspec

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports import tables
from sycl_e2e.reports.analysis import Analysis
from sycl_e2e.reports.facts import facts, when
from sycl_e2e.reports.formats import details, in_lanes
from sycl_e2e.text import printable

_MOST_IDLE_WORKERS = 128  # that get an empty row in the timeline
_BUILD_LANES = "the build"
_TEXTS_IN_A_CHUNK = 500
_MOST_UNCOMPRESSED_CHARACTERS = 1_000_000


def page(analysis: Analysis) -> str:
    """Return the report on a run as an HTML page that needs no other file."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    history = tables.history_tables(analysis)
    if analysis.record.steps:
        history.append(tables.unit_table(analysis.record))
    shards = tables.shard_table(analysis.record)
    data = _case_data(analysis)
    data["timeline"] = _timeline_data(analysis)
    data["tables"] = [_table_data(table) for table in (*history, shards)]
    html = environment.get_template("report.html").render(
        analysis=analysis,
        started=when(analysis.record),
        facts=facts(analysis),
        failed=sum(count for verdict, count in analysis.record.counts().items() if verdict.failed),
        history=history,
        time=tables.time_table(analysis),
        trend=tables.trend_table(analysis),
        # Without a `<`, no text can end the element that holds it.
        data=msgspec.json.encode(data).decode().replace("<", r"\u003c"),
    )
    return printable(html)


def _case_data(analysis: Analysis) -> dict[str, object]:
    """Return the cases, their output and the causes of failure, for the page's script.

    A case's row is its verdict, seconds and name. A case with output to show also has the number
    of its cause (0 for none) and the index of its text.
    """
    cause_numbers = {}
    for number, cause in enumerate(analysis.causes, 1):
        for _, case in cause.cases:
            cause_numbers[id(case)] = number
    rows: dict[int, list[object]] = {}
    texts: list[tuple[str, str]] = []
    longest_first = sorted(analysis.record.named_cases(), key=lambda pair: -pair[1].seconds)
    for name, case in longest_first:
        row: list[object] = [case.verdict, round(case.seconds, 3), printable(name)]
        if id(case) in cause_numbers or (case.output and case.verdict is not Verdict.PASS):
            row += [cause_numbers.get(id(case), 0), len(texts)]
            output = details(msgspec.structs.replace(case, reproducer=""))
            texts.append((output, printable(case.reproducer)))
        rows[id(case)] = row
    causes = []
    for cause in analysis.causes:
        _, example = cause.cases[0]
        causes.append(
            (printable(cause.title), printable(cause.common), len(cause.cases), rows[id(example)])
        )
    return {
        "verdicts": list(Verdict),
        "cases": list(rows.values()),
        "chunkSize": _TEXTS_IN_A_CHUNK,
        "chunks": _chunks(texts),
        "causes": causes,
    }


def _chunks(texts: list[tuple[str, str]]) -> Sequence[object]:
    """Divide the cases' outputs and reproducers into chunks, compressed if there is much text.

    A browser then unpacks only the chunks that it shows or searches.
    """
    starts = range(0, len(texts), _TEXTS_IN_A_CHUNK)
    chunks = [texts[start : start + _TEXTS_IN_A_CHUNK] for start in starts]
    characters = sum(len(output) + len(command) for output, command in texts)
    if characters <= _MOST_UNCOMPRESSED_CHARACTERS:
        return chunks
    return [zlib.compress(msgspec.json.encode(chunk)) for chunk in chunks]  # JSON has it in base64


def _timeline_data(analysis: Analysis) -> dict[str, object]:
    """Return the timeline for the page's script: one row for each worker, and the shards in it.

    A shard is its name, its row, whether it had a failure, and four times.
    """
    record = analysis.record
    workers = {(shard.host, shard.worker) for shard in record.shards}
    if not any(host for host, _ in workers):  # a worker that got nothing is worth seeing
        workers |= {("", worker) for worker in range(min(record.workers, _MOST_IDLE_WORKERS))}
    rows = {worker: number for number, worker in enumerate(sorted(workers))}
    failing = {case.shard for case in record.cases if case.verdict.failed}
    shards = []
    for shard in record.shards:
        row = rows[shard.host, shard.worker]
        times = (shard.start, shard.startup_seconds, shard.compile_seconds, shard.wall_seconds)
        rounded = [round(seconds, 4) for seconds in times]
        shards.append((printable(shard.name), row, shard.index in failing, *rounded))
    lanes = [(printable(host), worker) for host, worker in rows]
    for step, lane in in_lanes(record.steps):
        if (_BUILD_LANES, lane) not in lanes:
            lanes.append((_BUILD_LANES, lane))
        row = lanes.index((_BUILD_LANES, lane))
        name = printable(os.path.basename(step.name))
        shards.append((name, row, False, step.start, 0, step.seconds, step.seconds))
    return {
        "wall": analysis.wall,
        "bound": analysis.lower_bound,
        "lanes": lanes,
        "bottleneck": _bottleneck_position(analysis),
        "shards": shards,
    }


def _bottleneck_position(analysis: Analysis) -> int | None:
    """Return the position of the shard that the advice names, or else of the last shard to end."""
    shards = analysis.record.shards
    advised = analysis.advice.shard if analysis.advice else None

    def rank(position: int) -> tuple[bool, float]:
        shard = shards[position]
        return shard.index == advised, shard.start + shard.wall_seconds

    return max(range(len(shards)), key=rank, default=None)


def _table_data(table: tables.Table) -> dict[str, object]:
    """Return a table for the page's script, with the number of decimals to show in each column."""
    digits = []
    if table.values:
        digits = [2 if isinstance(value, float) else 0 for value in table.values[0]]
    rows = []
    for *numbers, name in table.values:
        rounded = [round(value, 3) if isinstance(value, float) else value for value in numbers]
        rows.append([*rounded, printable(str(name))])
    return {"header": table.header, "digits": digits, "rows": rows}
