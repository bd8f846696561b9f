"""Runs the user's DPC++ compiler."""

import os
import re
import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from sycl_e2e.errors import BuildError, UsageError

_CURE = "--compiler must be a working DPC++ compiler, such as icpx or intel/llvm's clang++"
_LINES_SHOWN = 15
_TARGETS = {"cuda": "nvptx64-nvidia-cuda", "hip": "amdgcn-amd-amdhsa", "native_cpu": "native_cpu"}


def target_flags(backend: str, architecture: str, given: Sequence[str]) -> list[str]:
    """What a device needs, unless the user's flags choose a target."""
    chosen = any(flag.startswith(("-fsycl-targets", "--offload-arch")) for flag in given)
    if chosen or backend not in _TARGETS:
        return []
    exact = ["-Xsycl-target-backend", f"--offload-arch={architecture}"] * bool(architecture)
    return [f"-fsycl-targets={_TARGETS[backend]}", *exact]


class Compiler:
    """A compiler with the user's flags, and the libsycl that belongs to it."""

    def __init__(self, name: str, flags: list[str]) -> None:
        path = shutil.which(os.path.expanduser(name))
        if not path:
            raise UsageError(f"'{name}' is not an executable. {_CURE}.")
        self.path, self.flags = Path(path).absolute(), flags
        try:
            banner = self._run(["--version"]).strip().partition("\n")[0]
        except BuildError as error:
            raise self.broken("does not run", error) from None
        # A build from source names its repository, which may be a folder of this machine.
        self.version = re.sub(r"\(\S*/\S* ", "(", banner)
        self.libraries = self._libraries()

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
        """The set-up error for a compiler that cannot do what every test needs."""
        command = shlex.join([str(self.path), *self.flags])
        log = "\n".join(str(error).strip().splitlines()[-_LINES_SHOWN:])
        return UsageError(f"{command} {problem}. {_CURE}, and accept --compiler-flags.\n{log}")

    def _libraries(self) -> Path:
        candidates = [path.parent.parent / "lib" for path in (self.path, self.path.resolve())]
        try:
            named = Path(self._run(["-print-file-name=libsycl.so"]).strip())
        except BuildError:
            named = Path()
        for folder in [named.parent] * named.is_absolute() + candidates:
            if (folder / "libsycl.so").exists():
                return folder.resolve()
        raise UsageError(f"{self.path} has no libsycl.so in {candidates[0]}. {_CURE}.")

    def _run(self, arguments: Sequence[str | Path]) -> str:
        try:
            done = subprocess.run(
                [self.path, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
        except OSError as error:
            raise BuildError(f"{self.path}: {error.strerror}") from None
        if code := done.returncode:
            end = f"exited with {code}" if code > 0 else f"died of {signal.Signals(-code).name}"
            raise BuildError(f"{done.stdout}{done.stderr}{self.path.name} {end}")
        return done.stdout
