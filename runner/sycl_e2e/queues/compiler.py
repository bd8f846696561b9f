"""Runs the user's DPC++ compiler."""

import contextlib
import os
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.errors import BuildError, UsageError
from sycl_e2e.process.commands import run_tool

_CURE = "--compiler must be a working DPC++ compiler, such as icpx or intel/llvm's clang++"
_LINES_SHOWN = 15
_TARGETS = {"cuda": "nvptx64-nvidia-cuda", "hip": "amdgcn-amd-amdhsa", "native_cpu": "native_cpu"}


def target_flags(backend: str, architecture: str, given: Sequence[str]) -> list[str]:
    """Return the compiler flags that build for a device's backend and architecture.

    Return no flags if the user's flags, `given`, already choose a target.
    """
    user_chose = any(flag.startswith(("-fsycl-targets", "--offload-arch")) for flag in given)
    if user_chose or backend not in _TARGETS:
        return []
    flags = [f"-fsycl-targets={_TARGETS[backend]}"]
    if architecture:
        flags += ["-Xsycl-target-backend", f"--offload-arch={architecture}"]
    return flags


class Compiler:
    """A compiler with the user's flags, and the libsycl that belongs to it."""

    def __init__(self, name: str, flags: list[str]) -> None:
        path = shutil.which(os.path.expanduser(name))
        if not path:
            raise UsageError(f"'{name}' is not an executable. {_CURE}.")
        self.path = Path(path).absolute()
        self.flags = flags
        try:
            banner = self._run(["--version"]).strip().partition("\n")[0]
        except BuildError as error:
            raise self.broken("does not run", error) from None
        # A build from source names its repository, which may be a folder of this machine.
        self.version = re.sub(r"\(\S*/\S* ", "(", banner)
        self.libraries = self._find_libraries()

    @property
    def identity(self) -> object:
        """Return a value that changes whenever the compiler, its libsycl or its flags change."""
        files = self.path, self.libraries / "libsycl.so"
        stamps = [(file, file.stat().st_mtime_ns, file.stat().st_size) for file in files]
        return stamps, self.version, self.flags

    def link(self, options: Sequence[str], source: Path, library: Path) -> None:
        """Compile a shared library that loads this compiler's libsycl, whatever the environment."""
        # icpx would otherwise assume that there are no infinities, and flush denormals.
        ours = ["-fsycl", "-ffp-model=precise", "-shared", "-fPIC"]
        ours += ["-Wl,--disable-new-dtags", "-Xlinker", f"-rpath={self.libraries}"]
        # The source comes first, or the linker could drop the libraries that the options name.
        self._run([*ours, source, *options, *self.flags, "-o", library])
        if not library.is_file():
            raise BuildError(f"{self.path} succeeded, but wrote no library")

    def broken(self, problem: str, error: Exception) -> UsageError:
        """Return the UsageError to raise when this compiler cannot do what every test needs.

        The message has the command, the `problem`, and the last lines of `error`.
        """
        command = shlex.join([str(self.path), *self.flags])
        log = "\n".join(str(error).strip().splitlines()[-_LINES_SHOWN:])
        return UsageError(f"{command} {problem}. {_CURE}, and accept --compiler-flags.\n{log}")

    def _find_libraries(self) -> Path:
        """Return the folder that holds this compiler's libsycl.so."""
        usual = self.path.parent.parent / "lib"
        candidates = [usual, self.path.resolve().parent.parent / "lib"]
        with contextlib.suppress(BuildError):
            named = Path(self._run(["-print-file-name=libsycl.so"]).strip())
            if named.is_absolute():
                candidates.insert(0, named.parent)
        for folder in candidates:
            if (folder / "libsycl.so").exists():
                return folder.resolve()
        raise UsageError(f"{self.path} has no libsycl.so in {usual}. {_CURE}.")

    def _run(self, arguments: Sequence[str | Path]) -> str:
        """Run the compiler and return its stdout. Raise BuildError with its log if it fails."""
        try:
            finished = run_tool([self.path, *arguments])
        except OSError as error:
            raise BuildError(f"{self.path}: {error.strerror}") from None
        if not finished.ending.succeeded:
            ending = finished.ending.sentence(self.path.name)
            raise BuildError(f"{finished.text}{finished.error_text}{ending}")
        sys.stderr.write(finished.error_text)  # warnings and remarks, for the case's output
        return finished.text
