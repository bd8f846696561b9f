"""Names the group of each test. A group is only a hint for the planner: each build checks it."""

import hashlib
import os
import re
import tempfile
from collections import defaultdict
from pathlib import Path

from sycl_e2e.model.joins import NotJoinableError
from sycl_e2e.suites.lit.joining import compiler_log
from sycl_e2e.suites.lit.joining.units import Prepared

_NAME_LENGTH = 8  # hexadecimal digits


def likeness(test: Prepared) -> str:
    """Return a test's flags and prefix, without the folders that differ between machines."""
    words = [re.sub(r"/.*/", "", word) for word in test.compiler.command.words]
    return " ".join([*words, *test.prefix])


class Grouper:
    """Groups the tests that have the same likeness, and see the same headers."""

    def __init__(self) -> None:
        # For each compiler and prefix, whether the prefix holds each other header already.
        self._is_held: dict[tuple[str, ...], dict[str, bool]] = defaultdict(dict)

    def names(self, tests: list[Prepared]) -> list[str]:
        """Return the name of each test's group."""
        by_prefix = defaultdict(list)
        for test in tests:
            by_prefix[_key(test)].append(test)
        for key, alike in by_prefix.items():
            known = self._is_held[key]
            includes = {include for test in alike for include in _includes(test)} - known.keys()
            held = _held_by_prefix(alike[0], includes)
            known.update({include: include in held for include in includes})
        return list(map(self._name, tests))

    def _name(self, test: Prepared) -> str:
        is_held = self._is_held[_key(test)]
        extra = sorted(include for include in _includes(test) if not is_held[include])
        return hashlib.sha256(repr((likeness(test), extra)).encode()).hexdigest()[:_NAME_LENGTH]


def _key(test: Prepared) -> tuple[str, ...]:
    return test.compiler.command.words[0], *test.prefix


def _includes(test: Prepared) -> list[str]:
    return test.applicant.member.source.standard


def _held_by_prefix(test: Prepared, includes: set[str]) -> set[str]:
    """Return those of the #includes that add nothing after a test's prefix."""
    if not includes or not test.prefix:
        return set()
    directives = "\n".join([*test.prefix, *sorted(includes), ""])
    with tempfile.TemporaryDirectory(prefix="sycl-e2e-") as folder:
        source = Path(folder, "headers.cpp")
        source.write_bytes(directives.encode(errors="surrogateescape"))
        succeeded, log = test.compiler.run(source, os.path.join(folder, "headers.d"), "-M", "-w")
    if not succeeded:
        return set()
    try:
        effective = compiler_log.read_headers(log, directives).effective
    except NotJoinableError:  # the test's proof will report this
        return set()
    if effective.isdisjoint(includes):
        return includes
    # One of the effective headers may have included another, so ask again without them.
    return _held_by_prefix(test, includes - effective)
