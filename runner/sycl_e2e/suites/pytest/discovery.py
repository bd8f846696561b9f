"""Has pytest collect some paths."""

import functools
import re
import tempfile

from sycl_e2e.errors import UsageError
from sycl_e2e.model.ids import CaseId
from sycl_e2e.model.suite import StartWorkers
from sycl_e2e.process.peers import PeerEndedError
from sycl_e2e.store.files import warn
from sycl_e2e.suites.pytest.messages import Invocation, Listing, ManyItems
from sycl_e2e.suites.pytest.starting import start_early, start_pytest
from sycl_e2e.text import shortened

_PATIENCE = 10  # seconds for pytest to end once it has listed


def collect(invocation: Invocation, start_workers: StartWorkers | None) -> Listing:
    """Return what pytest collects. Raise `UsageError` where pytest would refuse to run it.

    If there are many items, call `start_workers`, so that the workers collect at the same time.
    """
    listing, warnings = _ask_pytest(invocation, start_workers)
    for warning in warnings:
        warn(warning)
    causes = [
        _cause(item.id, item.outcome.output)
        for item in listing.items
        if item.outcome and item.outcome.verdict.failed
    ]
    if causes and not listing.lenient:
        cure = "To run the other tests all the same, add `-- --continue-on-collection-errors`."
        raise UsageError("\n".join(["pytest could not collect:", *causes, cure]))
    return listing


def _ask_pytest(
    invocation: Invocation, start_workers: StartWorkers | None
) -> tuple[Listing, list[str]]:
    with tempfile.TemporaryFile() as log:
        process = start_pytest(invocation, {}, log)
        try:
            while isinstance(reply := process.receive(), ManyItems):
                if start_workers:
                    seeded = invocation._replace(seed=reply.seed)
                    start_workers(functools.partial(start_early, seeded))
            listing, warnings = reply
            process.close(_PATIENCE)
        except PeerEndedError as error:
            log.seek(0)
            output = shortened(log.read().decode(errors="replace")).strip()
            cure = ""
            if any(word.endswith(".csv") for word in invocation.arguments):
                cure = "\nA list of OpenCL-CTS needs --opencl-cts."
            raise UsageError(
                f"{error.ending.sentence('pytest')} before it had listed the tests:\n{output}{cure}"
            ) from None
        finally:
            process.close(0)
    return listing, warnings


def _cause(name: CaseId, report: str) -> str:
    """Return the place and the error from pytest's report of a failed collection."""
    place: str = name
    if found := re.search(r"^(.+:\d+): in <module>$", report, re.MULTILINE):
        place = found[1]
    marked = [line[1:].strip() for line in report.splitlines() if line.startswith("E ")]
    return f"{place}: " + "\n  ".join(marked or report.splitlines())
