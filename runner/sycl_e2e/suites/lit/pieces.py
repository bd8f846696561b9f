"""Writes the sources of a piece: a C++ test with only some of its cases."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from sycl_e2e.suites.lit.includes import HeaderSearch

CASE_VARIABLE = "SYCL_E2E_STATEMENT"
PROOF_VARIABLE = "SYCL_E2E_PROOF"
_INCLUDE = re.compile(rb'(#\s*include\s*|__has_include\s*\(\s*)(?:"([^"]+)"|<([^>\n]+)>)')


class StatementMark(StrEnum):
    """The marks by which a piece's process reports on the statement that it was asked to run."""

    HELD = "h"  # the statement was compiled into the program
    MISSING = "m"  # the program was built without the statement
    RAN = "r"  # the program reached the statement


# This ends each piece. If CASE_VARIABLE is lost, every kept statement runs, which is more than was
# asked but never less. The %s becomes a mark, HELD or MISSING, for each statement of the test.
_FOOTER = f"""
#include <stdio.h>
#include <stdlib.h>
static void sycl_e2e_note(int mark) {{
  const char *path = getenv("{PROOF_VARIABLE}");
  FILE *proof = path ? fopen(path, "a") : 0;
  if (proof) fputc(mark, proof), fclose(proof);
}}
static int sycl_e2e_runs(int statement) {{
  const char *chosen = getenv("{CASE_VARIABLE}");
  if (chosen && atoi(chosen) == statement) sycl_e2e_note('{StatementMark.RAN}');
  return !chosen || atoi(chosen) == statement;
}}
#ifndef __SYCL_DEVICE_ONLY__
__attribute__((constructor, used)) static void sycl_e2e_begin(void) {{
  const char *chosen = getenv("{CASE_VARIABLE}");
  (void)sycl_e2e_runs;
  if (chosen) sycl_e2e_note("%s"[atoi(chosen)]);
}}
#endif
"""


@dataclass(frozen=True)
class Split:
    """A C++ test, and the statements of one of its files that are cases."""

    files: dict[Path, bytes]  # the files that a piece needs a copy of; the test's own is first
    host: Path  # the file that holds the cases
    statements: dict[str, tuple[int, int]]  # each case's byte range in the host
    digest: str  # of the code
    search: HeaderSearch

    @property
    def path(self) -> Path:
        """Return the path of the test's own source file."""
        return next(iter(self.files))

    def number(self, name: str | None) -> int:
        """Return the index of the named case. For None, return an index that no case has."""
        return [*self.statements, None].index(name)

    def piece(self, kept: Collection[str], folder: Path) -> dict[Path, bytes]:
        """Return the source files of a version of the test that has only the `kept` cases.

        Each key is the path in `folder` at which the caller must write that file.
        """
        copies = {self.path: folder / self.path.name}
        for number, header in enumerate(list(self.files)[1:], 1):
            copies[header] = folder / str(number) / header.name  # two headers may share a name
        texts = self.files | {self.host: self._host_with_only(kept)}
        written = {}
        for path, text in texts.items():
            written[copies[path]] = _relocated(text, path, copies, self.search)

        marks = ""
        for name in self.statements:
            if name in kept:
                marks += StatementMark.HELD
            else:
                marks += StatementMark.MISSING
        footer = (_FOOTER % marks).encode()
        test = copies[self.path]
        written[test] = b"static int sycl_e2e_runs(int);\n%s\n%s" % (written[test], footer)
        return written

    def _host_with_only(self, kept: Collection[str]) -> bytes:
        """Return the text of the file that holds the cases, with all but the `kept` ones removed.

        Each kept case stays on its line, inside an `if` that lets it be chosen at run time.
        """
        text = self.files[self.host]
        # Edit from the end, so that the byte ranges of earlier statements stay valid.
        for number, name in reversed(list(enumerate(self.statements))):
            start, end = self.statements[name]
            if name in kept:
                code = b"if (sycl_e2e_runs(%d)) { %s }" % (number, text[start:end])
            else:
                code = b"\n" * text.count(b"\n", start, end)
            # The braces are needed because the statement may be the body of an `if`.
            text = b"%s{%s}%s" % (text[:start], code, text[end:])
        return text


def _relocated(text: bytes, path: Path, copies: dict[Path, Path], search: HeaderSearch) -> bytes:
    """Rewrite a source file so that a copy in another folder compiles in the same way.

    Give its local #includes full paths, and keep its original name with a #line directive.
    """

    def with_full_path(include: re.Match[bytes]) -> bytes:
        """Return the #include with the full path of its header, or of that header's copy."""
        name = os.fsdecode(include[2] or include[3])
        quoted = bool(include[2])
        found = search.find(path, name, quoted=quoted)
        if len(found) == 1 and found[0] in copies:
            target = copies[found[0]]
        elif quoted and os.path.isfile(path.parent / name):
            target = path.parent / name
        else:  # the compiler's own search finds the same file from the copy
            return include[0]
        return b'%s"%s"' % (include[1], bytes(target))

    name = bytes(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return b'#line 1 "%s"\n%s' % (name, _INCLUDE.sub(with_full_path, text))
