"""Writes the result files that a run or a merge was asked for."""

import functools
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.model.spec import Outputs
from sycl_e2e.reports import formats, junit
from sycl_e2e.results.record import Record
from sycl_e2e.store import files, records


def clear(outputs: Outputs, sparing: Sequence[Path] = ()) -> None:
    """Remove older result files, so that an earlier green cannot outlive a run that fails early.

    This keeps the files in `sparing`.
    """
    files.reserve(outputs, sparing)


def write(outputs: Outputs, record: Record) -> None:
    """Write the record in each format that has a path. One failure does not stop the others."""
    renderers = (records.encode, formats.lit_json, junit.junit, formats.trace)
    files.for_each(
        functools.partial(files.write, path, render(record))
        for path, render in zip(outputs, renderers, strict=True)
        if path
    )
