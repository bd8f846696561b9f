"""The flags, config keys and spellings of lit's tests, and where a lit suite begins."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sycl_e2e.model import spellings
from sycl_e2e.model.kind import Kind
from sycl_e2e.model.spellings import Spelling

if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace
    from collections.abc import Iterator, Sequence

    from msgspec import Struct

    from sycl_e2e.model.cases import Case
    from sycl_e2e.model.spec import RunSpec
    from sycl_e2e.model.suite import Suite, SuiteSetup

import re
import shlex

from sycl_e2e.suites.lit.flags import add_lit_flags

SITE_CONFIGS = ("lit.site.cfg.py", "lit.site.cfg")
SOURCE_CONFIGS = ("lit.cfg.py", "lit.cfg")
LOCAL_CONFIGS = ("lit.local.cfg.py", "lit.local.cfg")
_LOADED = re.compile(r"""load_config\([^'"]*['"]([^'"]*)/lit\.cfg(?:\.py)?['"]""")


class LitArguments(NamedTuple):
    """A command line for lit's own parser."""

    words: tuple[str, ...]


class LitKind(Kind):
    """Whatever lit discovers."""

    name = "lit"
    has_own_config = True

    def new_suite(self, setup: SuiteSetup) -> Suite:
        from sycl_e2e.suites.lit.suite import LitSuite

        return LitSuite(setup)

    def root(self, path: Path) -> Path | None:
        return suite_root(path)

    def add_flags(self, parser: ArgumentParser, command: str) -> None:
        parser.set_defaults(lit_arguments=[])
        if command == "run":
            add_lit_flags(parser)

    def options_from_flags(self, flags: Namespace) -> LitArguments | None:
        return LitArguments((*flags.lit_arguments, ".")) if flags.lit_arguments else None

    def recorded_params(self, spec: RunSpec) -> dict[str, str]:
        return {name: value for name, value in lit_params(spec).items() if isinstance(value, str)}

    def reads_param(self, name: str, own_cases: Sequence[Case]) -> bool:
        # llvm-lit adds `config_map` itself, and kernel tests have a warning on `dpcpp_compiler`.
        return bool(own_cases) or name in ("config_map", "dpcpp_compiler")

    def config_keys(self) -> type[Struct]:
        from sycl_e2e.suites.lit.config import LitKeys

        return LitKeys

    def spellings(self, case: Case) -> Iterator[Spelling]:
        suite = case.id.suite
        variant = case.id[len(case.test.name) :]
        for name in spellings.in_lits_junit(suite, case.test.name.in_suite, variant):
            yield Spelling(name, f"suite {suite}")
        yield Spelling(case.id.in_suite, "plain names", suite)  # .lit_test_times.txt
        yield from spellings.under_pytest(case.test.path, case.variant.replace("::", ":") or "RUN")


def lit_params(spec: RunSpec) -> dict[str, object]:
    """Return what lit's configs get as parameters: the spec's devices and toolchain, and `-D`."""
    toolchain = spec.toolchain
    params: dict[str, object] = {}
    if spec.devices:
        params["sycl_devices"] = ";".join(spec.devices)
    if toolchain.jit_cache:
        params["jit_cache"] = toolchain.jit_cache
    if spec.runs_disabled:
        params["run_disabled"] = "1"
    if toolchain.compiler:
        params["dpcpp_compiler"] = toolchain.compiler
        if toolchain.sycl_flags:
            params["cxx_flags"] = shlex.join(toolchain.sycl_flags)
    return params | dict(spec.params)


def suite_root(path: Path) -> Path | None:
    """Return the nearest folder at or above the path that has a lit config, if there is one."""
    for folder in (path, *path.parents):
        if _has_one_of(folder, (*SITE_CONFIGS, *SOURCE_CONFIGS)):
            return folder
    return None


def build_folder(path: Path) -> Path | None:
    """Return the folder with a site config that holds the path. The path need not exist there."""
    root = suite_root(path)
    if root and _has_one_of(root, SITE_CONFIGS):
        return root
    return None


def source_folder(build: Path) -> Path | None:
    """Return the folder of the config that a build folder's site config loads, if it is another."""
    for site_config in filter(os.path.isfile, (build / name for name in SITE_CONFIGS)):
        if loaded := _LOADED.search(site_config.read_text(errors="replace")):
            folder = (build / loaded[1]).resolve()
            if folder.is_dir() and folder != build:
                return folder
    return None


def _has_one_of(folder: Path, names: Sequence[str]) -> bool:
    return any(os.path.isfile(os.path.join(folder, name)) for name in names)
