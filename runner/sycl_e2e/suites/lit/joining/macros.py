"""Expands the macros that a test uses as declarations, so that the declarations can be read.

The result is only ever parsed. The compiler gets the test's own text.
"""

import re
from typing import NamedTuple

from sycl_e2e.suites.lit.joining import flattening

_DEFINITION = re.compile(r"\s*#\s*define\s+(?P<name>\w+)(\((?P<parameters>[^)]*)\))?(?P<body>.*)")
_USE = re.compile(r"\s*(?P<name>\w+)\s*(\((?P<arguments>.*)\))?\s*;?\s*")
_BRACE = re.compile(r"(?P<namespace>\bnamespace\b[\w:\s]*)?\{|\}")
_DEEPEST_EXPANSION = 4


class _Macro(NamedTuple):
    parameters: list[str]
    body: str


def expanded_code(text: str) -> str:
    """Return a test's code with no comments and no directives.

    Expand each line outside functions and classes that is only a use of one of the test's macros.
    """
    readable = flattening.without_comments(text).replace("\\\n", " ")
    macros: dict[str, _Macro] = {}
    in_namespace: list[bool] = []  # for each open brace, whether a namespace began with it
    lines = []
    for line, bare in zip(readable.split("\n"), flattening.bare(readable).split("\n"), strict=True):
        if bare.lstrip().startswith("#"):
            if found := _DEFINITION.match(line):
                parameters = re.findall(r"\w+", found["parameters"] or "")
                macros[found["name"]] = _Macro(parameters, found["body"])
            continue
        if all(in_namespace):
            line = _expand(line, macros, _DEEPEST_EXPANSION)
        lines.append(line)
        for brace in _BRACE.finditer(bare):
            if brace[0] != "}":
                in_namespace.append(bool(brace["namespace"]))
            elif in_namespace:
                in_namespace.pop()
    return "\n".join(lines)


def bodies(text: str) -> dict[str, str]:
    """Return the body of each of a test's macros. Join the bodies of one that is defined twice."""
    found: dict[str, str] = {}
    for line in flattening.bare(text).replace("\\\n", " ").split("\n"):
        if macro := _DEFINITION.match(line):
            found[macro["name"]] = f"{found.get(macro['name'], '')} {macro['body']}"
    return found


def _expand(line: str, macros: dict[str, _Macro], depth: int) -> str:
    use = _USE.fullmatch(line)
    if not use or use["name"] not in macros or depth == 0:
        return line
    macro = macros[use["name"]]
    arguments = _split_arguments(use["arguments"] or "")
    values = dict(zip(macro.parameters, arguments, strict=False))
    body = re.sub(r"(?<!#)#\s*\w+", '""', macro.body.replace("##", "\0"))
    body = re.sub(r"\w+", lambda word: values.get(word[0], word[0]), body)
    return _expand(re.sub(r"\s*\0\s*", "", body) + ";", macros, depth - 1)


def _split_arguments(text: str) -> list[str]:
    """Divide a macro's arguments at the commas that are outside parentheses."""
    arguments = [""]
    for character in text:
        is_inside = arguments[-1].count("(") > arguments[-1].count(")")
        if character == "," and not is_inside:
            arguments.append("")
        else:
            arguments[-1] += character
    return [argument.strip() for argument in arguments]
