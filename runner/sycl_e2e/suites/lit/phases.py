"""Separates a script's leading compile commands from the rest, so that they run only once."""

import itertools
import os
import re
import shlex
from typing import NamedTuple

_COMPILER = re.compile(r"(.*-)?(icpx|icx|clang\+\+|clang|g\+\+|gcc|c\+\+|cc)(-[\d.]+)?")
_WRAPPERS = ("ccache", "sccache", "cached_build.py")
_LABEL = re.compile(r"%dbg\([^)]*\)")  # lit starts a line with this, to say where it came from
_SHELL_OPERATOR_CHARACTERS = set("|&;<>")


class Phases(NamedTuple):
    """A script's build commands, the files that they write, and the commands after them."""

    build: list[str]
    products: list[str]
    rest: list[str]


class FirstBuild(NamedTuple):
    """A script's first command, which compiles, and the lines that follow it."""

    line: str
    words: list[str]
    product: str
    rest: list[str]


def first_build(script: list[str], temporary: str) -> FirstBuild | None:
    """Return the first command of a test's RUN lines, with its output file and the other commands.

    Return None unless that command is a compiler's that writes under the path `temporary`.
    """
    rest = list(itertools.dropwhile(lambda line: not _label_and_command(line)[1].strip(), script))
    if not rest:
        return None
    label, command = _label_and_command(rest.pop(0))
    first, _, after = command.partition(" && ")
    product = _product(first, temporary)
    if product is None or "||" in after or ";" in after:
        return None
    if after:
        rest.insert(0, f"{label} {after}")
    return FirstBuild(label + first, _words(first), product, rest)


def separate(script: list[str], temporary: str) -> Phases:
    """Divide a script into its leading compile commands and the commands that follow them.

    If the later commands build more, or run nothing that was built, leave the build empty.
    """
    build: list[str] = []
    products: list[str] = []
    rest = list(script)
    while first := first_build(rest, temporary):
        build.append(first.line)
        products.append(first.product)
        rest = first.rest
    if not build:
        return Phases([], [], script)
    runs_a_product = any(set(products).intersection(_possible_programs(line)) for line in rest)
    builds_more = any(" -o " in line for line in rest)
    if builds_more or (rest and not runs_a_product):
        return Phases([], [], script)
    return Phases(build, products, rest)


def writes_outside_temporary(script: list[str], temporary: str) -> bool:
    """Return whether the script may write a build output outside the test's temporary path.

    That is so if an `-o` names another path, or if a compiler is given no `-o`.
    """
    for line in script:
        _, commands = _label_and_command(line)
        for command in commands.split(" && "):
            words = _words(command)
            outputs = [word for flag, word in itertools.pairwise(words) if flag == "-o"]
            if not all(output.startswith(temporary) for output in outputs):
                return True
            if words and is_compiler(words) and not outputs:
                return True
    return False


def is_compiler(words: list[str]) -> bool:
    """Return whether the command runs a C or C++ compiler, perhaps through ccache or the like."""
    names = [os.path.basename(word) for word in words]
    program = names[0]
    for name, following in itertools.pairwise(names):
        if name in _WRAPPERS:
            program = following
            break
    return bool(_COMPILER.fullmatch(program))


def words_of_line(line: str) -> list[str]:
    """Divide a script's line into words and operators, without lit's label."""
    return _words(_label_and_command(line)[1])


def _label_and_command(line: str) -> tuple[str, str]:
    """Divide a script's line into lit's leading `%dbg(...)` label, or "", and the command."""
    label = _LABEL.match(line)
    if not label:
        return "", line
    return label[0], line[label.end() :]


def _words(command: str) -> list[str]:
    """Divide a shell command into words and operators. Return [] if its quotes do not match."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    lexer.commenters = ""
    try:
        return list(lexer)
    except ValueError:
        return []


def _product(command: str, temporary: str) -> str | None:
    """Return the file that a plain compiler command writes under the test's temporary path.

    Return None for any other command, and for one with a pipe or a redirection.
    """
    if "-o" not in command:  # dividing every command into words would be slow
        return None
    words = _words(command)
    if "-o" not in words[:-1]:
        return None
    if any(set(word) <= _SHELL_OPERATOR_CHARACTERS for word in words):
        return None
    product = words[words.index("-o") + 1]
    if is_compiler(words) and product.startswith(temporary):
        return product
    return None


def _possible_programs(line: str) -> list[str]:
    """Return the words of a script's line that may name a program that the line runs."""
    _, command = _label_and_command(line)
    words = _words(command)
    if words and words[0] in ("env", "not"):
        return words  # a launcher may follow with its own flags, so any word may be the program
    return [word for before, word in itertools.pairwise(["&&", *words]) if before == "&&"]
