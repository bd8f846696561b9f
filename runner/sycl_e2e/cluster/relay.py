"""All that runs inside a Dask worker. Tests never do, as each run must import them anew."""

import asyncio
import contextlib
import hashlib
import os
import pickle
import socket
import threading
import weakref
from concurrent.futures import Future
from pathlib import Path

from sycl_e2e.process.peers import DetachedProcess, start_detached
from sycl_e2e.version import version

_PACKAGE = Path(__file__).parents[1]
_POLL = 1.0  # seconds; an answer this often shows that the host is alive


def identify() -> tuple[str, str]:
    """Return this host's name, and its version of the product with a digest of the code."""
    code = hashlib.sha256()
    for path in sorted(_PACKAGE.rglob("*")):
        if path.suffix in (".py", ".cpp") and not path.is_relative_to(_PACKAGE / "builtin"):
            code.update(path.read_bytes())
    return socket.gethostname(), f"{version()} ({code.hexdigest()[:8]})"


def steering_variables() -> dict[str, str]:
    """Return the environment variables that decide which cases run and how they are judged."""
    prefixes = "LIT_", "PYTEST_", "GTEST_", "PYTHONHASHSEED"
    return {name: value for name, value in os.environ.items() if name.startswith(prefixes)}


class Relay:
    """A Dask actor that passes messages to an agent, which lives as long as it does.

    Dask drops an actor when its client is gone, however that ended.
    """

    def __init__(self, clients_variables: dict[str, str]) -> None:
        own = {name: os.environ[name] for name in os.environ.keys() - steering_variables().keys()}
        self._agent = start_detached("sycl_e2e.cluster.agent", own | clients_variables)
        self._replies: dict[int, Future[bytes]] = {}  # by ticket
        arguments = self._agent, self._replies
        self._reader = threading.Thread(target=_read, args=arguments, daemon=True)
        self._reader.start()
        self._dismiss = weakref.finalize(self, _dismiss, self._agent)

    async def ask(self, ticket: int, message: bytes | None) -> bytes | None:
        """Send a message to the agent, the process that runs this host's workers. Return the reply.

        `ticket` is a number that identifies the request. Return None if the reply takes long. The
        caller then asks again with the same `ticket` and no `message`.
        """
        if message is not None:
            assert self._agent.stdin
            self._replies[ticket] = Future()
            pickle.dump((ticket, message), self._agent.stdin)
            self._agent.stdin.flush()
        await asyncio.wait([asyncio.wrap_future(self._replies[ticket])], timeout=_POLL)
        if self._replies[ticket].done():
            return self._replies.pop(ticket).result()
        if not self._reader.is_alive():
            raise EOFError("its agent has ended; see the Dask worker's log")
        return None

    def close(self) -> None:
        """End the process that runs this host's workers, and wait until its tests have ended."""
        self._dismiss()
        self._reader.join(10)


def _read(agent: DetachedProcess, replies: dict[int, Future[bytes]]) -> None:
    assert agent.stdout
    with agent.stdout, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            ticket, reply = pickle.load(agent.stdout)
            replies[ticket].set_result(reply)
    agent.wait()


def _dismiss(agent: DetachedProcess) -> None:
    assert agent.stdin
    with contextlib.suppress(OSError):
        agent.stdin.close()
