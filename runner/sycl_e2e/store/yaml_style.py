"""Writes new YAML values in the layout of an existing document."""

import re
import sys
from typing import Any, NamedTuple

import yaml

from sycl_e2e.store.yaml_tree import meaning

# Safe without quotes, even between brackets or to a reader of YAML 1.1.
_PLAIN = re.compile(r"(?!(?i:yes|no|on|off)$|.*: )[^\W\d][\w ./:=+()@-]*(?<![: ])")


def inline(value: Any) -> str:
    """A value on one line."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{inline(k)}: {inline(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    if not isinstance(value, str):
        return "null" if value is None else str(value).lower()
    if _PLAIN.fullmatch(value) and meaning(value) == value:
        return str(value)
    quote = "'" if value.isprintable() else '"'
    return yaml.dump(str(value), default_style=quote, width=sys.maxsize, allow_unicode=True).strip()


def is_filled(value: Any) -> bool:
    """Whether this is a collection with something in it, which can take lines of its own."""
    return isinstance(value, dict | list) and bool(value)


class Style(NamedTuple):
    """How far a document indents a mapping and a dash, and how it spells the dash."""

    step: int
    offset: int
    dash: str

    def lines(self, value: Any) -> list[str]:
        """A value as a block, from column 0."""
        if not is_filled(value):
            return [inline(value)]
        if isinstance(value, list):
            return [line for item in value for line in dashed(self.dash, self.lines(item))]
        lines = []
        for key, inner in value.items():
            if is_filled(inner):
                lines += [f"{inline(key)}:", *self.below(inner)]
            else:
                lines.append(f"{inline(key)}: {inline(inner)}")
        return lines

    def below(self, value: Any) -> list[str]:
        """A collection as the lines below its key."""
        return indented(self.offset if isinstance(value, list) else self.step, self.lines(value))


def dashed(dash: str, lines: list[str]) -> list[str]:
    """Some lines as an item of a sequence."""
    return [dash + lines[0], *indented(len(dash), lines[1:])]


def indented(columns: int, lines: list[str]) -> list[str]:
    """Some lines moved to the right."""
    return [" " * columns + line for line in lines]
