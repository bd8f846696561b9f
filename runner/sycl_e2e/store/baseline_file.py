"""Reads and writes a baseline as sorted lines of text. See docs/reference/baselines.md."""

import json
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.model.ids import CaseId
from sycl_e2e.results.baseline import DIGEST_DIGITS, Baseline, Listed
from sycl_e2e.store import files
from sycl_e2e.text import one_line

_VERSION = "1"
_HEADER = "# sycl-e2e baseline, version "
_MOST_MEGABYTES = 256
_DIGESTS_PER_LINE = 16  # on average, at most
_DIGEST = re.compile(f"[0-9a-f]{{{DIGEST_DIGITS}}}")
_KIND_OF_DEVICE = re.compile(r"\w+:\w+")
_DEVICE = re.compile(r"\*|\w+:\w+(:[\w.*,-]+)?")  # lit's config may say `arch-intel_gpu_pvc`


class _BadLineError(Exception):
    """A line cannot be read. The message lacks the file and the line's number."""


def encode(baseline: Baseline) -> bytes:
    """Return the content of a baseline's file. Raise a UsageError if `load` could not read it."""
    odd = [kind for kind in baseline.devices if not _KIND_OF_DEVICE.fullmatch(kind)]
    odd += [device for _, device in baseline.listed if not _DEVICE.fullmatch(device)]
    if odd:
        raise UsageError(
            f"a baseline cannot name the device {min(odd)!r}, as it is unlike cuda:gpu"
        )
    lines = [f"device {kind}" for kind in baseline.devices]
    for (case_id, device), entry in baseline.listed.items():
        lines.append(f"{entry} {device} {_quoted(case_id)}")
    for group, digests in baseline.passed.items():
        lines += [f"passed {','.join(row)} {_quoted(group)}" for row in _rows(digests)]
    return "\n".join([_HEADER + _VERSION, *sorted(lines), ""]).encode()


def _rows(digests: Collection[str]) -> list[list[str]]:
    """Group the hashes of passing cases into the lines of a baseline file.

    Hashes share a line if their first digits agree, so that a new case changes only one line.
    """
    digits = 0
    while len(digests) > _DIGESTS_PER_LINE * 16**digits:
        digits += 1
    rows = defaultdict(list)
    for digest in sorted(digests):
        rows[digest[:digits]].append(digest)
    return list(rows.values())


def _quoted(name: str) -> str:
    """Return a name as it is, or as a JSON string if a line of text could not hold it."""
    is_plain = name.isprintable() and name == name.strip() and not name.startswith('"')
    if name and is_plain:
        return name
    return json.dumps(name)


def load(path: Path) -> Baseline:
    """Read a baseline's file. Raise a UsageError that names the line if the file is wrong."""
    lines = [line.strip() for line in files.read_text(path, _MOST_MEGABYTES).split("\n")]
    _check_version(path, lines)
    baseline = Baseline()
    for number, line in enumerate(lines, 1):
        if not line or line.startswith("#"):
            continue
        try:
            _add_line(baseline, line)
        except _BadLineError as error:
            raise UsageError(f"{path}:{number}: {one_line(str(error))}") from None
    return baseline


def _check_version(path: Path, lines: list[str]) -> None:
    # Several baselines may have been joined into one file.
    headers = {number: line for number, line in enumerate(lines, 1) if line.startswith(_HEADER)}
    if not headers:
        raise UsageError(
            f"{path}:1: this is not a baseline, as it lacks the line '{_HEADER}{_VERSION}'; "
            "`sycl-e2e baseline RECORD -o FILE` writes one"
        )
    for number, header in headers.items():
        version = header.removeprefix(_HEADER)
        if version != _VERSION:
            raise UsageError(
                f"{path}:{number}: this baseline has version {version!r}; "
                "upgrade sycl-e2e to read it"
            )


def _add_line(baseline: Baseline, line: str) -> None:
    match line.split(maxsplit=2):
        case ["device", kind] if _KIND_OF_DEVICE.fullmatch(kind):
            baseline.devices.add(kind)
        case ["device", *_]:
            raise _BadLineError("expected one kind of device, as in 'device cuda:gpu'")
        case ["passed", digests, group]:
            baseline.passed.setdefault(_unquoted(group), set()).update(_digests(digests))
        case ["passed", *_]:
            raise _BadLineError("expected 'passed DIGESTS FILE'; if no digest is left, remove it")
        case [word, device, name] if word in list(Listed):
            _add_entry(baseline, Listed(word), device, _unquoted(name))
        case [word, *_] if word in list(Listed):
            raise _BadLineError(f"expected '{word} DEVICE ID', where DEVICE may be *")
        case [word, *_]:
            words = ", ".join([*Listed, "device", "passed"])
            raise _BadLineError(f"a line cannot begin with '{word[:80]}'; use one of {words}")


def _add_entry(baseline: Baseline, entry: Listed, device: str, case_id: CaseId) -> None:
    if not _DEVICE.fullmatch(device):
        raise _BadLineError(f"'{device}' is not a device such as cuda:gpu or cuda:gpu:0, nor *")
    earlier = baseline.listed.setdefault((case_id, device), entry)
    if earlier is not entry:
        raise _BadLineError(f"an earlier line lists {case_id} as {earlier}; remove one of the two")


def _digests(text: str) -> list[str]:
    digests = text.split(",")
    for digest in digests:
        if not _DIGEST.fullmatch(digest):
            raise _BadLineError(
                f"'{digest}' is not a digest; expected {DIGEST_DIGITS} hexadecimal digits each, "
                "with commas and no spaces between them"
            )
    return digests


def _unquoted(text: str) -> CaseId:
    if not text.startswith('"'):
        return CaseId(text)
    try:
        return CaseId(json.loads(text))
    except json.JSONDecodeError as error:
        raise _BadLineError(f"a name in quotes must be one JSON string: {error.msg}") from None
