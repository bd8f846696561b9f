"""Damages a record, and gives what still loads to `merge`, `report` and `baseline`."""

from pathlib import Path
from typing import Any

import msgspec

from fuzzing import damage, own_files
from fuzzing.campaign import Target
from sycl_e2e.cli.main import main
from sycl_e2e.errors import UsageError
from sycl_e2e.model.outcomes import Reason, Verdict
from sycl_e2e.store import baseline_file, records

_DEVICE = "cuda:gpu:0"


def _case(variant: str, verdict: str, **more: Any) -> dict[str, Any]:
    case = {"id": f"t.py::sum/{variant}", "test": "t.py::sum", "verdict": verdict, "seconds": 0.5}
    return case | {"device": _DEVICE, "shard": 0} | more


def _record(run: str, partition: list[int], cases: list[dict[str, Any]]) -> dict[str, Any]:
    build = {"test": "t.py::sum", "kind": "sycl", "cases": ["half"], "seconds": 1.0, "share": 0.5}
    shard = {"index": 0, "name": "t.py::sum", "worker": 0, "start": 0.1, "predicted_seconds": 2.0}
    shard |= {"wall_seconds": 3.0, "cpu_seconds": 2.0, "compile_seconds": 1.0, "run_seconds": 1.5}
    shard |= {"peak_memory_mb": 90.0, "host": "a", "builds": [build, build | {"members": 2}]}
    return {
        "format": "sycl-e2e record",
        "version": 3,
        "run": run,
        "started": 1.7e9,
        "suite": "absent",
        "params": {"--build": ""},
        "seed": 1,
        "workers": 2,
        "plan": "abc",
        "partition": partition,
        "selected": [case["id"] for case in (*_CASES, *_OTHER_CASES)],
        "left_out": ["t.py::scan"],
        "searched": ["t.py"],
        "changed_since": {"revision": "main", "commit": "c0ffee", "unaffected_tests": 1},
        "promised": ["p :: sums"],
        "fulfilled": {"p :: sums": ["t.py::sum/half"]},
        "pooled": False,
        "assigned": len(cases),
        "devices": [{"id": _DEVICE, "name": "card", "platform": "CUDA", "driver": "1.0"}],
        "identity": {"commit": {"": "c0ffee"}, "settings": {"baseline": "none"}},
        "predicted_seconds": 2.0,
        "wall_seconds": 3.5,
        "waited_seconds": 0.1,
        "notes": ["a note"],
        "doubts": [{"how": "it exited with 1", "device": _DEVICE, "failures": ["t.py::sum/half"]}],
        "steps": [{"name": "a.cpp.o", "target": "sums", "start": 0.0, "seconds": 1.0}],
        "inputs": own_files.BUILDS["builds"]["inputs"],
        "shards": [shard],
        "cases": cases,
    }


_CASES = [
    _case("half", "FAIL", reason="wrong result", output="got: 1\nexpected: 2", message="wrong"),
    _case("int", "PASS", properties=[["cmd", "test_sum"]], spared_build_seconds=5.0),
    _case("long", "FLAKYPASS", earlier=[{"verdict": "FAIL", "seconds": 0.1, "output": "x"}]),
    _case("char", "XFAIL", without_baseline="TIMEOUT", excuse="Listed.", compile_seconds=0.2),
]
_OTHER_CASES = [_case("float", "PASS"), _case("double", "UNSUPPORTED", message="no fp64")]
_SAMPLES = [_record("first", [1, 2], _CASES), _record("whole", [1, 1], _CASES + _OTHER_CASES)]
_WORDS = [*map(str, Verdict), *map(str, Reason), "opencl:cpu:0", "card", "s :: a.cpp", "a b:c"]
_MERGE_OUTPUTS = "--record=m.json -o lit.json --xunit-xml-output=j.xml --opencl-cts-results=cts"


def _check_round_trip(data: bytes) -> bool:
    Path("a.json").write_bytes(data)
    try:
        record = records.load(Path("a.json"))
    except UsageError:
        return False
    assert records.parse(Path(), records.encode(record).decode()) == record
    record.paths = ["absent"]  # or `report` would list the tests in whatever folder they name
    Path("a.json").write_bytes(records.encode(record))
    return True


def _check_merge(data: bytes) -> bool:
    if not _check_round_trip(data):
        return False
    Path("b.json").write_bytes(msgspec.json.encode(_record("second", [2, 2], _OTHER_CASES)))
    Path("given.txt").write_text(own_files.BASELINE)
    parts = ["a.json"] if b'"whole"' in data else ["a.json", "b.json"]
    baseline = ["--baseline=given.txt"] * (len(data) % 2)
    if main(["merge", *parts, *baseline, *_MERGE_OUTPUTS.split()]) != 2:
        records.load(Path("m.json"))
    if main(["baseline", *parts, "-o", "made.txt"]) == 0:
        baseline_file.load(Path("made.txt"))
    return True


def _check_report(data: bytes) -> bool:
    if not _check_round_trip(data):
        return False
    other = _record("other", [1, 1], _CASES + _OTHER_CASES) | {"paths": ["absent"]}
    Path("b.json").write_bytes(msgspec.json.encode(other))
    subject, earlier = ("a.json", "b.json") if len(data) % 3 else ("b.json", "a.json")
    main(["report", subject, "-v", "--against", earlier, "--html=r.html", "--markdown=r.md"])
    return True


TARGETS = [
    Target("record-merge", damage.of_json(_SAMPLES, _WORDS), _check_merge, share=0.2),
    Target("record-report", damage.of_json(_SAMPLES, _WORDS), _check_report, share=0.2),
]
