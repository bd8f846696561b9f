"""Carries the data that pytest-cov has measured in the workers to the pytest that reports it."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def data_file(config: Any) -> str | None:
    """Return the path of the coverage data of the pytest that has this config, if it measures."""
    if coverage := _coverage(config):
        return str(config.invocation_params.dir / coverage.config.data_file)
    return None


def expect_no_own_data(config: Any) -> None:
    """Keep coverage from warning that a pytest which runs no test has measured nothing."""
    vars(_coverage(config)).update(_warn_no_data=False, _warn_unimported_source=False)


def leave_beside(main_file: str, contents: Iterable[bytes]) -> None:
    """Write each of the `contents` as a coverage data file beside `main_file`.

    pytest-cov later finds those files, and combines them into the main file.
    """
    Path(main_file).parent.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(contents):
        Path(f"{main_file}.sycl-e2e.{os.getpid()}.{number}").write_bytes(content)


def _coverage(config: Any) -> Any:
    controller = getattr(config.pluginmanager.get_plugin("_cov"), "cov_controller", None)
    return getattr(controller, "cov", None)
