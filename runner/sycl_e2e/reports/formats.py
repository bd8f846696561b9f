"""A record in other tools' formats: lit's JSON and Chrome's trace events."""

import msgspec

from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.text import printable

_BRIEF_LINES = 30


def details(case: CaseResult, *, brief: bool = False) -> str:
    """Return the output of every attempt at a case, and the command that reproduces it."""
    parts = [
        f"--- attempt {number}: {attempt.verdict} ---\n{attempt.output.rstrip()}"
        for number, attempt in enumerate(case.earlier, 1)
    ]
    parts += [f"--- attempt {len(parts) + 1}: {case.verdict} ---"] if parts else []
    parts += [case.output.rstrip(), case.host and f"host:          {case.host}"]
    parts += [case.reproducer and f"reproduce:     {case.reproducer}"]
    text = printable("\n".join(filter(None, parts)))
    if brief and len(lines := text.splitlines()) > _BRIEF_LINES:
        lines[_BRIEF_LINES // 2 : -_BRIEF_LINES // 2] = ["[... -v shows it all ...]"]
        return "\n".join(lines)
    return text


def lit_json(record: Record) -> bytes:
    tests = [
        {"name": name, "code": case.verdict, "elapsed": case.seconds, "output": details(case)}
        for name, case in record.named_cases()
    ]
    document = {"elapsed": record.wall_seconds, "tests": tests}
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def trace(record: Record) -> bytes:
    pids = {host: n for n, host in enumerate(sorted({s.host for s in record.shards}), 1)}
    events: list[dict[str, object]] = [
        {
            "ph": "M",
            "name": "thread_name",
            "pid": pids[host],
            "tid": worker,
            "args": {"name": f"{host} worker {worker}".lstrip()},
        }
        for host, worker in sorted({(shard.host, shard.worker) for shard in record.shards})
    ]
    for shard in record.shards:
        phases = ("startup_seconds", "compile_seconds", "run_seconds", "predicted_seconds")
        events.append(
            {
                "ph": "X",
                "name": shard.name,
                "pid": pids[shard.host],
                "tid": shard.worker,
                "ts": round(shard.start * 1e6),
                "dur": round(shard.wall_seconds * 1e6),
                "args": {phase: getattr(shard, phase) for phase in phases},
            }
        )
    return msgspec.json.encode({"traceEvents": events})
