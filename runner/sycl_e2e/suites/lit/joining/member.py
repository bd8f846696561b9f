"""Makes a test's source ready to be a member of a unit, or says why it must stay alone."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from sycl_e2e.model.joins import NotJoinableError
from sycl_e2e.suites.lit.joining import flattening
from sycl_e2e.suites.lit.joining.declarations import Declarations, declarations
from sycl_e2e.suites.lit.joining.flattening import Flattened

SUFFIXES = (".cc", ".cpp", ".cxx")
# Words in a test's code that keep it alone, by the reason.
_TELLING_WORDS = {
    "it is about device images": (
        r"\w*kernel_bundle\w*|(get_)?kernel_ids?|is_compatible|device_global|host_pipe|pipe"
    ),
    "it is about linking": (
        r"extern|SYCL_EXTERNAL|\w*indirectly_callable\w*|dlopen|dlsym|(__)?(weak|alias)(__)?(?=\s*[(\])])"
    ),
    "it has a static initialiser": (
        r"(__)?(constructor|destructor|init_priority)(__)?(?=\s*[(\]),])|thread_local"
    ),
    "it depends on its place in the build": r"__COUNTER__|__INCLUDE_LEVEL__|__BASE_FILE__",
    "it has a #pragma that could reach others": r'_Pragma(?!\s*\(\s*"(no)?unroll)',
}
_CHECKS_A_SYMBOL = re.compile(r"(?m)^.*CHECK.*:.*\b_Z[A-Z]")
_MAIN = re.compile(r"\bmain\s*\(")
_BODY_OF_MAIN = re.compile(r"main\s*\([^()]*\)\s*(noexcept\s*)?(->\s*int\s*)?(try\s*)?\{")
_HANDLER = re.compile(r"\s*catch\s*\([^()]*\)\s*\{")
# Only outside a function may a namespace begin, so the compiler checks that `main` ends here.
_AFTER_MAIN = " namespace sycl_e2e_after_main {}"


class Member(NamedTuple):
    """A test's source as a unit needs it."""

    source: Flattened
    declared: Declarations
    code: str  # the flattened text, in which `main` always returns a value


def read(path: Path, folders: Sequence[Path] = ()) -> Member:
    """Read a test with its own headers. Raise `NotJoinableError` if it must stay alone."""
    if path.suffix not in SUFFIXES:
        raise NotJoinableError("it is not a C++ file")
    try:
        source = flattening.flatten(path, folders)
        _check_words(source.text)
        return Member(source, declarations(source.text), _with_returns(source.text))
    except RecursionError:
        raise NotJoinableError("it is nested too deeply") from None


def _check_words(text: str) -> None:
    bare = flattening.bare(text)
    readable = flattening.without_comments(text)
    for reason, pattern in _TELLING_WORDS.items():
        for word in re.finditer(rf"\b(?:{pattern})\b", readable):
            if bare[word.start()] != " ":  # it is not in a literal
                raise NotJoinableError(reason, word[0])
    if _CHECKS_A_SYMBOL.search(text):
        raise NotJoinableError("it checks the names of symbols, which a unit changes")


def _with_returns(text: str) -> str:
    """End each definition of `main` with `return 0`, which only the real `main` may leave out."""
    code = flattening.without_directives(flattening.bare(text))
    mentions = list(_MAIN.finditer(code))
    if not mentions:
        raise NotJoinableError("it has no plain `main`")
    for mention in reversed(mentions):  # so that the positions of earlier ones stay valid
        head = _BODY_OF_MAIN.match(code, mention.start())
        if not head:
            raise NotJoinableError("it has no plain `main`")
        ends = [_closing_brace(code, head.end())]
        while handler := _HANDLER.match(code, ends[-1] + 1):
            ends.append(_closing_brace(code, handler.end()))
        text = text[: ends[-1] + 1] + _AFTER_MAIN + text[ends[-1] + 1 :]
        for end in reversed(ends):
            text = f"{text[:end]}return 0;{text[end:]}"
    return text


def _closing_brace(code: str, start: int) -> int:
    """Return the position of the brace that ends the block whose content begins at `start`."""
    depth = 1
    for brace in re.compile(r"[{}]").finditer(code, start):
        if brace[0] == "{":
            depth += 1
        else:
            depth -= 1
        if depth == 0:
            return brace.start()
    raise NotJoinableError("it has no plain `main`")
