"""The report as one self-contained page. The page's script draws the parts that can be long."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import jinja2
import msgspec

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.reports import history_words, tables
from sycl_e2e.reports.analysis import Analysis
from sycl_e2e.reports.facts import facts
from sycl_e2e.reports.formats import details, in_lanes
from sycl_e2e.reports.history import History, PastRun
from sycl_e2e.reports.stories import State
from sycl_e2e.results.record import CaseResult
from sycl_e2e.text import printable

_MOST_IDLE_WORKERS = 128  # that get an empty row in the timeline
_BUILD_LANES = "the build"
_CASES_IN_A_CHUNK = 500
_QUICK_COMPRESSION = 3
_MOST_UNCOMPRESSED_BYTES = 50_000  # of a chunk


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
        started=history_words.when(analysis.record.started),
        facts=facts(analysis),
        failed=sum(count for verdict, count in analysis.record.counts().items() if verdict.failed),
        history=[
            (re.sub(r"\W+", "-", one.title.partition(",")[0].lower()), one) for one in history
        ],
        time=tables.time_table(analysis),
        trend=tables.trend_table(analysis),
        # Without a `<`, no text can end the element that holds it.
        data=msgspec.json.encode(data).decode().replace("<", r"\u003c"),
    )
    return printable(html)


def _case_data(analysis: Analysis) -> dict[str, object]:
    """Return the cases, their details and the causes of failure, for the page's script.

    A case's row is its verdict, seconds and name, the number of its cause (0 for none), the number
    of the words by which the filter also finds it, and the number of its details.
    """
    record = analysis.record
    cause_numbers = {}
    for number, cause in enumerate(analysis.causes, 1):
        for _, case in cause.cases:
            cause_numbers[id(case)] = number
    marks = _marks(analysis)
    shard_names = {shard.index: shard.name for shard in record.shards}
    phrases: dict[str, int] = {}
    rows: dict[int, list[object]] = {}
    named = record.named_cases()
    for number, (name, case) in sorted(enumerate(named), key=lambda one: -one[1][1].seconds):
        words = marks.get(name, ""), case.reason or "", shard_names.get(case.shard or 0, "")
        phrase = phrases.setdefault(printable("\n".join(words)), len(phrases))
        group = cause_numbers.get(id(case), 0)
        rows[id(case)] = [
            case.verdict,
            round(case.seconds, 3),
            printable(name),
            group,
            phrase,
            number,
        ]
    causes = [
        (
            *map(printable, (cause.title, cause.common, analysis.story_of(cause))),
            len(cause.cases),
            rows[id(cause.example)],
        )
        for cause in analysis.causes
    ]
    return {
        "verdicts": list(Verdict),
        "cases": list(rows.values()),
        "phrases": list(phrases),
        "chunkSize": _CASES_IN_A_CHUNK,
        "details": _chunks(_details(analysis, name, case) for name, case in named),
        "runs": [_run_data(run) for run in analysis.history.runs],
        "results": _chunks(_results(analysis.history)),
        "causes": causes,
    }


def _marks(analysis: Analysis) -> dict[str, str]:
    """Return the word that stands beside a case's name: added, broken, fixed or flaky."""
    marks = {}
    if len(analysis.history.runs) > 1:
        marks = {name: str(story.state) for name, story in analysis.stories.items()}
    if analysis.comparison:
        marks |= dict.fromkeys(analysis.comparison.verdicts.added, "added")
    return marks


def _details(analysis: Analysis, name: str, case: CaseResult) -> object:
    """Return a case's output, its story and its commands, or 0 if it has none of those."""
    story = analysis.stories.get(name)
    if case.verdict is Verdict.PASS and not story:
        return 0
    output = details(msgspec.structs.replace(case, reproducer=""))
    sentence, commands = "", [case.reproducer]
    if story and (len(analysis.history.runs) > 1 or story.state is State.FLAKY):
        sentence = history_words.sentence(story)
        commands += history_words.commands(story, case.id)
    return output, printable(sentence), [printable(command) for command in commands if command]


def _run_data(run: PastRun) -> list[str]:
    texts = history_words.when(run.started), run.commit, run.compiler, run.driver
    return list(map(printable, texts))


def _results(history: History) -> Iterator[object]:
    """Yield each case's verdicts and milliseconds in all runs, oldest first."""
    runs = history.runs
    if len(runs) == 1:
        return
    verdicts = zip(*(run.verdicts for run in runs), strict=True)
    seconds = zip(*(run.seconds for run in runs), strict=True)
    for own_verdicts, own_seconds in zip(verdicts, seconds, strict=True):
        yield bytes(own_verdicts), [round(1000 * one) for one in own_seconds]


def _chunks(items: Iterable[object]) -> list[object]:
    """Divide something of each case into chunks, and compress the large ones.

    JSON has those in base64. A browser then unpacks only the chunks that it shows or searches.
    """
    chunks: list[object] = []
    remaining = iter(items)
    while chunk := list(islice(remaining, _CASES_IN_A_CHUNK)):
        encoded = msgspec.json.encode(chunk)
        if len(encoded) > _MOST_UNCOMPRESSED_BYTES:
            chunks.append(zlib.compress(encoded, _QUICK_COMPRESSION))
        else:
            chunks.append(chunk)
    return chunks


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
        rows.append([*map(_printable_cell, rounded), printable(str(name))])
    return {"header": table.header, "digits": digits, "rows": rows}


def _printable_cell(value: object) -> object:
    return printable(value) if isinstance(value, str) else value
