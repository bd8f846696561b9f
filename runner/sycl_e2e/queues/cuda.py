"""What the run-time compiler needs in order to build for an NVIDIA GPU."""

import os
import shutil
from functools import cache
from pathlib import Path

from sycl_e2e.errors import UsageError
from sycl_e2e.queues.native import Native, NativeError

_LIBSPIRV = "/lib/clang/23/lib/nvptx64-nvidia-cuda/libspirv.l64.signed_char.bc"
_LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"
# The first PTX that has each architecture. A driver that knows the card then knows the PTX too.
_PTX = {121: 88, 120: 87, 110: 90, 103: 88, 100: 86, 90: 80, 89: 78, 0: 76}


@cache
def prepare_jit(native: Native, compiler: Path) -> list[str]:
    """The options that it needs. Call before its first build."""
    options = [f"--cuda-path={toolkit()}", f"-fsycl-libspirv-path={_LIBSPIRV}"]
    # It carries this file under a prefix, but its link step looks for it without.
    try:
        native.call("move_embedded_file", str(compiler), "/sycl-jit-toolchain", _LIBSPIRV)
    except NativeError as error:
        raise UsageError(f"{compiler} cannot build for CUDA: {error}. Use --compiler.") from None
    return options


def set_jit_target(architecture: str) -> None:
    number = int(architecture.removeprefix("sm_"))
    ptx = next(version for first, version in _PTX.items() if number >= first)
    os.environ["SYCL_JIT_AMDGCN_PTX_TARGET_CPU"] = architecture
    os.environ["SYCL_JIT_AMDGCN_PTX_TARGET_FEATURES"] = f"+{architecture},+ptx{ptx}"


def toolkit() -> Path:
    """The folder of the CUDA toolkit, whose maths library every kernel is linked with."""
    named = [Path(os.environ[name]) for name in ("CUDA_PATH", "CUDA_HOME") if os.getenv(name)]
    on_path = [Path(ptxas).resolve().parent.parent for ptxas in [shutil.which("ptxas")] if ptxas]
    usual = [Path("/usr/local/cuda"), Path("/opt/cuda"), Path("/usr/lib/cuda")]
    for folder in named[:1] or [*on_path, *usual, *Path("/usr/local").glob("cuda-*")]:
        if (folder / _LIBDEVICE).is_file():
            return folder
    raise UsageError(
        f"building for CUDA needs the CUDA toolkit's {_LIBDEVICE}, which is not in "
        f"{named[0] if named else usual[0]}. Install the toolkit, or set CUDA_PATH to its folder."
    )
