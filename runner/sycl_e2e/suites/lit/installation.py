"""What is installed with a DPC++ and around it, as the dialect's features and substitutions."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.suites.lit import toolchain
from sycl_e2e.suites.lit.options import Options

_TOOLS = (
    *("sycl-ls", "sycl-trace", "syclbin-dump", "sycl-post-link", "opencl-aot", "ocloc"),
    *("llvm-link", "llvm-spirv", "llvm-ar", "llvm-foreach", "llvm-profdata", "llvm-cov"),
    *("clang-offload-bundler", "clang-offload-wrapper", "file-table-tform"),
)
_TOOL_FEATURES = {"cm-compiler": "cmc"} | {
    name: name for name in ("sycl-ls", "opencl-aot", "ocloc", "llvm-link", "llvm-spirv")
}
_FILE_FEATURES = {
    "preview-breaking-changes-supported": "lib/libsycl-preview.so",
    "sycl-jit": "lib/libsycl-jit.so",
    "xptifw": "include/xpti/xpti_trace_framework.h",
    "device-config-file": "include/llvm/SYCLLowerIR/DeviceConfigFile.hpp",
}
# Only the compiler can tell, so it is asked only for a test that names the feature.
_PROBES = {
    "has_ndebug": ("-mllvm", "-debug", "-S"),
    "zstd": ("-fsycl", "--offload-compress", "-shared", "-fPIC"),
}
FEATURES = (
    *(
        *_TOOL_FEATURES,
        *_FILE_FEATURES,
        *_PROBES,
        "O0",
        "fusion",
        "hugepages",
        "opencl_icd",
        "vulkan",
    ),
    *("level_zero_dev_kit", "cuda_dev_kit", "hip_dev_kit"),
)
_FIXED = {
    "%{build}": "%clangxx -fsycl %{sycl_target_opts} %verbose_print %s",
    "%{run-aux}": "",
    "%{l0_leak_check}": "env UR_L0_LEAKS_DEBUG=1",
    "%{embed-ir}": "",
    "%link-directx": "",  # only in tests that require Windows
    "%O0": "-O0",
    "%debug_option": "-g",
    "%cxx_std_option": "-std=",
    "%include_option": "-include",
    "%fp-model-": "-ffp-model=",
    "%fPIC": "-fPIC",
    "%shared_lib": "-shared",
    "%obj_ext": ".o",
    "%threads_lib": "-lpthread",
    "%device_config_file_include_flag": "",
}


class _Kit(NamedTuple):
    """A library that tests link to, and its header."""

    header: Path | None
    library: Path | None
    flags: str


class Installation:
    """Judged by the files that are there, so that listing tests compiles nothing."""

    def __init__(self, compiler: Path, options: Options, path: str) -> None:
        self.compiler, self._options, self._path = compiler, options, path
        self._root = toolchain.library_folder(compiler).parent
        self._own = f"{self._root}/bin:{self._root}/bin/compiler"

    def path(self) -> str:
        """PATH for the tests. What is added comes last, so that it hides nothing."""
        return ":".join(filter(None, (self._path, self._own, self._llvm_tools)))

    def features(self) -> set[str]:
        found = {name for name, tool in _TOOL_FEATURES.items() if self._tool(tool)}
        found |= {name for name, file in _FILE_FEATURES.items() if (self._root / file).exists()}
        found |= {name for name, kit in self._kits.items() if kit.header and kit.library}
        if "-O0" in self._options.cxx_flags.split():
            found.add("O0")
        if re.search(r"HugePages_Free:\s*[1-9]", Path("/proc/meminfo").read_text()):
            found.add("hugepages")
        macros = self._root / "include/sycl/feature_test.hpp"
        if macros.is_file() and "CODEPLAY_KERNEL_FUSION" in macros.read_text("latin-1"):
            found.add("fusion")
        if header := self._kits["level_zero_dev_kit"].header:
            versions = re.findall(r"ZE_API_VERSION_(\d+)_(\d+)\s*=", header.read_text("latin-1"))
            found |= {f"level-zero-headers-ge-{major}.{minor}" for major, minor in versions}
        if header := self._kits["cuda_dev_kit"].header:
            for major in re.findall(r"define CUDA_VERSION (\d+)\d{3}", header.read_text("latin-1")):
                found |= {f"cuda-ge-{older}" for older in range(11, int(major) + 1)}
        return found

    def probed(self, text: str) -> set[str]:
        return {n for n, flags in _PROBES.items() if n in text and _accepts(self.compiler, flags)}

    def clangxx(self, *, werror: bool) -> str:
        options, words = self._options, [str(self.compiler)]
        if options.compatibility_testing:
            return "true"
        if options.ccache:
            words[:0] = _script("cached_build.py")
        if self.compiler.name == "icpx":
            words.append("-fp-model=precise")  # the default of the clang++ that tests assume
        words += ["-Werror"] * werror
        words += ["-fpreview-breaking-changes"] * ("preview-mode" in options.features)
        words += ["--offload-new-driver"] * ("new-offload-model" in options.features)
        return f"{shlex.join(words)} {options.cxx_flags}"

    @cached_property
    def substitutions(self) -> dict[str, str]:
        """Those that are the same for every test. Each key is a regular expression."""
        libraries, headers = (shlex.quote(str(self._root / name)) for name in ("lib", "include"))
        tools = {name: [found] for name in _TOOLS if (found := self._tool(name))}
        if not shutil.which("FileCheck", path=self.path()):
            tools["FileCheck"] = _script("file_check.py")
        if not shutil.which("not", path=self.path()):
            tools[r"not\s+--crash"] = _script("crashes.py")
        return {
            # Older tests use it as a folder, and newer ones as a whole flag.
            r"(%(?:clangxx|\{build\}).*\s)(?<!-I )(?<!-isystem )(%sycl_include)(?!/)": (
                r"\1-isystem \2"
            ),
            **_FIXED,
            "%verbose_print": "-DVERBOSE_PRINT" * self._options.verbose_print,
            "%gpu_aot_target_opts": self._options.gpu_aot_target_opts,
            "%sycl_libs_dir": libraries,
            "%sycl_static_libs_dir": libraries,
            "%sycl_include": headers,
            "%sycl_options": f"-lsycl -isystem {headers} -isystem {headers}/sycl -L{libraries}",
            "%xptifw_dispatcher": f"{libraries}/libxptifw.so",
            "%xptifw_lib": f"-L{libraries} -lxptifw -I{headers}",
            "%opencl_include_dir": f"{headers}/sycl",
            "%opencl_lib": self._kits["opencl_icd"].flags,
            "%level_zero_options": self._kits["level_zero_dev_kit"].flags,
            "%cuda_options": self._kits["cuda_dev_kit"].flags,
            "%hip_options": self._kits["hip_dev_kit"].flags,
            "%link-vulkan": self._kits["vulkan"].flags,
            "%llvm_spirv": "llvm-spirv",
            "%llvm_link": "llvm-link",
            **{rf"(?<![\w/.=-]){name}(?![\w/.-])": shlex.join(w) for name, w in tools.items()},
        }

    def _tool(self, name: str) -> str | None:
        return shutil.which(name, path=f"{self._own}:{self._path}")

    @cached_property
    def _llvm_tools(self) -> str:
        """The folder of LLVM's FileCheck: from tools/install-dpcpp, or else Debian's newest."""
        debian = sorted(Path("/usr/lib").glob("llvm-*/bin"), reverse=True)
        folders = (self._root.with_name("llvm") / "libexec/llvm", *debian)
        return next((str(folder) for folder in folders if (folder / "FileCheck").is_file()), "")

    @cached_property
    def _kits(self) -> dict[str, _Kit]:
        named = self._options
        cuda, rocm = os.getenv("CUDA_PATH", "/usr/local/cuda"), os.getenv("ROCM_PATH", "/opt/rocm")
        return {
            "opencl_icd": self._kit("CL/cl.h", "", "OpenCL", named.opencl_libs_dir),
            "level_zero_dev_kit": self._kit(
                "level_zero/ze_api.h",
                named.level_zero_include,
                "ze_loader",
                named.level_zero_libs_dir,
            ),
            "cuda_dev_kit": self._kit(
                "cuda.h",
                named.cuda_include or f"{cuda}/include",
                "cuda",
                named.cuda_libs_dir or f"{cuda}/lib64/stubs",
            ),
            "hip_dev_kit": self._kit(
                "hip/hip_runtime.h",
                named.hip_include or f"{rocm}/include",
                "amdhip64",
                named.hip_libs_dir or f"{rocm}/lib",
            ),
            "vulkan": self._kit(
                "vulkan/vulkan.h",
                named.vulkan_include_dir,
                "vulkan",
                os.path.dirname(named.vulkan_lib),
            ),
        }

    def _kit(self, header: str, headers: str, library: str, libraries: str) -> _Kit:
        """Each is sought in the folder that is named, then with the compiler, then the system."""
        usual = (self._root, "/usr/local", "/usr")
        includes = [headers, *(f"{root}/include" for root in usual), f"{self._root}/include/sycl"]
        links = [libraries, *(f"{root}/lib" for root in usual), "/usr/lib/x86_64-linux-gnu"]
        found = _first(includes, header), _first(links, f"lib{library}.so")
        flags = [f"-I{headers}"] * bool(headers) + [f"-L{found[1].parent}"] if found[1] else []
        return _Kit(*found, shlex.join([*flags, f"-l{library}"]) if all(found) else "")


def _first(folders: list[str], name: str) -> Path | None:
    return next((Path(f, name) for f in folders if f and os.path.isfile(Path(f, name))), None)


def _script(name: str) -> list[str]:
    return [sys.executable, "-P", str(Path(__file__).with_name(name))]


@cache
def _accepts(compiler: Path, flags: tuple[str, ...]) -> bool:
    command = [str(compiler), *flags, "-x", "c++", "-", "-o", "-"]
    return not subprocess.run(command, input=b"int main() {}", capture_output=True).returncode
