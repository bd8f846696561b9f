"""The result files and the exit code that `run` and `merge` have in running."""

import contextlib
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Verdict
from sycl_e2e.reports import formats
from sycl_e2e.results.record import Record
from sycl_e2e.store import files


def clear(args: Namespace, sparing: Sequence[Path] = ()) -> None:
    """An earlier run's green files must not outlive a run that is killed or cannot start."""
    for path in filter(None, (args.output, args.xunit_xml_output, args.record)):
        if path.is_dir():
            raise UsageError(f"{path} is a folder; name a file to write")
        with contextlib.suppress(OSError):
            if (
                path.is_file()
                and not path.is_symlink()
                and path.resolve() not in map(Path.resolve, sparing)
            ):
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
