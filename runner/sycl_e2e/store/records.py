"""Record files, and the bounded history of them."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from sycl_e2e.errors import UsageError
from sycl_e2e.results.record import FORMAT, VERSION, CaseResult, Record
from sycl_e2e.store import files

HISTORY = files.STATE / "runs"
_RUNS_KEPT, _MEGABYTES_KEPT = 50, 256
_TAIL = b"\n]}\n"


class _Header(msgspec.Struct):
    format: object = None
    version: object = None


def is_record(text: str) -> bool:
    return f'"{FORMAT}"' in text[:200]


def load(path: Path) -> Record:
    return parse(path, files.read_text(path, 512))


def parse(path: Path, text: str) -> Record:
    try:
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT:
            raise UsageError(f"{path} is not a record; `sycl-e2e run --record FILE` writes one")
        if header.version != VERSION:
            raise UsageError(f"{path} has version {header.version}; upgrade sycl-e2e to read it")
        return msgspec.json.decode(text, type=Record)
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a whole record ({error}); `sycl-e2e run --record FILE` writes one"
        ) from None


def save(path: Path, record: Record) -> None:
    files.write(path, msgspec.json.encode(record) + b"\n")


def history(suite: str | None = None, megabytes: int = _MEGABYTES_KEPT) -> Iterator[Record]:
    """The local runs, of one suite or of all, newest first."""
    budget = megabytes * files.MEGABYTE
    for path in _newest_first():
        try:
            budget -= path.stat().st_size
            record = load(path)
        except FileNotFoundError:  # pruned by another run
            continue
        except (UsageError, OSError) as error:
            files.warn(f"skipping a file in the history: {error}")
            continue
        if suite in (None, record.suite):
            yield record
        if budget < 0:
            return


def _newest_first() -> list[Path]:
    return sorted(HISTORY.glob("*.json"), reverse=True)  # the names begin with the time


def _prune() -> None:
    size = 0
    for age, path in enumerate(_newest_first()):
        with contextlib.suppress(OSError):
            size += path.stat().st_size
            if age >= _RUNS_KEPT or (age and size > _MEGABYTES_KEPT * files.MEGABYTE):
                path.unlink()


class _Journal:
    """A record on disk that is valid JSON after every result, so that a kill loses nothing."""

    def __init__(self, path: Path, record: Record) -> None:
        head = msgspec.json.encode(record).removesuffix(b"]}")
        files.write(path, head + _TAIL)
        self._descriptor = os.open(path, os.O_WRONLY)
        self._end, self._separator = len(head), b"\n"

    def append(self, case: CaseResult) -> None:
        entry = self._separator + msgspec.json.encode(case)
        size = self._end + len(_TAIL)
        # Claim the room first, as blank space: a full disk then leaves the JSON valid.
        if os.pwrite(self._descriptor, b" " * len(entry), size) < len(entry):
            raise OSError("no space left")
        os.pwrite(self._descriptor, entry + _TAIL, self._end)
        self._end, self._separator = self._end + len(entry), b",\n"

    def close(self) -> None:
        os.close(self._descriptor)


class Recorder:
    """Keeps a running record in the history and in the user's file."""

    def __init__(self, record: Record, path: Path | None = None) -> None:
        self.record, self._path = record, path
        self._in_history = HISTORY / f"{record.run}.json"
        self._journals: list[_Journal] = []
        self._warned = False
        if path and (path.is_file() or not path.exists()):
            self._journals.append(_Journal(path, record))
        with self._only_warning():
            self._journals.append(_Journal(self._in_history, record))
            files.write(files.STATE / ".gitignore", b"*\n")

    def add(self, case: CaseResult) -> None:
        self.record.cases.append(case)
        for journal in self._journals:
            with self._only_warning():
                journal.append(case)

    def finish(self) -> None:
        for journal in self._journals:
            journal.close()
        with self._only_warning():
            save(self._in_history, self.record)
            _prune()
        if self._path:
            save(self._path, self.record)

    @contextlib.contextmanager
    def _only_warning(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UsageError) as error:
            if not self._warned:
                files.warn(f"this run may be missing from the history: {error}")
            self._warned = True
