"""Keeps a CI system from obeying what a test has printed."""

import os
import re

from sycl_e2e.text import printable

_WORKFLOW_COMMAND = re.compile(r"(?m)^\s*:(?=:)|##(?=\[)")


def inert(text: str) -> str:
    """Make a text safe for a log: escape control characters, and break GitHub Actions' commands."""
    text = printable(text)
    if os.getenv("GITHUB_ACTIONS"):
        return _WORKFLOW_COMMAND.sub(r"\g<0> ", text)
    return text
