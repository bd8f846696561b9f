"""Shows failures as annotations in GitHub Actions."""

import os
import sys
from collections.abc import Mapping

from sycl_e2e.reports.console import write
from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import Record
from sycl_e2e.text import printable

_MOST, _LENGTH = 10, 4000  # GitHub shows no more than this of a step's errors


def annotate(record: Record, paths: Mapping[str, str]) -> None:
    """`paths` gives the file of each test, where that is known."""
    if os.getenv("GITHUB_ACTIONS") != "true":
        return
    errors = [({"title": "sycl-e2e"}, problem) for problem in record.problems]
    for name, case in record.named_cases():
        if not case.verdict.green:
            properties = {"title": f"{case.verdict}: {name}"}
            if path := paths.get(case.test):
                properties["file"] = os.path.relpath(path, os.getenv("GITHUB_WORKSPACE", "."))
            errors.append((properties, details(case)[-_LENGTH:] or "It did not run."))
    for properties, message in errors[:_MOST]:
        fields = ",".join(f"{key}={_escaped(text, ':,')}" for key, text in properties.items())
        # On a line of its own, even after pytest's dots.
        write(f"\n::error {fields}::{_escaped(message)}", sys.stdout)


def _escaped(text: str, more: str = "") -> str:
    return "".join(f"%{ord(c):02X}" if c in f"%\r\n{more}" else c for c in printable(text))
