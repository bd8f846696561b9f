"""The calls that a `lit.cfg.py` can make: see docs/reference/lit-suites.md."""

import sys
from pathlib import Path
from typing import Any

from lit.formats import ShTest

from sycl_e2e.errors import UsageError
from sycl_e2e.listing.project import BUILTIN, Project, locate
from sycl_e2e.suites.lit import configuration, toolchain
from sycl_e2e.suites.lit.config import LitKeys
from sycl_e2e.suites.lit.discovery import PROGRAM

__all__ = ["configure_sycl", "run_in_shards"]


def configure_sycl(config: Any, lit_config: Any) -> None:
    """Set up a lit config to run SYCL tests that are written as in intel/llvm's test suite.

    The suite gets that project's features, substitutions such as `%{run}`, and directives.
    """
    try:
        sources = _source_root(config)
        project = locate([sources])
        if build := getattr(config, "sycl_obj_root", None):  # from upstream's site config
            config.test_source_root = str(sources)
            config.test_exec_root = config.test_exec_root or build
        named = (
            lit_config.params.get("dpcpp_compiler")
            or getattr(config, "dpcpp_compiler", None)
            or _compiler_in_config(project)
        )
        compiler = toolchain.find_compiler(named, [project.folder, Path.cwd(), BUILTIN])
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


def _compiler_in_config(project: Project) -> str | None:
    """Return the compiler that shard_config.yaml names. A relative path starts at that file."""
    named = project.config.keys_of(LitKeys).dpcpp_compiler
    if named and "/" in named and not named.startswith("~"):
        return str(project.folder / named)
    return named


def _source_root(config: Any) -> Path:
    """Return the folder that holds the tests of the lit config that is being loaded."""
    if config.test_source_root:
        return Path(config.test_source_root).resolve()
    # lit fills in the default, the folder of the config, only after it has run the config.
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("config") is not config:
        frame = frame.f_back
    if not frame:
        return Path.cwd()
    return Path(frame.f_globals["__file__"]).resolve().parent
