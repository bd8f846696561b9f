"""A record in other tools' formats: lit's JSON and Chrome's trace events."""

import msgspec

from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.text import printable


def details(case: CaseResult) -> str:
    """Every attempt's output, and the reproducer."""
    parts = [
        f"--- attempt {number}: {attempt.verdict} ---\n{attempt.output.rstrip()}"
        for number, attempt in enumerate(case.earlier, 1)
    ]
    parts += [f"--- attempt {len(parts) + 1}: {case.verdict} ---"] if parts else []
    parts += [case.output.rstrip(), case.reproducer and f"reproduce:     {case.reproducer}"]
    return printable("\n".join(filter(None, parts)))


def lit_json(record: Record) -> bytes:
    tests = [
        {"name": name, "code": case.verdict, "elapsed": case.seconds, "output": details(case)}
        for name, case in record.named_cases()
    ]
    document = {"elapsed": record.wall_seconds, "tests": tests}
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def trace(record: Record) -> bytes:
    events: list[dict[str, object]] = [
        {
            "ph": "M",
            "name": "thread_name",
            "pid": 1,
            "tid": lane,
            "args": {"name": f"worker {lane}"},
        }
        for lane in sorted({shard.worker for shard in record.shards})
    ]
    for shard in record.shards:
        phases = ("startup_seconds", "compile_seconds", "run_seconds", "predicted_seconds")
        events.append(
            {
                "ph": "X",
                "name": shard.name,
                "pid": 1,
                "tid": shard.worker,
                "ts": round(shard.start * 1e6),
                "dur": round(shard.wall_seconds * 1e6),
                "args": {phase: getattr(shard, phase) for phase in phases},
            }
        )
    return msgspec.json.encode({"traceEvents": events})
