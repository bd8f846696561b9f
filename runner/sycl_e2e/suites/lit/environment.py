"""Gives a suite's configs and formats the environment variables that lit would give them."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Any

from sycl_e2e.process import scratch
from sycl_e2e.process.own import users_values

_TEMPORARY = ("TMP", "TMPDIR", "TEMP", "TEMPDIR")


def temporary_variables(listings: dict[str, Any]) -> dict[str, str]:
    """Return TMPDIR and similar variables, set to a temporary folder for this run's tests.

    The folder's path is stored in `listings`, a dictionary that a restarted worker also gets, so
    that all workers use the same folder.
    """
    if "LIT_PRESERVES_TMP" in os.environ:
        return {}
    if not os.path.isdir(listings.get(__name__, "")):
        listings[__name__] = scratch.folder()
    return dict.fromkeys(_TEMPORARY, listings[__name__])


@contextlib.contextmanager
def as_under_lit(added: Mapping[str, str]) -> Iterator[None]:
    """Make `os.environ` the user's own plus the `added` variables, until the `with` block ends."""
    changes = {**users_values(), **added}
    before = {name: os.environ.get(name) for name in changes}
    _set(changes)
    try:
        yield
    finally:
        _set(before)


def _set(variables: Mapping[str, str | None]) -> None:
    """Set environment variables, and remove the ones whose value is None."""
    for name, value in variables.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
