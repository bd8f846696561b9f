"""The report as text and as Markdown."""

import re

from sycl_e2e.reports import console, history_words
from sycl_e2e.reports.analysis import Analysis
from sycl_e2e.reports.causes import Cause
from sycl_e2e.reports.facts import facts
from sycl_e2e.reports.formats import details
from sycl_e2e.reports.summary import cause_text
from sycl_e2e.reports.tables import (
    Table,
    flakes,
    history_tables,
    shard_table,
    time_table,
    trend_table,
    unit_table,
)
from sycl_e2e.text import counted, one_line

_MOST_ROWS = 30
_MOST_CAUSES = 20
# Limits for each cause in Markdown, because GitHub takes a summary of up to 1 MB.
_MOST_NAMES = 100
_OUTPUT_AT_EACH_END = 8000  # characters
_FLAKE_COMMANDS = "To quarantine or to bisect the flaky cases"
_REST = "`sycl-e2e report -v` and the page have them all."


def text(analysis: Analysis, *, everything: bool = False) -> str:
    """Return the report on a run as plain text. `everything` shows every failure and every row.

    The summary comes last, where a terminal leaves it in view.
    """
    parts = [table_text(shard_table(analysis.record), everything=everything)]
    parts.append(table_text(unit_table(analysis.record), everything=everything))
    parts += _failure_texts(analysis, everything=everything)
    for table in (*history_tables(analysis), trend_table(analysis), time_table(analysis)):
        parts.append(table_text(table, everything=everything))
    if commands := _commands_for_flakes(analysis):
        parts.append("\n  ".join([f"{_FLAKE_COMMANDS}:", *map(one_line, commands)]))
    parts.append("\n".join(f"{name + ':':13}{value}" for name, value in facts(analysis).items()))
    return "\n\n".join(part for part in parts if part)


def _failure_texts(analysis: Analysis, *, everything: bool) -> list[str]:
    """Return a paragraph for each of the first causes, or with `everything` for each failure."""
    causes = analysis.causes
    if everything:
        parts = []
        for cause in causes:
            parts.append(cause_text(cause, history=analysis.story_of(cause)))
            parts += [f"{case.verdict}: {name}\n{details(case)}" for name, case in cause.cases[1:]]
        return parts
    parts = [cause_text(cause, history=analysis.story_of(cause)) for cause in causes[:_MOST_CAUSES]]
    hidden = sum(len(cause.cases) for cause in causes) - len(parts)
    if hidden:
        parts.append(f"`sycl-e2e report -v` shows {counted(hidden, 'more case')} in full.")
    return parts


def _commands_for_flakes(analysis: Analysis) -> list[str]:
    """Return the commands that quarantine and bisect the flaky cases at the top of the table."""
    found = []
    for story in flakes(analysis)[:_MOST_ROWS]:
        case = analysis.record.cases[analysis.history.numbers[story.name]]
        found += history_words.commands(story, case.id)
    return found


def table_text(table: Table, *, everything: bool = False) -> str:
    """Return a table as text under its title, or an empty text if the table has no rows."""
    if not table.values:
        return ""
    limit = None if everything else _MOST_ROWS
    return f"{table.title}:\n{console.table(table.header, table.rows(), limit)}"


def markdown(analysis: Analysis) -> str:
    """Return the report on a run as Markdown, short enough for the summary of a CI job."""
    record = analysis.record
    state = "green" if record.green else "not green"
    lines = [f"## sycl-e2e: {state}", ""]
    lines += [f"- **{name}:** {_escaped(value)}" for name, value in facts(analysis).items()]
    for cause in analysis.causes[:_MOST_CAUSES]:
        lines += _cause_lines(cause, analysis.story_of(cause))
    hidden = len(analysis.causes) - _MOST_CAUSES
    if hidden > 0:
        lines += ["", f"And {counted(hidden, 'more cause')}. {_REST}"]
    tables = history_tables(analysis)
    tables += [time_table(analysis), trend_table(analysis), unit_table(record), shard_table(record)]
    for table in tables:
        if table.values:
            lines += _table_lines(table)
    if commands := _commands_for_flakes(analysis):
        lines += ["", f"### {_FLAKE_COMMANDS}", *_fenced("\n".join(map(one_line, commands)))]
    return "\n".join(lines) + "\n"


def _table_lines(table: Table) -> list[str]:
    """Return the Markdown lines of a table's title and its first rows."""
    rows = table.rows()
    alignments = ["--:"] * (len(table.header) - 1) + [":--"]
    shown = [list(map(_escaped, row)) for row in rows[:_MOST_ROWS]]
    lines = ["", f"### {table.title}", ""]
    lines += [f"| {' | '.join(row)} |" for row in (table.header, alignments, *shown)]
    if len(rows) > _MOST_ROWS:
        lines += ["", f"And {len(rows) - _MOST_ROWS:,} more. {_REST}"]
    return lines


def _cause_lines(cause: Cause, history: str) -> list[str]:
    """Return the Markdown lines of a cause of failure: one example, and the other cases' names."""
    example_name, example = cause.cases[0]
    others = [name for name, _ in cause.cases[1:]]
    lines = ["", f"### {_escaped(cause.title)}", ""]
    if others:
        lines.append(f"- **In common:** {_escaped(cause.common)}")
    lines.append(f"- **Example:** {_escaped(example_name)}")
    if history:
        lines.append(f"- **History:** {_escaped(history)}")
    lines += _fenced(details(example))
    if others:
        lines += ["", f"<details><summary>{counted(len(others), 'other case')}</summary>"]
        lines += _fenced("\n".join(one_line(name) for name in others[:_MOST_NAMES]))
        if len(others) > _MOST_NAMES:
            lines += ["", f"And {len(others) - _MOST_NAMES:,} more. {_REST}"]
        lines += ["", "</details>"]
    return lines


def _fenced(text: str) -> list[str]:
    """Return the lines of a Markdown code block that holds the text, cut in the middle if long."""
    if len(text) > 2 * _OUTPUT_AT_EACH_END:
        text = f"{text[:_OUTPUT_AT_EACH_END]}\n[... cut ...]\n{text[-_OUTPUT_AT_EACH_END:]}"
    most_backticks = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, most_backticks + 1)
    return ["", fence, text, fence]


def _escaped(text: str) -> str:
    """Return the text on one line, escaped so that GitHub makes no markup, link or emoji of it."""
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*_\[\]|~#@$!]|:(?=//|\w+:)", r"\\\g<0>", text)
