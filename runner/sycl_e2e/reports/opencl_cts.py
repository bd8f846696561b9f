"""A record in the JSON of OpenCL-CTS's own harness, which the suite's comparison script reads."""

import json
import os
import re
from collections import defaultdict

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import CaseResult, Record

SUFFIX = ".sycl-e2e.json"  # so that we can remove our own older files, and no others
_NEVER_RAN = (Verdict.SKIPPED, Verdict.UNRESOLVED)
_WORDS = {Verdict.PASS: "pass", Verdict.XPASS: "pass", Verdict.UNSUPPORTED: "skip"}


def result_files(record: Record) -> dict[str, bytes]:
    """Return the name and the content of a file for each call of one of the suite's programs."""
    by_call = defaultdict(list)
    for case in record.cases:
        by_call[case.id.file].append(case)
    files: dict[str, bytes] = {}
    for call, cases in sorted(by_call.items()):
        stated = {name: value for case in cases for name, value in case.properties}
        # A program that never ran has stated nothing, and must not be left out for that.
        if "cmd" not in stated and any(case.verdict not in _NEVER_RAN for case in cases):
            continue
        program, _, arguments = call.partition(" ")
        command = stated.get("cmd", os.path.basename(program))
        content = {
            "cmd": command,
            "args": stated.get("args", arguments),  # the harness sorts them, and leaves some out
            "results": {case.id.selector: _word(case) for case in cases},
        }
        stem = re.sub(r"[^\w.-]", "_", command)
        files[f"{len(files) + 1:03}-{stem}{SUFFIX}"] = f"{json.dumps(content, indent=2)}\n".encode()
    return files


def _word(case: CaseResult) -> str:
    """Return what the harness would have said, with no retry, excuse or baseline."""
    return _WORDS.get(case.without_baseline or case.verdict, "fail")
