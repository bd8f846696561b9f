"""Builds `sycl-e2e`: the runner, the built-in suite, and the bridge to the bundled runtime."""

import os
import platform
import shutil
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

if (sys.platform, platform.machine()) != ("linux", "x86_64"):
    sys.exit("sycl-e2e needs Linux on x86-64: Intel's SYCL runtime has no other wheels it can use.")


def folder_of(distribution: str, name: str) -> Path:
    """Return the folder in which an installed distribution has the file of that name."""
    file = next(file for file in metadata.files(distribution) or () if file.name == name)
    return Path(file.locate()).resolve().parent


class BuildBridge(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        if not shutil.which(os.environ.get("CXX", "g++").split()[0]):
            sys.exit("sycl-e2e needs g++. Install it: `apt install g++` or `dnf install gcc-c++`.")
        bridge = self.extensions[0]
        bridge.include_dirs = [
            str(folder_of("dpctl", "dpctl_capi.h")),
            str(folder_of("intel-sycl-rt", "kernel_bundle_enums.hpp").parent),
        ]
        bridge.library_dirs = [str(folder_of("intel-sycl-rt", "libsycl.so"))]
        super().run()


class BuildWithSuite(build_py):  # type: ignore[misc]
    def run(self) -> None:
        super().run()
        if not self.editable_mode:
            target = Path(self.build_lib, "sycl_e2e", "builtin")
            shutil.rmtree(target, ignore_errors=True)
            shutil.copytree("e2e", target / "e2e", ignore=shutil.ignore_patterns("__*", ".*"))
            for file in Path().glob("shard_co*"):
                shutil.copy(file, target)


runner = tomllib.loads(Path("runner/pyproject.toml").read_text("utf-8"))["project"]
added = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))["dependency-groups"]

setup(
    install_requires=[*added["bundled-runtime"], *runner["dependencies"]],
    extras_require={**runner["optional-dependencies"], "dev": added["dev"]},
    cmdclass={"build_ext": BuildBridge, "build_py": BuildWithSuite},
    ext_modules=[
        Extension(
            "sycl_e2e.queues._bridge",
            ["runner/sycl_e2e/queues/_bridge.cpp"],
            depends=["runner/sycl_e2e/queues/native.cpp"],
            libraries=["sycl", "dl"],
            extra_compile_args=["-std=c++17", "-O1", "-g0", "-w"],
        )
    ],
)
