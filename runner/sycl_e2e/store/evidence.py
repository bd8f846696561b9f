"""Saves what a wrong result was computed from, as a numpy archive."""

import contextlib
import hashlib
import io
import zipfile
from pathlib import Path

import msgspec
import numpy as np

from sycl_e2e.errors import UsageError
from sycl_e2e.oracle import Array
from sycl_e2e.store import files

FOLDER = files.STATE / "evidence"
_BYTES_PER_ARRAY = 1 << 20
_ARRAYS = 12
_FILES_KEPT = 100


class Evidence(msgspec.Struct, kw_only=True):
    """What `replay` needs to run a wrong result again."""

    version: int = 1
    path: str  # the test's file
    selector: str  # what follows the path in the case's id
    subcase: str | None
    seed: int
    device: str
    inputs: str  # a digest of all of them, cut or not
    message: str
    compiler: str | None = None
    compiler_flags: str = ""


def digest(inputs: list[Array]) -> str:
    hashed = hashlib.sha256()
    for array in inputs:
        hashed.update(array.tobytes())
    return hashed.hexdigest()[:16]


def pack(evidence: Evidence, arrays: dict[str, Array]) -> bytes:
    kept = {
        name: array if array.nbytes <= _BYTES_PER_ARRAY else array.flat[: _BYTES_PER_ARRAY // 16]
        for name, array in list(arrays.items())[:_ARRAYS]
    }
    archive = io.BytesIO()
    about = np.frombuffer(msgspec.json.encode(evidence), np.uint8)
    np.savez(archive, about=about, **kept)  # type: ignore[arg-type]
    return archive.getvalue()


def save(evidence: Evidence, arrays: dict[str, Array]) -> Path:
    key = hashlib.sha256(msgspec.json.encode(evidence)).hexdigest()[:12]
    path, partial = FOLDER / f"{key}.npz", FOLDER / f"{key}.partial"
    FOLDER.mkdir(parents=True, exist_ok=True)
    try:
        partial.write_bytes(pack(evidence, arrays))
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # another worker may be pruning too
        for old in newest_first()[_FILES_KEPT:]:
            old.unlink()
    return path


def newest_first() -> list[Path]:
    return sorted(FOLDER.glob("*.npz"), key=lambda path: path.stat().st_mtime, reverse=True)


def load(path: Path) -> Evidence:
    try:
        with zipfile.ZipFile(path) as archive, archive.open("about.npy") as about:
            evidence = msgspec.json.decode(np.load(about).tobytes(), type=Evidence)
    except (OSError, KeyError, ValueError, zipfile.BadZipFile, msgspec.DecodeError) as error:
        raise UsageError(
            f"{path} is not evidence ({error}); give a file from .sycl-e2e/evidence/"
        ) from None
    if evidence.version != 1:
        raise UsageError(f"{path} has version {evidence.version}; upgrade sycl-e2e to read it")
    return evidence
