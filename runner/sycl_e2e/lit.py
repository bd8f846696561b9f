"""The calls that a `lit.cfg.py` can make: see docs/lit-suites.md."""

import sys
from pathlib import Path
from typing import Any

from lit.formats import ShTest

from sycl_e2e.errors import UsageError
from sycl_e2e.listing.project import BUILTIN, locate
from sycl_e2e.suites.lit import configuration, toolchain
from sycl_e2e.suites.lit.config import LitKeys
from sycl_e2e.suites.lit.discovery import PROGRAM

__all__ = ["configure_sycl", "run_in_shards"]


def configure_sycl(config: Any, lit_config: Any) -> None:
    """Give the suite intel/llvm's test dialect."""
    try:
        project = locate([sources := _source_root(config)])
        if build := getattr(config, "sycl_obj_root", None):  # from upstream's site config
            config.test_source_root = str(sources)
            config.test_exec_root = config.test_exec_root or build
        named = project.config.keys_of(LitKeys).dpcpp_compiler
        named = str(project.folder / named) if named and "/" in named.lstrip("~")[1:] else named
        named = getattr(config, "dpcpp_compiler", None) or named
        near = [project.folder, Path.cwd(), BUILTIN]
        compiler = toolchain.find_compiler(lit_config.params.get("dpcpp_compiler") or named, near)
        configuration.configure(config, lit_config, compiler)
    except UsageError as error:
        lit_config.fatal(str(error))


def run_in_shards(config: Any, lit_config: Any) -> None:
    """Add the folder's Python tests, and have lit run all its cases in planned shards."""
    config.sycl_e2e_python_tests = True
    config.test_format = config.test_format or ShTest()  # with none, any file would be a test
    if lit_config.progname != PROGRAM:
        from sycl_e2e.lit_plugin.run import LitRun

        try:
            LitRun(lit_config).take_over()
        except UsageError as error:
            lit_config.fatal(str(error))


def _source_root(config: Any) -> Path:
    if config.test_source_root:
        return Path(config.test_source_root).resolve()
    # lit fills in the default, the folder of the config, only after it has run the config.
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("config") is not config:
        frame = frame.f_back
    return Path(frame.f_globals["__file__"]).resolve().parent if frame else Path.cwd()
