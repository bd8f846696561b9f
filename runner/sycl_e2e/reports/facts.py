"""The sentences of a report, each under its label."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sycl_e2e.reports.analysis import Analysis
from sycl_e2e.reports.comparison import Comparison, conditions
from sycl_e2e.reports.summary import LABELS
from sycl_e2e.results.record import Record
from sycl_e2e.text import counted


def facts(analysis: Analysis) -> dict[str, str]:
    record, comparison = analysis.record, analysis.comparison
    compared = _compared(record, comparison) if comparison else {}
    found = _outcome(record) | compared | _speed(analysis)
    return {label: text for label, text in found.items() if text}


def when(record: Record) -> str:
    return f"{datetime.fromtimestamp(record.started, UTC):%Y-%m-%d %H:%M} UTC"


def _outcome(record: Record) -> dict[str, str]:
    counts = record.counts()
    verdicts = ", ".join(f"{counts[v]:,} {name.lower()}" for v, name in LABELS.items() if counts[v])
    if len(record.cases) < record.assigned:
        verdicts += f"; incomplete: {record.assigned - len(record.cases):,} have no result"
    share = "/".join(map(str, record.partition))
    return {
        "Cases": verdicts or "none",
        "Partition": f"only {share} of the plan" if share != "1/1" else "",
        "Problems": "; ".join(record.problems[:10]),
        "Notes": "; ".join(record.notes[:10]),
        "Device": "; ".join(map(str, record.devices)),
    }


def _speed(analysis: Analysis) -> dict[str, str]:
    record, bound, best = analysis.record, analysis.bound, analysis.advice
    if not record.shards:
        return {"Wall-clock": "this run timed no shard"}
    startup, compiling, running = (
        sum(getattr(shard, f"{phase}_seconds") for shard in record.shards)
        for phase in ("startup", "compile", "run")
    )
    idle = max(analysis.wall * record.workers - analysis.work, 0)
    found = {
        "Wall-clock": f"{analysis.wall:.2f} s on {counted(record.workers, 'worker')}, "
        f"predicted {record.predicted_seconds:.2f} s",
        "Efficiency": f"{analysis.efficiency:.0%}; the lower bound is {bound.seconds:.2f} s",
        "Worker time": f"start-up {startup:.1f} s, compile {compiling:.1f} s, "
        f"run {running:.1f} s, idle {idle:.1f} s",
    }
    if case := bound.longest:
        found["Longest"] = f"{case.id}, {case.seconds:.2f} s"
        if (setup := bound.longest_seconds - case.seconds) >= 0.005:
            found["Longest"] += f", after {setup:.2f} s of start-up and building"
    if best:
        found["Bottleneck"] = best.bottleneck
        found["What to do"] = f"{best.cure} That would gain up to {best.gain:.1f} s."
    return found


def _compared(record: Record, comparison: Comparison) -> dict[str, str]:
    previous, baseline = comparison.previous, comparison.baseline
    verdicts = (
        f"{len(comparison.newly_failing):,} newly failing, {len(comparison.mended):,} mended and "
        f"{len(comparison.no_longer_run):,} no longer run, against the run of {when(previous)}."
    )
    if not baseline:
        return {"Verdicts": verdicts + _differed([previous], record)}
    runs = f"the median of {len(baseline)} runs up to" if baseline[1:] else "the run of"
    times = (
        f"{len(comparison.slower):,} slower and {len(comparison.faster):,} faster than in {runs} "
        f"{when(baseline[0])}, over {counted(comparison.timed, 'shared case')}."
    )
    return {
        "Verdicts": verdicts + ("" if previous is baseline[0] else _differed([previous], record)),
        "Times": times + _differed(baseline, record),
    }


def _differed(earlier: Sequence[Record], record: Record) -> str:
    parts = []
    for what, now in conditions(record).items():
        then = dict.fromkeys(conditions(run)[what] or "none" for run in earlier)
        if list(then) != [now or "none"]:
            parts.append(f"{what} ({' or '.join(then)}, now {now or 'none'})")
    return f" The runs differ in {' and '.join(parts)}." if parts else ""
