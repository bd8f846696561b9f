"""The report as one self-contained page. Its script draws whatever can be long."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import jinja2
import msgspec

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports import tables
from sycl_e2e.reports.analysis import Analysis
from sycl_e2e.reports.facts import facts, when
from sycl_e2e.reports.formats import details
from sycl_e2e.text import printable

_IDLE_LANES = 128
_CHUNK, _PLAIN_TEXT = 500, 1_000_000  # texts; characters


def page(analysis: Analysis) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    history = tables.history_tables(analysis)
    data = _cases(analysis) | {
        "timeline": _timeline(analysis),
        "tables": [_table(table) for table in (*history, tables.shard_table(analysis.record))],
    }
    html = environment.get_template("report.html").render(
        analysis=analysis,
        started=when(analysis.record),
        facts=facts(analysis),
        failed=sum(n for verdict, n in analysis.record.counts().items() if verdict.failed),
        history=history,
        time=tables.time_table(analysis),
        trend=tables.trend_table(analysis),
        # Without a `<`, no text can end the element that holds it.
        data=msgspec.json.encode(data).decode().replace("<", r"\u003c"),
    )
    return printable(html)


def _cases(analysis: Analysis) -> dict[str, object]:
    """A row is its verdict, seconds and name, and if need be the numbers of its cause and text."""
    found, named = analysis.causes, analysis.record.named_cases()
    numbers = {id(case): n for n, cause in enumerate(found, 1) for _, case in cause.cases}
    rows: dict[int, list[object]] = {}
    texts: list[tuple[str, str]] = []
    for name, case in sorted(named, key=lambda pair: -pair[1].seconds):
        rows[id(case)] = [case.verdict, round(case.seconds, 3), printable(name)]
        if id(case) in numbers or (case.output and case.verdict is not Verdict.PASS):
            rows[id(case)] += [numbers.get(id(case), 0), len(texts)]
            output = details(msgspec.structs.replace(case, reproducer=""))
            texts.append((output, printable(case.reproducer)))
    return {
        "verdicts": list(Verdict),
        "cases": list(rows.values()),
        "chunkSize": _CHUNK,
        "chunks": _chunks(texts),
        "causes": [
            (printable(c.title), printable(c.common), len(c.cases), rows[id(c.cases[0][1])])
            for c in found
        ],
    }


def _chunks(texts: list[tuple[str, str]]) -> Sequence[object]:
    """Much output is compressed, so that a browser reads only what it shows or searches."""
    chunks = [texts[start : start + _CHUNK] for start in range(0, len(texts), _CHUNK)]
    if sum(len(output) + len(command) for output, command in texts) <= _PLAIN_TEXT:
        return chunks
    return [zlib.compress(msgspec.json.encode(chunk)) for chunk in chunks]  # JSON has it in base64


def _timeline(analysis: Analysis) -> dict[str, object]:
    """A lane is a host and a worker. A shard is its name, lane, failure, and four times."""
    record, shards = analysis.record, analysis.record.shards
    used = {(shard.host, shard.worker) for shard in shards}
    if not any(host for host, _ in used):  # a worker that got nothing is worth seeing
        used |= {("", worker) for worker in range(min(record.workers, _IDLE_LANES))}
    lanes = {lane: number for number, lane in enumerate(sorted(used))}
    failing = {case.shard for case in record.cases if case.verdict.failed}
    named = analysis.advice.shard if analysis.advice else None
    return {
        "wall": analysis.wall,
        "bound": analysis.lower_bound,
        "lanes": [(printable(host), worker) for host, worker in lanes],
        "bottleneck": max(
            range(len(shards)),
            key=lambda n: (shards[n].index == named, shards[n].start + shards[n].wall_seconds),
            default=None,
        ),
        "shards": [
            (
                printable(s.name),
                lanes[s.host, s.worker],
                s.index in failing,
                *(round(t, 4) for t in (s.start, s.startup_seconds, s.compile_seconds)),
                round(s.wall_seconds, 4),
            )
            for s in shards
        ],
    }


def _table(table: tables.Table) -> dict[str, object]:
    digits = [2 * isinstance(value, float) for value in table.values[0]] if table.values else []
    rows = [
        [*(round(v, 3) if isinstance(v, float) else v for v in row[:-1]), printable(str(row[-1]))]
        for row in table.values
    ]
    return {"header": table.header, "digits": digits, "rows": rows}
