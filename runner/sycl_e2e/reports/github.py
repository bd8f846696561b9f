"""Shows failures as annotations in GitHub Actions."""

import os
import sys
from collections.abc import Mapping

from sycl_e2e.reports.formats import details
from sycl_e2e.results.record import Record
from sycl_e2e.streams import write_line
from sycl_e2e.text import printable

# GitHub shows no more than this of a step's errors.
_MOST_ERRORS = 10
_MOST_CHARACTERS = 4000


def annotate(record: Record, paths: Mapping[str, str]) -> None:
    """Print a run's problems and red cases as error annotations, if in GitHub Actions.

    `paths` gives the file of each test, where that is known.
    """
    if os.getenv("GITHUB_ACTIONS") != "true":
        return
    errors = [({"title": "sycl-e2e"}, problem) for problem in record.problems]
    for name, case in record.named_cases():
        if not case.verdict.green:
            properties = {"title": f"{case.verdict}: {name}"}
            if path := paths.get(case.test):
                properties["file"] = os.path.relpath(path, os.getenv("GITHUB_WORKSPACE", "."))
            errors.append((properties, details(case)[-_MOST_CHARACTERS:] or "It did not run."))
    for properties, message in errors[:_MOST_ERRORS]:
        fields = ",".join(f"{key}={_escaped(text, ':,')}" for key, text in properties.items())
        # The line break puts the command on a line of its own, even after pytest's dots.
        write_line(f"\n::error {fields}::{_escaped(message)}", sys.stdout)


def _escaped(text: str, also: str = "") -> str:
    """Percent-encode what would end a workflow command, and the characters in `also`."""
    text = printable(text)
    for character in f"%\r\n{also}":
        text = text.replace(character, f"%{ord(character):02X}")
    return text
