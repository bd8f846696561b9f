"""The timing report as one self-contained page."""

from pathlib import Path

import jinja2

from sycl_e2e.reports import timing
from sycl_e2e.reports.analysis import Analysis
from sycl_e2e.reports.formats import details
from sycl_e2e.text import printable

_FAILURES_SHOWN = 200


def page(analysis: Analysis) -> str:
    record = analysis.record
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True
    )
    named = record.named_cases()
    notable = sorted(
        ((name, case) for name, case in named if case.verdict.failed or case.earlier),
        key=lambda pair: not pair[1].verdict.failed,
    )
    failing = {case.shard for _, case in named if case.verdict.failed}
    data = {
        "wall": analysis.wall,
        "bound": analysis.lower_bound,
        "workers": record.workers,
        "shards": [
            {
                "name": shard.name,
                "worker": shard.worker,
                "start": shard.start,
                "predicted": shard.predicted_seconds,
                "measured": shard.wall_seconds,
                "startup": shard.startup_seconds,
                "compile": shard.compile_seconds,
                "run": shard.run_seconds,
                "memory": shard.peak_memory_mb,
                "failed": shard.index in failing,
            }
            for shard in record.shards
        ],
        "cases": [{"name": n, "verdict": c.verdict, "seconds": c.seconds} for n, c in named],
        "trend": [
            {
                "started": run.started,
                "wall": run.wall_seconds,
                "workers": run.workers,
                "green": run.green,
            }
            for point in (analysis.comparison.trend[::-1] if analysis.comparison else [])
            if (run := point.record).wall_seconds
        ],
    }
    html = environment.get_template("report.html").render(
        analysis=analysis,
        facts=timing.facts(analysis),
        tables=timing.history_tables(analysis),
        failures=[(name, case.verdict, details(case)) for name, case in notable[:_FAILURES_SHOWN]],
        more_failures=max(len(notable) - _FAILURES_SHOWN, 0),
        data=data,
    )
    return printable(html)
