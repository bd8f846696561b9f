"""A record in other tools' formats: lit's JSON, JUnit XML and Chrome's trace events."""

import itertools
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import CaseResult, Record
from sycl_e2e.text import printable

_SKIPPED = (Verdict.UNSUPPORTED, Verdict.QUARANTINED)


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


def junit(record: Record) -> bytes:
    root = Element("testsuites", time=f"{record.wall_seconds or 0:.3f}")
    named = sorted(record.named_cases(), key=lambda pair: _class_and_name(pair[0]))
    for title, members in itertools.groupby(named, lambda pair: _class_and_name(pair[0])[0]):
        suite, seconds = SubElement(root, "testsuite", name=title), 0.0
        for name, case in members:
            _add_case(suite, name, case)
            seconds += case.seconds
        suite.set("time", f"{seconds:.3f}")
    if record.problems:
        check = SubElement(SubElement(root, "testsuite", name="sycl-e2e"), "testcase", name="merge")
        SubElement(check, "error").text = printable("\n".join(record.problems))
    for element in (root, *root):
        for count, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("errors", "error"),
            ("skipped", "skipped"),
        ):
            element.set(count, str(sum(1 for _ in element.iter(tag))))
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True)) + b"\n"


def _class_and_name(name: str) -> tuple[str, str]:
    outer, _, inner = printable(name).partition("::")
    return outer.strip(), inner.strip() or outer


def _add_case(suite: Element, full_name: str, case: CaseResult) -> None:
    classname, name = _class_and_name(full_name)
    element = SubElement(
        suite, "testcase", classname=classname, name=name, time=f"{case.seconds:.3f}"
    )
    if case.verdict is Verdict.SKIPPED:  # a case left unrun must not look green
        SubElement(element, "error", message="the case was selected but did not run")
    elif case.verdict.failed:
        SubElement(element, "failure", type=case.verdict, message=case.verdict).text = details(case)
    elif case.verdict in _SKIPPED:
        reason = printable(case.output).partition("\n")[0]
        SubElement(element, "skipped", message=reason).text = details(case)
    # Maven Surefire's names, which CI systems know.
    tag = "flakyFailure" if case.verdict is Verdict.FLAKYPASS else "rerunFailure"
    for attempt in case.earlier:
        rerun = SubElement(element, tag, type=attempt.verdict, time=f"{attempt.seconds:.3f}")
        SubElement(rerun, "stackTrace").text = printable(attempt.output)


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
