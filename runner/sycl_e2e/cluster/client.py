"""The client's side: each Dask worker is a `Site`."""

import asyncio
import concurrent.futures
import contextlib
import functools
import itertools
import json
import logging
import os
import pickle
import threading
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import dask
import distributed

from sycl_e2e.cluster.checkout import Checkout
from sycl_e2e.cluster.relay import Relay, identify, steering_variables
from sycl_e2e.engine.remote import RemoteChild, outcomes_in
from sycl_e2e.errors import HostLostError, UsageError
from sycl_e2e.listing.catalog import Catalog
from sycl_e2e.model.cases import Case
from sycl_e2e.process.stopping import Stop, StoppedError
from sycl_e2e.store.files import warn

_LISTING = 600.0
_CONNECTING = 10.0
_BETWEEN_LOOKS = 0.5
_POLL = 0.1
Result = TypeVar("Result")


class DaskCluster:
    """A `Cluster`. Dask tells it which workers there are, and carries its messages to them."""

    def __init__(self, address: str, patience: float, most_workers: int | None) -> None:
        self.patience = patience
        self._address = address
        self._most = most_workers
        self._sites: dict[str, DaskSite] = {}  # by address
        self._threads: dict[str, int] = {}  # the threads of each Dask worker
        self._closed = threading.Event()
        self._idle_task: Any = None

    def open(self, catalog: Catalog, cases: Sequence[Case], stop: Stop) -> None:
        self._client = _connect(self._address)
        self._threads = self._client.nthreads()
        checkout = pickle.dumps(Checkout(catalog, [case.id for case in cases]))
        self._new_site = functools.partial(DaskSite, self._client, checkout, identify()[1], stop)
        threading.Thread(target=self._follow_workers, daemon=True).start()

    def arrivals(self) -> list["DaskSite"]:
        if self._client.status != "running":
            warn(f"the Dask scheduler at {self._address} has ended, or cannot be reached")
        new = {
            address: self._new_site(address, min(threads, self._most or threads))
            for address, threads in sorted(self._threads.items())
            if address not in self._sites
        }
        self._sites.update(new)
        return list(new.values())

    def close(self) -> None:
        self._closed.set()
        with concurrent.futures.ThreadPoolExecutor() as pool:
            pool.map(DaskSite.close, list(self._sites.values()))
        with contextlib.suppress(OSError):
            self._client.close(_CONNECTING)

    def _follow_workers(self) -> None:
        """Keep asking Dask which workers it has, and mark the sites of the others as lost."""
        while not self._closed.wait(_BETWEEN_LOOKS):
            sites = list(self._sites.items())
            dropped = [address for address, site in sites if site.lost and site.closed]
            try:
                self._threads = self._client.nthreads()
                self._keep_scheduler_awake()
            except Exception:  # the scheduler is gone, which Dask says in many ways
                self._threads = {}
            for address, site in sites:
                site.lost |= address not in self._threads
            for address in dropped:  # if only its agent was killed, it may come again
                del self._sites[address]

    def _keep_scheduler_awake(self) -> None:
        """Give Dask a task that does nothing. For `--idle-timeout`, our actors are not work."""
        if not self._idle_task or self._idle_task.done():
            self._idle_task = self._client.submit(int, pure=False)


class DaskSite:
    """One Dask worker. Its threads say how many of our workers it gets."""

    def __init__(
        self, client: Any, checkout: bytes, product: str, stop: Stop, address: str, workers: int
    ) -> None:
        self.name = address
        self.host = urlsplit(address).hostname or address
        self.workers = workers
        self.cores = workers
        self.lost = False
        self.closed = False
        self._client = client
        self._checkout = checkout
        self._product = product
        self._stop = stop
        self._address = address
        self._tickets = itertools.count()
        self._actor: Any = None  # Dask's future, which keeps the relay alive
        self._relay: Any = None

    def open(self) -> None:
        try:
            self._wait(self._start())
            self.cores = self._exchange(self._checkout, _LISTING)
        except HostLostError as error:
            self.lost = False  # so that it is not tried again
            raise UsageError(str(error)) from None

    def connect(self) -> RemoteChild:
        return RemoteChild(self._ask, self._ask)

    def close(self) -> None:
        relay, self._relay = self._relay, None
        if relay is not None and not self.lost:
            with contextlib.suppress(Exception):  # dropping the actor has the same effect, later
                relay.close().result(_CONNECTING)
        if self._actor is not None:
            self._actor.release()
        self.closed = True

    async def _start(self) -> None:
        only = {"workers": [self._address]}
        answers = await _alive(self._client.run(identify, on_error="return", **only))
        if isinstance(answer := answers[self._address], Exception):
            raise UsageError(f"it needs sycl-e2e {self._product}: {answer}")
        name, product = answer
        self.name, self.host = f"{name} ({self._address})", f"{name} ({self.host})"
        if product != self._product:
            raise UsageError(f"it has sycl-e2e {product}, and the client {self._product}")
        self._actor = self._client.submit(
            Relay, steering_variables(), actor=True, pure=False, **only
        )
        self._relay = await _alive(self._actor)

    def _ask(self, method: Callable[..., object], *arguments: object) -> Any:
        reply, evidence = self._exchange(pickle.dumps((method, arguments)))
        if evidence:
            from sycl_e2e.store.evidence import receive  # which needs numpy

            for outcome in outcomes_in(reply):
                if outcome.evidence in evidence:
                    receive(outcome, evidence[outcome.evidence])
        return reply

    def _exchange(self, message: bytes, seconds: float | None = None) -> Any:
        reply = pickle.loads(self._wait(self._poll(next(self._tickets), message, seconds)))
        if isinstance(reply, UsageError):
            raise reply
        return reply

    async def _poll(self, ticket: int, message: bytes | None, seconds: float | None) -> bytes:
        began = time.monotonic()
        while (reply := await _alive(self._relay.ask(ticket, message))) is None:
            message = None
            if seconds and time.monotonic() > began + seconds:
                raise TimeoutError(f"it did not list the tests in {seconds:g} s")
        return bytes(reply)

    def _wait(self, job: Coroutine[Any, Any, Result]) -> Result:
        """Run a coroutine in Dask's thread, and wait for its result.

        Stop waiting and raise if the run is stopped or this site's host is lost.
        """
        why = "Dask no longer lists it"
        if self.lost or self._stop.reason:
            job.close()
        else:
            future = asyncio.run_coroutine_threadsafe(job, self._client.loop.asyncio_loop)
            while not (future.done() or self.lost or self._stop.reason):
                concurrent.futures.wait([future], _POLL)
            if not (future.cancel() or future.cancelled()):
                if not (error := future.exception()) or isinstance(error, UsageError):
                    return future.result()
                why = str(error) or f"it was silent for {_silence():g} s"
        if self._stop.reason:
            raise StoppedError
        self.lost = True
        raise HostLostError(why)


async def _alive(answer: Awaitable[Any]) -> Any:
    return await asyncio.wait_for(answer, _silence())


def _silence() -> float:
    """Return the seconds with no sign of life after which a host is lost."""
    return float(dask.utils.parse_timedelta(dask.config.get("sycl-e2e.silence", "30s")))


def _connect(address: str) -> Any:
    for handler in logging.getLogger("distributed").handlers:
        handler.setLevel(logging.CRITICAL)  # Dask logs each loss as a traceback
    where = {"address": address}
    if os.path.isfile(address) or address.endswith(".json"):
        where = {"address": _address_in(Path(address))}
    try:
        return distributed.Client(timeout=_CONNECTING, name="sycl-e2e", **where)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise UsageError(
            f"--cluster: no Dask scheduler answers at '{where['address']}' ({error}); "
            "give the address that `dask scheduler` prints, or its --scheduler-file"
        ) from None


def _address_in(file: Path) -> str:
    """Return the address in a scheduler file. Dask would wait for ever for a missing file."""
    try:
        return str(json.loads(file.read_bytes())["address"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(
            f"--cluster: {file} has no 'address' ({error}); "
            "`dask scheduler --scheduler-file` writes one"
        ) from None
