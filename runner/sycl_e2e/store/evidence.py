"""Saves what a failure came from, as a numpy archive."""

import contextlib
import hashlib
import io
import os
import zipfile
from pathlib import Path

import msgspec
import numpy as np

from sycl_e2e.errors import UsageError
from sycl_e2e.model.cases import Case, Device
from sycl_e2e.model.outcomes import Outcome, Reason
from sycl_e2e.model.spec import Conditions
from sycl_e2e.oracle import Array
from sycl_e2e.store import files
from sycl_e2e.text import printable, shortened

FOLDER = files.STATE / "evidence"
_BYTES_PER_ARRAY = 1 << 20
_LARGEST_ELEMENT = 16  # bytes
_ARRAYS = 12
_FILES_KEPT = 100
_VERSION = 2


class SavedLaunch(msgspec.Struct):
    """One launch of a kernel, as the evidence describes it to a reader."""

    kernel: str
    arguments: str  # with the values of scalars
    global_size: list[int]
    local_size: list[int]


class Evidence(msgspec.Struct, kw_only=True):
    """What `replay` and `shrink` need to run a failure again, and a reader to follow it."""

    version: int = _VERSION
    path: str  # the test's file
    selector: str  # what follows the path in the case's id
    subcase: str | None
    seed: int
    device: str
    inputs: str  # a digest of the whole inputs, of which the archive may hold only a part
    message: str
    compiler: str | None = None
    compiler_flags: str = ""
    # Version 1 has none of these.
    reason: Reason = Reason.WRONG_RESULT
    timeout: float | None = None
    found_on: Device | None = None
    # These are also empty after a crash, a hang or a failed build: the worker may be dead by then.
    source: str = ""
    options: list[str] = []
    launches: list[SavedLaunch] = []


def of(case: Case, device: Device, conditions: Conditions, outcome: Outcome) -> Evidence:
    """Return the `Evidence` of a failed attempt: its seed, device, compiler and message.

    That is all that `replay` and `shrink` need to run the case again.
    """
    toolchain = conditions.spec.toolchain
    compiler = None
    if toolchain.compiler:
        compiler = printable(toolchain.compiler)
    return Evidence(
        path=printable(os.path.relpath(case.test.path)),
        selector=case.id.selector,
        subcase=outcome.subcase,
        seed=conditions.spec.seed,
        device=device.id,
        inputs=outcome.inputs,
        message=printable(shortened(outcome.output)),
        compiler=compiler,
        compiler_flags=printable(toolchain.compiler_flags),
        reason=outcome.reason or Reason.WRONG_RESULT,
        timeout=conditions.timeout_or(case.test.traits.timeout),
        found_on=device,
    )


def attach(outcome: Outcome, evidence: Evidence, arrays: dict[str, Array]) -> None:
    """Save a failure's description and arrays to a file, and put its path into the outcome.

    If the file cannot be written, put the error into the outcome instead.
    """
    try:
        outcome.evidence = os.path.relpath(save(evidence, arrays))
    except OSError as problem:
        outcome.evidence_error = str(problem)


def digest(inputs: list[Array]) -> str:
    """Return a short hash of the bytes of some arrays."""
    hashed = hashlib.sha256()
    for array in inputs:
        hashed.update(array.tobytes())
    return hashed.hexdigest()[:16]


def pack(evidence: Evidence, arrays: dict[str, Array]) -> bytes:
    """Return the bytes of an .npz file that holds a failure's description and its arrays.

    Only the first few arrays are kept, and only the start of a large one.
    """
    kept = dict(list(arrays.items())[:_ARRAYS])
    for name, array in kept.items():
        if array.nbytes > _BYTES_PER_ARRAY:
            kept[name] = array.flat[: _BYTES_PER_ARRAY // _LARGEST_ELEMENT]
    archive = io.BytesIO()
    about = np.frombuffer(msgspec.json.encode(evidence), np.uint8)
    np.savez(archive, about=about, **kept)  # type: ignore[arg-type]
    return archive.getvalue()


def save(evidence: Evidence, arrays: dict[str, Array]) -> Path:
    """Write a failure's description and arrays to an .npz file, and return the file's path.

    The file's name is a hash of the description.
    """
    key = hashlib.sha256(msgspec.json.encode(evidence)).hexdigest()[:12]
    return _store(key, pack(evidence, arrays))


def receive(outcome: Outcome, packed: bytes) -> None:
    """Save the evidence file that another host has sent, as `packed`, for a failed case's outcome.

    The file keeps the name that the outcome gives.
    """
    try:
        _store(Path(outcome.evidence).stem, packed)
    except OSError as problem:
        outcome.evidence_error = str(problem)


def _store(key: str, packed: bytes) -> Path:
    """Write the bytes as the evidence file `KEY.npz`, and return its path.

    Delete the oldest evidence files if there are too many.
    """
    path = FOLDER / f"{key}.npz"
    partial = FOLDER / f"{key}.partial"
    FOLDER.mkdir(parents=True, exist_ok=True)
    try:
        partial.write_bytes(packed)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    with contextlib.suppress(OSError):  # another worker may be pruning too
        for old in newest_first()[_FILES_KEPT:]:
            old.unlink()
    return path


def newest_first() -> list[Path]:
    """Return the paths of this folder's evidence, from the newest to the oldest."""
    return sorted(FOLDER.glob("*.npz"), key=lambda path: path.stat().st_mtime, reverse=True)


def load(path: Path) -> Evidence:
    """Read the description of a failure from an evidence file, without the saved arrays.

    Raise a UsageError for a bad file.
    """
    try:
        with zipfile.ZipFile(path) as archive, archive.open("about.npy") as about:
            evidence = msgspec.json.decode(np.load(about).tobytes(), type=Evidence)
    except (OSError, KeyError, ValueError, zipfile.BadZipFile, msgspec.DecodeError) as error:
        raise UsageError(
            f"{path} is not evidence ({error}); give a file from .sycl-e2e/evidence/"
        ) from None
    if evidence.version not in range(1, _VERSION + 1):
        raise UsageError(f"{path} has version {evidence.version}; upgrade sycl-e2e to read it")
    return evidence
