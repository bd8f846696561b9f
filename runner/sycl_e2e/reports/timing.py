"""The report as text and as Markdown."""

import re

from sycl_e2e.reports import console
from sycl_e2e.reports.analysis import Analysis
from sycl_e2e.reports.causes import Cause
from sycl_e2e.reports.facts import facts
from sycl_e2e.reports.formats import details
from sycl_e2e.reports.summary import cause_text
from sycl_e2e.reports.tables import Table, history_tables, shard_table, time_table, trend_table
from sycl_e2e.text import counted, one_line

_ROWS, _CAUSES = 30, 20
_NAMES, _OUTPUT = 100, 8000  # for each cause: GitHub takes a summary of up to 1 MB
_REST = "`sycl-e2e report -v` and the page have them all."


def text(analysis: Analysis, *, everything: bool = False) -> str:
    """The answer comes last, where a terminal leaves it in view."""
    record, found = analysis.record, analysis.causes
    parts = [table_text(shard_table(record), everything=everything)]
    for cause in found if everything else found[:_CAUSES]:
        parts.append(cause_text(cause))
        if everything:
            parts += [f"{c.verdict}: {name}\n{details(c)}" for name, c in cause.cases[1:]]
    if not everything and (hidden := sum(len(c.cases) for c in found) - len(found[:_CAUSES])):
        parts.append(f"`sycl-e2e report -v` shows {counted(hidden, 'more case')} in full.")
    tables = *history_tables(analysis), trend_table(analysis), time_table(analysis)
    parts += [table_text(table, everything=everything) for table in tables]
    parts.append("\n".join(f"{name + ':':13}{value}" for name, value in facts(analysis).items()))
    return "\n\n".join(filter(None, parts))


def table_text(table: Table, *, everything: bool = False) -> str:
    rows = console.table(table.header, table.rows(), None if everything else _ROWS)
    return f"{table.title}:\n{rows}" if table.values else ""


def markdown(analysis: Analysis) -> str:
    record, found = analysis.record, analysis.causes
    lines = [f"## sycl-e2e: {'green' if record.green else 'not green'}", ""]
    lines += [f"- **{name}:** {_escaped(value)}" for name, value in facts(analysis).items()]
    for cause in found[:_CAUSES]:
        lines += _cause(cause)
    if hidden := found[_CAUSES:]:
        lines += ["", f"And {counted(len(hidden), 'more cause')}. {_REST}"]
    tables = *history_tables(analysis), time_table(analysis), trend_table(analysis)
    for table in (*tables, shard_table(record)):
        if rows := table.rows():
            rule = ["--:"] * (len(table.header) - 1) + [":--"]
            shown = [[*row[:-1], _escaped(row[-1])] for row in rows[:_ROWS]]
            lines += ["", f"### {table.title}", ""]
            lines += [f"| {' | '.join(row)} |" for row in (table.header, rule, *shown)]
            lines += ["", f"And {len(rows) - _ROWS:,} more. {_REST}"] if rows[_ROWS:] else []
    return "\n".join(lines) + "\n"


def _cause(cause: Cause) -> list[str]:
    (name, example), *others = cause.cases
    lines = ["", f"### {_escaped(cause.title)}", ""]
    lines += [f"- **In common:** {_escaped(cause.common)}"] if others else []
    lines += [f"- **Example:** {_escaped(name)}", *_fenced(details(example))]
    if others:
        lines += ["", f"<details><summary>{counted(len(others), 'other case')}</summary>"]
        lines += _fenced("\n".join(one_line(name) for name, _ in others[:_NAMES]))
        lines += ["", f"And {len(others) - _NAMES:,} more. {_REST}"] if others[_NAMES:] else []
        lines += ["", "</details>"]
    return lines


def _fenced(text: str) -> list[str]:
    if len(text) > 2 * _OUTPUT:
        text = f"{text[:_OUTPUT]}\n[... cut ...]\n{text[-_OUTPUT:]}"
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return ["", fence, text, fence]


def _escaped(text: str) -> str:
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|~#@$!]|:(?=//|\w+:)", r"\\\g<0>", text)
