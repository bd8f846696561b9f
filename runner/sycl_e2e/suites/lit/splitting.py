"""Decides which statements of a C++ test are its cases: by a pattern, or by a stored cut."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from tree_sitter import Node

from sycl_e2e.model.cuts import Cut, UnsafeSplitError
from sycl_e2e.suites.lit import syntax, totals
from sycl_e2e.suites.lit.calls import Candidate, Program
from sycl_e2e.suites.lit.pieces import Split
from sycl_e2e.suites.lit.syntax import Function, Source, descendants, line, text
from sycl_e2e.text import one_line

SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
_REMOVABLE = re.compile(r"(expression|compound|if|for|while|do|try)_statement|for_range_loop")


def patterns(path: Path, configured: str | None) -> list[str]:
    if configured:
        return [configured]
    if not (path.suffix in SUFFIXES and path.is_file()):
        return []
    with path.open(errors="replace", encoding="utf-8-sig") as file:
        return [p.strip() for p in re.findall(r"(?m)^\s*//\s*SPLIT:(.*)", file.read(4 << 20))]


@contextlib.contextmanager
def _refusing_deep_code() -> Iterator[None]:
    try:
        yield
    except RecursionError:
        raise UnsafeSplitError("its blocks or calls are nested too deeply") from None


@_refusing_deep_code()
def find(path: Path, configured: str | None, cut: Cut | None = None) -> Split | None:
    """The split that the file or the config asks for, if either does."""
    asked = patterns(path, configured)
    if not (asked or cut) or not path.is_file():
        return None
    if asked:
        return _by_pattern(path, asked)
    program = _program(path)
    for candidate in program.candidates():
        split = _split(program.sources, candidate.function, candidate.cases)
        if Cut(candidate.name, split.digest) == cut:
            return split
    raise UnsafeSplitError("its code has changed since its cut was proved; `sycl-e2e split` it")


@_refusing_deep_code()
def cuts(path: Path) -> list[Cut]:
    """Those that are worth a proof, the most promising first."""
    if not (path.suffix in SUFFIXES and path.is_file()):
        raise UnsafeSplitError("it is not a C or C++ file")
    program, refusals = _program(path), list[UnsafeSplitError]()

    def safe(candidates: list[Candidate]) -> Iterator[Cut]:
        for candidate in candidates:
            function, cases = candidate.function, candidate.cases
            try:
                syntax.check_parsed(function, cases)
                totals.check(program, function, cases)
                yield Cut(candidate.name, _split(program.sources, function, cases).digest)
            except UnsafeSplitError as refusal:
                refusals.append(refusal)

    if found := list(safe(program.candidates())):
        return found
    raise next(iter(refusals), UnsafeSplitError("no function divides its work among several calls"))


def _program(path: Path) -> Program:
    sources = syntax.with_own_headers(path)
    _check_directives(sources[0].text.decode(errors="replace"))
    return Program(sources)


def _by_pattern(path: Path, asked: list[str]) -> Split:
    try:
        pattern = re.compile("|".join(f"(?:{pattern})" for pattern in asked))
    except (re.error, OverflowError) as error:
        raise UnsafeSplitError(f"SPLIT is not a regular expression: {error}") from None
    if not all(asked):
        raise UnsafeSplitError("SPLIT needs a regular expression, such as `// SPLIT: ^Test`")
    program = _program(path)
    root = program.sources[0].root
    mains = [f for f in program.functions if f.name == "main" and f.definition.parent == root]
    if len(mains) != 1:
        raise UnsafeSplitError("the file must have one `main`, outside any #if")
    syntax.check_parsed(mains[0], [])
    matched = _matching(mains[0].body, pattern)
    totals.check_after(mains[0], matched)
    return _split(program.sources, mains[0], matched)


def _split(sources: list[Source], function: Function, cases: list[Node]) -> Split:
    host = function.source
    statements: dict[str, tuple[int, int]] = {}
    for node in cases:
        words = host.text[node.start_byte : node.end_byte].decode(errors="replace").split()
        name = base = one_line(" ".join(words).rstrip("; ")[:100].rstrip())
        copies = 1
        while name in statements:
            copies += 1
            name = f"{base} #{copies}"
        statements[name] = (node.start_byte, node.end_byte)
    # The cases count too, as another release might find others in the same code.
    code = (
        [source.code for source in sources],
        [Source(host.path, n.text or b"").code for n in cases],
    )
    copied = sources[:1] if host is sources[0] else sources
    digest = hashlib.sha256(repr(code).encode()).hexdigest()[:16]
    return Split({source.path: source.text for source in copied}, host.path, statements, digest)


def _check_directives(source: str) -> None:
    commands = "\n".join(re.findall(r"(?:RUN|RUN-IF|DEFINE):(.*)", source))
    if re.search(r"(?m)^\s*#\s*include\s+\w", source):
        raise UnsafeSplitError("it includes a file through a macro, which a piece could not follow")
    if not re.search(r"%s\b|%\{build\w*\}", commands):
        raise UnsafeSplitError("no RUN line compiles %s")
    if checker := re.search(
        r"(?i)filecheck|%\w+_CHECK_\w+|\b(grep|diff|cmp)\s|-verify\b|(?<!\|)\|(?!\|)", commands
    ):
        raise UnsafeSplitError(
            f"`{checker[0].strip()}` in a RUN line sees the output of all statements"
        )
    if re.search(r">\s*%|\|\||\$\?", commands):
        raise UnsafeSplitError("a RUN line keeps or examines the result of all statements together")
    if re.search(r"(?m)(^|\s)(not|!)\s", commands) or re.search(r"XFAIL:\s*\*", source):
        raise UnsafeSplitError("the test expects a failure, which only some statements would have")


def _matching(body: Node, pattern: re.Pattern[str]) -> list[Node]:
    matched = []
    for node in body.named_children:
        if node.type.startswith("preproc_if"):
            for inner in descendants(node):
                if _REMOVABLE.fullmatch(inner.type) and pattern.search(text(inner)):
                    raise UnsafeSplitError(f"a match is under the #if on line {line(node)}")
        elif node.type != "comment" and pattern.search(text(node)):
            match = f"the match on line {line(node)}"
            if not _REMOVABLE.fullmatch(node.type):
                raise UnsafeSplitError(
                    f"{match} is a {node.type.replace('_', ' ')}, which others need"
                )
            if any(inner.type.startswith("preproc") for inner in descendants(node)):
                raise UnsafeSplitError(f"{match} holds a preprocessor directive")
            matched.append(node)
    if not matched:
        raise UnsafeSplitError("the pattern matches no top-level statement of `main`")
    return matched
