"""A record in other tools' formats: lit's JSON and Chrome's trace events."""

from collections.abc import Iterator, Sequence

import msgspec

from sycl_e2e.model.building import Step
from sycl_e2e.results.record import CaseResult, Record, ShardResult
from sycl_e2e.text import printable

_BRIEF_LINES = 30
_ROUNDING = 0.002  # seconds


def details(case: CaseResult, *, brief: bool = False) -> str:
    """Return the output of every attempt at a case, and the command that reproduces it."""
    parts = []
    for number, attempt in enumerate(case.earlier, 1):
        parts.append(f"--- attempt {number}: {attempt.verdict} ---\n{attempt.output.rstrip()}")
    if case.earlier:
        parts.append(f"--- attempt {len(case.earlier) + 1}: {case.verdict} ---")
    if output := case.output.rstrip():
        parts.append(output)
    if case.host:
        parts.append(f"host:          {case.host}")
    if case.reproducer:
        parts.append(f"reproduce:     {case.reproducer}")
    text = printable("\n".join(parts))
    if brief:
        return _first_and_last_lines(text)
    return text


def _first_and_last_lines(text: str) -> str:
    lines = text.splitlines()
    if len(lines) <= _BRIEF_LINES:
        return text
    half = _BRIEF_LINES // 2
    return "\n".join([*lines[:half], "[... -v shows it all ...]", *lines[-half:]])


def lit_json(record: Record) -> bytes:
    """Return a record as the JSON that lit's -o writes."""
    tests = [
        {"name": name, "code": case.verdict, "elapsed": case.seconds, "output": details(case)}
        for name, case in record.named_cases()
    ]
    document = {"elapsed": record.wall_seconds, "tests": tests}
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def trace(record: Record) -> bytes:
    """Return a record's shards as a timeline in Chrome's trace-event JSON.

    Each host is shown as a process, and each worker as a thread.
    """
    hosts = sorted({shard.host for shard in record.shards})
    pids = {host: number for number, host in enumerate(hosts, 1)}
    workers = sorted({(shard.host, shard.worker) for shard in record.shards})
    events = [_naming_event(host, pids[host], worker) for host, worker in workers]
    events += [_shard_event(shard, pids[shard.host]) for shard in record.shards]
    build = len(hosts) + 1
    if record.steps:
        events.append({"ph": "M", "name": "process_name", "pid": build, "args": {"name": "build"}})
    for step, lane in in_lanes(record.steps):
        times = {"ts": round(step.start * 1e6), "dur": round(step.seconds * 1e6)}
        events.append({"ph": "X", "name": step.name, "pid": build, "tid": lane, **times})
    return msgspec.json.encode({"traceEvents": events})


def in_lanes(steps: Sequence[Step]) -> Iterator[tuple[Step, int]]:
    """Yield each step of a build with the first lane of a timeline that is free for it."""
    ends: list[float] = []  # of each lane's latest step
    for step in sorted(steps, key=lambda step: step.start):
        free = [lane for lane, end in enumerate(ends) if end <= step.start + _ROUNDING]
        if not free:
            free = [len(ends)]
            ends.append(0)
        ends[free[0]] = step.start + step.seconds
        yield step, free[0]


def _naming_event(host: str, pid: int, worker: int) -> dict[str, object]:
    name = f"{host} worker {worker}".lstrip()
    return {"ph": "M", "name": "thread_name", "pid": pid, "tid": worker, "args": {"name": name}}


def _shard_event(shard: ShardResult, pid: int) -> dict[str, object]:
    phases = ("startup_seconds", "compile_seconds", "run_seconds", "predicted_seconds")
    return {
        "ph": "X",
        "name": shard.name,
        "pid": pid,
        "tid": shard.worker,
        "ts": round(shard.start * 1e6),
        "dur": round(shard.wall_seconds * 1e6),
        "args": {phase: getattr(shard, phase) for phase in phases},
    }
