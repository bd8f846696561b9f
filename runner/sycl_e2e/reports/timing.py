"""The timing report, as text and as Markdown."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sycl_e2e.reports import console
from sycl_e2e.reports.analysis import Analysis
from sycl_e2e.reports.formats import details
from sycl_e2e.reports.summary import LABELS
from sycl_e2e.results import rates
from sycl_e2e.results.record import Record
from sycl_e2e.text import counted, one_line

_TEXT_ROWS, _MARKDOWN_ROWS, _MARKDOWN_FAILURES = 200, 30, 20


class Table(NamedTuple):
    """One table of a report, in any format."""

    title: str
    header: Sequence[str]
    rows: list[Sequence[str]]  # numbers first, and a name last


def facts(analysis: Analysis) -> dict[str, str]:
    record, counts = analysis.record, analysis.record.counts()
    startup, compiling, running = (
        sum(getattr(shard, f"{phase}_seconds") for shard in record.shards)
        for phase in ("startup", "compile", "run")
    )
    verdicts = ", ".join(
        f"{counts[v]:,} {label.lower()}" for v, label in LABELS.items() if counts[v]
    )
    if len(record.cases) < record.assigned:
        verdicts += f"; incomplete: {record.assigned - len(record.cases):,} have no result"
    idle = max(analysis.wall * record.workers - analysis.work, 0)
    share = "/".join(map(str, record.partition))
    devices = list(map(str, record.devices))
    return {
        "Cases": verdicts or "none",
        **({"Partition": f"only {share} of the plan"} if share != "1/1" else {}),
        **({"Problems": "; ".join(record.problems[:10])} if record.problems else {}),
        **({"Device": "; ".join(devices)} if devices else {}),
        "Wall-clock": f"{analysis.wall:.2f} s on {counted(record.workers, 'worker')}, "
        f"predicted {record.predicted_seconds:.2f} s",
        "Efficiency": f"{analysis.efficiency:.0%} of the lower bound, {analysis.lower_bound:.2f} s",
        "Worker time": f"start-up {startup:.1f} s, compile {compiling:.1f} s, "
        f"run {running:.1f} s, idle {idle:.1f} s",
        "Lost": ", ".join(f"{loss} {seconds:.2f} s" for loss, seconds in analysis.losses.items()),
    } | (
        {
            "Bottleneck": best.bottleneck,
            "What to do": f"{best.cure} That would gain up to {best.gain:.1f} s.",
        }
        if (best := analysis.advice)
        else {}
    )


def shard_table(record: Record) -> Table:
    rows: list[Sequence[str]] = []
    for shard in sorted(record.shards, key=lambda shard: -shard.wall_seconds):
        times = (
            shard.predicted_seconds,
            shard.wall_seconds,
            shard.compile_seconds,
            shard.run_seconds,
        )
        rows.append([str(shard.worker), *(f"{seconds:.2f}" for seconds in times), shard.name])
    return Table("Shards", ("Worker", "Predicted", "Measured", "Compile", "Run", "Shard"), rows)


def history_tables(analysis: Analysis) -> list[Table]:
    changes = analysis.comparison.slower if analysis.comparison else []
    slower = Table(
        "Slower than their history",
        ("Usual", "Now", "Test"),
        [(f"{item.usual:.2f}", f"{item.now:.2f}", item.name) for item in changes],
    )
    flaky = Table(
        "Flaky in the history", ("Failures", "Attempts", "Rate", "95% interval", "Case"), []
    )
    for flake in analysis.flakes:
        low, high = rates.interval(flake.failures, flake.runs)
        rate, interval = f"{flake.failures / flake.runs:.3g}", f"{low:.2g} to {high:.2g}"
        flaky.rows.append((str(flake.failures), str(flake.runs), rate, interval, flake.name))
    return [table for table in (slower, flaky) if table.rows]


def text(analysis: Analysis) -> str:
    parts = [
        f"{table.title}:\n{console.table(table.header, table.rows, _TEXT_ROWS)}"
        for table in (shard_table(analysis.record), *history_tables(analysis))
    ]
    parts += [
        f"{case.verdict}: {name}\n{details(case)}"
        for name, case in analysis.record.named_cases()
        if case.verdict.failed or case.earlier
    ][:_MARKDOWN_FAILURES]
    parts.append("\n".join(f"{name + ':':13}{value}" for name, value in facts(analysis).items()))
    return "\n\n".join(parts)


def markdown(analysis: Analysis) -> str:
    lines = [f"## sycl-e2e: {'green' if analysis.record.green else 'not green'}", ""]
    lines += [f"- **{name}:** {_escaped(value)}" for name, value in facts(analysis).items()]
    notable = [(n, c) for n, c in analysis.record.named_cases() if c.verdict.failed or c.earlier]
    for name, case in notable[:_MARKDOWN_FAILURES]:
        output = details(case)[-4000:]
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", output)), default=0))
        lines += ["", f"### {case.verdict}: {_escaped(name)}", "", fence, output, fence]
    if hidden := notable[_MARKDOWN_FAILURES:]:
        lines += ["", f"And {len(hidden):,} more."]
    for table in (*history_tables(analysis), shard_table(analysis.record)):
        rule = ["--:"] * (len(table.header) - 1) + [":--"]
        rows = [[*row[:-1], _escaped(row[-1])] for row in table.rows[:_MARKDOWN_ROWS]]
        lines += ["", f"### {table.title}", ""]
        lines += [f"| {' | '.join(row)} |" for row in (table.header, rule, *rows)]
        if rest := table.rows[_MARKDOWN_ROWS:]:
            lines += ["", f"And {len(rest):,} more."]
    return "\n".join(lines) + "\n"


def _escaped(text: str) -> str:
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|~#@$!]|:(?=//|\w+:)", r"\\\g<0>", text)
