"""Reads what a compiler printed for a unit: the headers that it opened, and whom it blames."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from sycl_e2e.model.joins import NotJoinableError
from sycl_e2e.suites.lit.joining import unit
from sycl_e2e.suites.lit.joining.flattening import header_name
from sycl_e2e.suites.lit.joining.member import Member

_OPENED = re.compile(r"(?m)^(\.+) (.+)\n")  # as -H prints it, with a dot for each level
_DIAGNOSTIC = re.compile(r": (?:fatal )?(?:error|warning):")
_BEFORE_A_DIAGNOSTIC = re.compile(r": (In |At |  required )")  # gcc says where it is first
_ERROR = re.compile(r".*: (?:fatal )?error: (.*)")
_OF_THE_FOOTER = re.compile(r"-footer-|/sycl/detail/")  # DPC++ adds a footer to each source
_MEMBER_NUMBER = re.compile(rf"{unit.NAMESPACE}(\d{{1,9}})")
_NOT_BUILT = "it does not build in a unit"
_HIDES_A_NAME = "a header has one of its names"


class Headers(NamedTuple):
    """What the #includes at the start of a unit did, in all the compiler's passes."""

    files: set[str]  # all that were opened
    effective: set[str]  # the #includes that opened a file that no earlier one had opened


def read_headers(log: str, directives: str) -> Headers:
    """Return what a unit's `directives` did. Raise `NotJoinableError` if the log does not say."""
    includes = [line for line in directives.splitlines() if line.startswith("#include")]
    longest_first = sorted(includes, key=len, reverse=True)  # <sys/time.h> before <time.h>
    headers = Headers(set(), set())
    seen: set[str] = set()  # in this pass
    current = None
    for dots, path in _OPENED.findall(log):
        path = os.path.normpath(path)
        if dots == ".":
            current = next((one for one in longest_first if _is_of(path, one)), None)
            if includes and current == includes[0]:  # a new pass begins
                seen = set()
            if not current and not _OF_THE_FOOTER.search(path):
                raise NotJoinableError("the compiler opened a header under another name", path)
        if current and path not in seen:
            headers.effective.add(current)
        seen.add(path)
        headers.files.add(path)
    if includes and includes[0] not in headers.effective:
        raise NotJoinableError("the compiler does not list the headers that it opens")
    return headers


def _is_of(path: str, include: str) -> bool:
    name = os.path.normpath(header_name(include)).replace("../", "")
    return f"/{path}".endswith(f"/{name}")


def without_headers(log: str) -> str:
    """Return a log without the lines that -H adds."""
    return _OPENED.sub("", log).partition("Multiple include guards may be useful for:")[0]


def first_error(log: str) -> NotJoinableError:
    """Return why a unit did not build, for the members that are not to blame in particular."""
    if error := _ERROR.search(log):
        return NotJoinableError(_NOT_BUILT, error[1])
    return NotJoinableError(_NOT_BUILT, without_headers(log).strip().rpartition("\n")[2])


def blamed(log: str, members: Sequence[Member]) -> dict[int, NotJoinableError]:
    """Return why each member that an error points at does not build, by the member's number."""
    found: dict[int, NotJoinableError] = {}
    for lines in _diagnostics(without_headers(log)):
        error = _ERROR.match(lines[0])
        if not error:
            continue
        reason = _reason(error[0], error[1])
        for number in _culprits(lines, members):
            if number not in found or reason.reason == _HIDES_A_NAME:  # it explains other errors
                found[number] = reason
    return found


def _diagnostics(log: str) -> list[list[str]]:
    """Return the lines of each error or warning, its own line first, and then its context."""
    diagnostics: list[list[str]] = []
    before: list[str] = []
    for line in log.splitlines():
        if _DIAGNOSTIC.search(line):
            diagnostics.append([line, *before])
            before = []
        elif _BEFORE_A_DIAGNOSTIC.search(line):
            before.append(line)
        elif diagnostics:
            diagnostics[-1].append(line)
    return diagnostics


def _culprits(lines: list[str], members: Sequence[Member]) -> set[int]:
    """Return the member in whose own file an error is, or else those that its context points at."""
    with_header = set()
    for line in lines:
        file = line.partition(":")[0].removeprefix(unit.NAME_CHECK)
        for number, member in enumerate(members):
            test, *headers = map(str, member.source.files)
            if file in (test, f"{unit.NAMESPACE}{number}"):
                return {number}
            if file in headers:
                with_header.add(number)
    named = {int(number) for number in _MEMBER_NUMBER.findall("\n".join(lines))}
    return named.intersection(range(len(members))) or with_header


def _reason(line: str, message: str) -> NotJoinableError:
    if line.startswith(unit.NAME_CHECK):
        name = re.search(r"['\u2018](\w+)['\u2019]", message)
        return NotJoinableError(_HIDES_A_NAME, name[1] if name else message)
    if re.search(r"global (con|de)structor", message):
        return NotJoinableError("it has a static initialiser", line.partition(": ")[0])
    return NotJoinableError(_NOT_BUILT, message)
