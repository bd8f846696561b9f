"""The pytest process. Its one argument is the descriptor on which the suite talks to it."""

import os
import sys
import traceback
from multiprocessing.connection import Connection

import pytest

from sycl_e2e.process.peers import connect_to_parent
from sycl_e2e.suites.pytest.collector import Lister
from sycl_e2e.suites.pytest.concluder import Concluder
from sycl_e2e.suites.pytest.executor import Executor
from sycl_e2e.suites.pytest.guest import Guest
from sycl_e2e.suites.pytest.last_hooks import LastHooks
from sycl_e2e.suites.pytest.messages import Conclude, Invocation, Serve
from sycl_e2e.suites.pytest.worker_identity import WorkerIdentity


def main() -> int:
    connection = connect_to_parent()
    invocation: Invocation = connection.recv()
    os.chdir(invocation.folder)
    sys.path[:] = invocation.import_path
    sys.argv[1:] = invocation.arguments
    guest = Guest(invocation)
    if isinstance(invocation.task, Serve):
        return _serve(connection, guest, invocation.task)
    if isinstance(invocation.task, Conclude):
        return _conclude(connection, guest, invocation.task)
    return guest.run_pytest([Lister(connection, guest)])


def _serve(connection: Connection, guest: Guest, task: Serve) -> int:
    last_hooks = LastHooks(guest.display)
    executor = Executor(connection, task, last_hooks)
    plugins: list[object] = [executor, last_hooks]
    if task.workers > 1:
        plugins.append(WorkerIdentity(task))
    code = _run_to_the_end(guest, plugins, last_hooks)
    if executor.has_finished:
        connection.send(executor.farewell())
    return code


def _conclude(connection: Connection, guest: Guest, task: Conclude) -> int:
    last_hooks = LastHooks(guest.display)
    code = _run_to_the_end(guest, [Concluder(task, last_hooks), last_hooks], last_hooks)
    if last_hooks.have_begun:
        connection.send(last_hooks.farewell())
    return code


def _run_to_the_end(guest: Guest, plugins: list[object], last_hooks: LastHooks) -> int:
    """Run pytest in this process with the `plugins`, and return its exit code.

    If a hook raises an error after the last test, add the traceback to `last_hooks.remarks`, the
    text that the user is shown, and return the code for failed tests.
    """
    try:
        code = guest.run_pytest(plugins)
    except Exception:
        if not last_hooks.have_begun:
            raise
        last_hooks.remarks.append(traceback.format_exc(limit=-3))
        return pytest.ExitCode.TESTS_FAILED
    if code == getattr(pytest.ExitCode, "MAX_WARNINGS_ERROR", None):  # an old pytest lacks it
        last_hooks.show_warnings()
    return code


if __name__ == "__main__":
    sys.exit(main())
