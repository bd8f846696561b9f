"""The result files that a run or a merge was asked for."""

import functools
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.reports import formats, junit
from sycl_e2e.results.record import Record
from sycl_e2e.store import files, records


class Outputs(NamedTuple):
    """Where each format goes, if anywhere."""

    record: Path | None = None
    lit_json: Path | None = None
    junit: Path | None = None
    trace: Path | None = None

    def clear(self, sparing: Sequence[Path] = ()) -> None:
        """A front end's first act: an earlier green must not outlive a run that cannot start."""
        files.reserve(self, sparing)

    def write(self, record: Record) -> None:
        renderers = (records.encode, formats.lit_json, junit.junit, formats.trace)
        files.for_each(
            functools.partial(files.write, path, render(record))
            for path, render in zip(self, renderers, strict=True)
            if path
        )
