"""Makes one text of a kernel's files, and leaves out the code that the kernel does not use."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_PREPROCESSOR_FLAG = re.compile(r"-(?:D|I|isystem|iquote|include)")
_QUOTED_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*"(?P<name>[^"\n]+)".*\n?')
_PRAGMA_ONCE = re.compile(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once.*\n?")

_RAW_STRING = r'R"(?P<tag>\w*)\(.*?\)(?P=tag)"'
_STRING = r'"(?:\\.|[^"\\\n])*"'
_CHARACTER = r"(?<!\w)'(?:\\.|[^'\\\n])*'"
_LITERAL = f"{_RAW_STRING}|{_STRING}|{_CHARACTER}"
# These two match literals as well, so that they never match inside a literal.
_LITERAL_OR_COMMENT = re.compile(rf"(?s)(?P<literal>{_LITERAL})|//[^\n]*|/\*.*?\*/")
_DIRECTIVE_BRACE_OR_LINE_END = re.compile(
    rf"(?sm){_LITERAL}|(?P<directive>^[ \t]*#(?:\\\n|[^\n])*)|[{{}}]|[;}}]?\n"
)

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*")
_PARENTHESES_OR_ATTRIBUTE = re.compile(r"\([^()]*\)|\[\[[^][]*\]\]")
_TEMPLATE_HEAD = re.compile(r"\s*template\s*<(?:[^<>]|<[^<>]*>)*>")
_ALIAS = re.compile(r"\s*(?:using|namespace)\s+(\w+)\s*=|\s*using\s[\w\s:]*::(\w+);")
_TYPE_HEAD = re.compile(
    r"\s*(?P<keyword>enum|struct|class|union)\s+(?:class\s+)?(?P<name>\w+)\s*(?::\s.*)?$"
)
_TWO_LINE_BRANCH = re.compile(
    r"(?m)^(?P<condition> *(?:(?:else )?if .*\)|else))\n +(?P<statement>\w.*;)$"
)
_LINE_WIDTH = 120


class SortedOptions(NamedTuple):
    """A compiler's options, grouped by what they do."""

    directives: str  # the #define and #include lines that -D and -include stand for
    folders: list[Path]  # to search for headers
    rest: list[str]


def sort_options(options: Iterable[str]) -> SortedOptions:
    """Divide compiler options into preprocessor directives, include folders and all the others."""
    directives = ""
    folders = []
    rest = []
    words = iter(options)
    for word in words:
        match = _PREPROCESSOR_FLAG.match(word)
        if not match:
            rest.append(word)
            continue
        flag = match[0]
        value = word.removeprefix(flag) or next(words, "")
        if flag == "-D":
            name, equals, body = value.partition("=")
            if not equals:
                body = "1"
            directives += f"#define {name} {body}\n"
        elif flag == "-include":
            directives += f'#include "{value}"\n'
        else:
            folders.append(Path(value))
    return SortedOptions(directives, folders, rest)


def inlined(text: str, folders: Sequence[Path]) -> str:
    """Return the text with each `#include "file"` replaced by the file's contents, recursively.

    Look for a file beside the one that includes it, and then in the folders.
    """
    only_once: set[Path] = set()  # the files with `#pragma once` that are already inlined

    def expand(text: str, includers: tuple[Path, ...]) -> str:
        """Inline the includes of one file's text. `includers` is the chain that led to it."""

        def contents(include: re.Match[str]) -> str:
            """Return the text that replaces one #include line."""
            path = _find_header(include["name"], includers, folders)
            if path is None:
                return include[0]
            if path in only_once or path in includers:
                return ""
            header, pragmas = _PRAGMA_ONCE.subn("", path.read_text("utf-8-sig", "replace"))
            if pragmas:
                only_once.add(path)
            return expand(header.rstrip("\n") + "\n", (*includers, path))

        return _QUOTED_INCLUDE.sub(contents, text)

    return expand(text, ())


def _find_header(name: str, includers: Sequence[Path], folders: Sequence[Path]) -> Path | None:
    """Find a header beside the last includer, in one of the folders, or in the current folder."""
    search_path = [*folders, Path()]
    if includers:
        search_path.insert(0, includers[-1].parent)
    for folder in search_path:
        if (folder / name).is_file():
            return (folder / name).resolve()
    return None


def pruned(text: str, kernels: Iterable[str]) -> str:
    """Return the source without comments, and without declarations that the kernels do not use.

    Use is judged by names alone, so the caller must check that the result still builds and fails.
    """
    text = _LITERAL_OR_COMMENT.sub(lambda match: match["literal"] or " ", text)
    lines = []
    for declaration in _used_declarations(list(_declarations(text)), kernels):
        lines += [line.rstrip() for line in declaration.splitlines() if line.strip()]
    while lines and lines[-1].startswith("#undef"):
        lines.pop()
    return _TWO_LINE_BRANCH.sub(_on_one_line, "\n".join(lines)) + "\n"


def _used_declarations(declarations: list[str], kernels: Iterable[str]) -> list[str]:
    """Return the declarations that the kernels use, directly or not, in their original order.

    Keep also each declaration whose name is not known.
    """
    used_names = set(_IDENTIFIER.findall(" ".join(kernels)))
    unused = {index: _declared_names(text) for index, text in enumerate(declarations)}
    while True:
        found = [index for index, names in unused.items() if not names or names & used_names]
        if not found:
            break
        for index in found:
            del unused[index]
            if not declarations[index].lstrip().startswith("#undef"):
                used_names.update(_IDENTIFIER.findall(declarations[index]))
    return [text for index, text in enumerate(declarations) if index not in unused]


def _declarations(text: str) -> Iterator[str]:
    """Yield the text of each top-level declaration and preprocessor directive of C++ source."""
    start = 0
    depth = 0
    for token in _DIRECTIVE_BRACE_OR_LINE_END.finditer(text):
        if token[0] == "{":
            depth += 1
        elif token[0] == "}":
            depth -= 1
        if depth != 0:
            continue
        before = text[start : token.start()].strip()
        is_directive = token["directive"] and not before
        so_far = (before + token[0]).rstrip()
        ends_declaration = token[0].endswith("\n") and so_far.endswith((";", "}"))
        if is_directive or ends_declaration:
            yield text[start : token.end()]
            start = token.end()
    yield text[start:]


def _declared_names(declaration: str) -> set[str]:
    """Return the names that a C++ macro, alias, type or function definition introduces.

    Return an empty set for any other declaration, and whenever the names are not certain.
    """
    if declaration.lstrip().startswith("#"):
        return set(re.findall(r"^\s*#\s*define\s+(\w+)", declaration))
    head, brace, body = _TEMPLATE_HEAD.sub("", declaration, count=1).partition("{")
    if "#" in head or "operator" in head or _has_code_after_braces(brace + body):
        return set()
    if alias := _ALIAS.match(head):
        return {alias[1] or alias[2]}
    if type_head := _TYPE_HEAD.match(head):
        names = {type_head["name"]}
        if type_head["keyword"] == "enum":
            names.update(_IDENTIFIER.findall(body))
        return names
    if not brace:
        return set()
    # Reduce a function's head to `type name @`, where the @ stands for its parameters.
    while _PARENTHESES_OR_ATTRIBUTE.search(head):
        head = _PARENTHESES_OR_ATTRIBUTE.sub(_placeholder, head)
    return set(re.findall(r"[\s*&](\w+)\s*@\s*$", head))


def _placeholder(brackets: re.Match[str]) -> str:
    """Return "@" for a match in parentheses, and "" for an `[[attribute]]`."""
    if brackets[0].startswith("("):
        return "@"
    return ""


def _has_code_after_braces(body: str) -> bool:
    """Return whether more than a semicolon follows the `{...}` with which the text begins."""
    depth = 0
    for index, character in enumerate(body):
        if character == "{":
            depth += 1
        elif character == "}":
            depth -= 1
        if depth == 0:
            return bool(body[index + 1 :].strip(" ;\n"))
    return False


def _on_one_line(branch: re.Match[str]) -> str:
    """Join an `if` or `else` and its single statement into one line, unless that is too long."""
    joined = f"{branch['condition']} {branch['statement']}"
    if len(joined) > _LINE_WIDTH:
        return branch[0]
    return joined
