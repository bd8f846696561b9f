"""Turns what is installed with DPC++ and around it into features and substitutions."""

import os
import re
import shlex
import shutil
import sys
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.process.commands import run_tool
from sycl_e2e.process.machine import has_free_huge_pages
from sycl_e2e.suites.lit import toolchain
from sycl_e2e.suites.lit.options import Options

_TOOLS = (
    *("sycl-ls", "sycl-trace", "syclbin-dump", "sycl-post-link", "opencl-aot", "ocloc"),
    *("llvm-link", "llvm-spirv", "llvm-ar", "llvm-foreach", "llvm-profdata", "llvm-cov"),
    *("clang-offload-bundler", "clang-offload-wrapper", "file-table-tform"),
)
# Features that are true if a tool is on the path, or if the installation has a file.
_TOOL_FEATURES = {"cm-compiler": "cmc"} | {
    name: name for name in ("sycl-ls", "opencl-aot", "ocloc", "llvm-link", "llvm-spirv")
}
_FILE_FEATURES = {
    "preview-breaking-changes-supported": "lib/libsycl-preview.so",
    "sycl-jit": "lib/libsycl-jit.so",
    "xptifw": "include/xpti/xpti_trace_framework.h",
    "device-config-file": "include/llvm/SYCLLowerIR/DeviceConfigFile.hpp",
}
# Features that are true if the compiler accepts these flags. To try the flags takes time, so they
# are tried only for a test that names the feature.
_PROBES = {
    "has_ndebug": ("-mllvm", "-debug", "-S"),
    "zstd": ("-fsycl", "--offload-compress", "-shared", "-fPIC"),
}
FEATURES = (
    *_TOOL_FEATURES,
    *_FILE_FEATURES,
    *_PROBES,
    *("O0", "fusion", "hugepages"),
    *("opencl_icd", "vulkan", "level_zero_dev_kit", "cuda_dev_kit", "hip_dev_kit"),
)
_OLDEST_CUDA = 11  # the first major version that has a `cuda-ge-` feature
_FIXED_SUBSTITUTIONS = {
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
    """A DPC++ compiler with its tools and libraries.

    It is judged by the files that are there, so that listing tests compiles nothing.
    """

    def __init__(self, compiler: Path, options: Options, path: str) -> None:
        self.compiler = compiler
        self._options = options
        self._path = path
        self._root = toolchain.library_folder(compiler).parent
        self._own_tools = f"{self._root}/bin:{self._root}/bin/compiler"

    def path(self) -> str:
        """Return the tests' PATH: the given one, followed by the folders of DPC++ and LLVM."""
        return ":".join(filter(None, (self._path, self._own_tools, self._llvm_tools)))

    def features(self) -> set[str]:
        """Return the lit features that follow from the installed tools, headers and libraries."""
        found = {name for name, tool in _TOOL_FEATURES.items() if self._tool(tool)}
        found |= {name for name, file in _FILE_FEATURES.items() if (self._root / file).exists()}
        found |= {name for name, kit in self._kits.items() if kit.header and kit.library}
        if "-O0" in self._options.cxx_flags.split():
            found.add("O0")
        if has_free_huge_pages():
            found.add("hugepages")
        macros = self._root / "include/sycl/feature_test.hpp"
        if macros.is_file() and "CODEPLAY_KERNEL_FUSION" in macros.read_text("latin-1"):
            found.add("fusion")
        if header := self._kits["level_zero_dev_kit"].header:
            versions = re.findall(r"ZE_API_VERSION_(\d+)_(\d+)\s*=", header.read_text("latin-1"))
            found |= {f"level-zero-headers-ge-{major}.{minor}" for major, minor in versions}
        if header := self._kits["cuda_dev_kit"].header:
            # CUDA_VERSION is 1000 times the major version, plus 10 times the minor one.
            for major in re.findall(r"define CUDA_VERSION (\d+)\d{3}", header.read_text("latin-1")):
                found |= {f"cuda-ge-{older}" for older in range(_OLDEST_CUDA, int(major) + 1)}
        return found

    def probed(self, text: str) -> set[str]:
        """Return the features that `text` names and that a trial compilation shows to be true."""
        found = set()
        for name, flags in _PROBES.items():
            if name in text and _accepts(self.compiler, flags):
                found.add(name)
        return found

    def clangxx(self, *, werror: bool) -> str:
        """Return the compiler command, with its flags, that `%clangxx` stands for."""
        options = self._options
        if options.compatibility_testing:
            return "true"
        words = [str(self.compiler)]
        if options.ccache:
            words = [*_script("cached_build.py"), *words]
        if self.compiler.name == "icpx":
            words.append("-fp-model=precise")  # the default of the clang++ that tests assume
        if werror:
            words.append("-Werror")
        if "preview-mode" in options.features:
            words.append("-fpreview-breaking-changes")
        if "new-offload-model" in options.features:
            words.append("--offload-new-driver")
        return f"{shlex.join(words)} {options.cxx_flags}"

    @cached_property
    def substitutions(self) -> dict[str, str]:
        """Return the lit substitutions that are the same for every test.

        Each key is a regular expression.
        """
        libraries = shlex.quote(str(self._root / "lib"))
        headers = shlex.quote(str(self._root / "include"))
        verbose_print = ""
        if self._options.verbose_print:
            verbose_print = "-DVERBOSE_PRINT"
        return {
            # Older tests use %sycl_include as a folder, and newer ones as a whole flag. This puts
            # -isystem before it where a compiler's command has no flag for it.
            r"(%(?:clangxx|\{build\}).*\s)(?<!-I )(?<!-isystem )(%sycl_include)(?!/)": (
                r"\1-isystem \2"
            ),
            **_FIXED_SUBSTITUTIONS,
            "%verbose_print": verbose_print,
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
            **self._tool_substitutions(),
        }

    def _tool_substitutions(self) -> dict[str, str]:
        """Return substitutions that replace a tool's bare name with its path or with a stand-in."""
        commands = {}
        for name in _TOOLS:
            if found := self._tool(name):
                commands[name] = [found]
        if not shutil.which("FileCheck", path=self.path()):
            commands["FileCheck"] = _script("file_check.py")
        if not shutil.which("not", path=self.path()):
            commands[r"not\s+--crash"] = _script("crashes.py")
        # The name must be a whole word, and not part of a path or an option.
        return {
            rf"(?<![\w/.=-]){name}(?![\w/.-])": shlex.join(words)
            for name, words in commands.items()
        }

    def _tool(self, name: str) -> str | None:
        """Return the path of a tool that is installed with DPC++ or is on PATH, or else None."""
        return shutil.which(name, path=f"{self._own_tools}:{self._path}")

    @cached_property
    def _llvm_tools(self) -> str:
        """Return the folder that holds LLVM's FileCheck, or "" if there is none.

        Prefer the one from tools/install-dpcpp to Debian's.
        """
        debian = sorted(Path("/usr/lib").glob("llvm-*/bin"), reverse=True)
        for folder in (self._root.with_name("llvm") / "libexec/llvm", *debian):
            if (folder / "FileCheck").is_file():
                return str(folder)
        return ""

    @cached_property
    def _kits(self) -> dict[str, _Kit]:
        """Return the optional libraries that tests link to, such as CUDA, by feature name."""
        named = self._options
        cuda = os.getenv("CUDA_PATH", "/usr/local/cuda")
        rocm = os.getenv("ROCM_PATH", "/opt/rocm")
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

    def _kit(self, header: str, header_folder: str, library: str, library_folder: str) -> _Kit:
        """Find a library and its header, and return them with the flags that a test needs.

        Look in the given folder, then in the compiler's installation, and then in the system.
        """
        roots = (self._root, "/usr/local", "/usr")
        header_folders = [header_folder, *(f"{root}/include" for root in roots)]
        header_folders.append(f"{self._root}/include/sycl")
        library_folders = [library_folder, *(f"{root}/lib" for root in roots)]
        library_folders.append("/usr/lib/x86_64-linux-gnu")
        header_path = _find_file(header_folders, header)
        library_path = _find_file(library_folders, f"lib{library}.so")
        flags = []
        if header_path and library_path:
            if header_folder:
                flags.append(f"-I{header_folder}")
            flags += [f"-L{library_path.parent}", f"-l{library}"]
        return _Kit(header_path, library_path, shlex.join(flags))


def _find_file(folders: list[str], name: str) -> Path | None:
    """Return the path of the file in the first folder that has it, or None if no folder does."""
    for folder in folders:
        if folder and os.path.isfile(Path(folder, name)):
            return Path(folder, name)
    return None


def _script(name: str) -> list[str]:
    """Return the command that runs one of this folder's Python files as a program."""
    return [sys.executable, "-P", str(Path(__file__).with_name(name))]


@cache
def _accepts(compiler: Path, flags: tuple[str, ...]) -> bool:
    """Return whether the compiler can build an empty C++ program with these flags."""
    command = [str(compiler), *flags, "-x", "c++", "-", "-o", "-"]
    return run_tool(command, given=b"int main() {}").ending.succeeded
