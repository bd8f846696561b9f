"""The two ends of a `Connection` to a child on another machine. The caller brings the transport."""

import contextlib
from collections.abc import Callable
from typing import Any

from sycl_e2e.engine.serving import fork_server
from sycl_e2e.errors import HostLostError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.outcomes import Outcome
from sycl_e2e.model.session import CaseEnded
from sycl_e2e.process.forked import ChildLostError, ForkedChild
from sycl_e2e.process.own import Usage
from sycl_e2e.process.stopping import Stop, StoppedError


class Children:
    """The far end. It keeps a child for each number that it is given."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._children: dict[int, ForkedChild] = {}
        self.stop = Stop()

    def call(self, child: int, request: object, timeout: float | None) -> Any:
        """Send a request to the worker process number `child`, and start that process if need be.

        Return the reply, or a `ChildLostError` if the process died or passed the timeout.
        """
        if child not in self._children:
            self._children[child] = fork_server(self._catalog, self.stop)
        try:
            return self._children[child].call(request, timeout)
        except ChildLostError as error:
            return error

    def interrupt(self, child: int) -> None:
        """Kill a worker process while a `call` may be waiting for it in another thread."""
        if found := self._children.get(child):
            found.interrupt()

    def close(self, child: int) -> Usage:
        if child not in self._children:
            return Usage()
        return self._children.pop(child).close()

    def close_all(self) -> None:
        for child in list(self._children):
            self.close(child)


class RemoteChild:
    """The near end. `ask` calls a method of `Children` on the other machine.

    `tell` does the same from any thread, and need not return an answer.
    """

    def __init__(self, ask: Callable[..., Any], tell: Callable[..., object]) -> None:
        self._ask = ask
        self._tell = tell

    def call(self, request: object, timeout: float | None) -> Any:
        reply = self._ask(Children.call, id(self), request, timeout)
        if isinstance(reply, ChildLostError):
            raise reply
        return reply

    def interrupt(self) -> None:
        with contextlib.suppress(HostLostError, StoppedError):
            self._tell(Children.interrupt, id(self))

    def close(self) -> Usage:
        # After each of these errors the far end kills the child itself.
        with contextlib.suppress(ChildLostError, HostLostError, StoppedError):
            return Usage(*self._ask(Children.close, id(self)))
        return Usage()


def outcomes_in(reply: object) -> list[Outcome]:
    """Return the outcomes of cases that a reply of `Children.call` carries, if it has any."""
    match reply:
        case (list(events), str()):
            return [event.outcome for event in events if isinstance(event, CaseEnded)]
    return []
