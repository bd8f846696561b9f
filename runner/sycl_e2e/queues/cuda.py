"""Sets up the run-time compiler (the JIT) to build for an NVIDIA GPU."""

import os
import shutil
from functools import cache
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.queues.native import Native, NativeError

_LIBSPIRV = "/lib/clang/23/lib/nvptx64-nvidia-cuda/libspirv.l64.signed_char.bc"
_LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
_USUAL_FOLDERS = (Path("/usr/local/cuda"), Path("/opt/cuda"), Path("/usr/lib/cuda"))
# For each architecture, newest first: the first version of PTX that has the architecture.
# A driver that knows the card then knows that PTX too.
_PTX = {121: 88, 120: 87, 110: 90, 103: 88, 100: 86, 90: 80, 89: 78, 0: 76}


@cache
def prepare_jit(native: Native, compiler: Path) -> list[str]:
    """Make the run-time compiler ready to build for CUDA, and return the options that it needs.

    `compiler` is the path of libsycl-jit.so. Call this before that compiler's first build.
    """
    options = [f"--cuda-path={toolkit()}", f"-fsycl-libspirv-path={_LIBSPIRV}"]
    # The compiler carries this file under a prefix, but its link step looks for the bare path.
    try:
        native.call("move_embedded_file", str(compiler), "/sycl-jit-toolchain", _LIBSPIRV)
    except NativeError as error:
        raise UsageError(f"{compiler} cannot build for CUDA: {error}. Use --compiler.") from None
    return options


def set_jit_target(architecture: str) -> None:
    """Tell the run-time compiler which NVIDIA architecture, such as sm_90, to build for."""
    number = int(architecture.removeprefix("sm_"))
    ptx = next(version for first, version in _PTX.items() if number >= first)
    os.environ["SYCL_JIT_AMDGCN_PTX_TARGET_CPU"] = architecture
    os.environ["SYCL_JIT_AMDGCN_PTX_TARGET_FEATURES"] = f"+{architecture},+ptx{ptx}"


def toolkit() -> Path:
    """Return the folder of the CUDA toolkit, whose maths library every kernel is linked with."""
    named = os.getenv("CUDA_PATH") or os.getenv("CUDA_HOME")
    if named:
        expected = Path(named)
        candidates = [expected]
    else:
        expected = _USUAL_FOLDERS[0]
        candidates = _likely_toolkits()
    for folder in candidates:
        if (folder / _LIBDEVICE).is_file():
            return folder
    raise UsageError(
        f"building for CUDA needs the CUDA toolkit's {_LIBDEVICE}, which is not in "
        f"{expected}. Install the toolkit, or set CUDA_PATH to its folder."
    )


def _likely_toolkits() -> list[Path]:
    """Return the folders to search for the CUDA toolkit when no variable names one."""
    folders = []
    if ptxas := shutil.which("ptxas"):
        folders.append(Path(ptxas).resolve().parent.parent)
    folders += _USUAL_FOLDERS
    folders += Path("/usr/local").glob("cuda-*")
    return folders
