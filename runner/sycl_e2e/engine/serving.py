"""The main loop of a worker's process, and how that process starts afresh."""

import ctypes
import faulthandler
import functools
import os
import pickle
import sys
from collections.abc import Sequence
from typing import NoReturn

from sycl_e2e.engine.server import Server
from sycl_e2e.errors import RestartError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.spec import Conditions
from sycl_e2e.model.suite import Preparation
from sycl_e2e.process import own
from sycl_e2e.process.forked import NOTE, REPLIES, REQUESTS, ForkedChild, scratch_file
from sycl_e2e.process.stopping import Stop

_libc = ctypes.CDLL(None)


def fork_server(catalog: Catalog, stop: Stop) -> ForkedChild:
    """Start a child of this process that answers requests about the catalog's tests."""
    return ForkedChild(functools.partial(_serve, catalog), stop)


def fork_early_server(prepare: Preparation, conditions: Conditions, stop: Stop) -> ForkedChild:
    """Start a child that calls `prepare`, and then waits for the path of a catalog's recipe."""
    return ForkedChild(functools.partial(_serve_early, prepare, conditions), stop)


def can_fork() -> bool:
    """Return False if this process has loaded a SYCL runtime, which does not survive a fork."""
    return "dpctl" not in sys.modules


def restart(server: Server, needs: RestartError) -> None:
    """Replace the worker's process by a new Python interpreter, which goes on serving requests."""
    launcher = needs.launcher() if needs.launcher else ()
    _start_afresh(server.catalog, needs.first_line, launcher)


def _serve(catalog: Catalog) -> None:
    if not can_fork():
        _start_afresh(catalog)
    faulthandler.disable()  # pytest's handler writes to a descriptor that is closed here
    _answer_requests(Server(catalog))


def _serve_early(prepare: Preparation, conditions: Conditions) -> None:
    prepare(conditions)
    # A buffer could also take the first request, which `_answer_requests` must read.
    with open(REQUESTS, "rb", buffering=0, closefd=False) as requests:
        path = pickle.load(requests)
    with open(path, "rb") as file, own.no_garbage_collection():
        catalog = Catalog.from_recipe(pickle.load(file))
    _serve(catalog)


def _answer_requests(server: Server) -> None:
    folder = os.getcwd()
    own_pid = os.getpid()
    with open(REQUESTS, "rb") as requests, open(REPLIES, "wb") as replies:
        while requests.peek(1):
            method, arguments = pickle.load(requests)
            reply = method(server, *arguments)
            if os.getpid() != own_pid:  # a test has forked, and its copy has come back here
                os._exit(0)
            os.chdir(folder)  # a case must not move the next one
            sys.stdout.flush()
            _libc.fflush(None)  # a kernel's printf belongs to its own case
            pickle.dump(reply, replies)
            replies.flush()


def _start_afresh(catalog: Catalog, first_line: str = "", launcher: Sequence[str] = ()) -> NoReturn:
    """Replace this process by a new interpreter, which lists the same paths and serves them.

    `first_line` is Python code that the interpreter runs before anything else. `launcher` is a
    program that starts the interpreter.
    """
    recipe = scratch_file()
    os.write(recipe, pickle.dumps((sys.path, catalog.recipe())))
    os.lseek(recipe, 0, os.SEEK_SET)
    for descriptor in (REQUESTS, REPLIES, NOTE, recipe):
        os.set_inheritable(descriptor, True)
    resume = f"from {__name__} import _resume; _resume({recipe}, {bool(first_line)})"
    own.become_python(f"{first_line}\n{resume}", launcher=launcher)


def _resume(recipe_descriptor: int, owes_reply: bool) -> None:
    for descriptor in (REQUESTS, REPLIES, NOTE):
        os.set_inheritable(descriptor, False)
    with open(recipe_descriptor, "rb") as file:
        sys.path[:], recipe = pickle.load(file)
    catalog = Catalog.from_recipe(recipe)
    if owes_reply:
        os.write(REPLIES, pickle.dumps(None))
    _answer_requests(Server(catalog))
