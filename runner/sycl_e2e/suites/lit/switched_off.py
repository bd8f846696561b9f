"""Reads the lines that switch a lit test off, and makes lit overlook them."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lit.TestRunner

from sycl_e2e.suites.lit.commands import standing_in

PARAM = "run_disabled"
# The expression of an UNSUPPORTED line whose next line names a tracker.
_TRACKED = re.compile(r"\bUNSUPPORTED:(.*)\n.*\bUNSUPPORTED-TRACKER:")
_XFAIL = re.compile(r"(?<![-\w])XFAIL:(.*)")
_TRACKER = re.compile(r"\b(?:XFAIL|UNSUPPORTED)-TRACKER:(.*)")


def reason(path: str) -> str | None:
    """Return a test's XFAIL lines and tracked UNSUPPORTED lines with their trackers, if any."""
    text = _read(path)
    lines = [f"XFAIL: {found.strip()}" for found in _XFAIL.findall(text)]
    lines += [f"UNSUPPORTED: {found.strip()}" for found in _TRACKED.findall(text)]
    if not lines:
        return None
    trackers = [f"tracker: {found.strip()}" for found in _TRACKER.findall(text)]
    return "; ".join(lines + trackers)


@contextlib.contextmanager
def overlooked() -> Iterator[None]:
    """Make every format miss those lines, until the `with` block ends."""
    parse = lit.TestRunner._parseKeywords

    def parse_the_rest(path: str, *arguments: Any, **options: Any) -> Any:
        parsed = parse(path, *arguments, **options)
        tracked = {
            term.strip() for line in _TRACKED.findall(_read(path)) for term in line.split(",")
        }
        parsed["UNSUPPORTED:"] = [one for one in parsed["UNSUPPORTED:"] or () if one not in tracked]
        parsed["XFAIL:"] = []
        return parsed

    with standing_in(lit.TestRunner, "_parseKeywords", parse_the_rest):
        yield


def _read(path: str) -> str:
    return Path(path).read_text(errors="replace")
