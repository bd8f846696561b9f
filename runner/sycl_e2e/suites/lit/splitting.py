"""Decides which statements of a C++ test are its cases: by a pattern, or by a stored cut."""

import contextlib
import hashlib
import os
import re
from collections.abc import Container, Iterator
from functools import cached_property
from pathlib import Path

from tree_sitter import Node

from sycl_e2e.model.cuts import Cut, UnsafeSplitError
from sycl_e2e.store.files import warn
from sycl_e2e.suites.lit import includes, syntax, totals
from sycl_e2e.suites.lit.calls import CallGraph
from sycl_e2e.suites.lit.indirect_calls import IndirectCallGraph
from sycl_e2e.suites.lit.pieces import Split
from sycl_e2e.suites.lit.reach import reached_code
from sycl_e2e.suites.lit.syntax import Function, Source, descendants, line_number, text
from sycl_e2e.text import one_line

SUFFIXES = (".c", ".cc", ".cpp", ".cxx")
_LONGEST_CASE_NAME = 100  # characters
_DIGEST_LENGTH = 16  # hexadecimal digits
_DIGEST_PREFIX = "v2-"
_OLD_CUTS = (
    f"cuts whose digest does not begin with {_DIGEST_PREFIX} miss edits to RUN lines and to "
    "headers found through -I; prove them again with `sycl-e2e split`"
)
# The types of statement that a piece can leave out, because they declare nothing for later ones.
_REMOVABLE = re.compile(r"(expression|compound|if|for|while|do|try)_statement|for_range_loop")
_SPLIT_COMMENT = re.compile(r"(?m)^\s*//\s*SPLIT:(.*)")
_INCLUDE_OF_A_MACRO = re.compile(r"(?m)^\s*#\s*include\s+\w")

# These are searched for in a test's RUN lines.
_COMPILES_THE_TEST = re.compile(r"%s\b|%\{build\w*\}")
_CHECKER_OR_PIPE = re.compile(
    r"(?i)filecheck|%\w+_CHECK_\w+|\b(grep|diff|cmp)\s|-verify\b|(?<!\|)\|(?!\|)"
)
_KEEPS_OUTPUT_OR_EXIT_CODE = re.compile(r">\s*%|\|\||\$\?")
_NEGATED_COMMAND = re.compile(r"(?m)(^|\s)(not|!)\s")


def patterns(path: Path, configured: str | None) -> list[str]:
    """Return the patterns that choose a test's cases: the config's, or its `// SPLIT:` lines."""
    if configured:
        return [configured]
    if not _is_c_or_cpp_file(path):
        return []
    with path.open(errors="replace", encoding="utf-8-sig") as file:
        source = file.read(syntax.LARGEST_FILE)
    return [pattern.strip() for pattern in _SPLIT_COMMENT.findall(source)]


def _is_c_or_cpp_file(path: Path) -> bool:
    return path.suffix in SUFFIXES and path.is_file() and os.access(path, os.R_OK)


@contextlib.contextmanager
def _refusing_deep_code() -> Iterator[None]:
    """Turn a RecursionError, from code that is nested too deeply, into an UnsafeSplitError."""
    try:
        yield
    except RecursionError:
        raise UnsafeSplitError("its blocks or calls are nested too deeply") from None


@_refusing_deep_code()
def find(
    path: Path, configured: str | None, cut: Cut | None = None, working_folder: Path | None = None
) -> Split | None:
    """Return how a C++ test is split into cases, by its patterns or else by its stored cut.

    Return None if it has neither. Raise UnsafeSplitError if the split is unsafe or out of date.
    The RUN lines run in the working folder, which is the test's own unless it is given.
    """
    asked = patterns(path, configured)
    if not (asked or cut) or not path.is_file():
        return None
    if asked:
        return _by_pattern(path, asked, working_folder)
    assert cut
    code: _Code | _CodeOfOldCut
    if cut.digest.startswith(_DIGEST_PREFIX):
        code = _Code(path, working_folder)
    else:
        code = _CodeOfOldCut(path)
    for candidate in code.graph.candidates():
        if Cut(candidate.name, code.digest(candidate.cases)) == cut:
            if isinstance(code, _CodeOfOldCut):
                warn(_OLD_CUTS)
            return _make_split(code, candidate.function, candidate.cases)
    raise UnsafeSplitError(
        "its code or a RUN line has changed since its cut was proved; `sycl-e2e split` it"
    )


@_refusing_deep_code()
def cuts(path: Path, working_folder: Path | None = None) -> list[Cut]:
    """Return the ways to split a C++ test that are worth trying to prove, the best first.

    Raise UnsafeSplitError, with the reason, if there is none.
    """
    if not _is_c_or_cpp_file(path):
        raise UnsafeSplitError("it is not a C or C++ file")
    code = _Code(path, working_folder)
    found = []
    refusals = []
    for candidate in code.graph.candidates():
        try:
            syntax.check_parsed(candidate.function, candidate.cases)
            code.check_can_edit(candidate.function.source)
            totals.check(code.graph, candidate.cases)
        except UnsafeSplitError as refusal:
            refusals.append(refusal)
            continue
        found.append(Cut(candidate.name, code.digest(candidate.cases)))
    if found:
        return found
    if refusals:
        raise refusals[0]
    raise UnsafeSplitError("no function divides its work among several calls")


class _Code:
    """A test, with all the files and RUN lines that a cut of it depends on."""

    def __init__(self, path: Path, working_folder: Path | None) -> None:
        """Parse the files. Raise UnsafeSplitError if the test's directives forbid a split."""
        test = _read_test(path)
        self._lines = includes.directives(test.text.decode(errors="replace"))
        self.search = includes.header_search(path, self._lines, working_folder or path.parent)
        headers = map(syntax.read, self.search.with_headers([path])[1:])
        self.graph = IndirectCallGraph([test, *headers])

    def digest(self, cases: list[Node]) -> str:
        """Return a hash of the RUN lines, the code that the test can reach, and the cases."""
        return _DIGEST_PREFIX + _hash((self._lines, self._reached_code, _code_of_cases(cases)))

    @cached_property
    def _reached_code(self) -> list[list[bytes]]:
        test, *headers = self.graph.sources
        known = [source.path for source in self.graph.sources]
        others = self.search.with_headers(self.search.other_sources)
        whole = [test, *(syntax.read(file) for file in others if file not in known)]
        return reached_code(whole, headers, self._lines)

    def check_can_edit(self, host: Source) -> None:
        """Raise UnsafeSplitError if `host`, the file that holds the cases, cannot be safely copied.

        A header cannot be copied if an #include in the test may mean more than one file.
        """
        if host is self.graph.sources[0]:
            return
        for source in self.graph.sources:
            for headers in self.search.included_by(source.path):
                if len(headers) > 1:
                    raise UnsafeSplitError(f"two of its include folders hold a {headers[0].name}")


class _CodeOfOldCut:
    """A test as version 0.2 read it: without its RUN lines and their include folders."""

    def __init__(self, path: Path) -> None:
        sources = [_read_test(path), *syntax.with_own_headers(path)[1:]]
        self.search = includes.HeaderSearch()
        functions = [function for source in sources for function in source.functions()]
        self.graph = CallGraph(sources, functions)

    def digest(self, cases: list[Node]) -> str:
        """Return a hash of all the test's code and of its cases, as version 0.2 computed it."""
        return _hash(([source.code for source in self.graph.sources], _code_of_cases(cases)))


def _code_of_cases(cases: list[Node]) -> list[list[bytes]]:
    """Return the C++ tokens of each statement that is a case, to include in a split test's digest.

    The digest then changes if another release of sycl-e2e picks other statements as cases.
    """
    return [syntax.words_of(case.text or b"") for case in cases]


def _hash(value: object) -> str:
    """Return a short SHA-256 hash of the value's `repr`.

    Configs store these hashes of split tests, so what is hashed must not change between releases.
    """
    return hashlib.sha256(repr(value).encode()).hexdigest()[:_DIGEST_LENGTH]


def _read_test(path: Path) -> Source:
    """Read a test's own file. Raise UnsafeSplitError if its directives forbid a split."""
    test = syntax.read(path)
    _check_directives(test.text.decode(errors="replace"))
    return test


def _by_pattern(path: Path, asked: list[str], working_folder: Path | None) -> Split:
    """Split a test so that each top-level statement of `main` that matches a pattern is a case."""
    try:
        pattern = re.compile("|".join(f"(?:{pattern})" for pattern in asked))
    except (re.error, OverflowError) as error:
        raise UnsafeSplitError(f"SPLIT is not a regular expression: {error}") from None
    if not all(asked):
        raise UnsafeSplitError("SPLIT needs a regular expression, such as `// SPLIT: ^Test`")
    code = _Code(path, working_folder)
    graph = code.graph
    root = graph.sources[0].root
    mains = [
        function
        for function in graph.functions
        if function.name == "main" and function.definition.parent == root
    ]
    if len(mains) != 1:
        raise UnsafeSplitError("the file must have one `main`, outside any #if")
    (main,) = mains
    syntax.check_parsed(main, [])
    cases = _matching(main.body, pattern)
    totals.check_after(main, cases)
    return _make_split(code, main, cases)


def _make_split(code: _Code | _CodeOfOldCut, function: Function, cases: list[Node]) -> Split:
    """Return the `Split` in which these statements of the function are the test's cases."""
    sources = code.graph.sources
    host = function.source
    statements: dict[str, tuple[int, int]] = {}
    for node in cases:
        name = _case_name(host.text[node.start_byte : node.end_byte], taken=statements)
        statements[name] = (node.start_byte, node.end_byte)
    copied = sources
    if host is sources[0]:  # no header changes, so a piece can include the original headers
        copied = [host]
    files = {source.path: source.text for source in copied}
    return Split(files, host.path, statements, code.digest(cases), code.search)


def _case_name(statement: bytes, taken: Container[str]) -> str:
    """Return a statement's text as a short name. Add ` #2`, ` #3` and so on if that is taken."""
    code = " ".join(statement.decode(errors="replace").split()).rstrip("; ")
    base = one_line(code[:_LONGEST_CASE_NAME].rstrip())
    name = base
    number = 1
    while name in taken:
        number += 1
        name = f"{base} #{number}"
    return name


def _check_directives(source: str) -> None:
    """Raise UnsafeSplitError if the test's RUN, XFAIL or #include lines make a split unsafe."""
    commands = "\n".join(re.findall(r"(?:RUN|RUN-IF|DEFINE):(.*)", source))
    if _INCLUDE_OF_A_MACRO.search(source):
        raise UnsafeSplitError("it includes a file through a macro, which a piece could not follow")
    if not _COMPILES_THE_TEST.search(commands):
        raise UnsafeSplitError("no RUN line compiles %s")
    if checker := _CHECKER_OR_PIPE.search(commands):
        raise UnsafeSplitError(
            f"`{checker[0].strip()}` in a RUN line sees the output of all statements"
        )
    if _KEEPS_OUTPUT_OR_EXIT_CODE.search(commands):
        raise UnsafeSplitError("a RUN line keeps or examines the result of all statements together")
    if _NEGATED_COMMAND.search(commands) or re.search(r"XFAIL:\s*\*", source):
        raise UnsafeSplitError("the test expects a failure, which only some statements would have")


def _matching(body: Node, pattern: re.Pattern[str]) -> list[Node]:
    """Return the top-level statements of `body` that match the pattern.

    Raise UnsafeSplitError if none matches, or if a piece could not safely leave a match out.
    """
    matched = []
    for node in body.named_children:
        if node.type.startswith("preproc_if"):
            for inner in descendants(node):
                if _REMOVABLE.fullmatch(inner.type) and pattern.search(text(inner)):
                    raise UnsafeSplitError(f"a match is under the #if on line {line_number(node)}")
        elif node.type != "comment" and pattern.search(text(node)):
            match = f"the match on line {line_number(node)}"
            if not _REMOVABLE.fullmatch(node.type):
                raise UnsafeSplitError(
                    f"{match} is a {node.type.replace('_', ' ')}, which others need"
                )
            if syntax.has_directive(node):
                raise UnsafeSplitError(f"{match} holds a preprocessor directive")
            matched.append(node)
    if not matched:
        raise UnsafeSplitError("the pattern matches no top-level statement of `main`")
    return matched
