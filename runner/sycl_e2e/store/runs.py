"""Finds the runs in many record files, without keeping those records in memory."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from sycl_e2e.errors import UsageError
from sycl_e2e.results.merge import merge, merged_name
from sycl_e2e.results.record import FORMAT, VERSION, Identity, Record
from sycl_e2e.store import files, records

_LONGEST_RUN = 12 * 3600  # seconds between the starts of a run's partitions


class _Label(msgspec.Struct):
    """The keys of a record that say which run it is a part of."""

    format: str
    version: int
    run: str
    started: float
    suite: str
    seed: int = 0
    proof: bool = False
    plan: str = ""
    params: dict[str, str] = {}
    partition: tuple[int, int] = (1, 1)
    identity: Identity = {}


class _File(NamedTuple):
    path: Path
    label: _Label


class StoredRun(NamedTuple):
    """The files of one run: a whole record, or some partitions."""

    parts: list[_File]

    @property
    def name(self) -> str:
        """Return the `run` of the record that `load` gives."""
        labels = sorted((part.label for part in self.parts), key=lambda label: label.partition)
        if labels[0].partition == (1, 1):
            return labels[0].run
        return merged_name([label.run for label in labels])

    def is_merged_in(self, record: Record) -> bool:
        """Return whether `merge` has made that record of exactly this run's parts."""
        labels = sorted((part.label for part in self.parts), key=lambda label: label.partition)
        return record.run == merged_name([label.run for label in labels])

    @property
    def started(self) -> float:
        return max(part.label.started for part in self.parts)

    @property
    def suite(self) -> str:
        return self.parts[0].label.suite

    @property
    def names_of_parts(self) -> set[str]:
        return {part.label.run for part in self.parts}

    def load(self, allowed: Collection[str]) -> Record:
        """Read the run. Its partitions may differ in the `allowed` subjects."""
        parts = [records.load(part.path) for part in self.parts]
        if parts[0].partition == (1, 1):
            return parts[0]
        return merge(parts, allowed)


def record_files(paths: Iterable[Path]) -> list[Path]:
    """Return the named files, and every record at any depth of the named folders."""
    found = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
            continue
        inside = [file for file in sorted(path.rglob("*.json")) if _begins_like_a_record(file)]
        if not inside:
            raise UsageError(f"{path} holds no record; `sycl-e2e run --record FILE` writes one")
        found += inside
    return found


def in_files(
    paths: Iterable[Path], allowed: Collection[str], without: Collection[str] = ()
) -> list[StoredRun]:
    """Return the runs in some records, newest first. Put the partitions of each run together.

    Those may differ in the `allowed` subjects. `without` has the `run` of each record to leave out.
    """
    return _runs(map(_read, paths), allowed, without)


def in_history(allowed: Collection[str], without: Collection[str]) -> list[StoredRun]:
    """Return the runs of this folder's history, as `in_files` does."""
    return _runs(_history(), allowed, without)


def latest_in_history() -> Path | None:
    return next((one.path for one in _history()), None)


def _history() -> Iterator[_File]:
    """Yield the readable records of this folder's history, without the trials of proofs."""
    for path in records.history_files():
        try:
            found = _read(path)
        except UsageError as error:
            files.warn(f"skipping a file in the history: {error}")
            continue
        if not found.label.proof:
            yield found


def _runs(
    found: Iterable[_File], allowed: Collection[str], without: Collection[str]
) -> list[StoredRun]:
    distinct = {one.label.run: one for one in found if one.label.run not in without}
    by_count = defaultdict(list)
    for one in sorted(distinct.values(), key=lambda one: -one.label.started):
        by_count[one.label.partition[1]].append(one)
    runs = [run for alike in by_count.values() for run in _joined(alike, allowed)]
    by_name = {run.name: run for run in runs}  # a merged record may lie beside its partitions
    return sorted(by_name.values(), key=lambda run: -run.started)


def _joined(newest_first: list[_File], allowed: Collection[str]) -> list[StoredRun]:
    """Divide records that have the same number of partitions into runs."""
    if len({one.label.partition for one in newest_first}) == len(newest_first):
        return [StoredRun(newest_first)]  # if these do not belong together, `merge` says why
    runs: list[StoredRun] = []
    for one in newest_first:
        fitting = (run for run in runs if _belongs_to(one.label, run, allowed))
        if run := next(fitting, None):
            run.parts.append(one)
        else:
            runs.append(StoredRun([one]))
    return runs


def _belongs_to(label: _Label, run: StoredRun, allowed: Collection[str]) -> bool:
    if any(part.label.partition == label.partition for part in run.parts):
        return False
    first = run.parts[0].label
    subjects = (label.identity.keys() & first.identity.keys()) - {*allowed, "tests"}
    return (
        first.started - label.started < _LONGEST_RUN
        and label.plan == first.plan
        and (label.seed == first.seed or "seed" in allowed)
        and (label.params == first.params or "params" in allowed)
        and all(label.identity[subject] == first.identity[subject] for subject in subjects)
    )


def _read(path: Path) -> _File:
    """Read a record's label. Raise a UsageError if the file is no record."""
    text = records.read_text(path)
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        label = msgspec.json.decode(text, type=_Label)
        if label.format == FORMAT and label.version in range(1, VERSION + 1):
            return _File(path, label)
    records.parse(path, text)  # which says what is wrong
    raise UsageError(f"{path} is not a record")


def _begins_like_a_record(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open(errors="replace") as file:
        return records.is_record(file.read(200))
    return False
