"""The two ends of a `Connection` to a child on another machine. The caller brings the transport."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

from sycl_e2e.engine import server
from sycl_e2e.engine.process import Child, ChildLostError, Usage
from sycl_e2e.engine.stopping import Stop, StoppedError
from sycl_e2e.errors import HostLostError
from sycl_e2e.listing.catalog import Catalog


class Children:
    """The far end. It makes a child when one is first called."""

    def __init__(self, catalog: Catalog) -> None:
        self._serve = functools.partial(server.serve, catalog)
        self._children: dict[int, Child] = {}
        self.stop = Stop()

    def call(self, child: int, request: object, timeout: float | None) -> Any:
        if child not in self._children:
            self._children[child] = Child(self._serve, self.stop)
        try:
            return self._children[child].call(request, timeout)
        except ChildLostError as error:
            return error

    def close(self, child: int) -> Usage:
        return self._children.pop(child).close() if child in self._children else Usage()

    def close_all(self) -> None:
        for child in list(self._children):
            self.close(child)


class RemoteChild:
    """The near end. `ask` has a method of `Children` called over there, with these arguments."""

    def __init__(self, ask: Callable[..., Any]) -> None:
        self._ask = ask

    def call(self, request: object, timeout: float | None) -> Any:
        reply = self._ask(Children.call, id(self), request, timeout)
        if isinstance(reply, ChildLostError):
            raise reply
        return reply

    def close(self) -> Usage:
        # In each of these cases the far end closes it itself.
        with contextlib.suppress(ChildLostError, HostLostError, StoppedError):
            return Usage(*self._ask(Children.close, id(self)))
        return Usage()
