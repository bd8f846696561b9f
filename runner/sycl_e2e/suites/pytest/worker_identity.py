"""Gives one of several workers a name and a folder, as xdist does. This runs inside pytest."""

import contextlib
import fcntl
import functools
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Generator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from sycl_e2e.suites.pytest.messages import Serve

_RUN_PREFIX = "sycl-e2e-run-"


class WorkerIdentity:
    """A plugin that makes `worker_id`, `testrun_uid` and their kin tell the workers apart."""

    def __init__(self, task: Serve) -> None:
        self._run_id = task.run_id
        self._name = f"gw{task.worker}"
        run_uid = uuid.uuid5(uuid.NAMESPACE_OID, task.run_id).hex
        self._input = {
            "workerid": self._name,
            "workercount": task.workers,
            "testrunuid": run_uid,
            "mainargv": sys.argv,
        }
        os.environ["PYTEST_XDIST_WORKER"] = self._name
        os.environ["PYTEST_XDIST_WORKER_COUNT"] = str(task.workers)
        os.environ["PYTEST_XDIST_TESTRUNUID"] = run_uid

    @pytest.hookimpl(tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> None:
        """Choose a base for `tmp_path`. Suites share data between workers through its parent."""
        if not config.pluginmanager.has_plugin("tmpdir"):
            return
        if config.option.basetemp:
            home = Path(config.option.basetemp).absolute()
            kept_runs = 1
        else:
            home = _private_folder()
            kept_runs = max(int(config.getini("tmp_path_retention_count")), 1)
        run_folder = home / f"{_RUN_PREFIX}{self._run_id}"
        run_folder.mkdir(parents=True, exist_ok=True)
        fcntl.flock(os.open(run_folder, os.O_RDONLY), fcntl.LOCK_SH)  # until this process ends
        for old in sorted(home.glob(f"{_RUN_PREFIX}*"))[:-kept_runs]:
            _remove_if_unused(old)
        own_folder = run_folder / f"popen-{self._name}-{os.getpid()}"
        config.option.basetemp = str(own_folder)
        if config.getini("tmp_path_retention_policy") == "none":
            config.add_cleanup(functools.partial(shutil.rmtree, own_folder, ignore_errors=True))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, Any]:
        """Set `config.workerinput` while the tests run.

        Before and after that, plugins must do their own set-up: there is no controller to do it.
        """
        config = session.config
        gateway = SimpleNamespace(id=self._name)
        node = SimpleNamespace(config=config, workerinput=self._input, gateway=gateway)
        if config.pluginmanager.has_plugin("xdist"):
            for hook in config.hook.pytest_configure_node.get_hookimpls():
                if hook.plugin_name.endswith("conftest.py") and hook.argnames:
                    hook.function(node)
        vars(config).update(workerinput=self._input, workeroutput={})
        try:
            return (yield)
        finally:
            del vars(config)["workerinput"]


def _private_folder() -> Path:
    """Return this user's folder for the temporary files of runs."""
    base = os.environ.get("PYTEST_DEBUG_TEMPROOT") or tempfile.gettempdir()
    folder = Path(base, f"pytest-of-sycl-e2e-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.is_symlink() or folder.stat().st_uid != os.getuid():
        raise pytest.UsageError(f"{folder} is not this user's own; remove it, or set TMPDIR")
    return folder


def _remove_if_unused(run_folder: Path) -> None:
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        descriptor = os.open(run_folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        shutil.rmtree(run_folder, ignore_errors=True)
