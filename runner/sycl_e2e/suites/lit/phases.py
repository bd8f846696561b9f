"""Tells a script's leading compile commands from the rest, so that they need run only once."""

import itertools
import os
import re
import shlex
from typing import NamedTuple

_COMPILER = re.compile(r"(.*-)?(icpx|icx|clang\+\+|clang|g\+\+|gcc|c\+\+|cc)(-[\d.]+)?")
_WRAPPERS = ("ccache", "sccache", "cached_build.py")
_LINE = re.compile(r"(%dbg\([^)]*\))?(.*)", re.DOTALL)


class Phases(NamedTuple):
    """A script's build commands, the files that they write, and the commands after them."""

    build: list[str]
    products: list[str]
    rest: list[str]


def separate(script: list[str], temporary: str) -> Phases:
    """Where it is not plain that the rest only uses what was built, the build is empty."""
    build: list[str] = []
    products: list[str] = []
    rest = list(script)
    while rest:
        label, command = _LINE.fullmatch(rest[0]).groups("")  # type: ignore[union-attr]
        first, _, after = command.partition(" && ")
        product = _product(first, temporary)
        if product is None or (after and re.search(r"\|\||;", after)):
            break
        build.append(label + first)
        products.append(product)
        rest[:1] = [f"{label} {after}"] if after else []
    runs_a_product = any(word in products for line in rest for word in _commands(line))
    if (rest and not runs_a_product) or any(" -o " in line for line in rest):
        return Phases([], [], script)
    return Phases(build, products, rest)


def shares_files(script: list[str], temporary: str) -> bool:
    """Whether a compiler writes anywhere but under %t, as it does when it is given no -o."""
    for words in (_words(c) for line in script for c in _LINE.sub(r"\2", line).split(" && ")):
        outputs = [word for flag, word in itertools.pairwise(words) if flag == "-o"]
        if not all(output.startswith(temporary) for output in outputs):
            return True
        if words and is_compiler(words) and not outputs:
            return True
    return False


def is_compiler(words: list[str]) -> bool:
    names = [os.path.basename(word) for word in words]
    wrapped = (names[i + 1] for i in range(len(names) - 1) if names[i] in _WRAPPERS)
    return bool(_COMPILER.fullmatch(next(wrapped, names[0])))


def _words(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        return list(lexer)
    except ValueError:
        return []


def _product(command: str, temporary: str) -> str | None:
    words = _words(command)
    if "-o" not in words[:-1] or any(set(word) <= set("|&;<>") for word in words):
        return None
    product = words[words.index("-o") + 1]
    return product if is_compiler(words) and product.startswith(temporary) else None


def _commands(line: str) -> list[str]:
    """The words of a line that may be programs: all but the arguments of its first real command."""
    words = _words(_LINE.sub(r"\2", line))
    if words[:1] == ["env"] or words[:1] == ["not"]:  # a launcher may follow, with its own flags
        return words
    return [word for before, word in zip(["&&", *words], words, strict=False) if before == "&&"]
