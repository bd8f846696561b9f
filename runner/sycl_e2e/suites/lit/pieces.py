"""Writes the sources of a piece: a C++ test with only some of its cases."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

CASE_VARIABLE = "SYCL_E2E_STATEMENT"
PROOF_VARIABLE = "SYCL_E2E_PROOF"
_INCLUDE = re.compile(rb'(#\s*include\s*|__has_include\s*\(\s*)"([^"]+)"')


class Proof(StrEnum):
    """What a piece's process can say of the statement that it was asked to run."""

    HELD = "h"
    MISSING = "m"
    RAN = "r"


# Without the variable every kept statement runs: more than was asked, never less. Each process
# notes in the proof file whether it holds the statement, and then whether it came to it.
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
  if (chosen && atoi(chosen) == statement) sycl_e2e_note('{Proof.RAN}');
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

    files: dict[Path, bytes]  # those that a piece needs a copy of; the test's own is first
    host: Path
    statements: dict[str, tuple[int, int]]  # each case's byte range in the host
    digest: str  # of the code

    @property
    def path(self) -> Path:
        return next(iter(self.files))

    def number(self, name: str | None) -> int:
        """With no name, one that no statement has."""
        return [*self.statements, None].index(name)

    def piece(self, kept: Collection[str], folder: Path) -> dict[Path, bytes]:
        """The files with only these cases, each on its old line and able to run alone."""
        copies = {path: folder / f"{n or ''}" / path.name for n, path in enumerate(self.files)}
        texts = self.files | {self.host: self._keeping(kept)}
        written = {copies[path]: _relocated(text, path, copies) for path, text in texts.items()}
        held = "".join(Proof.HELD if name in kept else Proof.MISSING for name in self.statements)
        test, footer = copies[self.path], (_FOOTER % held).encode()
        written[test] = b"static int sycl_e2e_runs(int);\n%s\n%s" % (written[test], footer)
        return written

    def _keeping(self, kept: Collection[str]) -> bytes:
        text = self.files[self.host]
        for number, (name, (start, end)) in reversed(list(enumerate(self.statements.items()))):
            if name in kept:
                code = b"if (sycl_e2e_runs(%d)) { %s }" % (number, text[start:end])
            else:
                code = b"\n" * text.count(b"\n", start, end)
            text = b"%s{%s}%s" % (text[:start], code, text[end:])  # it may be the body of an `if`
        return text


def _relocated(text: bytes, path: Path, copies: dict[Path, Path]) -> bytes:
    """The file as it must read in another folder, to include the same and keep its name."""

    def anchored(include: re.Match[bytes]) -> bytes:
        beside = path.parent / include[2].decode(errors="surrogateescape")
        if not os.path.isfile(beside):
            return include[0]
        return b'%s"%s"' % (include[1], bytes(copies.get(beside.resolve(), beside)))

    name = bytes(path).replace(b"\\", b"\\\\").replace(b'"', b'\\"')
    return b'#line 1 "%s"\n%s' % (name, _INCLUDE.sub(anchored, text))
