"""Builds members as few units, and finds out which members cannot be in any."""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.joins import NotJoinableError
from sycl_e2e.process.commands import run_tool
from sycl_e2e.suites.lit.joining import compiler_log, unit
from sycl_e2e.suites.lit.joining.command import BuildCommand
from sycl_e2e.suites.lit.joining.member import Member

_GCC = re.compile(r"(g\+\+|gcc|(?<!clang)\+\+|cc)(-[\d.]+)?$")
# mold writes a new program into the old one's file, which would change every link to that file.
_MADE_BY_MOLD = b"compatible with GNU ld)"
# The guard of a template's variable that is set up before `main`, for one member and so for all.
_TEMPLATE_INITIALISER = re.compile(rb"\0(_ZGV(?!Z|N?St)\w*I\w*E\w*)\0")
_MEMBERS_PER_FAILED_BUILD = 5  # a run allows one failed build for this many members, and two more


class Compiler(NamedTuple):
    """How the members of one unit are built."""

    command: BuildCommand
    environment: tuple[tuple[str, str], ...]

    def run(self, source: Path, output: str, *flags: str) -> tuple[bool, str]:
        """Compile a source with the list of headers on. Return whether that worked, and the log."""
        words = [*self.command.for_files(str(source), output), "-H", *flags]
        if not any(_GCC.search(word) for word in words[: words.index(str(source))]):
            words.append("-ferror-limit=0")  # so that one failed build names all the culprits
        folder = self.command.folder or source.parent
        try:
            os.makedirs(folder, exist_ok=True)
            done = run_tool(words, environment=dict(self.environment), folder=folder)
        except OSError as error:
            return False, f"error: {error}"
        return done.ending.succeeded, done.error_text


class Applicant(NamedTuple):
    """A test that is to be built in a unit."""

    name: str
    member: Member
    program: str  # the end of its program's path, which stays if the build folder is moved


class BuiltUnit(NamedTuple):
    """The files of a unit. They are deleted when the callback that gets them returns."""

    binary: Path
    source: Path
    size: int
    may_be_linked: bool  # whether its members' programs may be hard links to one file


Deliver = Callable[[Applicant, BuiltUnit], None]


class UnitBuilder:
    """Builds applicants that have one compiler and one prefix."""

    def __init__(
        self, compiler: Compiler, folder: Path, deliver: Deliver, *, proving: bool
    ) -> None:
        self._compiler = compiler
        self._folder = folder
        self._deliver = deliver
        self._proving = proving
        self._failures_left = 0
        self.refused: dict[str, NotJoinableError] = {}  # by test

    def build(self, applicants: list[Applicant]) -> None:
        """Deliver a unit to each applicant that can be in one, and refuse the others."""
        self._failures_left = 2 + len(applicants) // _MEMBERS_PER_FAILED_BUILD
        if self._proving:
            self._failures_left += 2 * len(applicants)
        pending = _with_distinct_paths(applicants)
        while pending:
            some = pending.pop()
            # A unit of one saves nothing, but it does prove that its member can be in a unit.
            if len(some) > 1 or (some and self._proving):
                pending += self._try(some)

    def _try(self, applicants: list[Applicant]) -> list[list[Applicant]]:
        """Build one unit. Return the groups of applicants that need another try."""
        members = [applicant.member for applicant in applicants]
        text = unit.source(members, [applicant.program for applicant in applicants])
        content = text.encode(errors="surrogateescape")
        # A cache such as ccache finds a unit again only under the same path.
        source = self._folder / f"unit-{hashlib.sha256(content).hexdigest()[:16]}.cpp"
        with tempfile.TemporaryDirectory(dir=self._folder) as scratch:
            binary = Path(scratch, "unit")
            source.write_bytes(content)
            try:
                succeeded, log = self._compiler.run(source, str(binary))
            finally:
                source.unlink(missing_ok=True)
            if not succeeded:
                blamed = compiler_log.blamed(log, members)
                return self._after_failure(applicants, blamed, compiler_log.first_error(log))
            program = binary.read_bytes()
            if guard := _TEMPLATE_INITIALISER.search(program):
                why = NotJoinableError("it has a static initialiser", guard[1].decode())
                return self._after_failure(applicants, {}, why)
            may_be_linked = _MADE_BY_MOLD not in program
            built = BuiltUnit(binary, Path(scratch, "unit.cpp"), len(applicants), may_be_linked)
            built.source.write_bytes(content)
            return self._after_success(applicants, built, log)

    def _after_failure(
        self,
        applicants: list[Applicant],
        blamed: dict[int, NotJoinableError],
        why_all: NotJoinableError,
    ) -> list[list[Applicant]]:
        """Refuse the `blamed` applicants, by number, and return the others for another try.

        If none is blamed, return two halves. With no try left, refuse all for the reason `why_all`.
        """
        self._failures_left -= 1
        for number, why in blamed.items():
            self.refused[applicants[number].name] = why
        others = [one for number, one in enumerate(applicants) if number not in blamed]
        if self._failures_left > 0 and blamed:
            return [others]
        middle = len(others) // 2
        if self._failures_left > 0 and middle:
            return [others[:middle], others[middle:]]
        for applicant in others:
            self.refused[applicant.name] = why_all
        return []

    def _after_success(
        self, applicants: list[Applicant], built: BuiltUnit, log: str
    ) -> list[list[Applicant]]:
        """Deliver the unit to the members that saw in it just the headers that they see alone."""
        try:
            directives = unit.headers([applicant.member for applicant in applicants])
            headers = compiler_log.read_headers(log, directives)
        except NotJoinableError as error:
            self.refused |= {applicant.name: error for applicant in applicants}
            return []
        opened = [Path(self._compiler.command.folder, file) for file in headers.files]
        used_macros = _mentioned_in(opened, applicants)
        with_other_headers: dict[frozenset[str], list[Applicant]] = {}
        for applicant in applicants:
            source = applicant.member.source
            own = headers.effective.intersection([*source.prefix, *source.standard])
            if own != headers.effective:
                with_other_headers.setdefault(frozenset(own), []).append(applicant)
            elif why := _order_matters(applicant.member, headers.effective, used_macros):
                self.refused[applicant.name] = why
            else:
                self._deliver(applicant, built)
        return list(with_other_headers.values())


def _with_distinct_paths(applicants: list[Applicant]) -> list[list[Applicant]]:
    """Divide the applicants so that in each list, no program's path is the end of another's."""
    divided: list[list[Applicant]] = []
    for applicant in sorted(applicants, key=lambda one: one.program.count("/")):
        for some in divided:
            if not any(applicant.program.endswith(other.program) for other in some):
                some.append(applicant)
                break
        else:
            divided.append([applicant])
    return divided


def _order_matters(
    member: Member, effective: set[str], used_macros: set[str]
) -> NotJoinableError | None:
    """Return why a member's headers may mean something else when they come first, if they may."""
    if late := member.source.late & effective:
        return NotJoinableError("it has code before a library's header", min(late))
    if early := member.source.early_macros & used_macros:
        return NotJoinableError("it sets a macro that a header uses", min(early))
    return None


def _mentioned_in(headers: Sequence[Path], applicants: Sequence[Applicant]) -> set[str]:
    """Return the macros that an applicant sets before an #include, and that a header names."""
    macros = set[str]().union(*(one.member.source.early_macros for one in applicants))
    if not macros:
        return set()
    texts = [header.read_bytes() for header in headers if header.is_file()]
    mentioned = set()
    for macro in macros:
        name = macro.encode()
        if any(name in text and re.search(rb"\b%s\b" % name, text) for text in texts):
            mentioned.add(macro)
    return mentioned
