"""The config keys and spellings of kernel tests."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from sycl_e2e.model import spellings
from sycl_e2e.model.kind import Kind
from sycl_e2e.model.spellings import Spelling

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from msgspec import Struct

    from sycl_e2e.model.cases import Case, Device
    from sycl_e2e.model.config import Config
    from sycl_e2e.model.spec import RunSpec
    from sycl_e2e.model.suite import Suite, SuiteSetup


class KernelKind(Kind):
    """Python functions under the `test` decorator."""

    name = "kernels"

    def new_suite(self, setup: SuiteSetup) -> Suite:
        from sycl_e2e.suites.kernels.suite import KernelSuite

        return KernelSuite(setup)

    def root(self, path: Path) -> Path | None:
        return path if any(map(mentions_this_package, path.glob("test_*.py"))) else None

    def idle_options(
        self, spec: RunSpec, own_cases: Sequence[Case], devices: Sequence[Device]
    ) -> Iterator[str]:
        if own_cases and "dpcpp_compiler" in spec.params and not spec.toolchain.compiler:
            compiler = min(device.compiler for device in devices if device.runtime)
            yield (
                "dpcpp_compiler builds only tests with RUN: lines. Kernel tests use the "
                f"{compiler}; to use yours, pass --compiler (-D compiler= under lit, "
                "--sycl-compiler under pytest)"
            )
        flags = spec.toolchain.sycl_flags
        languages = {case.test.traits.name for case in own_cases}
        if flags and "opencl" in languages:
            yield f"OpenCL C gets only the --compiler-flags that begin with -cl-, not {flags[0]}"
        has_llvm_flag = any(flag.startswith("-mllvm") for flag in flags)
        if has_llvm_flag and languages - {"opencl"} and not spec.toolchain.compiler:
            yield "the bundled compiler ignores -mllvm in --compiler-flags; pass --compiler"

    def config_keys(self) -> type[Struct]:
        from sycl_e2e.suites.kernels.config import KernelKeys

        return KernelKeys

    def check_config(self, config: Config, root: Path) -> str | None:
        from sycl_e2e.suites.kernels.config import include_folders

        for folder in include_folders(root, config):
            if not folder.is_dir():
                return f"'include' names {folder}, which is missing"
        return None

    def spellings(self, case: Case) -> Iterator[Spelling]:
        yield from spellings.under_pytest(case.test.path, case.id.selector)
        yield from spellings.under_lit(case.test.path, case.id.selector)


def mentions_this_package(file: Path) -> bool:
    return b"sycl_e2e" in file.read_bytes()
