"""Record files, and the bounded history of them."""

import contextlib
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import msgspec

from sycl_e2e.errors import UsageError
from sycl_e2e.model.ids import CaseId
from sycl_e2e.results.record import FORMAT, VERSION, CaseResult, Record
from sycl_e2e.store import files
from sycl_e2e.store.old_records import migrate

HISTORY = files.STATE / "runs"
_RUNS_KEPT = 50  # and as many trials of proofs, so that a long proof pushes no run out
_PROOF = ".proof.json"
_MEGABYTES_KEPT = 256
_MEGABYTES_READ = 512
_TAIL = b"\n]}\n"  # closes the list of cases, and the record
_ROOM = 1 << 14  # bytes by which a running record's file grows


def _as_case_id(wanted: type, value: object) -> CaseId:
    """Convert a decoded value to the only type in a record that msgspec does not know."""
    if not isinstance(value, str):
        raise TypeError("Expected `str`")
    return CaseId(value)


_encode = msgspec.json.Encoder(enc_hook=str).encode
_decode = msgspec.json.Decoder(Record, dec_hook=_as_case_id).decode


class _Header(msgspec.Struct):
    """The keys that every version of a record has."""

    format: object = None
    version: object = None


def is_record(text: str) -> bool:
    """Return whether a file's text begins like a record."""
    return f'"{FORMAT}"' in text[:200]


def load(path: Path) -> Record:
    return parse(path, read_text(path))


def read_text(path: Path) -> str:
    return files.read_text(path, _MEGABYTES_READ)


def parse(path: Path, text: str) -> Record:
    """Decode a record of any released version. `path` is only named in errors."""
    try:
        header = msgspec.json.decode(text, type=_Header)
        if header.format != FORMAT:
            raise UsageError(f"{path} is not a record; `sycl-e2e run --record FILE` writes one")
        if header.version not in range(1, VERSION + 1):
            raise UsageError(f"{path} has version {header.version!r}; upgrade sycl-e2e to read it")
        return migrate(_decode(text))
    except (msgspec.DecodeError, RecursionError) as error:
        raise UsageError(
            f"{path} is not a whole record ({error}); `sycl-e2e run --record FILE` writes one"
        ) from None
    except MemoryError:
        raise UsageError(f"there is not enough memory to read {path}") from None


def encode(record: Record) -> bytes:
    return _encode(record) + b"\n"


def history(suite: str | None = None, megabytes: int = _MEGABYTES_KEPT) -> Iterator[Record]:
    """Yield this folder's runs, newest first, of one suite or of all. Stop after `megabytes`."""
    budget = megabytes * files.MEGABYTE
    for path in history_files():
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


def suite_of(record: Record | None) -> list[str]:
    """Return the folder of a record's suite as a list of paths, which is empty if it is gone."""
    if record and os.path.exists(record.suite):
        return [record.suite]
    return []


def history_files() -> list[Path]:
    """Return the files of this folder's history, newest first."""
    return sorted(HISTORY.glob("*.json"), reverse=True)  # the names begin with the time


def _prune() -> None:
    """Delete the oldest runs that exceed the history's limits. Always keep the newest run."""
    size = 0
    kept = Counter[bool]()  # by whether they are trials
    for age, path in enumerate(history_files()):
        is_trial = path.name.endswith(_PROOF)
        kept[is_trial] += 1
        with contextlib.suppress(OSError):
            size += path.stat().st_size
            is_too_large = size > _MEGABYTES_KEPT * files.MEGABYTE
            if kept[is_trial] > _RUNS_KEPT or (age > 0 and is_too_large):
                path.unlink()


class _GrowingFile:
    """A record on disk that is valid JSON after every result, so that a kill loses nothing."""

    def __init__(self, path: Path, record: Record) -> None:
        head = _encode(record).removesuffix(b"]}")
        files.write(path, head + _TAIL)
        self._descriptor = os.open(path, os.O_WRONLY)
        self._end = len(head)  # where the next result goes
        self._separator = b"\n"
        self._size = len(head) + len(_TAIL)

    def append(self, case: CaseResult) -> None:
        entry = self._separator + _encode(case)
        # Claim the room first, as blank space: a full disk then leaves the JSON valid.
        needed = self._end + len(entry) + len(_TAIL)
        if needed > self._size:
            room = b" " * max(len(entry), _ROOM)
            self._size += os.pwrite(self._descriptor, room, self._size)
        if needed > self._size:
            raise OSError("no space left")
        os.pwrite(self._descriptor, entry + _TAIL, self._end)
        self._end += len(entry)
        self._separator = b",\n"

    def close(self) -> None:
        os.close(self._descriptor)


class Recorder:
    """Keeps a running record in the history and in the user's file."""

    def __init__(self, record: Record, path: Path | None = None) -> None:
        self.record = record
        self._in_history = HISTORY / f"{record.run}.json"
        if record.proof:
            self._in_history = HISTORY / f"{record.run}{_PROOF}"
        self._files: list[_GrowingFile] = []
        self._warned = False
        if path and not files.is_stream(path):
            self._files.append(_GrowingFile(path, record))
        with self._only_warning():
            self._files.append(_GrowingFile(self._in_history, record))
            files.write(files.STATE / ".gitignore", b"*\n")

    def add(self, case: CaseResult) -> None:
        """Add a result to the record, and to its files."""
        self.record.cases.append(case)
        for file in self._files:
            try:
                file.append(case)
            except OSError as error:
                self._warn(error)

    def finish(self) -> None:
        """Write the finished record to the history. The user's file is one of the other outputs."""
        while self._files:
            self._files.pop().close()
        with self._only_warning():
            files.write(self._in_history, encode(self.record))
            _prune()

    @contextlib.contextmanager
    def _only_warning(self) -> Iterator[None]:
        """Turn a failure to write, inside the `with` block, into a warning."""
        try:
            yield
        except (OSError, UsageError) as error:
            self._warn(error)

    def _warn(self, error: Exception) -> None:
        if not self._warned:
            files.warn(f"this run may be missing from the history: {error}")
        self._warned = True
