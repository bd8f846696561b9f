"""Names the SYCL runtime that this process has really loaded, and refuses a mixture of two."""

import filecmp
import hashlib
import os
import re
from pathlib import Path

from sycl_e2e.errors import RestartError, UsageError

_LIBSYCL = re.compile(r"libsycl(-preview)?\.so")
# These have no stable interface to libsycl. The CUDA and HIP adapters are left out, since the
# wheels have none and users bring their own.
_PARTS = re.compile(r"libsycl-jit\.so|libur_loader\.so|libur_adapter_(opencl|level_zero)")


def loaded_libsycl() -> Path:
    loaded = _loaded(_LIBSYCL)
    if not loaded:
        raise UsageError("no libsycl was loaded: --compiler must be a DPC++ compiler")
    first, *others = loaded
    if others:
        raise UsageError(
            f"two SYCL runtimes are in one process: {first} and {others[0]}. With --compiler, "
            "no test may import dpctl or another library that has its own."
        )
    return first


def identify(libsycl: Path) -> str:
    """Its version, and a digest to tell apart the many builds that share one."""
    with libsycl.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:8]
    name, _, version = libsycl.name.partition(".so.")
    return f"{name} {version.partition('.')[0]} ({digest})"


def refuse_mixture(libsycl: Path) -> None:
    """Call once the devices are listed, since that loads the adapters."""
    for part in _loaded(_PARTS):
        _refuse_foreign(part, libsycl)


def refuse_other_jit(libsycl: Path) -> None:
    """The run-time compiler is loaded late, and LD_LIBRARY_PATH is searched for it first."""
    folders = filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))
    candidates = (Path(folder, "libsycl-jit.so") for folder in folders)
    if first := next((path for path in candidates if path.is_file()), None):
        _refuse_foreign(first, libsycl)


def need_newest_libstdcxx(folder: Path) -> None:
    """A toolchain may bring a newer C++ library than the one that numpy has already loaded."""
    own = (folder / "libstdc++.so.6").resolve()
    loaded = _loaded(re.compile(r"libstdc\+\+\.so"))
    if own.is_file() and own not in loaded and any(_version(own) > _version(old) for old in loaded):
        raise RestartError(str(own))


def _version(library: Path) -> list[int]:
    return [int(part) for part in library.name.split(".") if part.isdecimal()]


def _refuse_foreign(part: Path, libsycl: Path) -> None:
    own = libsycl.with_name(part.name)
    if not (own.is_file() and (own.samefile(part) or filecmp.cmp(own, part, shallow=False))):
        raise UsageError(
            f"two SYCL releases would be mixed: {libsycl} and {part}. Take {part.parent} out of "
            "LD_LIBRARY_PATH, or test that release as a whole with --compiler."
        )


def _loaded(name: re.Pattern[str]) -> list[Path]:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        paths = {line[line.index("/") :].rstrip("\n") for line in maps if "/lib" in line}
    return sorted(path for path in map(Path, paths) if name.match(path.name))
