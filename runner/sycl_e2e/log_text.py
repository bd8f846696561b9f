"""Keeps a CI system from obeying what a test has printed."""

import os
import re

from sycl_e2e.text import printable

_WORKFLOW_COMMAND = re.compile(r"(?m)^\s*:(?=:)|##(?=\[)")


def inert(text: str) -> str:
    """Printable, and in GitHub Actions with a space in whatever would be a command."""
    text = printable(text)
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", text) if os.getenv("GITHUB_ACTIONS") else text
