"""Describes a sanitizer to the engine, whichever vendor's tool it is."""

from collections.abc import Callable
from typing import NamedTuple


class Tool(NamedTuple):
    """A program that runs another program, and writes its findings to a log."""

    name: str
    launcher: Callable[[str, str], list[str]]  # gets the value of --sanitize and the log's path
    reports: Callable[[str], list[str]]  # gets the log's text
