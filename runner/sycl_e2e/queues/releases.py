"""Names the SYCL runtime that this process has really loaded, and refuses a mixture of two."""

import ctypes
import filecmp
import hashlib
import os
import re
from pathlib import Path

from sycl_e2e.errors import RestartError, UsageError
from sycl_e2e.process.own import mapped_files

_LIBSYCL = re.compile(r"libsycl(-preview)?\.so")
_LIBSTDCXX = re.compile(r"libstdc\+\+\.so")
# These parts of a runtime have no stable interface to libsycl. The CUDA and HIP adapters are left
# out, since the wheels have none and users bring their own.
_PARTS = re.compile(r"libsycl-jit\.so|libur_loader\.so|libur_adapter_(opencl|level_zero)")


def loaded_libsycl() -> Path:
    """Return the path of the libsycl in this process. Raise UsageError unless there is just one."""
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
    """Return a name for a libsycl file, such as `libsycl 9 (abfb194c)`.

    The name has a digest of the file, since many builds share one version.
    """
    with libsycl.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()[:8]
    name, _, version = libsycl.name.partition(".so.")
    major_version = version.partition(".")[0]
    return f"{name} {major_version} ({digest})"


def refuse_mixture(libsycl: Path) -> None:
    """Raise UsageError if a loaded part of the runtime is from another release than `libsycl`.

    Call this after the devices are listed, since listing them loads the adapters.
    """
    for part in _loaded(_PARTS):
        _refuse_foreign(part, libsycl)


def refuse_other_jit(libsycl: Path) -> None:
    """Raise UsageError if LD_LIBRARY_PATH has the run-time compiler of another SYCL release.

    The run-time compiler is loaded only at the first build, too late for `refuse_mixture`.
    """
    for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":"):
        compiler = Path(folder, "libsycl-jit.so")
        if folder and compiler.is_file():
            _refuse_foreign(compiler, libsycl)
            return  # the loader takes the first that it finds


def need_newest_libstdcxx(folder: Path) -> None:
    """Raise RestartError if `folder` has a newer libstdc++ than this process has loaded.

    A toolchain may need its own C++ library, but numpy has already loaded the system's.
    """
    if _loaded(_LIBSTDCXX) and (offered := newer_libstdcxx(folder)):
        raise RestartError(str(offered))


def newer_libstdcxx(folder: Path) -> Path | None:
    """Return the folder's libstdc++, if that is newer than the one that this process loads."""
    offered = (folder / "libstdc++.so.6").resolve()
    if not offered.is_file():
        return None
    ctypes.CDLL("libstdc++.so.6")
    loaded = _loaded(_LIBSTDCXX)
    if offered not in loaded and any(_version(offered) > _version(one) for one in loaded):
        return offered
    return None


def _version(library: Path) -> list[int]:
    """Return the numbers in a library's file name, such as [6, 0, 30] for libstdc++.so.6.0.30."""
    return [int(part) for part in library.name.split(".") if part.isdecimal()]


def _refuse_foreign(part: Path, libsycl: Path) -> None:
    """Raise UsageError unless the library `part` equals the file of its name beside `libsycl`."""
    own = libsycl.with_name(part.name)
    if own.is_file() and (own.samefile(part) or filecmp.cmp(own, part, shallow=False)):
        return
    raise UsageError(
        f"two SYCL releases would be mixed: {libsycl} and {part}. Take {part.parent} out of "
        "LD_LIBRARY_PATH, or test that release as a whole with --compiler."
    )


def _loaded(name: re.Pattern[str]) -> list[Path]:
    """Return the libraries in this process whose file names begin with a match of `name`."""
    return sorted({file.path for file in mapped_files() if name.match(file.path.name)})
