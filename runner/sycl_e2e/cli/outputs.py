"""The result files and the exit code that `run` and `merge` have in running."""

import contextlib
from argparse import Namespace

from sycl_e2e.core.model import Verdict
from sycl_e2e.core.record import Record
from sycl_e2e.reports import formats
from sycl_e2e.store import files


def clear(args: Namespace) -> None:
    """An earlier run's green files must not outlive a run that is killed or cannot start."""
    for path in (args.output, args.xunit_xml_output, args.record):
        with contextlib.suppress(OSError):
            if path and path.is_file() and not path.is_symlink():
                path.unlink()


def write(args: Namespace, record: Record) -> None:
    for path, render in (
        (args.output, formats.lit_json),
        (args.xunit_xml_output, formats.junit),
        (args.time_trace_output, formats.trace),
    ):
        if path:
            files.write(path, render(record))


def exit_code(args: Namespace, record: Record) -> int:
    flaky = args.fail_on_flaky and Verdict.FLAKYPASS in record.counts()
    return 0 if record.green and not flaky else 1
