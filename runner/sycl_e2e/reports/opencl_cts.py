"""A record in the JSON of OpenCL-CTS's own harness, which the suite's comparison script reads."""

import json
import os
import re
from collections import defaultdict

from sycl_e2e.model.outcomes import Verdict
from sycl_e2e.results.record import CaseResult, Record

SUFFIX = ".sycl-e2e.json"  # so that we can remove our own older files, and no others
_WORDS = {Verdict.PASS: "pass", Verdict.XPASS: "pass", Verdict.UNSUPPORTED: "skip"}


def result_files(record: Record) -> dict[str, bytes]:
    """Return the name and the content of a file for each call of a program."""
    by_test = defaultdict(list)
    for case in record.cases:
        by_test[case.test].append(case)
    files = {}
    for number, (test, cases) in enumerate(sorted(by_test.items()), 1):
        program, _, arguments = test.partition(" ")
        # The harness states its arguments in its own order, and without those that select cases.
        stated = [value for case in cases for name, value in case.properties if name == "args"]
        results = {case.variant: _word(case) for case in cases}
        content = {"cmd": program, "args": next(iter(stated), arguments), "results": results}
        stem = re.sub(r"[^\w.-]", "_", os.path.basename(program))
        files[f"{number:03}-{stem}{SUFFIX}"] = f"{json.dumps(content, indent=2)}\n".encode()
    return files


def _word(case: CaseResult) -> str:
    """Return what the harness would have said, with no retry, excuse or baseline."""
    return _WORDS.get(case.without_baseline or case.verdict, "fail")
