"""Writes the result files that a run or a merge was asked for."""

import functools
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.model.spec import Outputs
from sycl_e2e.reports import formats, junit, opencl_cts
from sycl_e2e.results.record import Record
from sycl_e2e.store import files, records
from sycl_e2e.store.output_files import FileKind, reserve

_KINDS = (FileKind.RECORD, FileKind.LIT_JSON, FileKind.JUNIT, FileKind.TRACE)  # of Outputs.files


def clear(outputs: Outputs, inputs: Sequence[Path | None] = ()) -> None:
    """Remove older result files, so that an earlier green cannot outlive a run that fails early.

    Raise a UsageError if an output is one of the command's `inputs`, or a file of another kind.
    """
    older: list[Path] = []
    if folder := outputs.opencl_cts:
        # The last one need not exist: it shows whether the folder can be written.
        older = list({*folder.glob(f"*{opencl_cts.SUFFIX}"), folder / opencl_cts.SUFFIX})
    named = zip(outputs.files, _KINDS, strict=True)
    reserve([*named, *((path, FileKind.CTS_RESULTS) for path in older)], inputs)


def write(outputs: Outputs, record: Record) -> None:
    """Write the record in each format that has a path. One failure does not stop the others."""
    renderers = (records.encode, formats.lit_json, junit.junit, formats.trace)
    contents = [
        (path, render(record))
        for path, render in zip(outputs.files, renderers, strict=True)
        if path
    ]
    if folder := outputs.opencl_cts:
        contents += [
            (folder / name, data) for name, data in opencl_cts.result_files(record).items()
        ]
    files.for_each(functools.partial(files.write, path, data) for path, data in contents)
