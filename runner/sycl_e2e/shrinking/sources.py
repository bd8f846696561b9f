"""Makes one text of a kernel's files, and leaves out what the kernel does not use."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_INCLUDE = re.compile(r'(?m)^[ \t]*#[ \t]*include[ \t]*"([^"\n]+)".*\n?')
_ONCE = re.compile(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once.*\n?")
_LITERAL = r"""R"(?P<tag>\w*)\(.*?\)(?P=tag)"|"(?:\\.|[^"\\\n])*"|(?<!\w)'(?:\\.|[^'\\\n])*'"""
_COMMENT = re.compile(rf"(?s)(?P<kept>{_LITERAL})|//[^\n]*|/\*.*?\*/")
_TOKEN = re.compile(rf"(?sm){_LITERAL}|(?P<directive>^[ \t]*#(?:\\\n|[^\n])*)|[{{}}]|[;}}]?\n")
_WORD = re.compile(r"[A-Za-z_]\w*")
_BRACKETS = re.compile(r"\([^()]*\)|\[\[[^][]*\]\]")
_TEMPLATE = re.compile(r"\s*template\s*<(?:[^<>]|<[^<>]*>)*>")
_SHORT_BRANCH = re.compile(r"(?m)^( *(?:(?:else )?if .*\)|else))\n +(\w.*;)$")
_WIDEST = 120


class Options(NamedTuple):
    """A compiler's options, by what they do."""

    directives: str  # that -D and -include stand for
    folders: list[Path]
    rest: list[str]


def sort_options(options: Iterable[str]) -> Options:
    directives, folders, rest = "", [], []
    words = iter(options)
    for word in words:
        flag = re.match(r"-(?:D|I|isystem|iquote|include)", word)
        value = (word[flag.end() :] or next(words, "")) if flag else ""
        if not flag:
            rest.append(word)
        elif flag[0] == "-D":
            name, equals, body = value.partition("=")
            directives += f"#define {name} {body if equals else 1}\n"
        elif flag[0] == "-include":
            directives += f'#include "{value}"\n'
        else:
            folders.append(Path(value))
    return Options(directives, folders, rest)


def inlined(text: str, folders: Sequence[Path]) -> str:
    """With the files that it includes in quotes, from beside each file or from those folders."""
    once: set[Path] = set()

    def expand(text: str, parents: tuple[Path, ...]) -> str:
        def contents(match: re.Match[str]) -> str:
            places = (folder / match[1] for folder in (*(p.parent for p in parents[-1:]), *folders))
            path = next((p.resolve() for p in (*places, Path(match[1])) if p.is_file()), None)
            if path is None:
                return match[0]
            if path in once or path in parents:
                return ""
            own, guards = _ONCE.subn("", path.read_text("utf-8-sig", "replace"))
            once.update([path] * guards)
            return expand(own.rstrip("\n") + "\n", (*parents, path))

        return _INCLUDE.sub(contents, text)

    return expand(text, ())


def pruned(text: str, kernels: Iterable[str]) -> str:
    """It goes by names alone, and keeps whatever it cannot name. The result must be tried."""
    text = _COMMENT.sub(lambda match: match["kept"] or " ", text)
    unused = {place: (piece, _defined(piece)) for place, piece in enumerate(_pieces(text))}
    kept: dict[int, str] = {}
    used = set(_WORD.findall(" ".join(kernels)))
    while found := [at for at, (_, names) in unused.items() if not names or names & used]:
        for place in found:
            kept[place] = piece = unused.pop(place)[0]
            used.update([] if piece.lstrip().startswith("#undef") else _WORD.findall(piece))
    lines = [line.rstrip() for place in sorted(kept) for line in kept[place].splitlines()]
    lines = list(filter(None, lines))
    while lines and lines[-1].startswith("#undef"):
        lines.pop()
    return _SHORT_BRANCH.sub(_on_one_line, "\n".join(lines)) + "\n"


def _pieces(text: str) -> Iterator[str]:
    """Each declaration and directive of the top level."""
    start = depth = 0
    for token in _TOKEN.finditer(text):
        depth += (token[0] == "{") - (token[0] == "}")
        before = text[start : token.start()].strip()
        directive = token["directive"] and not before
        if not depth and (directive or (token[0].endswith("\n") and _ends(before + token[0]))):
            yield text[start : token.end()]
            start = token.end()
    yield text[start:]


def _ends(text: str) -> bool:
    return text.rstrip().endswith((";", "}"))


def _defined(piece: str) -> set[str]:
    """The names by which other code would use it, or none if that is not plain to see."""
    if piece.lstrip().startswith("#"):
        return set(re.findall(r"^\s*#\s*define\s+(\w+)", piece))
    head, brace, body = _TEMPLATE.sub("", piece, count=1).partition("{")
    if "#" in head or "operator" in head or _goes_on(brace + body):
        return set()
    if alias := re.match(r"\s*(?:using|namespace)\s+(\w+)\s*=|\s*using\s[\w\s:]*::(\w+);", head):
        return {alias[1] or alias[2]}
    if kind := re.match(r"\s*(enum|struct|class|union)\s+(?:class\s+)?(\w+)\s*(?::\s.*)?$", head):
        return {kind[2], *(_WORD.findall(body) if kind[1] == "enum" else ())}
    while _BRACKETS.search(head):
        head = _BRACKETS.sub(lambda match: "@" * match[0].startswith("("), head)
    return set(re.findall(r"[\s*&](\w+)\s*@\s*$", head)) if brace else set()


def _goes_on(body: str) -> bool:
    """Whether something more is declared after the first pair of braces."""
    depth = 0
    for place, character in enumerate(body):
        depth += (character == "{") - (character == "}")
        if not depth:
            return bool(body[place + 1 :].strip(" ;\n"))
    return False


def _on_one_line(match: re.Match[str]) -> str:
    joined = f"{match[1]} {match[2]}"
    return joined if len(joined) <= _WIDEST else match[0]
