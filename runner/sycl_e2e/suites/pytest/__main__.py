"""The pytest process. Its one argument is the descriptor on which the suite talks to it."""

import gc
import os
import sys
from collections.abc import Generator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import pytest

from sycl_e2e.process.peers import connect_to_parent
from sycl_e2e.suites.pytest.collector import Collector
from sycl_e2e.suites.pytest.executor import Executor
from sycl_e2e.suites.pytest.messages import Invocation

# The runner spreads the tests and writes the reports, and nobody is there to use a debugger.
_ALWAYS = {"numprocesses": 0, "tx": [], "dist": "no", "distload": False, "looponfail": False}
_ALWAYS |= {"xmlpath": None, "report_log": None, "usepdb": False, "trace": False, "maxfail": 0}
_ALWAYS |= {"color": "no", "sycl_record": None, "cov_fail_under": 0, "cov_report": {}}
# A process that serves sees only a part of the run.
_SERVING = {"lf": False, "cacheclear": False, "cov_append": True, "store_durations": False}
_NEED_THE_WHOLE_RUN = ("lfplugin", "nfplugin", "stepwiseplugin")
_IDLE = {
    "xmlpath": "--junitxml has no effect; use --xunit-xml-output before the --",
    "maxfail": "-x and --maxfail have no effect; use --max-failures before the --",
    "usepdb": "--pdb has no effect; run pytest itself to debug a test",
    "collectonly": "--collect-only has no effect; use `sycl-e2e list`",
    "sycl_partition": "--sycl-partition has no effect; use --partition before the --",
    "sycl_record": "--sycl-record has no effect; use --record before the --",
}


class Guest:
    """A plugin that fits pytest to being one process of many."""

    def __init__(self, invocation: Invocation) -> None:
        self._invocation, self._stdout = invocation, sys.stdout
        self._overrides = _ALWAYS | {"collectonly": invocation.listing}
        self._overrides |= {} if invocation.listing else _SERVING
        self.warnings: list[str] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None, Any, Any]:
        """Our front end has added its options by now, and must do nothing else."""
        early_config.pluginmanager.set_blocked("sycl_e2e")
        early = vars(early_config.known_args_namespace)
        early |= {name: value for name, value in self._overrides.items() if name != "dist"}
        return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, Any]:
        options = vars(config.option)
        self.warnings = [f"pytest's {text}" for name, text in _IDLE.items() if options.get(name)]
        options |= self._overrides
        config.args = self._invocation.targets or config.args
        if self._invocation.listing:
            config.option.verbose = -2  # or pytest would print each id
        else:
            for name in _NEED_THE_WHOLE_RUN:
                config.pluginmanager.set_blocked(name)
            if base := config.option.basetemp:  # pytest empties it
                os.makedirs(base, exist_ok=True)
                config.option.basetemp = os.path.join(base, f"worker-{os.getpid()}")
        return (yield)

    def pytest_sessionstart(self) -> None:
        sys.stdout = self._stdout  # for the tests, under -s

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, Any, Any]:
        """Items are many objects that all stay alive, so looking for garbage only takes time."""
        enabled = gc.isenabled()
        gc.disable()
        try:
            return (yield)
        finally:
            gc.freeze()
            if enabled:
                gc.enable()

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        return str(collection_path) in self._invocation.ignored or None

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        print(excinfo.exconly(), file=sys.stderr)

    def pytest_internalerror(self, excrepr: object) -> None:
        print(excrepr, file=sys.stderr)


class Lister(Collector):
    """A plugin that sends what was collected."""

    def __init__(self, connection: Connection, guest: Guest) -> None:
        super().__init__()
        self._connection, self._guest = connection, guest

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._connection.send((self.listing(session.config, session.items), self._guest.warnings))
        return True


def main() -> int:
    connection = connect_to_parent()
    invocation: Invocation = connection.recv()
    os.chdir(invocation.folder)
    sys.path[:], sys.argv[1:] = invocation.import_path, invocation.arguments
    guest = Guest(invocation)
    plugins = [guest, Lister(connection, guest) if invocation.listing else Executor(connection)]
    sys.stdout = open(os.devnull, "w")  # noqa: SIM115  # pytest's own display keeps this stream
    return pytest.main(invocation.arguments, plugins)


if __name__ == "__main__":
    sys.exit(main())
